package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// checkUnused returns a blocker if any pod uses one of a bundle's runtime
// classes or schedulers. The pods of the owners that are leaving do not count.
func (p Planner) checkUnused(ctx context.Context, b *catalog.Bundle, leaving ...install.Owner) ([]string, error) {
	classes := b.ProvidedRuntimeClasses()
	schedulers := b.ProvidedSchedulers()
	if len(classes) == 0 && len(schedulers) == 0 {
		return nil, nil
	}
	var leavingDeployments []kube.Ref
	for _, owner := range leaving {
		if r := p.Store.Latest(owner); r != nil {
			leavingDeployments = append(leavingDeployments, r.OfKind(kube.Deployment)...)
		}
	}

	var users []string
	err := kube.EachPod(ctx, p.Cluster, func(pod *corev1.Pod) {
		uses := usesClass(pod, classes) || slices.Contains(schedulers, catalog.Scheduler{Name: pod.Spec.SchedulerName})
		isOwnProbe := kube.TaskOf(pod.Labels) != "" && slices.Contains(leaving, install.LabelledOwner(pod))
		if uses && !isEnding(pod) && !isOwnProbe && !belongsTo(pod, leavingDeployments) {
			users = append(users, pod.Namespace+"/"+pod.Name)
		}
	})
	if err != nil {
		return nil, err
	}
	if len(users) == 0 {
		return nil, nil
	}
	if len(users) > maxNamed {
		users = append(users[:maxNamed], fmt.Sprintf("and %d more", len(users)-maxNamed))
	}
	return []string{"pods still use it: " + strings.Join(users, ", ") + "; move or delete them first"}, nil
}

func usesClass(pod *corev1.Pod, classes []catalog.RuntimeClass) bool {
	name := pod.Spec.RuntimeClassName
	return name != nil && slices.ContainsFunc(classes, func(c catalog.RuntimeClass) bool { return c.Name == *name })
}

func isEnding(pod *corev1.Pod) bool {
	phase := pod.Status.Phase
	return pod.DeletionTimestamp != nil || phase == corev1.PodSucceeded || phase == corev1.PodFailed
}

// belongsTo goes by the name that a Deployment's ReplicaSet gives its pods, which saves reading the ReplicaSets.
func belongsTo(pod *corev1.Pod, deployments []kube.Ref) bool {
	templateHash := pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	return slices.ContainsFunc(deployments, func(d kube.Ref) bool {
		return d.Namespace == pod.Namespace && pod.GenerateName == d.Name+"-"+templateHash+"-"
	})
}
