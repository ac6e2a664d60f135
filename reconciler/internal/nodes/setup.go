package nodes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/reconciler/internal/health"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// defaultBatch is how many nodes are set up or undone at a time, unless the DaemonSet has a maxUnavailable.
const defaultBatch = 5

// A phase is how far a node is with the set-up of the revision in force.
type phase int

const (
	// done comes first, since every node is done for a package that sets nothing up.
	done phase = iota
	// outside is a node that the DaemonSet does not select.
	outside
	// passedOver is one that would be pending or running, but cannot be worked on just now.
	passedOver
	pending
	running
	failed
)

type setupState struct {
	phase phase
	// note says why it has failed, or is passed over.
	note string
	// pod is the DaemonSet's on the node, of whatever version, or nil.
	pod *corev1.Pod
}

// admission returns the value of the set-up label that lets the DaemonSet run on a node.
func (j Job) admission() string { return j.Setup.Spec.Template.Spec.NodeSelector[j.Owner.SetupLabel()] }

// setupHash is empty for a package that sets nothing up.
func (j Job) setupHash() string {
	if j.Setup == nil {
		return ""
	}
	return j.Setup.Spec.Template.Annotations[kube.TaskHashAnnotation]
}

func (s *step) assessSetups() {
	if s.Setup == nil {
		return
	}
	selects := kube.NodeSelector(s.Setup.Spec.Template.Spec, s.Owner.SetupLabel())
	pods := s.podsByNode(kube.SetupTask)
	for _, n := range s.nodes {
		n.setup.pod = s.ownPod(pods[n.Name])
		if !selects(n.Node) {
			n.setup.phase = outside
			continue
		}
		n.setup.phase, n.setup.note = s.assessSetup(n)
		s.passOverIfAway(n)
	}
}

// ownPod picks the DaemonSet's own from the pods on a node. One that is not being deleted comes first.
func (s *step) ownPod(pods []*corev1.Pod) *corev1.Pod {
	var found *corev1.Pod
	for _, pod := range pods {
		if metav1.IsControlledBy(pod, s.Setup) && (found == nil || found.DeletionTimestamp != nil) {
			found = pod
		}
	}
	return found
}

func (s *step) assessSetup(n *node) (phase, string) {
	pod := n.setup.pod
	switch {
	case n.Labels[s.Owner.SetupLabel()] != s.admission():
		return pending, ""
	case pod == nil && s.Refusals[s.Setup.UID] != "":
		return failed, s.Refusals[s.Setup.UID]
	case pod == nil:
		s.recheckAfter(recheckBusy)
		return running, ""
	case pod.DeletionTimestamp != nil:
		return s.runningUntil(pod.DeletionTimestamp.Time, fmt.Sprintf("pod %s has not ended", pod.Name))
	case pod.Annotations[kube.TaskHashAnnotation] != s.setupHash():
		return pending, ""
	}

	isReady, since := readiness(pod)
	if !isReady {
		if fault := podFault(pod); fault != "" {
			return failed, fault
		}
		return s.runningUntil(since, fmt.Sprintf("pod %s has not become ready", pod.Name))
	}
	minReady := time.Duration(s.Setup.Spec.MinReadySeconds) * time.Second
	if remaining := minReady - s.Now.Sub(since); minReady > 0 && remaining > 0 {
		s.recheckAfter(remaining)
		return running, ""
	}
	if !s.isLabelledByPod(n) {
		return s.runningUntil(since, fmt.Sprintf("pod %s has not given it the labels that a class selects", pod.Name))
	}
	return done, ""
}

// runningUntil gives a node the timeout from some moment, and then has it fail.
func (s *step) runningUntil(since time.Time, overdue string) (phase, string) {
	remaining := s.Timeout - s.Now.Sub(since)
	if remaining <= 0 {
		return failed, fmt.Sprintf("%s within %s", overdue, s.Timeout)
	}
	s.recheckAfter(remaining)
	return running, ""
}

// isLabelledByPod is the only sign of being done from a pod that is ready as soon as it starts.
func (s *step) isLabelledByPod(n *node) bool {
	selects := func(class *nodev1.RuntimeClass) bool { return hasLabels(n.Node, s.ownSelector(class)) }
	return bundle.SignalsDone(&s.Setup.Spec.Template.Spec) || slices.ContainsFunc(s.Classes, selects)
}

func hasLabels(node *corev1.Node, selector map[string]string) bool {
	return labels.ValidatedSetSelector(selector).Matches(labels.Set(node.Labels))
}

// passOverIfAway does not excuse a node that goes down while it is set up, since the set-up may be the cause.
func (s *step) passOverIfAway(n *node) {
	hasNotBegun := n.setup.phase == pending || n.setup.phase == running && n.setup.pod == nil
	isTolerated := Tolerates(s.Setup.Spec.Template.Spec.Tolerations, n.Node)
	switch {
	case hasNotBegun && !isTolerated && n.setup.pod == nil:
		n.setup.phase = outside
	case hasNotBegun && !isTolerated:
		n.setup.phase, n.setup.note = passedOver, "tainted"
	case hasNotBegun && isDown(n.Node), n.Spec.Unschedulable && (n.setup.phase == pending || n.setup.phase == running):
		n.setup.phase, n.setup.note = passedOver, absence(n.Node)
	}
}

// readiness returns whether a pod is ready, and since when it has been or has not.
func readiness(pod *corev1.Pod) (isReady bool, since time.Time) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.Time
		}
	}
	return false, pod.CreationTimestamp.Time
}

// podFault says why a pod that is not ready will not be. It holds between a container's restarts too.
func podFault(pod *corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		// The reason is unknown for one that ended with its node.
		if ended == nil || ended.ExitCode == 0 || ended.Reason == "Unknown" {
			continue
		}
		fault := fmt.Sprintf("container %s of pod %s has exited with %d", container.Name, pod.Name, ended.ExitCode)
		if words := lastLine(ended.Message); words != "" {
			fault += ": " + words
		}
		return fault
	}
	return health.OfPod(pod)
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// ramp returns how many nodes may be worked on at a time: one at first, and then as many as are done, up to a limit.
func (s *step) ramp(limit int) int { return min(max(s.count((*node).isProved), 1), limit) }

func (s *step) startSetups() {
	if s.Setup == nil || s.isStopped() {
		return
	}
	selected := s.count(func(n *node) bool { return n.setup.phase != outside })
	limit := s.ramp(batchSize(s.Setup, selected))
	room := limit - s.count((*node).isUnderWay)

	undoing := s.podsByNode(kube.UndoTask)
	for _, n := range s.pendingNodes() {
		if room <= 0 {
			return
		}
		room--
		switch {
		case len(undoing[n.Name]) > 0:
			// That pod has to go first.
		case n.Labels[s.Owner.SetupLabel()] != s.admission():
			s.actions.label(n.Node, s.Owner.SetupLabel(), s.admission())
		default:
			s.actions.delete(n.setup.pod)
		}
	}
}

// pendingNodes has first those on which another version has failed, since they need this one most.
func (s *step) pendingNodes() []*node {
	var broken, others []*node
	for _, n := range s.nodes {
		switch {
		case n.setup.phase != pending:
		case n.setup.pod != nil && n.Labels[s.Owner.ReadyLabel()] == "":
			broken = append(broken, n)
		default:
			others = append(others, n)
		}
	}
	return append(broken, others...)
}

func batchSize(setup *appsv1.DaemonSet, nodes int) int {
	update := setup.Spec.UpdateStrategy.RollingUpdate
	if update == nil || update.MaxUnavailable == nil {
		return defaultBatch
	}
	// What cannot be read comes to one at a time.
	size, _ := intstr.GetScaledValueFromIntOrPercent(update.MaxUnavailable, nodes, true)
	return max(size, 1)
}
