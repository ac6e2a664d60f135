package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// Package describes a valid package, which must not be light.
func Package(p *catalog.Package) *catalogv1.Package {
	head := Bundle(p, p.Head())
	return &catalogv1.Package{
		Name:          p.Name,
		Summary:       summarise(p, head),
		Channels:      ChannelSummaries(p),
		DefaultBundle: head,
	}
}

func summarise(p *catalog.Package, head *catalogv1.Bundle) *catalogv1.PackageSummary {
	summary := &catalogv1.PackageSummary{
		Name:           p.Name,
		DefaultChannel: p.DefaultChannel,
		BundleCount:    int32(len(p.Bundles)),
		Deprecation:    p.Deprecation,
		DisplayName:    head.GetDisplayName(),
		Synopsis:       head.GetSynopsis(),
		Provider:       head.GetProvider(),
		Kinds:          head.GetKinds(),
		Version:        head.GetVersion(),
		Categories:     head.GetCategories(),
		Keywords:       head.GetKeywords(),
		ProvidedApis:   wire.Map(p.Head().ProvidedAPIs(), wire.API),
	}
	if p.Icon != nil && len(p.Icon.Data) > 0 {
		summary.IconUri = "/v1/packages/" + p.Name + "/icon"
	}
	return summary
}

// ChannelSummaries describes the channels of a valid package, which may be light.
func ChannelSummaries(p *catalog.Package) []*catalogv1.ChannelSummary {
	return wire.Map(p.Channels, func(c *catalog.Channel) *catalogv1.ChannelSummary {
		head, _ := c.Head()
		return &catalogv1.ChannelSummary{
			Name:        c.Name,
			Head:        head,
			HeadVersion: p.Bundle(head).Version.String(),
			BundleCount: int32(len(c.Entries)),
			Deprecation: c.Deprecation,
		}
	})
}

// Versions lists a package's bundles, from the highest down.
func Versions(p *catalog.Package) []*catalogv1.BundleVersion {
	return wire.Map(newestFirst(p.Bundles), func(b *catalog.Bundle) *catalogv1.BundleVersion {
		return &catalogv1.BundleVersion{Bundle: b.Name, Version: b.Version.String(), Release: b.Release}
	})
}

// A Versioned is any message that stands for one bundle.
type Versioned interface {
	GetVersion() string
	GetRelease() string
}

// VersionName tells apart the bundles of one version, as in "1.2.0 release 3".
func VersionName(v Versioned) string {
	if v.GetRelease() == "" {
		return v.GetVersion()
	}
	return v.GetVersion() + " release " + v.GetRelease()
}

func newestFirst(bundles []*catalog.Bundle) []*catalog.Bundle {
	return slices.SortedFunc(slices.Values(bundles), func(a, b *catalog.Bundle) int { return catalog.Compare(b, a) })
}

// Channel describes one channel of a valid package, or the default one.
// Its head comes first, and then the other entries from the newest.
func Channel(p *catalog.Package, name string) (*catalogv1.Channel, error) {
	name = cmp.Or(name, p.DefaultChannel)
	graph, err := p.Graph(name)
	if err != nil {
		return nil, err
	}
	channel := p.Channel(name)
	head := graph.Head()
	entries := entriesByName(channel)
	installable := map[*catalog.Bundle]bool{}
	for _, b := range graph.Bundles() {
		installable[b] = true
	}

	described := &catalogv1.Channel{
		Name:        name,
		Package:     p.Name,
		Head:        head.Name,
		Deprecation: channel.Deprecation,
	}
	byVersion := func(a, b catalog.Entry) int { return catalog.Compare(p.Bundle(b.Name), p.Bundle(a.Name)) }
	for _, e := range slices.SortedFunc(slices.Values(channel.Entries), byVersion) {
		b := p.Bundle(e.Name)
		entry := &catalogv1.ChannelEntry{
			Bundle:      e.Name,
			Version:     b.Version.String(),
			Release:     b.Release,
			Replaces:    e.Replaces,
			Skips:       e.Skips,
			SkipRange:   e.SkipRange,
			Deprecation: b.Deprecation,
			Installable: installable[b],
		}
		if next := graph.Next(b); next != nil {
			entry.Next = hop(entries, b, next)
		}

		if b == head {
			described.Entries = slices.Insert(described.Entries, 0, entry)
		} else {
			described.Entries = append(described.Entries, entry)
		}
	}
	return described, nil
}

func entriesByName(c *catalog.Channel) map[string]catalog.Entry {
	entries := make(map[string]catalog.Entry, len(c.Entries))
	for _, e := range c.Entries {
		entries[e.Name] = e
	}
	return entries
}

func hop(entries map[string]catalog.Entry, from, to *catalog.Bundle) *catalogv1.Hop {
	return &catalogv1.Hop{
		Bundle:  to.Name,
		Version: to.Version.String(),
		Release: to.Release,
		Edge:    edgeKind(entries[to.Name], from.Name),
	}
}

// edgeKind says which field of an entry allows an upgrade that is known to be allowed.
func edgeKind(to catalog.Entry, from string) catalogv1.EdgeKind {
	switch {
	case from != "" && to.Replaces == from:
		return catalogv1.EdgeKind_EDGE_KIND_REPLACES
	case slices.Contains(to.Skips, from):
		return catalogv1.EdgeKind_EDGE_KIND_SKIPS
	default:
		return catalogv1.EdgeKind_EDGE_KIND_SKIP_RANGE
	}
}

// EdgeName gives the field of an entry that a kind of edge stands for.
func EdgeName(kind catalogv1.EdgeKind) string {
	switch kind {
	case catalogv1.EdgeKind_EDGE_KIND_REPLACES:
		return "replaces"
	case catalogv1.EdgeKind_EDGE_KIND_SKIPS:
		return "skips"
	case catalogv1.EdgeKind_EDGE_KIND_SKIP_RANGE:
		return "skipRange"
	default:
		return ""
	}
}

// Find is [catalog.Package.Find], with an error for a miss.
func Find(p *catalog.Package, nameOrVersion string) (*catalog.Bundle, error) {
	if b := p.Find(nameOrVersion); b != nil {
		return b, nil
	}
	return nil, fmt.Errorf("package %q, bundle %q %w", p.Name, nameOrVersion, catalog.ErrNotFound)
}

// findOrAssume is [Find], but makes up a bundle for a version that has left the
// catalog, since edges may still name it.
func findOrAssume(p *catalog.Package, nameOrVersion string) (*catalog.Bundle, error) {
	b, miss := Find(p, nameOrVersion)
	if miss == nil {
		return b, nil
	}
	version, err := semver.ParseTolerant(strings.TrimPrefix(nameOrVersion, p.Name+"."))
	if err != nil {
		return nil, miss
	}
	return &catalog.Bundle{Name: p.Name + ".v" + version.String(), Version: version}, nil
}

// UpgradePath answers a request about a valid package.
func UpgradePath(p *catalog.Package, request *catalogv1.GetUpgradePathRequest) (*catalogv1.UpgradePath, error) {
	channel := cmp.Or(request.GetChannel(), p.DefaultChannel)
	graph, err := p.Graph(channel)
	if err != nil {
		return nil, err
	}
	to, err := Find(p, cmp.Or(request.GetTo(), graph.Head().Name))
	if err != nil {
		return nil, err
	}
	from, err := findOrAssume(p, request.GetFrom())
	if err != nil {
		return nil, err
	}

	steps, reachable := graph.Path(from, to.Name)
	path := &catalogv1.UpgradePath{
		Channel:   channel,
		From:      from.Name,
		To:        to.Name,
		Reachable: reachable,
	}
	entries := entriesByName(p.Channel(channel))
	previous := from
	for _, next := range steps {
		path.Hops = append(path.Hops, hop(entries, previous, next))
		previous = next
	}
	return path, nil
}
