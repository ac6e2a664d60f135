// Package plan compares what should be with what is recorded and what is live.
// Its one value feeds preview, approval, apply, events and history. It writes nothing.
package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// An Action is what a step does to its object.
type Action string

// The actions.
const (
	Create    Action = "create"
	Update    Action = "update"
	Replace   Action = "replace"
	Adopt     Action = "adopt"
	Delete    Action = "delete"
	Unchanged Action = "unchanged"
)

// A Step is one object of a plan.
type Step struct {
	Action Action `json:"action"`
	kube.Ref
	// Cautions are what an approver must weigh: new access, and changes to CRDs.
	Cautions []string `json:"cautions,omitempty"`
	// Details say briefly what else changes.
	Details []string `json:"details,omitempty"`
	// Diff is a unified diff of the object's YAML, with the values of a Secret masked.
	Diff string `json:"diff,omitempty"`
}

// A Plan is the change to one package in one namespace.
type Plan struct {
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

// A Prepared plan has what it takes to carry it out.
type Prepared struct {
	Plan
	Revision  *revision.Revision
	Manifests []catalog.Manifest
}

// Changes reports whether any step does anything.
func (p Plan) Changes() bool {
	return slices.ContainsFunc(p.Steps, func(s Step) bool { return s.Action != Unchanged })
}

// Title says what the plan is for, as in "shop/ledger 1.4.0 -> 1.5.0".
func (p Plan) Title() string {
	switch owner := p.Namespace + "/" + p.Package; {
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
	var parts []string
	for _, action := range []Action{Create, Adopt, Update, Replace, Delete, Unchanged} {
		count := len(slices.DeleteFunc(slices.Clone(steps), func(s Step) bool { return s.Action != action }))
		if verb := "to " + string(action); count > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count, strings.Replace(verb, "to unchanged", "unchanged", 1)))
		}
	}
	if parts == nil {
		return "nothing to do"
	}
	return strings.Join(parts, ", ")
}
