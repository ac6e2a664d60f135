package resolver

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
)

// A Result gives each Subscription either a choice or a failure.
type Result struct {
	// Groups is sorted by the first Subscription of each.
	Groups []Group
	// Failures is sorted by Subscription. What a failed one has installed stays.
	Failures []*Explanation
}

// A Group is choices that must be carried out together, because one's change
// depends on another's. No group has to wait for another.
type Group struct {
	// Choices has dependencies before what needs them.
	Choices []Choice
}

// A Choice is the bundle that one Subscription should run next.
type Choice struct {
	Subscription Name
	// Generated is set for a dependency that has no Subscription yet. Subscription
	// is then the name that OLM would give it.
	Generated bool
	// ExtensionNamespace is where a ClusterExtension installs. It is empty for a Subscription.
	ExtensionNamespace string
	Catalog            Name
	Channel            string
	// Bundle is the one to install, the next hop of an upgrade, or Installed.
	Bundle *catalog.Bundle
	// Installed is what runs now, or nil.
	Installed *catalog.Bundle
	// AllNamespaces is set if the bundle will serve the whole cluster.
	AllNamespaces bool
	// Targets are the namespaces that it will watch otherwise. None means its own.
	Targets []string
	// Path is the whole upgrade, beginning with Bundle. It is empty unless this is one.
	Path []*catalog.Bundle
	// Available lists the newer bundles that the version pin leaves out, best first.
	Available []*catalog.Bundle
	// Requires lists the Subscriptions whose bundles meet this one's requirements.
	Requires []Name
	// Reason says in a sentence why this bundle was chosen.
	Reason string
	// PassedOver lists the bundles that would have been preferred, but that the cluster cannot run.
	PassedOver []PassedOver
	// HeldBack explains why the most preferred bundle that could run was not chosen, or is nil.
	HeldBack *Explanation
	// Deprecations are the catalog's messages for the package, channel and bundle.
	Deprecations Deprecations
}

// IsExtension reports whether the choice is for a ClusterExtension, or for a dependency that is to get one.
func (c Choice) IsExtension() bool { return c.ExtensionNamespace != "" }

// Namespace returns where the bundle runs.
func (c Choice) Namespace() string { return cmp.Or(c.ExtensionNamespace, c.Subscription.Namespace) }

// Changes reports whether the choice installs or upgrades anything.
func (c Choice) Changes() bool { return c.Bundle != c.Installed }

// PassedOver is a bundle that is not to be chosen.
type PassedOver struct {
	Bundle string `json:"bundle"`
	// Reason follows the bundle's name, as in "needs Kubernetes 1.35.0 or later".
	Reason string `json:"reason"`
}

// Deprecations holds a message for each level that is deprecated.
type Deprecations struct {
	Package string `json:"package,omitempty"`
	Channel string `json:"channel,omitempty"`
	Bundle  string `json:"bundle,omitempty"`
}

// Choices yields the choices of every group, in order.
func (r Result) Choices() iter.Seq[Choice] {
	return func(yield func(Choice) bool) {
		for _, group := range r.Groups {
			for _, choice := range group.Choices {
				if !yield(choice) {
					return
				}
			}
		}
	}
}

// Err joins the failures, and is nil if there is none.
func (r Result) Err() error {
	failures := make([]error, len(r.Failures))
	for i, failure := range r.Failures {
		failures[i] = failure
	}
	return errors.Join(failures...)
}

// Notes returns what a person should know beyond the reason: the rest of the
// upgrade, versions that were not taken, and deprecations.
func (c Choice) Notes() []string {
	var notes []string
	if len(c.Path) > 1 {
		hops := []string{c.Installed.Version.String()}
		for _, b := range c.Path {
			hops = append(hops, b.Version.String())
		}
		notes = append(notes, "the whole upgrade is "+strings.Join(hops, " -> "))
	}
	if len(c.Available) > 0 {
		notes = append(notes, c.Available[0].Version.String()+" is available, outside the pin")
	}
	for i, passed := range c.PassedOver {
		repeated := i > 0 && passed.Reason == c.PassedOver[i-1].Reason
		if !repeated {
			notes = append(notes, passed.Bundle+" "+passed.Reason)
		}
	}
	if c.isAtDeadEnd() {
		notes = append(notes, "to get past it, uninstall, which keeps custom resources, and subscribe again")
	}
	if c.HeldBack != nil {
		notes = append(notes, c.HeldBack.Error())
	}
	for _, message := range []string{c.Deprecations.Package, c.Deprecations.Channel, c.Deprecations.Bundle} {
		if message != "" {
			notes = append(notes, "deprecated: "+message)
		}
	}
	return notes
}

// isAtDeadEnd reports whether an install stays behind a version that no cluster of today can take.
func (c Choice) isAtDeadEnd() bool {
	stays := c.Installed != nil && c.Installed.Name == c.Bundle.Name
	return stays && slices.ContainsFunc(c.PassedOver, func(p PassedOver) bool { return p.Reason == unservedCRDs })
}
