package resolver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	mastersemver "github.com/Masterminds/semver/v3"
	"github.com/blang/semver/v4"

	"github.com/chandler-dev/chandler/catalog"
)

// This file chooses the catalog of a ClusterExtension, and ranking.go orders that catalog's bundles.

// lookUpExtension is [problem.lookUpSubscription] for a ClusterExtension.
func (p *problem) lookUpExtension(s *slot) *Explanation {
	sub := s.subscription
	isSelected := func(c *Catalog) bool { return slices.Contains(sub.Extension.Catalogs, c.Name.Name) }
	selected := filter(p.clusterCatalogs, isSelected)
	if sub.Hold != "" {
		return nil
	}
	for _, c := range selected {
		if c.Index == nil {
			fact := Fact{Kind: Offers, Text: unreadableText(c)}
			return s.failure(CatalogUnavailable, fact, "bring that catalog back", "leave it out with a selector")
		}
	}
	if err := s.parseRange(); err != nil {
		text := fmt.Sprintf("the range %q cannot be read (%v)", sub.Version, err)
		return s.invalid(text, "correct spec.source.catalog.version")
	}

	var rankings []*ranking
	for _, c := range selected {
		if c.Index.packages[s.pkg] != nil {
			rankings = append(rankings, newRanking(s, c))
		}
	}
	if len(rankings) == 0 {
		return s.unknownToSelected(selected)
	}
	offers := offersOf(rankings)
	if len(offers) == 0 {
		return s.noBundlesFound(rankings)
	}
	if len(offers) > 1 && compareOffers(offers[0], offers[1]) == 0 {
		return s.tie(offers)
	}

	s.follow(offers[0])
	return p.checkWatchNamespace(s)
}

// parseRange sets the pin of a ClusterExtension.
func (s *slot) parseRange() error {
	if s.subscription.Version == "" {
		return nil
	}
	constraint, err := mastersemver.NewConstraint(s.subscription.Version)
	if err != nil {
		return err
	}
	s.pin = func(v semver.Version) bool { return constraint.Check(convertVersion(v)) }
	return nil
}

// convertVersion leaves out the build metadata, which no range looks at.
func convertVersion(v semver.Version) *mastersemver.Version {
	var prerelease []string
	for _, part := range v.Pre {
		prerelease = append(prerelease, part.String())
	}
	return mastersemver.New(v.Major, v.Minor, v.Patch, strings.Join(prerelease, "."), "")
}

// offersOf returns the catalogs that have an option, best first. A pin
// that is several hops away counts only if no catalog has anything nearer.
func offersOf(rankings []*ranking) []*ranking {
	hasOptions := func(r *ranking) bool { return len(r.routes) > 0 }
	for _, r := range rankings {
		r.routes = r.directRoutes()
	}
	if !slices.ContainsFunc(rankings, hasOptions) {
		for _, r := range rankings {
			r.routes = r.distantRoutes()
		}
	}
	offers := filter(rankings, hasOptions)
	slices.SortStableFunc(offers, compareOffers)
	return offers
}

// compareOffers never looks at versions.
func compareOffers(a, b *ranking) int {
	return cmp.Or(
		trueFirst(a.routes[0].target.Deprecation == "", b.routes[0].target.Deprecation == ""),
		cmp.Compare(b.catalog.Priority, a.catalog.Priority),
	)
}

// follow gives a slot the catalog that has won. No other stands in for it, since that could be anybody's.
func (s *slot) follow(winner *ranking) {
	s.catalog = winner.catalog
	s.source = winner.source
	s.channels = winner.channels
	s.ranked = winner.routes
	s.rejected = s.passedOverPrereleases()
}

// passedOverPrereleases returns those that only the range's want of a prerelease keeps out.
func (s *slot) passedOverPrereleases() []rejection {
	if s.pin == nil {
		return nil
	}
	// It has been read before.
	lenient, _ := mastersemver.NewConstraint(s.subscription.Version)
	lenient.IncludePrerelease = true

	var passed []rejection
	for _, b := range s.newestListed() {
		if len(b.Version.Pre) > 0 && !s.withinPin(b) && lenient.Check(convertVersion(b.Version)) {
			const reason = "is a prerelease, which needs a range that names one, as >=1.0.0-0 does"
			passed = append(passed, rejection{b, reason})
		}
	}
	return passed
}

// newestListed returns each bundle of the slot's channels once, the newest first.
func (s *slot) newestListed() []*catalog.Bundle {
	listed := s.listedIn(s.channels...)
	slices.SortFunc(listed, func(a, b *catalog.Bundle) int { return catalog.Compare(b, a) })
	return slices.Compact(listed)
}

// addRankedOptions adds a ClusterExtension's options, in their order.
func (p *problem) addRankedOptions(s *slot) {
	for _, r := range s.ranked {
		if r.stays {
			s.options = append(s.options, s.installed.Var)
		} else {
			p.addOption(s, r.channel, r.first(), r.path)
		}
	}
}

// checkWatchNamespace fails if a ClusterExtension names a namespace that none of its options can watch.
func (p *problem) checkWatchNamespace(s *slot) *Explanation {
	if s.subscription.Extension.WatchNamespace == "" {
		return nil
	}
	var mismatch string
	var bundles []*catalog.Bundle
	for _, r := range s.ranked {
		mismatch = p.rulesFor(s).installModeMismatch(s.catalog.Index.traits[r.first()].needs.InstallModes)
		if mismatch == "" {
			return nil
		}
		bundles = append(bundles, r.first())
	}
	asks := Fact{Kind: Asks, Text: "it asks to watch " + s.subscription.Extension.WatchNamespace}
	failure := s.failure(Misconfigured, asks, "change or remove spec.config.inline.watchNamespace")
	failure.add(CannotRun, "%s "+escape(mismatch), bundles...)
	return failure
}

// unknownToSelected explains a package that none of the selected catalogs has.
func (s *slot) unknownToSelected(selected []*Catalog) *Explanation {
	cause := Invalid
	if len(selected) == 0 || s.installed != nil {
		// What is installed outlasts its catalog.
		cause = CatalogUnavailable
	}
	if s.installed != nil && !s.withinPin(s.installed.bundle) {
		cause = Invalid
	}
	if len(selected) == 0 {
		fact := Fact{Kind: Offers, Text: noBundles + ", since it selects no ClusterCatalog that is available"}
		return s.failure(cause, fact, "create one", "change spec.source.catalog.selector")
	}

	remedy := "add a ClusterCatalog that has it"
	for _, c := range slices.Backward(selected) {
		if near, ok := c.Index.packageNames.Nearest(s.pkg); ok {
			remedy = fmt.Sprintf("ask for the package %q", near)
		}
	}
	text := fmt.Sprintf("%s, since no catalog that it selects has the package %q", noBundles, s.pkg)
	return s.failure(cause, Fact{Kind: Offers, Package: s.pkg, Text: text}, remedy)
}

// noBundles is in OLM v1's words, which scripts look for.
const noBundles = "no bundles found"

// noBundlesFound explains why the catalogs that have a package offer nothing of it.
func (s *slot) noBundlesFound(rankings []*ranking) *Explanation {
	channels := s.subscription.Extension.Channels
	var listed []*catalog.Bundle
	for _, r := range rankings {
		for _, l := range r.listings {
			listed = append(listed, l.bundle)
		}
	}
	if len(listed) == 0 {
		text := fmt.Sprintf("%s in %s, since %s has only the channels %s",
			noBundles, joinWithAnd(quoted(channels)), s.pkg, joinWithAnd(quoted(rankings[0].source.ChannelNames())))
		return s.invalid(text, "change spec.source.catalog.channels")
	}

	failure := s.invalid(noBundles+" for "+cmp.Or(s.pinText(), s.pkg), "change spec.source.catalog.version")
	if s.installed == nil || !slices.ContainsFunc(listed, s.withinPin) {
		failure.add(Offers, "its channels have only %s", listed...)
		s.source, s.channels = rankings[0].source, rankings[0].channels
		if passed := s.passedOverPrereleases(); len(passed) > 0 {
			failure.Remedies = []string{"name a prerelease in the range, such as " + passed[0].bundle.Version.String()}
		}
		return failure
	}
	failure.add(Runs, "%s is installed, and no upgrade in its channels leads from it to that", s.installed.bundle)
	failure.Remedies = append(failure.Remedies, "set upgradeConstraintPolicy to SelfCertified")
	return failure
}

func (s *slot) tie(offers []*ranking) *Explanation {
	var names []string
	for _, offer := range offers {
		if compareOffers(offer, offers[0]) == 0 {
			names = append(names, offer.catalog.Name.Name)
		}
	}
	text := fmt.Sprintf("the catalogs %s offer %s with the same priority", joinWithAnd(names), s.pkg)
	return s.invalid(text, "give one a higher spec.priority", "choose one with spec.source.catalog.selector")
}
