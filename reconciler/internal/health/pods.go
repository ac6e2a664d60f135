package health

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// diagnose names the first thing that keeps one of a Deployment's pods from running, and its fix.
// It returns nothing if the pods only need more time.
func diagnose(ctx context.Context, c client.Reader, d *appsv1.Deployment) (string, error) {
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return "its pods cannot be created: " + condition.Message, nil
		}
	}
	if d.Status.Replicas == 0 {
		return "", nil
	}

	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	if err != nil {
		return "", err
	}
	var pods corev1.PodList
	err = c.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabelsSelector{Selector: selector})
	if err != nil {
		return "", fmt.Errorf("cannot list the pods of Deployment %s/%s: %w", d.Namespace, d.Name, err)
	}
	for i := range pods.Items {
		if cause := OfPod(&pods.Items[i]); cause != "" {
			return cause, nil
		}
	}
	return "", nil
}

// OfPod names the first thing that keeps a pod from running, and its fix. It returns nothing if it only needs time.
func OfPod(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return ""
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Reason == corev1.PodReasonUnschedulable {
			return fmt.Sprintf("pod %s cannot be scheduled (%s); add or label a node, or change spec.config",
				pod.Name, condition.Message)
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := container.State.Waiting
		if waiting == nil {
			continue
		}
		if awaitsImage(container) {
			return fmt.Sprintf("the image %s cannot be pulled; check that it exists, and the pull Secrets and mirrors",
				container.Image)
		}
		switch waiting.Reason {
		case "CrashLoopBackOff":
			return fmt.Sprintf("container %s keeps exiting; see kubectl logs -n %s %s -c %[1]s",
				container.Name, pod.Namespace, pod.Name)
		case "CreateContainerConfigError", "CreateContainerError", "RunContainerError":
			return fmt.Sprintf("container %s cannot start (%s)", container.Name, waiting.Message)
		}
	}
	return ""
}

// LacksImage reports whether the image of one of a pod's containers cannot be pulled.
func LacksImage(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, awaitsImage)
}

func awaitsImage(container corev1.ContainerStatus) bool {
	reasons := []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName"}
	return container.State.Waiting != nil && slices.Contains(reasons, container.State.Waiting.Reason)
}
