package nodes

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A message names so many nodes of a list, and so many of those that have a reason.
const (
	maxNamed     = 10
	maxExplained = 5
)

func (s *step) report() Report {
	report := Report{Usable: true, Recheck: s.recheck}
	if len(s.Classes) == 0 {
		return report
	}

	hasFailed := func(n *node) bool { return n.fault() != "" }
	report.Nodes = &install.Nodes{Available: true, SomeFail: slices.ContainsFunc(s.nodes, hasFailed)}
	var messages []string
	for _, class := range s.Classes {
		available, message := s.describeClass(class)
		// A class that is left out of the probes is one that nobody means to use.
		if s.Probe == nil || s.Probe.Covers(class.Name) {
			report.Nodes.Available = report.Nodes.Available && available
		}
		messages = append(messages, class.Name+": "+message)
	}
	report.Nodes.Message = strings.Join(messages, "\n")
	report.Usable = report.Nodes.Available

	left := s.count(func(n *node) bool { return n.setup.phase == pending || n.isUnderWay() })
	report.Settled = s.count(func(n *node) bool { return n.setup.phase == done && !n.isUnderWay() })
	if !s.WasHealthy && (s.Setup != nil || s.Probe != nil) {
		report.Unready = s.whyUnready(report, left)
	}
	return report
}

func (s *step) whyUnready(report Report, left int) string {
	switch {
	case s.isStopped():
		first := s.nodes[slices.IndexFunc(s.nodes, (*node).holdsUpOthers)]
		const format = "the rollout has stopped at node %s, with %d more to go: %s; mend that node, " +
			"or the package or its settings, or cordon the node to go on without it"
		return fmt.Sprintf(format, first.Name, left, kube.Truncate(first.fault(), maxReason))
	case left > 0 && s.Setup != nil:
		return fmt.Sprintf("nodes are being set up: %d done, %d to go", report.Settled, left)
	case left > 0:
		return fmt.Sprintf("nodes are being probed: %d to go", left)
	case !report.Usable:
		return "no pod can use it: " + report.Nodes.Message
	default:
		return ""
	}
}

// A tally sorts the nodes of one class. Each entry is a name, and perhaps a reason.
type tally struct {
	working, failing, waiting, passedOver []string
	// labelled counts those that take pods, be it under an earlier version of the set-up or of the probe.
	labelled int
}

func (s *step) describeClass(class *nodev1.RuntimeClass) (available bool, message string) {
	if s.Setup == nil && !s.Probe.Covers(class.Name) {
		return Candidates(class, s.Nodes)
	}
	var t tally
	for _, n := range s.nodes {
		s.sortNode(&t, class, n)
	}

	verb := "is set up on"
	if s.Probe.Covers(class.Name) {
		verb = "works on"
	}
	parts := slices.DeleteFunc([]string{
		list(verb, t.working, maxNamed),
		list("fails on", t.failing, maxExplained),
		list("waits for", t.waiting, maxNamed),
		list("passes over", t.passedOver, maxExplained),
	}, func(part string) bool { return part == "" })

	switch {
	case len(parts) > 0:
		return len(t.working)+t.labelled > 0, strings.Join(parts, "; ")
	case s.Setup != nil:
		return false, fmt.Sprintf("no node suits both it and the DaemonSet %s; see their selectors and tolerations",
			s.Setup.Name)
	default:
		_, message = Candidates(class, s.Nodes)
		return false, message
	}
}

func (s *step) sortNode(t *tally, class *nodev1.RuntimeClass, n *node) {
	explained := func(reason string) string { return fmt.Sprintf("%s (%s)", n.Name, kube.Truncate(reason, maxReason)) }
	var found result
	if i := slices.IndexFunc(n.proofs, func(p *proof) bool { return p.class == class }); i >= 0 {
		found = n.proofs[i].result
	}

	if s.Setup != nil && n.Labels[s.Owner.ReadyLabel()] != "" && n.fault() == "" && s.selects(class, n.Node) {
		t.labelled++
	}

	switch {
	case n.setup.phase == outside, n.setup.phase == done && !s.selects(class, n.Node):
	case n.setup.phase == failed:
		t.failing = append(t.failing, explained(n.setup.note))
	case n.setup.phase == passedOver:
		t.passedOver = append(t.passedOver, explained(n.setup.note))
	case n.setup.phase != done:
		t.waiting = append(t.waiting, n.Name)
	case found.Verdict == works, !s.Probe.Covers(class.Name):
		t.working = append(t.working, n.Name)
	case found.Verdict == fails:
		t.failing = append(t.failing, explained(found.Reason))
	case found.Verdict == unknown:
		t.passedOver = append(t.passedOver, explained(found.Reason))
	case absence(n.Node) != "":
		t.passedOver = append(t.passedOver, explained(absence(n.Node)))
	default:
		t.waiting = append(t.waiting, n.Name)
	}
}

// list gives some nodes as in "works on a, b and 3 more", or nothing if there are none.
func list(verb string, entries []string, limit int) string {
	if len(entries) == 0 {
		return ""
	}
	text := verb + " " + strings.Join(entries[:min(len(entries), limit)], ", ")
	if len(entries) > limit {
		text += fmt.Sprintf(" and %d more", len(entries)-limit)
	}
	return text
}

// Candidates says whether any node may be able to run a class, from no more than what the nodes say of themselves.
func Candidates(class *nodev1.RuntimeClass, nodes []corev1.Node) (exist bool, message string) {
	scheduling := schedulingOf(class)
	var labelled, matching, withHandler, notReporting int
	for i := range nodes {
		node := &nodes[i]
		if !hasLabels(node, scheduling.NodeSelector) {
			continue
		}
		labelled++
		if !Tolerates(scheduling.Tolerations, node) {
			continue
		}
		matching++
		if len(node.Status.RuntimeHandlers) == 0 {
			notReporting++
		} else if !LacksHandler(node, class.Handler) {
			withHandler++
		}
	}

	switch {
	case labelled == 0 && len(scheduling.NodeSelector) == 0:
		return false, "the cluster has no node"
	case labelled == 0:
		return false, fmt.Sprintf("no node has the labels %s; label one whose runtime has the handler %q",
			labels.Set(scheduling.NodeSelector), class.Handler)
	case matching == 0:
		return false, "every node that it selects has a taint that it does not tolerate"
	case withHandler+notReporting == 0:
		return false, fmt.Sprintf(
			"matching nodes: %d, and none has the handler %q; chandler show prints the settings for it",
			matching, class.Handler)
	default:
		return true, fmt.Sprintf("matching nodes: %d; with the handler %q: %d; not reporting their handlers: %d",
			matching, class.Handler, withHandler, notReporting)
	}
}

// LacksHandler is false for a node that does not report its handlers, as with containerd 1.x.
func LacksHandler(node *corev1.Node, handler string) bool {
	handlers := node.Status.RuntimeHandlers
	isIt := func(h corev1.NodeRuntimeHandler) bool { return h.Name == handler }
	return len(handlers) > 0 && !slices.ContainsFunc(handlers, isIt)
}
