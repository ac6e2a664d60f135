package resolver

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// A slot is a package in a namespace that is installed, subscribed to, or both.
// Nothing but the slot's options can provide that package there.
type slot struct {
	namespace, pkg string
	subscription   *Subscription
	installed      *candidate
	// active is set if the Subscription is sound, and so has a goal.
	active bool
	goal   sat.Var
	// options holds candidates and gaps, best first. Staying as installed comes last.
	options []sat.Var

	catalog    *Catalog
	source     *catalog.Package
	channels   []channel
	pin        *catalog.Range
	passedOver []obstructed
}

func (p *problem) slot(namespace, pkg string) *slot {
	key := [2]string{namespace, pkg}
	if p.slotAt[key] == nil {
		p.slotAt[key] = &slot{namespace: namespace, pkg: pkg}
		p.slots = append(p.slots, p.slotAt[key])
	}
	return p.slotAt[key]
}

func (p *problem) addSlots(withdrawn map[Name]*Explanation) {
	decoded := decoder{}
	// Of two versions in one place, as in the middle of an upgrade, the later counts.
	for _, i := range slices.SortedFunc(slices.Values(p.request.Installed), func(a, b Installed) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Bundle.Package, b.Bundle.Package), catalog.Compare(b.Bundle, a.Bundle))
	}) {
		if s := p.slot(i.Namespace, i.Bundle.Package); s.installed == nil {
			t := decoded.traitsOf(i.Bundle)
			s.installed = p.newCandidate(&candidate{traits: t, namespace: i.Namespace, bundle: i.Bundle, slot: s, clusterWide: i.AllNamespaces || t.global})
		}
	}
	var goals [2][]sat.Var
	for _, sub := range slices.SortedFunc(slices.Values(p.request.Subscriptions), func(a, b Subscription) int { return a.Name.compare(b.Name) }) {
		s := p.slot(sub.Name.Namespace, sub.Package)
		if s.subscription != nil {
			p.refused = append(p.refused, (&slot{pkg: s.pkg, subscription: &sub}).failure(Invalid,
				Fact{Kind: Conflicts, Package: s.pkg, Text: fmt.Sprintf("Subscription %s already asks for it", s.subscription.Name)}, "delete one of the two"))
			continue
		}
		s.subscription = &sub
		if failure := cmp.Or(withdrawn[sub.Name], p.subscribe(s)); failure != nil {
			p.refused = append(p.refused, failure)
		} else if p.activate(s); s.installed != nil {
			goals[0] = append(goals[0], s.goal)
		} else {
			goals[1] = append(goals[1], s.goal)
		}
	}
	for _, s := range p.slots {
		if s.installed != nil {
			if !s.active {
				s.options = []sat.Var{s.installed.Var}
			}
			stay := p.newVar(node{stay: s})
			p.need(stay, nil, s.options...)
			p.wishes = append(p.wishes, stay)
		}
	}
	p.wishes = slices.Concat(p.wishes, goals[0], goals[1])
	for _, s := range p.slots {
		p.addConfigured(s)
	}
}

// subscribe finds what a Subscription names, or says what is wrong with it.
func (p *problem) subscribe(s *slot) *Explanation {
	sub := s.subscription
	invalid := func(remedy, format string, args ...any) *Explanation {
		return s.failure(Invalid, Fact{Kind: Offers, Package: s.pkg, Text: fmt.Sprintf(format, args...)}, remedy)
	}
	if sub.Hold != "" && s.installed == nil {
		return invalid("", "%s", sub.Hold)
	}
	if failure := p.findCatalog(s); sub.Hold != "" || failure != nil {
		if sub.Hold != "" {
			return nil
		}
		return failure
	}
	if sub.Version != "" {
		pin, err := catalog.ParsePin(sub.Version)
		if s.pin = &pin; err != nil {
			return invalid("correct spec.version", "%v", err)
		}
	}
	index := s.catalog.Index
	if s.source = index.catalog.Package(s.pkg); s.source == nil {
		return invalid(p.packageRemedy(s), "catalog %s has no package %q", s.catalog.Name, s.pkg)
	}
	s.channels = slices.DeleteFunc(slices.Clone(index.channels[s.source]), func(c channel) bool { return cmp.Or(sub.Channel, c.Name) != c.Name })
	if len(s.channels) == 0 {
		near, ok := spelling.Nearest(sub.Channel, s.source.ChannelNames())
		if !ok {
			near = s.source.DefaultChannel
		}
		return invalid(fmt.Sprintf("set spec.channel to %q", near), "%s has no channel %q, only %s", s.pkg, sub.Channel, and(quoted(s.source.ChannelNames())))
	}
	return p.checkPin(s)
}

func (p *problem) findCatalog(s *slot) *Explanation {
	want := s.subscription.Catalog
	i := slices.IndexFunc(p.catalogs, func(c *Catalog) bool { return c.Name == want })
	if i < 0 {
		i = slices.IndexFunc(p.catalogs, func(c *Catalog) bool { return c.Name == Name{Name: want.Name} })
	}
	switch {
	case i < 0:
		remedy := "create that CatalogSource"
		var known []string
		for _, c := range p.visible(s.namespace, nil) {
			if known = append(known, c.Name.Name); c.Name.Name == want.Name {
				remedy = fmt.Sprintf("set spec.sourceNamespace to %q", c.Name.Namespace)
			}
		}
		if near, ok := spelling.Nearest(want.Name, known); ok && !slices.Contains(known, want.Name) {
			remedy = fmt.Sprintf("set spec.source to %q", near)
		}
		return s.failure(CatalogUnavailable, Fact{Kind: Offers, Text: fmt.Sprintf("there is no catalog %s", want)}, remedy)
	case !p.sees(s.namespace, p.catalogs[i]):
		return s.failure(Invalid, Fact{Kind: Offers, Text: fmt.Sprintf("namespace %s cannot see catalog %s", s.namespace, want)}, "create the CatalogSource in "+s.namespace)
	case p.catalogs[i].Index == nil:
		return s.failure(CatalogUnavailable, Fact{Kind: Offers, Text: unreadable(p.catalogs[i])}, "bring that catalog back")
	}
	s.catalog = p.catalogs[i]
	return nil
}

func (p *problem) packageRemedy(s *slot) string {
	for _, c := range p.visible(s.namespace, nil) {
		if c.Index != nil && c.Index.catalog.Package(s.pkg) != nil {
			return fmt.Sprintf("take it from catalog %s", c.Name)
		}
	}
	if near, ok := spelling.Nearest(s.pkg, s.catalog.Index.catalog.PackageNames()); ok {
		return fmt.Sprintf("set spec.name to %q", near)
	}
	return "correct spec.name"
}

func (s *slot) admits(b *catalog.Bundle) bool { return s.pin == nil || s.pin.Contains(b.Version) }

// installable returns what a fresh install may take from a channel, best first.
// A skipped bundle is taken only if it is named, or nothing else is within the pin.
func (s *slot) installable(c channel) []*catalog.Bundle {
	named := s.subscription.StartingCSV
	wanted := func(b *catalog.Bundle) bool { return b != nil && s.admits(b) && cmp.Or(named, b.Name) == b.Name }
	bundles := slices.DeleteFunc(slices.Clone(c.bundles), func(b *catalog.Bundle) bool { return !wanted(b) })
	if len(bundles) > 0 || c.err != nil && named == "" {
		return bundles
	}
	for _, e := range c.Entries {
		if b := s.source.Bundle(e.Name); wanted(b) {
			bundles = append(bundles, b)
		}
	}
	slices.SortFunc(bundles, func(a, b *catalog.Bundle) int { return catalog.Compare(b, a) })
	return bundles
}

// upgrades returns the paths that lead from what is installed to within the pin.
// Each begins with another hop, and those that end nearer the head come first.
func (s *slot) upgrades(c channel) [][]*catalog.Bundle {
	if c.err != nil {
		return nil
	}
	var paths [][]*catalog.Bundle
	hops := c.graph.Successors(s.installed.bundle)
	for i := 0; i < len(c.bundles) && len(hops) > 0; i++ {
		if !s.admits(c.bundles[i]) {
			continue
		}
		hops = slices.DeleteFunc(hops, func(hop *catalog.Bundle) bool {
			rest, ok := c.graph.Path(hop, c.bundles[i].Name)
			if ok {
				paths = append(paths, append([]*catalog.Bundle{hop}, rest...))
			}
			return ok
		})
	}
	return paths
}

func (p *problem) activate(s *slot) {
	s.active, s.goal = true, p.newVar(node{goal: s})
	seen := map[*catalog.Bundle]bool{}
	add := func(c channel, b *catalog.Bundle, path []*catalog.Bundle) {
		if seen[b] {
			return
		}
		seen[b] = true
		t := s.catalog.Index.traits[b]
		reason := p.obstacle(s.namespace, t)
		if i := slices.IndexFunc(s.subscription.Avoid, func(a PassedOver) bool { return a.Bundle == b.Name }); i >= 0 {
			reason = s.subscription.Avoid[i].Reason
		}
		if reason != "" {
			s.passedOver = append(s.passedOver, obstructed{b, reason})
			return
		}
		option := p.newCandidate(&candidate{
			traits: t, namespace: s.namespace, bundle: b, catalog: s.catalog, channel: c.Name, slot: s, clusterWide: p.servesCluster(s.namespace, t), path: path,
		})
		p.need(option.Var, nil, s.goal)
		s.options = append(s.options, option.Var)
	}
	for _, c := range s.channels {
		if s.installed == nil {
			for _, b := range s.installable(c) {
				add(c, b, nil)
			}
		} else {
			for _, path := range s.upgrades(c) {
				add(c, path[0], path)
			}
		}
		if c.err != nil {
			gap := p.malformed(s.catalog, s.source, c)
			p.need(gap, nil, s.goal)
			s.options = append(s.options, gap)
		}
	}
	if s.installed != nil {
		s.options = append(s.options, s.installed.Var)
	}
	p.need(s.goal, nil, s.options...)
}

// addConfigured adds what a Subscription's own configuration needs.
func (p *problem) addConfigured(s *slot) {
	if !s.active || s.subscription.Hold != "" {
		return
	}
	for _, r := range []catalog.Requirement{{RuntimeClass: s.subscription.RuntimeClass}, {Scheduler: s.subscription.Scheduler}} {
		if r.Capability() != "" && !p.request.Cluster.meets(r) {
			d := p.demand(s.namespace, s.catalog, newRequirement(r))
			p.need(s.goal, d, d.Var)
		}
	}
}
