package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Health is how a revision's workloads are doing.
type Health struct {
	// Waiting says what is not yet available, and why. It is empty if all is.
	Waiting string
	// Stuck is set if Kubernetes has given up on a rollout.
	Stuck bool
}

// Check looks at the workloads of a revision that has been applied.
func Check(ctx context.Context, c client.Reader, r *revision.Revision) (Health, error) {
	for _, ref := range r.OfKind(kube.Deployment) {
		if health, err := CheckDeployment(ctx, c, ref.Key()); err != nil || health.Waiting != "" {
			return health, err
		}
	}
	for _, ref := range r.OfKind("APIService") {
		var service apiregistrationv1.APIService
		if err := c.Get(ctx, ref.Key(), &service); err != nil {
			return Health{}, err
		}
		if !slices.ContainsFunc(service.Status.Conditions, func(c apiregistrationv1.APIServiceCondition) bool {
			return c.Type == apiregistrationv1.Available && c.Status == apiregistrationv1.ConditionTrue
		}) {
			return Health{Waiting: ref.String() + " is not available"}, nil
		}
	}
	return Health{}, nil
}

// CheckDeployment is healthy once the latest pods are available and the older ones have gone.
func CheckDeployment(ctx context.Context, c client.Reader, key client.ObjectKey) (Health, error) {
	var d appsv1.Deployment
	if err := c.Get(ctx, key, &d); err != nil {
		return Health{Waiting: fmt.Sprintf("Deployment %s does not exist yet", key)}, client.IgnoreNotFound(err)
	}
	want, status, current := *cmp.Or(d.Spec.Replicas, new(int32(1))), d.Status, d.Status.ObservedGeneration >= d.Generation
	if current && status.UpdatedReplicas >= want && status.AvailableReplicas >= want && status.Replicas == status.UpdatedReplicas {
		return Health{}, nil
	}
	var health Health
	why, err := diagnose(ctx, c, &d)
	for _, condition := range status.Conditions {
		health.Stuck = health.Stuck || current && condition.Reason == "ProgressDeadlineExceeded"
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			why = "its pods cannot be created: " + condition.Message
		}
	}
	health.Waiting = strings.TrimSuffix(fmt.Sprintf("Deployment %s is not yet available: %s", key, why), ": ")
	return health, err
}

// diagnose names the first thing that keeps one of a Deployment's pods from running, and its fix.
func diagnose(ctx context.Context, c client.Reader, d *appsv1.Deployment) (string, error) {
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	var pods corev1.PodList
	if err == nil {
		err = c.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabelsSelector{Selector: selector})
	}
	for _, pod := range slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil }) {
		for _, condition := range pod.Status.Conditions {
			if condition.Reason == corev1.PodReasonUnschedulable {
				return fmt.Sprintf("pod %s cannot be scheduled (%s); add or label a node, or change spec.config", pod.Name, condition.Message), nil
			}
		}
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			switch waiting := cmp.Or(container.State.Waiting, &corev1.ContainerStateWaiting{}); waiting.Reason {
			case "ErrImagePull", "ImagePullBackOff", "InvalidImageName":
				return fmt.Sprintf("the image %s cannot be pulled; check that it exists, and the pull Secrets and mirrors", container.Image), nil
			case "CrashLoopBackOff":
				return fmt.Sprintf("container %s keeps exiting; see kubectl logs -n %s %s -c %[1]s", container.Name, pod.Namespace, pod.Name), nil
			case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
				return fmt.Sprintf("container %s cannot start (%s)", container.Name, waiting.Message), nil
			}
		}
	}
	return "", err
}

// CheckNodes says how many nodes can run each of a revision's runtime classes. ok is false if one has none.
func CheckNodes(ctx context.Context, c client.Reader, r *revision.Revision) (ok bool, message string, err error) {
	var parts []string
	ok = true
	for _, ref := range r.OfKind(kube.RuntimeClass) {
		var class nodev1.RuntimeClass
		var nodes corev1.NodeList
		if err := c.Get(ctx, ref.Key(), &class); err != nil {
			return false, "", err
		}
		scheduling := cmp.Or(class.Scheduling, &nodev1.Scheduling{})
		if err := c.List(ctx, &nodes, client.MatchingLabels(scheduling.NodeSelector)); err != nil {
			return false, "", err
		}
		usable, text := describeNodes(nodes.Items, class.Handler, scheduling)
		ok, parts = ok && usable, append(parts, class.Name+": "+text)
	}
	return ok, strings.Join(parts, "; "), nil
}

func describeNodes(nodes []corev1.Node, handler string, scheduling *nodev1.Scheduling) (usable bool, text string) {
	var tainted, reporting, silent int
	for _, node := range nodes {
		switch {
		case slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect != corev1.TaintEffectPreferNoSchedule &&
				!slices.ContainsFunc(scheduling.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Background(), &taint, false) })
		}):
			tainted++
		case len(node.Status.RuntimeHandlers) == 0:
			silent++
		case slices.ContainsFunc(node.Status.RuntimeHandlers, func(h corev1.NodeRuntimeHandler) bool { return h.Name == handler }):
			reporting++
		}
	}
	switch matching := len(nodes) - tainted; {
	case len(nodes) == 0:
		return false, fmt.Sprintf("no node has the labels %s; label one whose runtime has the handler %q", metav1.FormatLabelSelector(&metav1.LabelSelector{MatchLabels: scheduling.NodeSelector}), handler)
	case matching == 0:
		return false, "every node that it selects has a taint that it does not tolerate"
	case reporting+silent == 0:
		return false, fmt.Sprintf("matching nodes: %d, and none has the handler %q; chandler show prints the settings for it", matching, handler)
	default:
		return true, fmt.Sprintf("matching nodes: %d; with the handler %q: %d; not reporting their handlers: %d", matching, handler, reporting, silent)
	}
}
