package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// The reasons of the events that say why a pod has not started. No status does.
const (
	// SandboxRefused is the kubelet's, and is about the pod.
	SandboxRefused = "FailedCreatePodSandBox"
	// creationRefused is about a DaemonSet.
	creationRefused = "FailedCreate"
)

// A Snapshot is the cluster as one step sees it. Its objects may be a cache's own, and are never changed.
type Snapshot struct {
	// Nodes are by name.
	Nodes []corev1.Node
	// Pods are those of the owner's tasks.
	Pods []corev1.Pod
	// Refusals has the latest message for each pod or DaemonSet that has been refused.
	Refusals map[types.UID]string
	Now      time.Time
}

// read takes the pods first. A result is written to its node before its pod is deleted, so none can then be missed.
func read(ctx context.Context, c client.Reader, owner install.Owner, which ...client.ListOption) (Snapshot, error) {
	pods, err := readPods(ctx, c, owner)
	if err != nil {
		return Snapshot{}, err
	}
	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes, append(which, client.UnsafeDisableDeepCopy)...); err != nil {
		return Snapshot{}, fmt.Errorf("cannot list the nodes: %w", err)
	}
	slices.SortFunc(nodes.Items, func(a, b corev1.Node) int { return cmp.Compare(a.Name, b.Name) })
	return Snapshot{Nodes: nodes.Items, Pods: pods, Now: time.Now()}, nil
}

func readPods(ctx context.Context, c client.Reader, owner install.Owner) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := c.List(ctx, &pods, client.UnsafeDisableDeepCopy,
		client.InNamespace(owner.Namespace), owner.Labels(), client.HasLabels{kube.TaskLabel})
	if err != nil {
		return nil, fmt.Errorf("cannot list the pods: %w", err)
	}
	return pods.Items, nil
}

// Refusals returns the latest message of a namespace's events of some reason, by the object that they are about.
func Refusals(ctx context.Context, c client.Reader, namespace, reason string) (map[types.UID]string, error) {
	var events corev1.EventList
	if err := c.List(ctx, &events, client.InNamespace(namespace), client.MatchingFields{"reason": reason}); err != nil {
		return nil, fmt.Errorf("cannot list the events: %w", err)
	}
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int {
		return a.LastTimestamp.Compare(b.LastTimestamp.Time)
	})
	messages := map[types.UID]string{}
	for _, event := range events.Items {
		messages[event.InvolvedObject.UID] = event.Message
	}
	return messages, nil
}

// podsByNode returns those of one task.
func (s Snapshot) podsByNode(task kube.Task) map[string][]*corev1.Pod {
	byNode := map[string][]*corev1.Pod{}
	for i := range s.Pods {
		if pod := &s.Pods[i]; kube.TaskOf(pod.Labels) == task {
			byNode[nodeOf(pod)] = append(byNode[nodeOf(pod)], pod)
		}
	}
	return byNode
}

// nodeOf returns where a pod runs or, for a DaemonSet's that has not been scheduled, where it is to.
func nodeOf(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if pod.Spec.NodeName != "" || affinity == nil || affinity.NodeAffinity == nil {
		return pod.Spec.NodeName
	}
	required := cmp.Or(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
	for _, term := range required.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

// conditionTaints begins the key of each taint that Kubernetes itself sets, for a state that passes.
const conditionTaints = "node.kubernetes.io/"

// Tolerates reports whether a pod may use a node whenever that is in good order.
func Tolerates(tolerations []corev1.Toleration, node *corev1.Node) bool {
	counts := func(taint *corev1.Taint) bool {
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !strings.HasPrefix(taint.Key, conditionTaints)
	}
	_, found := schedulinghelpers.FindMatchingUntoleratedTaint(
		klog.Background(), node.Spec.Taints, tolerations, counts, false)
	return !found
}

// isDown reports whether a node's kubelet is known to be away, or unable to run pods.
func isDown(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// absence says why no work begins on a node just now, if none does.
func absence(node *corev1.Node) string {
	switch {
	case node.Spec.Unschedulable:
		return "cordoned"
	case isDown(node):
		return "not ready"
	default:
		return ""
	}
}
