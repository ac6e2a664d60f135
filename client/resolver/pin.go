package resolver

import (
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// checkPin explains a version or a startingCSV that cannot be had, whatever the dependencies.
func (p *problem) checkPin(s *slot) *Explanation {
	sub := s.subscription
	if s.installed != nil && s.admits(s.installed.bundle) || slices.ContainsFunc(s.channels, func(c channel) bool {
		return c.err != nil || s.installed == nil && len(s.installable(c)) > 0 || s.installed != nil && len(s.upgrades(c)) > 0
	}) {
		return nil
	}
	failure := s.failure(Invalid, Fact{Kind: Asks, Package: s.pkg, Text: "it asks for " + s.wanted()})
	offered := s.offered(s.channels)
	within := slices.DeleteFunc(slices.Clone(offered), func(b *catalog.Bundle) bool { return !s.admits(b) })
	switch {
	case s.installed != nil && len(within) > 0 && catalog.Compare(slices.MaxFunc(within, catalog.Compare), s.installed.bundle) < 0:
		failure.add(Runs, []*catalog.Bundle{s.installed.bundle}, "%s is installed, and nothing is downgraded unasked")
		failure.Remedies = []string{"widen spec.version", "go back with chandler rollback"}
	case s.installed != nil && len(within) > 0:
		failure.add(Runs, []*catalog.Bundle{s.installed.bundle}, "%s is installed, and no upgrade in "+escape(s.where())+" leads from it to that")
		failure.Remedies = []string{"widen spec.version"}
	default:
		failure.add(Offers, offered, escape(s.where())+" has only %s")
		failure.Remedies = []string{"change spec.version"}
		if sub.StartingCSV != "" && s.installed == nil {
			failure.Remedies = []string{s.startingRemedy(offered)}
		}
	}
	for _, c := range s.catalog.Index.channels[s.source] {
		other := *s
		if other.channels = []channel{c}; s.installed == nil && len(other.installable(c)) > 0 || s.installed != nil && len(other.upgrades(c)) > 0 {
			failure.Remedies = append(failure.Remedies, fmt.Sprintf("move to channel %q", c.Name))
			break
		}
	}
	return failure
}

func (s *slot) startingRemedy(offered []*catalog.Bundle) string {
	var names []string
	for _, b := range offered {
		names = append(names, b.Name)
	}
	if near, ok := spelling.Nearest(s.subscription.StartingCSV, names); ok && !slices.Contains(names, s.subscription.StartingCSV) {
		return fmt.Sprintf("set spec.startingCSV to %q", near)
	}
	return "remove spec.startingCSV"
}

// offered returns every bundle that some channels list.
func (s *slot) offered(channels []channel) []*catalog.Bundle {
	var bundles []*catalog.Bundle
	for _, c := range channels {
		for _, e := range c.Entries {
			if b := s.source.Bundle(e.Name); b != nil {
				bundles = append(bundles, b)
			}
		}
	}
	return bundles
}

// wanted words what narrows a Subscription beyond its channel, if anything does.
func (s *slot) wanted() string {
	var words []string
	if s.subscription.Version != "" {
		words = append(words, "version "+s.subscription.Version)
	}
	if s.subscription.StartingCSV != "" && s.installed == nil {
		words = append(words, "the startingCSV "+s.subscription.StartingCSV)
	}
	return and(words)
}

func (s *slot) where() string {
	if len(s.channels) == 1 {
		return fmt.Sprintf("channel %q", s.channels[0].Name)
	}
	return "catalog " + s.catalog.Name.String()
}
