// Package plan compares rendered objects with what is recorded and what is live.
// Its one value feeds preview, approval, apply, events and history. It writes nothing.
package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// An Action is what a step does to its object.
type Action string

// The actions. To migrate a CRD is to store its objects again, in a version that its next definition keeps.
// A chart's hook is run, and so is what undoes a set-up of nodes.
const (
	Create    Action = "create"
	Update    Action = "update"
	Replace   Action = "replace"
	Adopt     Action = "adopt"
	Migrate   Action = "migrate"
	Delete    Action = "delete"
	Run       Action = "run"
	Unchanged Action = "unchanged"
)

// A Step is one object of a plan.
type Step struct {
	Action Action `json:"action"`
	kube.Ref
	// Cautions are what an approver must weigh: new access, changes to CRDs and nodes, and what adoption overwrites.
	Cautions []string `json:"cautions,omitempty"`
	// Details say briefly what else changes.
	Details []string `json:"details,omitempty"`
	// Diff is a unified diff of the object's YAML, with the values of a Secret masked.
	Diff string `json:"diff,omitempty"`
}

// A Plan is the change to one package in one namespace.
type Plan struct {
	// Verb is "detach", "restore" or "retire OLM v1" for a plan that does that. The last two have no Package.
	Verb         string `json:"verb,omitempty"`
	Namespace    string `json:"namespace"`
	Package      string `json:"package"`
	Subscription string `json:"subscription,omitempty"`
	// From and To are versions. From is empty for an install, and To for an uninstall.
	From   string `json:"from,omitempty"`
	To     string `json:"to,omitempty"`
	Reason string `json:"reason"`
	// Dependency is set if nobody subscribed to it.
	Dependency bool   `json:"dependency,omitempty"`
	Steps      []Step `json:"steps"`
	// Notes say what was dropped from the bundle or skipped.
	Notes []string `json:"notes,omitempty"`
	// Blockers say why it cannot be applied, each with the way out.
	Blockers []string `json:"blockers,omitempty"`
	// Digest covers all that will be applied, taken over, replaced and removed. An approval is for one digest.
	Digest string `json:"digest"`
}

// Changes reports whether any step does anything.
func (p Plan) Changes() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Action != Unchanged })
}

// Title says what the plan is for, as in "shop/ledger 1.4.0 -> 1.5.0".
func (p Plan) Title() string {
	owner := p.Namespace + "/" + p.Package
	switch {
	case p.Verb != "" && p.Package == "":
		return p.Verb
	case p.Verb != "":
		return strings.TrimSpace(p.Verb + " " + owner + " " + p.From)
	case p.To == "":
		return strings.TrimSpace("uninstall " + owner + " " + p.From)
	case p.From == "":
		return "install " + owner + " " + p.To
	case p.From == p.To:
		return "update " + owner + " " + p.To
	default:
		return owner + " " + p.From + " -> " + p.To
	}
}

// Totals counts the steps, as in "3 to update, 1 to delete, 6 unchanged".
func Totals(steps []Step) string {
	counts := map[Action]int{}
	for _, step := range steps {
		counts[step.Action]++
	}
	var parts []string
	for _, action := range []Action{Create, Adopt, Migrate, Update, Replace, Delete, Run} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[action], action))
		}
	}
	if counts[Unchanged] > 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", counts[Unchanged]))
	}
	if parts == nil {
		return "nothing to do"
	}
	return strings.Join(parts, ", ")
}

// digest covers a revision's turn and objects, and each step that takes over, migrates or removes something.
// Other steps are left out, so that drift does not void an approval.
func digest(turn int64, objectsHash string, steps []Step) string {
	drastic := []Step{}
	for _, step := range steps {
		if slices.Contains([]Action{Replace, Adopt, Migrate, Delete}, step.Action) {
			drastic = append(drastic, Step{Action: step.Action, Ref: step.Ref})
		}
	}
	return "sha256:" + kube.Hash([]string{fmt.Sprint(turn), objectsHash, kube.Hash(drastic)})
}
