package nodes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/health"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const (
	// maxProbes is how many of one install's probe pods there are at a time, whatever the size of the cluster.
	maxProbes = 10
	// A probe that has not passed is tried again after a delay that doubles between these.
	firstProbeRetry = 5 * time.Second
	lastProbeRetry  = 30 * time.Minute
	// maxReason keeps a node's annotation, and a status that names many, short.
	maxReason = 400
)

// A verdict is what a probe has shown.
type verdict string

const (
	untried verdict = ""
	works   verdict = "works"
	fails   verdict = "fails"
	// unknown is for a pod that could not try, as when its image is missing or the node is full.
	unknown verdict = "unknown"
)

// A result is the last probe of one class on one node. The node's annotation has them as JSON, by class.
type result struct {
	Verdict verdict   `json:"verdict"`
	Reason  string    `json:"reason,omitempty"`
	Time    time.Time `json:"time"`
	Tries   int       `json:"tries"`
	// Of is a hash of what was probed. The result counts for as long as that stays the same.
	Of string `json:"of"`
}

// A proof is how one class stands on one node.
type proof struct {
	result
	class *nodev1.RuntimeClass
}

// nextTry is the hash of the pod that gives the next result.
func (p *proof) nextTry() string { return fmt.Sprintf("%s-%d", p.Of, p.Tries) }

// retryAt is zero for a proof that needs no other try.
func (p *proof) retryAt() time.Time {
	if p.Verdict != fails && p.Verdict != unknown {
		return time.Time{}
	}
	const maxDoublings = 10
	delay := firstProbeRetry << min(max(p.Tries-1, 0), maxDoublings)
	return p.Time.Add(min(delay, lastProbeRetry))
}

// assessProofs reads each node's results, and adds those of the probes that have ended.
func (s *step) assessProofs() {
	subjects := map[*nodev1.RuntimeClass]string{}
	for _, class := range s.Classes {
		if s.Probe.Covers(class.Name) {
			what := []string{class.Name, class.Handler, kube.Hash(class.Overhead), s.setupHash(), s.Probe.Image}
			subjects[class] = kube.Hash(append(what, s.Probe.Command...))
		}
	}

	pods := s.podsByNode(kube.ClassProbeTask)
	for _, n := range s.nodes {
		if len(subjects) == 0 {
			s.actions.unannotate(n.Node, s.Owner.ProofAnnotation())
		} else if n.setup.phase == done {
			s.readProofs(n, subjects)
		}
		for _, pod := range pods[n.Name] {
			s.followProbe(n, pod)
		}
	}
}

func (s *step) readProofs(n *node, subjects map[*nodev1.RuntimeClass]string) {
	// An annotation that is missing or unreadable only means that the node is probed again.
	_ = json.Unmarshal([]byte(n.Annotations[s.Owner.ProofAnnotation()]), &n.recorded)

	for _, class := range s.Classes {
		if subjects[class] == "" || !s.selects(class, n.Node) {
			continue
		}
		p := &proof{class: class, result: result{Of: hashOnNode(subjects[class], n.Node)}}
		if last := n.recorded[class.Name]; last.Of == p.Of {
			p.result = last
		}
		n.proofs = append(n.proofs, p)
	}
}

// selects reports whether a class would send pods to a node, once that is set up.
func (j Job) selects(class *nodev1.RuntimeClass, node *corev1.Node) bool {
	return hasLabels(node, j.ownSelector(class)) && Tolerates(schedulingOf(class).Tolerations, node)
}

// hashOnNode adds to a subject what a node says of its runtime, so that it is probed again when that changes.
func hashOnNode(subject string, node *corev1.Node) string {
	var handlers []string
	for _, handler := range node.Status.RuntimeHandlers {
		handlers = append(handlers, handler.Name)
	}
	slices.Sort(handlers)
	info := node.Status.NodeInfo
	return kube.Hash(append(handlers, subject, info.ContainerRuntimeVersion, info.KernelVersion))[:12]
}

// followProbe records a pod's result. The pod is deleted in a later step, which has seen that record.
func (s *step) followProbe(n *node, pod *corev1.Pod) {
	n.probePod = pod
	isFor := func(p *proof) bool { return p.nextTry() == pod.Annotations[kube.TaskHashAnnotation] }
	i := slices.IndexFunc(n.proofs, isFor)
	if i < 0 || isDown(n.Node) || pod.DeletionTimestamp != nil {
		s.actions.delete(pod)
		return
	}

	n.probing = true
	found, reason := s.judgeProbe(pod)
	if found == untried {
		s.recheckAfter(recheckBusy)
		return
	}
	p := n.proofs[i]
	results := map[string]result{}
	for _, other := range n.proofs {
		if other.Verdict != untried {
			results[other.class.Name] = other.result
		}
	}
	results[p.class.Name] = result{
		Verdict: found,
		Reason:  kube.Truncate(reason, maxReason),
		Time:    s.Now.UTC().Truncate(time.Second),
		Tries:   p.Tries + 1,
		Of:      p.Of,
	}
	s.actions.annotate(n.Node, s.Owner.ProofAnnotation(), string(must.Get(json.Marshal(results))))
}

// judgeProbe returns untried for a pod that is still under way.
func (s *step) judgeProbe(pod *corev1.Pod) (verdict, string) {
	status := pod.Status
	hasStarted := status.Phase == corev1.PodRunning
	if status.Phase == corev1.PodSucceeded || hasStarted && len(s.Probe.Command) == 0 {
		return works, ""
	}
	isTurnedAway := strings.HasPrefix(status.Reason, "OutOf") || slices.Contains(turnedAway, status.Reason)
	if status.Phase == corev1.PodFailed && isTurnedAway {
		return unknown, cmp.Or(status.Message, status.Reason)
	}
	if health.LacksImage(pod) {
		return unknown, health.OfPod(pod)
	}
	if fault := podFault(pod); fault != "" {
		return fails, fault
	}
	if refusal := s.Refusals[pod.UID]; refusal != "" && status.Phase == corev1.PodPending {
		return fails, refusal
	}
	if status.Phase == corev1.PodFailed {
		return fails, cmp.Or(status.Message, "the probe has failed")
	}
	if s.Now.Sub(pod.CreationTimestamp.Time) > s.Timeout {
		return fails, fmt.Sprintf("the probe has not passed within %s", s.Timeout)
	}
	return untried, ""
}

// turnedAway has the kubelet's reasons for not running a pod that do not depend on its class.
var turnedAway = []string{"Evicted", "NodeAffinity", "NodeShutdown", "Preempting", "TaintToleration"}

// startProbes takes the nodes that have no result first. The others are tried again one at a time.
func (s *step) startProbes() {
	running := s.count(func(n *node) bool { return n.probePod != nil && !isDown(n.Node) })
	room := s.probeLimit() - running
	var retryNode *node
	var retry *proof
	for _, n := range s.nodes {
		if n.probePod != nil || absence(n.Node) != "" {
			continue
		}
		for _, p := range n.proofs {
			if p.Verdict == untried && room > 0 && !n.probing {
				s.startProbe(n, p)
				room--
			}
			if at := p.retryAt(); !at.IsZero() && (retry == nil || at.Before(retry.retryAt())) {
				retryNode, retry = n, p
			}
		}
	}

	if retry == nil || slices.ContainsFunc(s.nodes, func(n *node) bool { return n.probing }) {
		return
	}
	if remaining := retry.retryAt().Sub(s.Now); remaining > 0 {
		s.recheckAfter(remaining)
	} else if running < maxProbes {
		s.startProbe(retryNode, retry)
	}
}

// probeLimit is how many nodes may have their first probe at a time. Where a failure takes the classes
// off a node, probes go as carefully as a set-up, since the fault may be the probe's own.
func (s *step) probeLimit() int {
	switch {
	case s.isStopped():
		return 0
	case s.Setup != nil && !s.WasHealthy:
		return s.ramp(maxProbes)
	default:
		return maxProbes
	}
}

func (s *step) startProbe(n *node, p *proof) {
	n.probing = true
	pod := s.newProbe(kube.ClassProbeTask, n.Name, p.nextTry())
	pod.Spec.NodeName = n.Name
	pod.Spec.RuntimeClassName = new(cmp.Or(s.StandIns[p.class.Name], p.class.Name))
	s.actions.create(pod)
}

// probeSchedulers returns why some scheduler is not proved yet. A revision that has been healthy was proved then.
func (s *step) probeSchedulers() string {
	var unproved []string
	if !s.WasHealthy {
		isUnprobed := func(name string) bool { return !s.Probe.Covers(name) }
		unproved = slices.DeleteFunc(slices.Clone(s.Schedulers), isUnprobed)
	}
	hash := fmt.Sprintf("revision-%d", s.Revision)

	pods := map[string]*corev1.Pod{}
	for i := range s.Pods {
		pod := &s.Pods[i]
		if kube.TaskOf(pod.Labels) != kube.SchedulerProbeTask {
			continue
		}
		pods[pod.Spec.SchedulerName] = pod
		if !slices.Contains(unproved, pod.Spec.SchedulerName) || pod.Annotations[kube.TaskHashAnnotation] != hash {
			s.actions.delete(pod)
		}
	}

	var fault string
	for _, name := range unproved {
		pod := pods[name]
		if pod != nil && pod.Annotations[kube.TaskHashAnnotation] == hash && pod.Spec.NodeName != "" {
			// It is deleted once the revision is known to be healthy.
			s.recheckAfter(recheckBusy)
			continue
		}
		// Until the workloads are ready, an earlier version of the scheduler might bind it.
		if pod == nil && s.WorkloadsReady {
			probe := s.newProbe(kube.SchedulerProbeTask, name, hash)
			probe.Spec.SchedulerName = name
			s.actions.create(probe)
		}
		fault = cmp.Or(fault, fmt.Sprintf("the scheduler %s has not bound its probe pod%s", name, whyUnbound(pod)))
	}
	return fault
}

func whyUnbound(pod *corev1.Pod) string {
	if pod == nil {
		return ""
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Message != "" {
			return ": " + condition.Message
		}
	}
	return fmt.Sprintf("; if that lasts, run chandler status -n %s pod/%s", pod.Namespace, pod.Name)
}

// newProbe returns a pod that any namespace admits.
func (j Job) newProbe(task kube.Task, subject, hash string) *corev1.Pod {
	pod := newTaskPod(j.Owner, task, subject, kube.RestrictedPod(corev1.Container{
		Name:      "probe",
		Image:     j.Probe.Image,
		Command:   j.Probe.Command,
		Resources: kube.Requests("1m", "8Mi"),
	}))
	pod.Annotations = map[string]string{kube.TaskHashAnnotation: hash}
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod.Spec.AutomountServiceAccountToken = new(false)
	pod.Spec.ImagePullSecrets = j.PullSecrets
	pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
	// It ends by itself if Chandler stops looking after it.
	pod.Spec.ActiveDeadlineSeconds = new(int64(2*j.Timeout/time.Second) + 1)
	return pod
}
