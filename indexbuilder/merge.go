package indexbuilder

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/graph"
	"github.com/chandler-dev/chandler/internal/format/bundle"
)

// merge joins the catalogs in order, and then adds the loose bundles.
func (l *loader) merge() *catalog.Catalog {
	var packages []*catalog.Package
	var blobs []catalog.Blob
	for _, c := range l.catalogs {
		packages = l.joinPackages(packages, c.Packages)
		blobs = union(blobs, c.Blobs, sameBlob)
	}

	byPackage := map[string][]graph.Member{}
	for _, m := range l.members {
		if !m.InTemplate {
			byPackage[m.Inline.Package] = append(byPackage[m.Inline.Package], m)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byPackage)) {
		members := l.distinct(byPackage[name])
		if i := indexOfPackage(packages, name); i >= 0 {
			packages[i] = l.extend(packages[i], members)
			continue
		}
		if p := l.derive(members); p != nil {
			packages = append(packages, p)
		}
	}
	return catalog.New(packages, blobs...)
}

func indexOfPackage(packages []*catalog.Package, name string) int {
	return slices.IndexFunc(packages, func(p *catalog.Package) bool { return p.Name == name })
}

// joinPackages merges one source's packages into those of the earlier sources.
// A package that one source declares twice is left for validation to report.
func (l *loader) joinPackages(earlier, later []*catalog.Package) []*catalog.Package {
	var added []*catalog.Package
	for _, p := range later {
		if i := indexOfPackage(earlier, p.Name); i >= 0 {
			earlier[i] = l.mergePackages(earlier[i], p)
		} else {
			added = append(added, p)
		}
	}
	return append(earlier, added...)
}

// union returns the earlier items, and then those of the later that are not among them.
func union[T any](earlier, later []T, same func(a, b T) bool) []T {
	joined := slices.Clone(earlier)
	for _, item := range later {
		known := slices.ContainsFunc(earlier, func(other T) bool { return same(item, other) })
		if !known {
			joined = append(joined, item)
		}
	}
	return joined
}

func sameBlob(a, b catalog.Blob) bool { return bytes.Equal(a.JSON, b.JSON) }

func sameProperty(a, b catalog.Property) bool {
	return a.Type == b.Type && bytes.Equal(a.Value, b.Value)
}

func sameEdges(a, b catalog.Entry) bool {
	return a.Replaces == b.Replaces && a.SkipRange == b.SkipRange && slices.Equal(a.Skips, b.Skips)
}

// choose returns the one to keep of two bundles with the same name. It reports
// an error if they differ and Overwrite is not set.
func (l *loader) choose(earlier, later *catalog.Bundle) *catalog.Bundle {
	refreshes := l.Overwrite && bundle.HasNewSummary(earlier, later)
	if bundle.SameContent(earlier, later) && !refreshes {
		return earlier
	}
	if l.Overwrite {
		return later
	}

	place := cmp.Or(earlier.Origin.File, "an earlier source")
	l.report(catalog.Finding{
		Severity: catalog.Error,
		Position: later.Origin,
		Package:  later.Package,
		Bundle:   later.Name,
		Fault:    fmt.Sprintf("%s differs from the bundle of that name in %s", later.Name, place),
		Fix:      "give it a new version, or pass --overwrite to replace the other",
	})
	return earlier
}

// withBundle returns a copy of a package's bundles with b added, or merged with the bundle of the same name.
func (l *loader) withBundle(bundles []*catalog.Bundle, b *catalog.Bundle) []*catalog.Bundle {
	bundles = slices.Clone(bundles)
	i := slices.IndexFunc(bundles, func(other *catalog.Bundle) bool { return other.Name == b.Name })
	if i < 0 {
		return append(bundles, b)
	}

	merged := *l.choose(bundles[i], b)
	merged.Deprecation = cmp.Or(b.Deprecation, bundles[i].Deprecation)
	bundles[i] = &merged
	return bundles
}

// mergePackages keeps the earlier package's edges, and takes the later one's default channel.
func (l *loader) mergePackages(earlier, later *catalog.Package) *catalog.Package {
	merged := *earlier
	merged.DefaultChannel = cmp.Or(later.DefaultChannel, earlier.DefaultChannel)
	merged.Deprecation = cmp.Or(later.Deprecation, earlier.Deprecation)
	merged.Description = cmp.Or(later.Description, earlier.Description)
	merged.Icon = cmp.Or(later.Icon, earlier.Icon)
	merged.Properties = union(earlier.Properties, later.Properties, sameProperty)

	for _, b := range later.Bundles {
		merged.Bundles = l.withBundle(merged.Bundles, b)
	}

	merged.Channels = slices.Clone(earlier.Channels)
	for _, c := range later.Channels {
		i := slices.IndexFunc(merged.Channels, func(other *catalog.Channel) bool { return other.Name == c.Name })
		if i < 0 {
			merged.Channels = append(merged.Channels, c)
			continue
		}
		merged.Channels[i] = l.mergeChannels(later.Name, merged.Channels[i], c)
	}

	// New sorts the bundles and channels, as lookups by name need.
	return catalog.New([]*catalog.Package{&merged}).Packages[0]
}

func (l *loader) mergeChannels(packageName string, earlier, later *catalog.Channel) *catalog.Channel {
	merged := *earlier
	merged.Deprecation = cmp.Or(later.Deprecation, earlier.Deprecation)
	merged.Properties = union(earlier.Properties, later.Properties, sameProperty)
	merged.Entries = slices.Clone(earlier.Entries)

	for _, e := range later.Entries {
		existing, listed := merged.Entry(e.Name)
		if !listed {
			merged.Entries = append(merged.Entries, e)
			continue
		}
		if sameEdges(existing, e) {
			continue
		}

		fault := fmt.Sprintf("an earlier source gives %s other edges in channel %q; keeping those", e.Name, later.Name)
		l.report(catalog.Finding{
			Severity: catalog.Warning,
			Position: e.Origin,
			Package:  packageName,
			Bundle:   e.Name,
			Fault:    fault,
			Fix:      "to prefer these, name this source first",
		})
	}
	return &merged
}

// distinct keeps one member of each name, and prefers one that is not broken.
func (l *loader) distinct(members []graph.Member) []graph.Member {
	var kept []graph.Member
	for _, m := range members {
		i := slices.IndexFunc(kept, func(other graph.Member) bool { return other.Inline.Name == m.Inline.Name })
		switch {
		case i < 0:
			kept = append(kept, m)
		case m.Broken:
			continue
		case kept[i].Broken:
			kept[i] = m
		default:
			chosen := l.choose(kept[i].Inline, m.Inline)
			if chosen != kept[i].Inline {
				kept[i] = m
			}
		}
	}
	return kept
}

// extend adds loose bundles to a package that a catalog has.
func (l *loader) extend(p *catalog.Package, members []graph.Member) *catalog.Package {
	updated := *p
	var added []graph.Member
	for _, m := range members {
		switch {
		case m.Broken:
			continue
		case p.Bundle(m.Inline.Name) != nil:
			updated.Bundles = l.withBundle(updated.Bundles, m.Stored)
		default:
			added = append(added, m)
		}
	}
	return graph.Extend(&updated, added)
}

// derive makes a package of loose bundles, or returns nil. Broken bundles link the
// graph before they are taken out, so that the versions below one are not lost with it.
func (l *loader) derive(members []graph.Member) *catalog.Package {
	p, findings := graph.Derive(members)
	l.report(findings...)

	for _, m := range members {
		if p == nil {
			return nil
		}
		if m.Broken && p.Bundle(m.Inline.Name) != nil {
			p = l.withoutBundle(p, m.Inline)
		}
	}
	return p
}

// withoutBundle takes a bundle out and bridges the gap. It returns nil if nothing is left.
func (l *loader) withoutBundle(p *catalog.Package, b *catalog.Bundle) *catalog.Package {
	alone := catalog.New([]*catalog.Package{p})
	rest, bridges, err := alone.Remove(catalog.Selector{Package: p.Name, Versions: b.Version.String()})
	if l.KeepGoing {
		l.report(bridges...)
	}
	if err != nil {
		// The bundle stays, and its own errors have been reported.
		return p
	}
	return rest.Package(p.Name)
}
