package resolver

import (
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// withinPin reports whether the Subscription's version, if it has one, allows a bundle.
func (s *slot) withinPin(b *catalog.Bundle) bool { return s.pin == nil || s.pin(b.Version) }

// installable returns what a fresh install may take from a channel, best first.
// A skipped bundle is taken only if it is named, or nothing else is within the pin.
func (s *slot) installable(c channel) []*catalog.Bundle {
	startingCSV := s.subscription.StartingCSV
	if c.err != nil && startingCSV == "" {
		return nil
	}
	wanted := func(b *catalog.Bundle) bool {
		return s.withinPin(b) && (startingCSV == "" || startingCSV == b.Name)
	}
	if bundles := filter(c.bundles, wanted); len(bundles) > 0 {
		return bundles
	}

	bundles := filter(s.listedIn(c), wanted)
	slices.SortFunc(bundles, func(a, b *catalog.Bundle) int { return catalog.Compare(b, a) })
	return bundles
}

// upgrades returns the paths that lead from what is installed to within the pin.
// Each begins with a different hop, and those that end nearer the head come first.
func (s *slot) upgrades(c channel) [][]*catalog.Bundle {
	if c.err != nil {
		return nil
	}
	var paths [][]*catalog.Bundle
	firstHops := c.graph.Successors(s.installed.bundle)
	for _, target := range c.bundles {
		if len(firstHops) == 0 {
			break
		}
		if !s.withinPin(target) {
			continue
		}
		var unused []*catalog.Bundle
		hasFailed := slices.Contains(firstHops, target) && s.whyAvoided(target) != ""
		for _, hop := range firstHops {
			rest, leadsThere := c.graph.Path(hop, target.Name)
			// The upgrade stops short of a target that has failed, so it must not stop outside the pin.
			wouldStrand := hasFailed && !s.withinPin(hop)
			if !leadsThere || wouldStrand {
				unused = append(unused, hop)
				continue
			}
			paths = append(paths, append([]*catalog.Bundle{hop}, rest...))
		}
		firstHops = unused
	}
	return paths
}

// hasOptionsIn reports whether a channel has anything that the Subscription could install or upgrade to.
func (s *slot) hasOptionsIn(c channel) bool {
	if s.installed == nil {
		return len(s.installable(c)) > 0
	}
	return len(s.upgrades(c)) > 0
}

// listedIn returns every bundle that some channels list, skipped or not.
func (s *slot) listedIn(channels ...channel) []*catalog.Bundle {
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

// checkPin explains a version or a startingCSV that cannot be had, whatever the dependencies.
func (s *slot) checkPin() *Explanation {
	if s.installed != nil && s.withinPin(s.installed.bundle) {
		return nil
	}
	for _, c := range s.channels {
		// A malformed channel might have had it. The search reports that as a gap.
		if c.err != nil || s.hasOptionsIn(c) {
			return nil
		}
	}

	failure := s.pinFailure()
	for _, c := range s.catalog.Index.channels[s.source] {
		if s.hasOptionsIn(c) {
			failure.Remedies = append(failure.Remedies, fmt.Sprintf("move to channel %q", c.Name))
			break
		}
	}
	return failure
}

func (s *slot) pinFailure() *Explanation {
	failure := s.failure(Invalid, Fact{Kind: Asks, Package: s.pkg, Text: "it asks for " + s.pinText()})
	listed := s.listedIn(s.channels...)
	allowed := filter(listed, s.withinPin)

	isStart := func(b *catalog.Bundle) bool { return b.Name == s.subscription.StartingCSV }
	if i := slices.IndexFunc(listed, isStart); i >= 0 && s.installed == nil && len(allowed) > 0 {
		failure.add(Offers, "%s is outside that version", listed[i])
		failure.Remedies = []string{"widen spec.version to take it in", "remove spec.startingCSV"}
		return failure
	}
	if s.installed == nil || len(allowed) == 0 {
		failure.add(Offers, escape(s.sourceText())+" has only %s", listed...)
		failure.Remedies = []string{"change spec.version"}
		if s.installed == nil && s.subscription.StartingCSV != "" {
			failure.Remedies = []string{s.startingCSVRemedy(listed)}
		}
		return failure
	}

	installed := s.installed.bundle
	highest := slices.MaxFunc(allowed, catalog.Compare)
	if catalog.Compare(highest, installed) < 0 {
		failure.add(Runs, "%s is installed, and nothing is downgraded unasked", installed)
		failure.Remedies = []string{"widen spec.version", "go back with chandler rollback"}
		return failure
	}
	failure.add(Runs, "%s is installed, and no upgrade in "+escape(s.sourceText())+" leads from it to that", installed)
	failure.Remedies = []string{"widen spec.version"}
	return failure
}

func (s *slot) startingCSVRemedy(listed []*catalog.Bundle) string {
	var names []string
	for _, b := range listed {
		names = append(names, b.Name)
	}
	near, ok := spelling.Nearest(s.subscription.StartingCSV, names)
	if ok && !slices.Contains(names, s.subscription.StartingCSV) {
		return fmt.Sprintf("set spec.startingCSV to %q", near)
	}
	return "remove spec.startingCSV"
}

// filter returns a new list of the items to keep.
func filter[T any](items []T, keep func(T) bool) []T {
	var kept []T
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
