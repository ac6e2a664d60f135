package plan

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/internal/review"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// describeHostAccess cautions against what a workload's pods may newly do to their nodes.
// A set-up uses its access anew whenever it changes or goes to other nodes, so all of that is shown.
func (c comparison) describeHostAccess(step *Step, before, after *unstructured.Unstructured) {
	old, next := podsOf(step.Ref, before), podsOf(step.Ref, after)
	access := review.HostAccess(&next.Spec)
	if !c.Next.IsSetup(step.Ref) || equality.Semantic.DeepEqual(old, next) {
		had := review.HostAccess(&old.Spec)
		access = slices.DeleteFunc(access, func(one string) bool { return slices.Contains(had, one) })
	}
	if len(access) > 0 {
		step.Cautions = append(step.Cautions, review.HostAccessPrefix+strings.Join(access, "; "))
	}
}

// podsOf returns a workload's template. It is empty for any other kind.
func podsOf(ref kube.Ref, o *unstructured.Unstructured) corev1.PodTemplateSpec {
	switch ref.GVK().GroupKind().String() {
	case "DaemonSet.apps", "Deployment.apps", "StatefulSet.apps", "ReplicaSet.apps", "Job.batch":
		// They all have it in the same place.
		return kube.As[appsv1.ReplicaSet](o).Spec.Template
	case "CronJob.batch":
		return kube.As[batchv1.CronJob](o).Spec.JobTemplate.Spec.Template
	case "Pod":
		return corev1.PodTemplateSpec{Spec: kube.As[corev1.Pod](o).Spec}
	default:
		return corev1.PodTemplateSpec{}
	}
}
