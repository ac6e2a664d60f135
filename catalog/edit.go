package catalog

import (
	"cmp"
	"fmt"
	"slices"
)

// with returns the catalog with one package put in place of its namesake.
func (c *Catalog) with(p *Package) *Catalog {
	others := slices.DeleteFunc(slices.Clone(c.Packages), func(other *Package) bool { return other.Name == p.Name })
	return New(append(others, p), slices.Clone(c.Blobs)...)
}

// Promote returns the catalog with the selected bundles also in a channel, which
// is created if need be. Each takes its place there by version, and keeps its skipRange.
func (c *Catalog) Promote(s Selector, channel string) (*Catalog, error) {
	places, err := c.match(s)
	if err != nil {
		return nil, err
	}
	p := c.Package(s.Package)
	for _, at := range places {
		from, _ := p.Channel(at.channel).Entry(at.bundle)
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
	for i, name := range names {
		chain[i] = &c.Entries[slices.IndexFunc(c.Entries, func(e Entry) bool { return e.Name == name })]
	}
	switch above := p.lowestAbove(chain, p.Bundle(e.Name)); {
	case skippedBy[e.Name] != "":
		// It has its upgrade already, and a skipped entry cannot be on the chain.
	case above >= 0 && chain[above].Replaces != e.Name:
		e.Replaces, chain[above].Replaces = chain[above].Replaces, e.Name
	case above < 0 && len(chain) > 0:
		e.Replaces = chain[0].Name
	}
	e.Skips = slices.DeleteFunc(slices.Clone(e.Skips), func(skip string) bool { return slices.Contains(names, skip) })
	c.Entries = append(c.Entries, e)
	return p
}

// Deprecate returns the catalog with a message on what is selected: the bundles
// if versions are given, else the channel if one is, else the package. An empty
// message takes the deprecation back.
func (c *Catalog) Deprecate(s Selector, message string) (*Catalog, error) {
	places, err := c.match(s)
	if err != nil {
		return nil, err
	}
	p := c.Package(s.Package).clone()
	switch {
	case s.Versions != "":
		for i, b := range p.Bundles {
			if slices.ContainsFunc(places, func(at place) bool { return at.bundle == b.Name }) {
				marked := *b
				marked.Deprecation, p.Bundles[i] = message, &marked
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
	places, err := c.match(s)
	if err != nil {
		return nil, nil, err
	}
	var findings Findings
	p := c.Package(s.Package).restrict(func(c *Channel, name string) bool {
		return !slices.Contains(places, place{s.Package, c.Name, name})
	}, &findings)
	if p != nil {
		return c.with(p), findings, nil
	}
	return &Catalog{
		Packages: slices.DeleteFunc(slices.Clone(c.Packages), func(p *Package) bool { return p.Name == s.Package }),
		Blobs:    slices.DeleteFunc(slices.Clone(c.Blobs), func(b Blob) bool { return b.Package == s.Package }),
	}, findings, nil
}

// describe words an entry's edges.
func (e Entry) describe() string {
	var text string
	if e.Replaces != "" {
		text += ", replaces " + e.Replaces
	}
	if len(e.Skips) > 0 {
		text += fmt.Sprintf(", skips %v", e.Skips)
	}
	if e.SkipRange != "" {
		text += fmt.Sprintf(", skipRange %q", e.SkipRange)
	}
	return cmp.Or(text, ", no edges")[2:]
}
