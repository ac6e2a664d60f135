package nodes

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// The values of a node's set-up label that no DaemonSet selects.
const (
	undoing = "undoing"
	// left marks a node that an uninstall has left set up.
	left = "left"
)

// An undo is looked at again after recheckUndo, and a little longer for each node, since each look lists them.
const (
	recheckUndo        = 500 * time.Millisecond
	recheckUndoPerNode = 5 * time.Millisecond
)

// Undo takes the undoing of a set-up one step on. It returns an [install.WaitingError] until every node is done,
// and an [install.BlockedError] while one needs a person.
func (c Client) Undo(ctx context.Context, readSetup func() (*appsv1.DaemonSet, error), classes []kube.Ref) error {
	snapshot, err := read(ctx, c.Cluster, c.Owner, client.HasLabels{c.Owner.SetupLabel()})
	// With no node left, the record may have gone too, if the controller and a command are both uninstalling.
	if err != nil || len(snapshot.Nodes) == 0 {
		return err
	}
	setup, err := readSetup()
	if err != nil {
		return err
	}
	u := &undo{Client: c, setup: setup, classes: classes}
	errProgress := u.next(ctx, snapshot)
	if err := c.Do(ctx, u.actions); err != nil {
		return err
	}
	return errProgress
}

// UndoProgress says how far an undo has come, and changes nothing.
func (c Client) UndoProgress(ctx context.Context) (string, error) {
	snapshot, err := read(ctx, c.Cluster, c.Owner, client.HasLabels{c.Owner.SetupLabel()})
	if err != nil {
		return "", err
	}
	progress := fmt.Sprintf("nodes that are still set up: %d", len(snapshot.Nodes))
	for i := range snapshot.Pods {
		if pod := &snapshot.Pods[i]; kube.TaskOf(pod.Labels) == kube.UndoTask && undoFault(pod) != "" {
			return fmt.Sprintf("%s; undoing has stopped at node %s: %s", progress, nodeOf(pod), undoFault(pod)), nil
		}
	}
	return progress, nil
}

// RetryUndo deletes each pod that has failed to undo a node, so that another starts at once.
func (c Client) RetryUndo(ctx context.Context) error {
	pods, err := readPods(ctx, c.Cluster, c.Owner)
	if err != nil {
		return err
	}
	var actions Actions
	for i := range pods {
		if pod := &pods[i]; kube.TaskOf(pod.Labels) == kube.UndoTask && undoFault(pod) != "" {
			actions.delete(pod)
		}
	}
	return c.Do(ctx, actions)
}

// Leave deletes the owner's pods, and takes its marks off the nodes. One that is still set up keeps a label to say so.
// Without hadSetup those labels are left alone, since they may be for another install's package of the same name.
func (c Client) Leave(ctx context.Context, hadSetup bool) error {
	snapshot, err := read(ctx, c.Cluster, c.Owner)
	if err != nil {
		return err
	}
	var actions Actions
	for i := range snapshot.Pods {
		// Those of the DaemonSet go with it.
		if pod := &snapshot.Pods[i]; kube.TaskOf(pod.Labels) != kube.SetupTask {
			actions.delete(pod)
		}
	}
	for i := range snapshot.Nodes {
		node := &snapshot.Nodes[i]
		actions.unannotate(node, c.Owner.ProofAnnotation())
		if hadSetup && node.Labels[c.Owner.SetupLabel()] != "" {
			actions.unlabel(node, c.Owner.ReadyLabel())
			actions.label(node, c.Owner.SetupLabel(), left)
		}
	}
	return c.Do(ctx, actions)
}

// An undo is one step of [Client.Undo].
type undo struct {
	Client
	setup   *appsv1.DaemonSet
	classes []kube.Ref
	// pods has the undo pods by node, and others the rest of the owner's.
	pods, others map[string][]*corev1.Pod
	actions      Actions
}

// next is [Next] for an uninstall. The snapshot has only the nodes that are still to be undone.
func (u *undo) next(ctx context.Context, snapshot Snapshot) error {
	u.pods = snapshot.podsByNode(kube.UndoTask)
	u.others = snapshot.podsByNode(kube.SetupTask)
	for _, probes := range snapshot.podsByNode(kube.ClassProbeTask) {
		u.actions.delete(probes[0])
	}

	var waiting []*corev1.Node
	var underWay, down, faults []string
	for i := range snapshot.Nodes {
		node := &snapshot.Nodes[i]
		switch {
		case isDown(node):
			// If its undoing has begun, that cannot end, and must not hold up the others.
			down = append(down, node.Name)
		case node.Labels[u.Owner.SetupLabel()] == undoing:
			underWay = append(underWay, node.Name)
			if fault := u.follow(node); fault != "" {
				faults = append(faults, fmt.Sprintf("node %s: %s", node.Name, fault))
			}
		default:
			waiting = append(waiting, node)
		}
	}

	const wayOut = "; run chandler uninstall again once that is mended, or with --no-hooks to leave such nodes set up"
	switch {
	case len(faults) > 0:
		return &install.BlockedError{Reasons: []string{"undoing has stopped at " + faults[0] + wayOut}}
	case len(underWay)+len(waiting) == 0:
		reason := list("nodes that are not ready cannot be undone:", down, maxNamed) + wayOut
		return &install.BlockedError{Reasons: []string{reason}}
	}

	room := max(batchSize(u.setup, len(snapshot.Nodes))-len(underWay), 0)
	for _, node := range waiting[:min(room, len(waiting))] {
		entry, err := u.begin(ctx, node)
		if err != nil {
			return err
		}
		underWay = append(underWay, entry)
	}
	const format = "its set-up is being undone on %s; nodes to go: %d"
	return &install.WaitingError{
		Reason:  fmt.Sprintf(format, strings.Join(underWay, ", "), len(snapshot.Nodes)),
		Recheck: recheckUndo + time.Duration(len(snapshot.Nodes))*recheckUndoPerNode,
	}
}

// begin has the DaemonSet end its pod on a node, and returns how that node stands.
// A pod of one of the classes holds it back, even one that is being deleted: it could never end without its runtime.
func (u *undo) begin(ctx context.Context, node *corev1.Node) (string, error) {
	var user *corev1.Pod
	err := kube.EachPod(ctx, u.Cluster, func(pod *corev1.Pod) {
		isItsClass := func(class kube.Ref) bool { return class.Name == ptr.Deref(pod.Spec.RuntimeClassName, "") }
		hasEnded := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if slices.ContainsFunc(u.classes, isItsClass) && (!hasEnded || pod.DeletionTimestamp != nil) {
			user = pod
		}
	}, client.MatchingFields{"spec.nodeName": node.Name})
	if err != nil {
		return "", err
	}
	if user != nil {
		return fmt.Sprintf("%s, which waits for pod %s/%s to end", node.Name, user.Namespace, user.Name), nil
	}
	u.actions.label(node, u.Owner.SetupLabel(), undoing)
	u.actions.unlabel(node, u.Owner.ReadyLabel())
	return node.Name, nil
}

// follow takes one node on, and returns its fault if it has one.
func (u *undo) follow(node *corev1.Node) string {
	if len(u.others[node.Name]) > 0 {
		return ""
	}
	// Rendering has checked it.
	command, _ := bundle.UndoCommand(u.setup.Annotations)
	pods := u.pods[node.Name]
	switch {
	case command == nil:
		// Its pod has cleaned up as it ended, if anything does.
	case len(pods) == 0:
		u.actions.create(u.newPod(node, command))
		return ""
	case pods[0].Status.Phase == corev1.PodFailed:
		// Its kubelet will not start it again, as after an eviction.
		u.actions.delete(pods[0])
		return undoFault(pods[0])
	case pods[0].Status.Phase != corev1.PodSucceeded:
		return undoFault(pods[0])
	default:
		u.actions.delete(pods[0])
	}
	u.actions.unlabel(node, u.Owner.SetupLabel())
	return ""
}

func undoFault(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded {
		return ""
	}
	if pod.Status.Phase == corev1.PodFailed {
		return fmt.Sprintf("pod %s has failed: %s", pod.Name, pod.Status.Message)
	}
	return podFault(pod)
}

// newPod returns the DaemonSet's pod with only its first container, which runs a command to its end.
func (u *undo) newPod(node *corev1.Node, command []string) *corev1.Pod {
	spec := *u.setup.Spec.Template.Spec.DeepCopy()
	container := spec.Containers[0]
	container.Command = slices.Clone(command)
	container.Args = nil
	container.Lifecycle = nil
	container.StartupProbe = nil
	container.ReadinessProbe = nil
	container.LivenessProbe = nil

	spec.Containers = []corev1.Container{container}
	spec.InitContainers = nil
	spec.RestartPolicy = corev1.RestartPolicyOnFailure
	spec.NodeName = node.Name
	spec.NodeSelector = nil
	spec.Affinity = nil
	return newTaskPod(u.Owner, kube.UndoTask, node.Name, spec)
}
