package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/review"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// describeHostAccess cautions against what a workload's pods may newly do to their nodes.
// A set-up uses its access anew each time that it changes, so all of that is shown.
func (c comparison) describeHostAccess(step *Step, before, after *unstructured.Unstructured) {
	old, next := podsOf(step.Ref, before), podsOf(step.Ref, after)
	access := review.HostAccess(&next.Spec)

	const hash = kube.TaskHashAnnotation
	if c.Next.IsSetup(step.Ref) && old.Annotations[hash] != next.Annotations[hash] {
		step.Details = append(step.Details, "sets up its nodes, a few at a time")
	} else {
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

// cautionIfSetupIsDropped is for a version that no longer sets nodes up.
func (c comparison) cautionIfSetupIsDropped(plan *Plan) {
	for i, step := range plan.Steps {
		if step.Action == Delete && c.Previous.IsSetup(step.Ref) && c.Next.NodeSetup == nil {
			plan.Steps[i].Cautions = append(step.Cautions, "its nodes stay set up, and no uninstall will undo that")
		}
	}
}

// addUndo begins an uninstall with the runtime classes, so that no pod can start under one while its nodes are undone.
func (p Planner) addUndo(ctx context.Context, r *revision.Revision, removal Removal, plan *Plan) error {
	nodes := kube.MetadataList(corev1.SchemeGroupVersion.WithKind("Node"))
	if err := p.Cluster.List(ctx, nodes, client.HasLabels{r.Owner.SetupLabel()}); err != nil {
		return fmt.Errorf("cannot list the nodes: %w", err)
	}
	if removal.NoHooks {
		const format = "nodes that stay set up, and keep the label %s: %d"
		plan.Notes = append(plan.Notes, fmt.Sprintf(format, r.Owner.SetupLabel(), len(nodes.Items)))
		return nil
	}

	var classes, others []Step
	for _, step := range plan.Steps {
		if step.Kind == kube.RuntimeClass {
			classes = append(classes, step)
		} else {
			others = append(others, step)
		}
	}
	detail := fmt.Sprintf("undoes its set-up, a few nodes at a time; nodes: %d", len(nodes.Items))
	undo := Step{Action: Run, Ref: *r.NodeSetup, Details: []string{detail}}
	plan.Steps = slices.Concat(classes, []Step{undo}, others)
	return nil
}
