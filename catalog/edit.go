package catalog

import "slices"

// with returns the catalog with one package put in place of its namesake.
func (c *Catalog) with(p *Package) *Catalog {
	others := without(c.Packages, func(other *Package) bool { return other.Name == p.Name })
	return New(append(others, p), slices.Clone(c.Blobs)...)
}

// clone returns a package whose channels, entries and list of bundles may be
// changed. The bundles themselves, and each entry's skips, are still shared.
func (p *Package) clone() *Package {
	clone := *p
	clone.Bundles = slices.Clone(p.Bundles)
	clone.Channels = slices.Clone(p.Channels)
	for i, c := range clone.Channels {
		channel := *c
		channel.Entries = slices.Clone(c.Entries)
		clone.Channels[i] = &channel
	}
	return &clone
}

// Promote returns the catalog with the selected bundles also in a channel, which
// is created if need be. Each takes its place there by version, and keeps its skipRange.
func (c *Catalog) Promote(s Selector, channel string) (*Catalog, error) {
	matched, err := c.match(s)
	if err != nil {
		return nil, err
	}
	p := c.Package(s.Package)
	for _, id := range matched {
		from, _ := p.Channel(id.channel).Entry(id.bundle)
		p = p.WithEntry(channel, Entry{Name: from.Name, SkipRange: from.SkipRange})
	}
	return c.with(p), nil
}

// WithEntry returns the package with one of its bundles linked into a channel by
// version: it replaces the one below, and the one above replaces it. The channel
// is created if need be, and left alone if it lists the bundle already.
func (p *Package) WithEntry(channel string, e Entry) *Package {
	p = p.clone()
	if p.Channel(channel) == nil {
		p.Channels = append(p.Channels, &Channel{Name: channel, Origin: e.Origin})
		sortByName(p.Channels, channelName)
	}
	c := p.Channel(channel)
	if _, listed := c.Entry(e.Name); listed {
		return p
	}

	names, skippedBy := c.chain()
	chain := make([]*Entry, len(names))
	positions := make(map[string]int, len(c.Entries))
	for position, link := range slices.Backward(c.Entries) {
		positions[link.Name] = position
	}
	for i, name := range names {
		chain[i] = &c.Entries[positions[name]]
	}

	above := p.lowestAbove(chain, p.Bundle(e.Name))
	switch {
	case skippedBy[e.Name] != "":
		// It has its upgrade already, and a skipped entry cannot be on the chain.
	case above >= 0 && chain[above].Replaces != e.Name:
		e.Replaces = chain[above].Replaces
		chain[above].Replaces = e.Name
	case above < 0 && len(chain) > 0:
		e.Replaces = chain[0].Name
	}

	// To skip a link would cut the chain there.
	e.Skips = without(e.Skips, func(skip string) bool { return slices.Contains(names, skip) })
	c.Entries = append(c.Entries, e)
	return p
}

// Deprecate returns the catalog with a message on what is selected: the bundles
// if versions are given, else the channel if one is, else the package. An empty
// message takes the deprecation back.
func (c *Catalog) Deprecate(s Selector, message string) (*Catalog, error) {
	matched, err := c.match(s)
	if err != nil {
		return nil, err
	}
	p := c.Package(s.Package).clone()
	switch {
	case s.Versions != "":
		selected := map[string]bool{}
		for _, id := range matched {
			selected[id.bundle] = true
		}
		for i, b := range p.Bundles {
			if selected[b.Name] {
				marked := *b
				marked.Deprecation = message
				p.Bundles[i] = &marked
			}
		}
	case s.Channel != "":
		p.Channel(s.Channel).Deprecation = message
	default:
		p.Deprecation = message
	}
	return c.with(p), nil
}

// Remove returns the catalog without the selected entries, and without any
// bundle, channel or package that this empties. What upgraded through a removed
// bundle upgrades past it, with a warning for each new edge. [Diff] tells whether
// a version has lost its upgrade path all the same.
func (c *Catalog) Remove(s Selector) (*Catalog, Findings, error) {
	matched, err := c.match(s)
	if err != nil {
		return nil, nil, err
	}
	var findings Findings
	removed := setOf(matched)
	keep := func(c *Channel, name string) bool { return !removed[entryID{s.Package, c.Name, name}] }
	if rest := c.Package(s.Package).restrict(keep, &findings); rest != nil {
		return c.with(rest), findings, nil
	}

	withoutPackage := &Catalog{
		Packages: without(c.Packages, func(p *Package) bool { return p.Name == s.Package }),
		Blobs:    without(c.Blobs, func(b Blob) bool { return b.Package == s.Package }),
	}
	return withoutPackage, findings, nil
}
