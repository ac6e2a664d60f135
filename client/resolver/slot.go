package resolver

import (
	"cmp"
	"slices"

	"github.com/blang/semver/v4"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
)

// A slot is a package in a namespace that is installed, subscribed to, or both.
// Nothing but the slot's options can provide that package there.
type slot struct {
	namespace, pkg string
	subscription   *Subscription
	installed      *candidate
	// active is set if the Subscription is valid, and so has a goal.
	active bool
	goal   sat.Var
	// options holds candidates and gaps, best first. For a Subscription, staying as installed comes last.
	options []sat.Var
	// rejected lists the bundles that would be options if they could run.
	rejected []rejection
	// pick is that of the option chosen, if it is reported.
	pick *pick

	// The rest is what the Subscription names. One that is on hold has at most a catalog.
	catalog  *Catalog
	source   *catalog.Package
	channels []channel
	// pin is nil if any version will do.
	pin func(semver.Version) bool
	// ranked has the options of a ClusterExtension, best first.
	ranked []route
}

type slotKey struct{ namespace, pkg string }

// A rejection is a bundle that cannot be installed, and the reason.
type rejection struct {
	bundle *catalog.Bundle
	reason string
}

// canChange reports whether the slot has a Subscription that may install anything.
func (s *slot) canChange() bool { return s.active && s.subscription.Hold == "" }

// slotFor returns the slot of a package in a namespace, which it adds if there is none.
func (p *problem) slotFor(namespace, pkg string) *slot {
	key := slotKey{namespace, pkg}
	s := p.slotAt[key]
	if s == nil {
		s = &slot{namespace: namespace, pkg: pkg}
		p.slotAt[key] = s
		p.slots = append(p.slots, s)
	}
	return s
}

// addSlots adds what is installed and what is subscribed to, with their wishes.
func (p *problem) addSlots(withdrawn map[Name]*Explanation) {
	p.addInstalled()
	goals := p.addSubscriptions(withdrawn)

	// To keep what is installed matters more than any Subscription.
	for _, s := range p.slots {
		if s.installed == nil {
			continue
		}
		if !s.active {
			s.options = []sat.Var{s.installed.Var}
		}
		stay := p.newVar(node{stay: s})
		p.addNeed(stay, s.options...)
		p.wishes = append(p.wishes, stay)
	}
	p.wishes = append(p.wishes, goals...)

	for _, s := range p.slots {
		p.addConfigRequirements(s)
	}
}

func (p *problem) addInstalled() {
	// Of two versions in one place, as in the middle of an upgrade, the later sorts first and counts.
	sorted := sortedPointers(p.request.Installed, func(a, b *Installed) int {
		if order := cmp.Compare(a.Namespace, b.Namespace); order != 0 {
			return order
		}
		if order := cmp.Compare(a.Bundle.Package, b.Bundle.Package); order != 0 {
			return order
		}
		return catalog.Compare(b.Bundle, a.Bundle)
	})

	decoded := decoder{}
	var catalogs []*Catalog
	for i, installed := range sorted {
		if i == 0 || installed.Namespace != sorted[i-1].Namespace {
			catalogs = append(p.visibleCatalogs(installed.Namespace, nil), p.clusterCatalogs...)
		}
		s := p.slotFor(installed.Namespace, installed.Bundle.Package)
		if s.installed != nil {
			continue
		}
		traits := installedTraits(installed.Bundle, catalogs, decoded)
		s.installed = &candidate{
			traits:      traits,
			namespace:   installed.Namespace,
			bundle:      installed.Bundle,
			slot:        s,
			clusterWide: installed.AllNamespaces && !traits.isPrivate || traits.clusterScoped,
			targets:     inOrder(installed.targets()),
		}
		p.addCandidate(s.installed)
	}
}

// installedTraits avoids decoding where it can: most installed bundles are still in a catalog, unchanged.
func installedTraits(b *catalog.Bundle, catalogs []*Catalog, decoded decoder) *traits {
	for _, c := range catalogs {
		if c.Index == nil {
			continue
		}
		if t := c.Index.traitsLike(b); t != nil {
			return t
		}
	}
	return decoded.traitsOf(b)
}

// addSubscriptions returns the goals of the valid Subscriptions, with those that have something installed first.
func (p *problem) addSubscriptions(withdrawn map[Name]*Explanation) []sat.Var {
	sorted := sortedPointers(p.request.Subscriptions, func(a, b *Subscription) int { return a.Name.compare(b.Name) })

	var upgrades, installs []sat.Var
	for _, sub := range sorted {
		s := p.slotFor(sub.namespace(), sub.Package)
		if s.subscription != nil {
			p.refused = append(p.refused, duplicateFailure(sub, s.subscription))
			continue
		}

		s.subscription = sub
		invalid := p.lookUpSubscription(s)
		if failure := cmp.Or(withdrawn[sub.Name], invalid); failure != nil {
			p.refused = append(p.refused, failure)
			continue
		}

		p.addGoal(s)
		if s.installed != nil {
			upgrades = append(upgrades, s.goal)
		} else {
			installs = append(installs, s.goal)
		}
	}
	return append(upgrades, installs...)
}

// sortedPointers puts items in order, and neither changes nor copies them.
func sortedPointers[T any](items []T, compare func(a, b *T) int) []*T {
	pointers := make([]*T, len(items))
	for i := range items {
		pointers[i] = &items[i]
	}
	slices.SortFunc(pointers, compare)
	return pointers
}

func duplicateFailure(duplicate, first *Subscription) *Explanation {
	s := slot{pkg: duplicate.Package, subscription: duplicate}
	fact := Fact{
		Kind:    Conflicts,
		Package: duplicate.Package,
		Text:    first.title() + " already asks for it",
	}
	return s.failure(Invalid, fact, "delete one of the two")
}

// addGoal gives a valid Subscription its goal, and the options that meet it.
func (p *problem) addGoal(s *slot) {
	s.active = true
	s.goal = p.newVar(node{goal: s})
	if s.subscription.Extension != nil {
		p.addRankedOptions(s)
	} else {
		p.addChannelOptions(s)
	}
	if s.installed != nil && !slices.Contains(s.options, s.installed.Var) {
		s.options = append(s.options, s.installed.Var)
	}
	p.addNeed(s.goal, s.options...)
}

// addChannelOptions adds what a Subscription's channels lead to.
func (p *problem) addChannelOptions(s *slot) {
	seen := map[*catalog.Bundle]bool{}
	addOnce := func(c channel, b *catalog.Bundle, path []*catalog.Bundle) {
		if !seen[b] {
			seen[b] = true
			p.addOption(s, c, b, path)
		}
	}
	for _, c := range s.channels {
		if s.installed == nil {
			for _, b := range s.installable(c) {
				addOnce(c, b, nil)
			}
		} else {
			for _, path := range s.upgrades(c) {
				addOnce(c, path[0], path)
			}
		}
		if c.err != nil {
			gap := p.newMalformedGap(s.catalog, s.source, c)
			p.addNeed(gap, s.goal)
			s.options = append(s.options, gap)
		}
	}
}

// whyAvoided is empty unless the slot's Subscription avoids a bundle.
func (s *slot) whyAvoided(b *catalog.Bundle) string {
	for _, avoided := range s.subscription.Avoid {
		if avoided.Bundle == b.Name {
			return avoided.Reason
		}
	}
	return ""
}

// addOption makes a bundle a candidate for a slot, or records why it cannot be one.
func (p *problem) addOption(s *slot, c channel, b *catalog.Bundle, path []*catalog.Bundle) {
	traits := s.catalog.Index.traits[b]
	rules := p.rulesFor(s)
	reason := cmp.Or(s.whyAvoided(b), p.whyCannotRun(rules, traits))
	if reason != "" {
		s.rejected = append(s.rejected, rejection{b, reason})
		return
	}

	option := &candidate{
		traits:      traits,
		namespace:   s.namespace,
		bundle:      b,
		catalog:     s.catalog,
		channel:     c.Name,
		slot:        s,
		clusterWide: rules.servesCluster(traits),
		targets:     rules.Targets,
		path:        path,
	}
	p.addCandidate(option)
	p.addNeed(option.Var, s.goal)
	s.options = append(s.options, option.Var)
}
