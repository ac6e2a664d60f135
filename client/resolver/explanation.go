package resolver

import (
	"strings"

	"github.com/chandler-dev/chandler/internal/plain"
)

// An Explanation is the proof that a Subscription cannot have something. It
// leads from what the user wrote, through the facts, to what they can change.
type Explanation struct {
	Subscription Name  `json:"subscription"`
	Cause        Cause `json:"cause"`
	// Goal is what cannot be done, as in "cannot install ledger for Subscription shop/ledger".
	Goal  string `json:"goal"`
	Facts []Fact `json:"facts"`
	// Remedies are alternatives, each as in `move shop/queue to channel "v3"`.
	Remedies []string `json:"remedies,omitempty"`
}

// A Cause says what has to change for an [Explanation] to stop holding.
type Cause string

const (
	// Invalid means that the Subscription is malformed, or names something that does not exist.
	Invalid Cause = "Invalid"
	// Misconfigured means that a ClusterExtension's spec.config suits no bundle that it could have,
	// as when none of them can watch the namespace that it names.
	Misconfigured Cause = "Misconfigured"
	// Unsatisfiable means that no set of bundles meets every requirement.
	Unsatisfiable Cause = "Unsatisfiable"
	// CatalogUnavailable means that the answer depends on a catalog that could not be read.
	CatalogUnavailable Cause = "CatalogUnavailable"
	// CatalogMalformed means that the answer depends on a channel that has no order.
	CatalogMalformed Cause = "CatalogMalformed"
	// TooHard means that the search passed its budget.
	TooHard Cause = "TooHard"
)

// A Fact is one premise of an [Explanation].
type Fact struct {
	Kind FactKind `json:"kind"`
	// Package and Versions name the bundles that the fact is about, if any.
	Package  string   `json:"package,omitempty"`
	Versions []string `json:"versions,omitempty"`
	// Text is the fact as a clause, as in "ledger 2.0.0 needs queue >=3.0.0".
	Text string `json:"text"`
}

// A FactKind says where a [Fact] comes from.
type FactKind string

const (
	// Asks is what a Subscription says.
	Asks FactKind = "Asks"
	// Requires is a bundle's requirement.
	Requires FactKind = "Requires"
	// Offers is what the catalogs have, or lack.
	Offers FactKind = "Offers"
	// Runs is a bundle that is installed.
	Runs FactKind = "Runs"
	// CannotRun is why a bundle is passed over.
	CannotRun FactKind = "CannotRun"
	// Conflicts is two bundles that cannot be installed side by side.
	Conflicts FactKind = "Conflicts"
)

// Error gives the goal on one line, each fact on an indented line, then the remedies.
func (e *Explanation) Error() string {
	var text strings.Builder
	text.WriteString(plain.Line(e.Goal) + ":")
	for i, fact := range e.Facts {
		text.WriteString("\n  ")
		fact.Text = plain.Line(fact.Text)
		last := i == len(e.Facts)-1
		switch {
		case last && i > 0:
			text.WriteString("but " + fact.Text + ".")
		case last:
			text.WriteString(fact.Text + ".")
		default:
			text.WriteString(fact.Text + ",")
		}
	}
	if len(e.Remedies) > 0 {
		text.WriteString("\nTo proceed, " + plain.Line(strings.Join(e.Remedies, ", or ")) + ".")
	}
	return text.String()
}
