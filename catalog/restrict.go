package catalog

import (
	"cmp"
	"slices"
)

// restrict returns the package with only the entries that pass, or nil if none
// does. It mends the edges around the gaps, and warns of each upgrade that this
// allows for the first time.
func (p *Package) restrict(keep func(c *Channel, name string) bool, findings *Findings) *Package {
	r := report{pkg: p, position: p.Origin, findings: findings}
	restricted := *p
	restricted.Channels = nil
	listed := map[string]bool{}
	for _, whole := range p.Channels {
		kept := *whole
		kept.Entries = without(whole.Entries, func(e Entry) bool { return !keep(whole, e.Name) })
		if len(kept.Entries) == 0 {
			continue
		}
		for _, e := range kept.Entries {
			listed[e.Name] = true
		}

		// A malformed channel has no chain to mend, and is left to validation.
		chain, _ := whole.chain()
		if len(chain) > 0 && len(kept.Entries) < len(whole.Entries) {
			p.bridge(whole, &kept, chain)
			reportNewEdges(r, whole, &kept)
		}
		restricted.Channels = append(restricted.Channels, &kept)
	}
	if len(restricted.Channels) == 0 {
		return nil
	}

	restricted.Bundles = without(p.Bundles, func(b *Bundle) bool { return !listed[b.Name] })
	if restricted.Channel(p.DefaultChannel) == nil {
		restricted.DefaultChannel = restricted.newestChannel()
		r.warnf("nothing is left of %q, the default channel of %s; the default is now %q",
			p.DefaultChannel, p.Name, restricted.DefaultChannel)
	}
	return &restricted
}

// newestChannel returns the channel that holds the highest version, the first by name of several.
func (p *Package) newestChannel() string {
	name := p.Channels[0].Name
	var newest *Bundle
	for _, c := range p.Channels {
		for _, e := range c.Entries {
			b := p.Bundle(e.Name)
			if b == nil {
				continue
			}
			if newest == nil || Compare(b, newest) > 0 {
				name = c.Name
				newest = b
			}
		}
	}
	return name
}

// bridge rewrites the edges of kept, which holds some of whole's entries, into
// one chain. Whatever upgraded to a dropped entry upgrades to the kept one above it.
func (p *Package) bridge(whole, kept *Channel, oldChain []string) {
	entries := make(map[string]*Entry, len(kept.Entries))
	for i := range kept.Entries {
		e := &kept.Entries[i]
		e.Skips = slices.Clone(e.Skips)
		entries[e.Name] = e
	}

	original := whole.entriesByName()
	var chain []*Entry
	var gap []string // The entries dropped since the last one kept, and what they skipped.
	for _, name := range oldChain {
		e := entries[name]
		if e == nil {
			gap = append(gap, name)
			gap = append(gap, original[name].Skips...)
			continue
		}
		if len(chain) > 0 {
			above := chain[len(chain)-1]
			above.Replaces = name
			above.addSkips(gap...)
		}
		chain = append(chain, e)
		gap = nil
	}

	chain = p.attach(chain, entries)
	dropEdgesAgainst(chain, entries)
}

// dropEdgesAgainst removes the edges that would break a chain: nothing may skip one of its links or replace
// its head, and its tail may not lead back into it.
func dropEdgesAgainst(chain []*Entry, entries map[string]*Entry) {
	if len(chain) == 0 {
		return
	}
	isLink := map[string]bool{}
	for _, link := range chain {
		isLink[link.Name] = true
	}
	head, tail := chain[0], chain[len(chain)-1]
	for _, e := range entries {
		e.Skips = slices.DeleteFunc(e.Skips, func(skip string) bool { return isLink[skip] })
		if e.Replaces == head.Name || e == tail && isLink[e.Replaces] {
			e.Replaces = ""
		}
	}
}

// attach gives each entry beside the chain, which runs from the head down, a way
// onto it. An entry above the head becomes the head.
func (p *Package) attach(chain []*Entry, entries map[string]*Entry) []*Entry {
	onChain := setOf(chain)
	var beside []*Bundle
	for name, e := range entries {
		b := p.Bundle(name)
		if b != nil && !onChain[e] {
			beside = append(beside, b)
		}
	}
	slices.SortFunc(beside, Compare)

	for _, b := range beside {
		skipped := slices.ContainsFunc(chain, func(link *Entry) bool { return slices.Contains(link.Skips, b.Name) })
		if skipped {
			continue
		}
		if above := p.lowestAbove(chain, b); above >= 0 {
			chain[above].addSkips(b.Name)
			continue
		}

		e := entries[b.Name]
		if len(chain) > 0 && e.Replaces != chain[0].Name {
			e.addSkips(e.Replaces)
			e.Replaces = chain[0].Name
		}
		chain = slices.Insert(chain, 0, e)
	}
	return chain
}

// lowestAbove returns the index of the last link with a version above b's, or -1.
func (p *Package) lowestAbove(chain []*Entry, b *Bundle) int {
	for i, link := range slices.Backward(chain) {
		other := p.Bundle(link.Name)
		if other != nil && Compare(other, b) > 0 {
			return i
		}
	}
	return -1
}

func (e *Entry) addSkips(names ...string) {
	// Clip forces a copy, since another catalog may share the list.
	e.Skips = slices.Clip(e.Skips)
	skipped := setOf(e.Skips)
	for _, name := range names {
		if name != "" && name != e.Name && !skipped[name] {
			e.Skips = append(e.Skips, name)
			skipped[name] = true
		}
	}
}

func reportNewEdges(r report, before, after *Channel) {
	r = r.at(cmp.Or(before.Origin, r.position))
	original := before.entriesByName()
	for _, e := range after.Entries {
		old := original[e.Name]
		for _, from := range e.namedEdges() {
			if from == "" || r.pkg.hasEdge(old, from) {
				continue
			}
			const format = "channel %q gains the upgrade %s -> %s, to bridge what was left out"
			r.entry(e).warnf(format, after.Name, from, e.Name)
		}
	}
}

// hasEdge reports whether an entry upgrades from a bundle, which the package need not hold.
func (p *Package) hasEdge(e Entry, from string) bool {
	if e.replacesOrSkips(from) {
		return true
	}
	b := p.Bundle(from)
	return b != nil && e.Supersedes(from, b.Version)
}
