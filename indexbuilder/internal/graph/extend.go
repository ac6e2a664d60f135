package graph

import (
	"slices"

	"github.com/chandler-dev/chandler/catalog"
)

// Extend returns a curated package with more bundles in it. The edges that it has stay.
func Extend(p *catalog.Package, members []Member) *catalog.Package {
	sortByVersion(members)
	mode := modeOf(members)
	for _, m := range members {
		p = withBundle(p, m.Stored)
		for _, channel := range m.Channels {
			p = withEntry(p, channel, m, mode)
		}

		isHighest := slices.MaxFunc(p.Bundles, catalog.Compare) == m.Stored
		if isHighest && p.Channel(m.DefaultChannel) != nil {
			p.DefaultChannel = m.DefaultChannel
		}
		if p.Icon == nil {
			p.Icon = m.PackageIcon()
		}
	}
	return p
}

// withBundle returns a copy of the package with one more bundle. The copy has its own list of channels.
func withBundle(p *catalog.Package, b *catalog.Bundle) *catalog.Package {
	extended := *p
	extended.Bundles = append(slices.Clone(p.Bundles), b)
	extended.Channels = slices.Clone(p.Channels)
	sortForLookup(&extended)
	return &extended
}

// withEntry adds a member to a channel of a package that withBundle returned.
func withEntry(p *catalog.Package, channelName string, m Member, mode Mode) *catalog.Package {
	entry := m.Entry
	if mode != Replaces {
		entry.Replaces = ""
		entry.Skips = skipsFromOutside(p, channelName, m)
		return p.WithEntry(channelName, entry)
	}

	i := slices.IndexFunc(p.Channels, func(c *catalog.Channel) bool { return c.Name == channelName })
	if i < 0 || !m.declaresEdge() {
		return p.WithEntry(channelName, entry)
	}

	// The bundle says where it goes in the channel, so its edges are taken as they are.
	channel := *p.Channels[i]
	channel.Entries = append(slices.Clone(channel.Entries), entry)
	p.Channels[i] = &channel
	return p
}

// skipsFromOutside returns those of a member's skips that the channel does not list. Its versions decide on the rest.
func skipsFromOutside(p *catalog.Package, channelName string, m Member) []string {
	channel := p.Channel(channelName)
	if channel == nil {
		return m.Entry.Skips
	}
	isListed := func(name string) bool {
		_, listed := channel.Entry(name)
		return listed
	}
	return slices.DeleteFunc(slices.Clone(m.Entry.Skips), isListed)
}
