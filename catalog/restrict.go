package catalog

import (
	"cmp"
	"slices"
)

// restrict returns the package with only the entries that pass, or nil if none
// does. It mends the edges around the gaps, and warns of each upgrade that this
// allows for the first time.
func (p *Package) restrict(keep func(c *Channel, name string) bool, findings *Findings) *Package {
	narrowed := *p
	narrowed.Channels, narrowed.Bundles = nil, nil
	r := report{pkg: p, position: p.Origin, findings: findings}
	listed := map[string]bool{}
	for _, c := range p.Channels {
		channel := *c
		channel.Entries = slices.DeleteFunc(slices.Clone(c.Entries), func(e Entry) bool { return !keep(c, e.Name) })
		if len(channel.Entries) == 0 {
			continue
		}
		for _, e := range channel.Entries {
			listed[e.Name] = true
		}
		// A malformed channel has no chain to mend, and is left to validation.
		if chain, _ := c.chain(); len(chain) > 0 && len(channel.Entries) < len(c.Entries) {
			p.bridge(c, &channel, chain)
			reportNewEdges(r, c, &channel)
		}
		narrowed.Channels = append(narrowed.Channels, &channel)
	}
	if len(narrowed.Channels) == 0 {
		return nil
	}
	narrowed.Bundles = slices.DeleteFunc(slices.Clone(p.Bundles), func(b *Bundle) bool { return !listed[b.Name] })
	if narrowed.Channel(p.DefaultChannel) == nil {
		narrowed.DefaultChannel = narrowed.newestChannel()
		r.warnf("nothing is left of %q, the default channel of %s; the default is now %q", p.DefaultChannel, p.Name, narrowed.DefaultChannel)
	}
	return &narrowed
}

// newestChannel returns the channel that holds the highest version, the first by name of several.
func (p *Package) newestChannel() string {
	name := p.Channels[0].Name
	var newest *Bundle
	for _, c := range p.Channels {
		for _, e := range c.Entries {
			if b := p.Bundle(e.Name); b != nil && (newest == nil || Compare(b, newest) > 0) {
				name, newest = c.Name, b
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
		e.Skips, entries[e.Name] = slices.Clone(e.Skips), e
	}
	var chain []*Entry
	var gap []string
	for _, name := range oldChain {
		e := entries[name]
		if e == nil {
			dropped, _ := whole.Entry(name)
			gap = append(append(gap, name), dropped.Skips...)
			continue
		}
		if len(chain) > 0 {
			above := chain[len(chain)-1]
			above.Replaces = name
			above.addSkips(gap...)
		}
		chain, gap = append(chain, e), nil
	}
	chain = p.attach(chain, entries)
	for i, link := range chain {
		for _, e := range entries {
			e.Skips = slices.DeleteFunc(e.Skips, func(skip string) bool { return skip == link.Name })
			if e.Replaces == link.Name && (i == 0 || e == chain[len(chain)-1]) {
				e.Replaces = ""
			}
		}
	}
}

// attach gives each entry beside the chain, which runs from the head down, a way
// onto it. An entry above the head becomes the head.
func (p *Package) attach(chain []*Entry, entries map[string]*Entry) []*Entry {
	var beside []*Bundle
	for name, e := range entries {
		if b := p.Bundle(name); b != nil && !slices.Contains(chain, e) {
			beside = append(beside, b)
		}
	}
	slices.SortFunc(beside, Compare)
	for _, b := range beside {
		e := entries[b.Name]
		if slices.ContainsFunc(chain, func(link *Entry) bool { return slices.Contains(link.Skips, b.Name) }) {
			continue
		}
		if above := p.lowestAbove(chain, b); above >= 0 {
			chain[above].addSkips(b.Name)
			continue
		}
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
		if other := p.Bundle(link.Name); other != nil && Compare(other, b) > 0 {
			return i
		}
	}
	return -1
}

func (e *Entry) addSkips(names ...string) {
	for _, name := range names {
		if name != "" && name != e.Name && !slices.Contains(e.Skips, name) {
			e.Skips = append(slices.Clip(e.Skips), name)
		}
	}
}

func reportNewEdges(r report, before, after *Channel) {
	for _, e := range after.Entries {
		old, _ := before.Entry(e.Name)
		for _, from := range append([]string{e.Replaces}, e.Skips...) {
			known := from == "" || from == old.Replaces || slices.Contains(old.Skips, from)
			if b := r.pkg.Bundle(from); !known && (b == nil || !old.Supersedes(from, b.Version)) {
				r.at(cmp.Or(before.Origin, r.position)).entry(e).
					warnf("channel %q gains the upgrade %s -> %s, to bridge what was left out", after.Name, from, e.Name)
			}
		}
	}
}
