package nodes

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// recheckBusy is how soon a pod that is under way is looked at again. No event of its own says that it is refused.
const recheckBusy = 2 * time.Second

// A Report is how a job stands.
type Report struct {
	// Nodes is nil for a package that has no runtime class.
	Nodes *install.Nodes
	// Unready says what keeps a revision that has never been healthy from being so, if anything does.
	Unready string
	// Usable is set if each class has a node, and each scheduler that is probed has bound a pod.
	Usable bool
	// Settled grows as nodes are done.
	Settled int
	// Recheck is when to take another step, even if nothing changes. It is zero for never.
	Recheck time.Duration
}

// A step is one call of [Next].
type step struct {
	Job
	Snapshot
	nodes []*node

	actions Actions
	recheck time.Duration
}

// A node is what a step has found out about one.
type node struct {
	*corev1.Node
	setup setupState
	// proofs has one for each class that is probed, and could run here. recorded is what the node's annotation holds.
	proofs   []*proof
	recorded map[string]result
	probePod *corev1.Pod
	// probing is set if a probe is under way, or is being started.
	probing bool
}

// Next returns what to do now, and how the job stands before that. Doing the same twice does no harm.
func Next(job Job, snapshot Snapshot) (Actions, Report) {
	s := &step{Job: job, Snapshot: snapshot}
	if len(job.Classes) > 0 {
		for i := range snapshot.Nodes {
			s.nodes = append(s.nodes, &node{Node: &snapshot.Nodes[i]})
		}
	}

	s.assessSetups()
	s.assessProofs()
	s.startProbes()
	s.labelReadyNodes()
	s.startSetups()
	schedulerFault := s.probeSchedulers()
	s.deleteUndoPods()

	report := s.report()
	report.Usable = report.Usable && schedulerFault == ""
	report.Unready = cmp.Or(schedulerFault, report.Unready)
	return s.actions, report
}

// recheckAfter asks for another step, no later than this.
func (s *step) recheckAfter(delay time.Duration) {
	if s.recheck == 0 || delay < s.recheck {
		s.recheck = max(delay, time.Millisecond)
	}
}

// labelReadyNodes steers the package's classes. A node keeps its label through an upgrade, and while it is down:
// a kubelet that starts again ends each pod whose selector no longer matches.
func (s *step) labelReadyNodes() {
	if s.Setup == nil {
		return
	}
	for _, n := range s.nodes {
		isBroken := n.setup.phase == failed || n.proofThat(fails) != nil
		switch {
		case n.setup.phase == outside, isBroken && !isDown(n.Node):
			s.actions.unlabel(n.Node, s.Owner.ReadyLabel())
		case n.isProved():
			s.actions.label(n.Node, s.Owner.ReadyLabel(), "true")
		}
	}
}

// deleteUndoPods is for an uninstall that was begun, and then thought better of.
func (s *step) deleteUndoPods() {
	for i := range s.Pods {
		if pod := &s.Pods[i]; kube.TaskOf(pod.Labels) == kube.UndoTask {
			s.actions.delete(pod)
		}
	}
}

// fault says why a node has failed its set-up, or has not passed a probe that was tried.
func (n *node) fault() string {
	if n.setup.phase == failed {
		return n.setup.note
	}
	if p := cmp.Or(n.proofThat(fails), n.proofThat(unknown)); p != nil {
		return p.Reason
	}
	return ""
}

// isProved reports whether a node is set up, and has passed any probes.
func (n *node) isProved() bool {
	return n.setup.phase == done && !slices.ContainsFunc(n.proofs, func(p *proof) bool { return p.Verdict != works })
}

// holdsUpOthers reports whether a node's failure stops the rollout. To cordon it is to say that it should not.
func (n *node) holdsUpOthers() bool { return n.fault() != "" && !n.Spec.Unschedulable }

// isUnderWay reports whether a node is being set up, or has yet to be probed after that.
func (n *node) isUnderWay() bool {
	return n.setup.phase == running || n.setup.phase == done && n.awaitsProof()
}

func (n *node) awaitsProof() bool { return absence(n.Node) == "" && n.proofThat(untried) != nil }

// proofThat returns the first with some verdict, or nil.
func (n *node) proofThat(found verdict) *proof {
	if i := slices.IndexFunc(n.proofs, func(p *proof) bool { return p.Verdict == found }); i >= 0 {
		return n.proofs[i]
	}
	return nil
}

func (s *step) count(matches func(*node) bool) int {
	count := 0
	for _, n := range s.nodes {
		if matches(n) {
			count++
		}
	}
	return count
}

// isStopped reports whether a failure keeps the set-up from any more nodes.
func (s *step) isStopped() bool {
	return s.Setup != nil && !s.WasHealthy && slices.ContainsFunc(s.nodes, (*node).holdsUpOthers)
}
