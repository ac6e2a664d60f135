package indexbuilder

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/graph"
)

// merge joins the catalogs in order, and then adds the loose bundles.
func (l *loader) merge() *catalog.Catalog {
	var packages []*catalog.Package
	var blobs []catalog.Blob
	for _, c := range l.catalogs {
		// A package that one source declares twice is left for validation to report.
		earlier := len(packages)
		for _, p := range c.Packages {
			if i := slices.IndexFunc(packages[:earlier], func(have *catalog.Package) bool { return have.Name == p.Name }); i >= 0 {
				packages[i] = l.mergePackages(packages[i], p)
			} else {
				packages = append(packages, p)
			}
		}
		known := slices.Clone(blobs)
		for _, b := range c.Blobs {
			if !slices.ContainsFunc(known, func(have catalog.Blob) bool { return bytes.Equal(have.JSON, b.JSON) }) {
				blobs = append(blobs, b)
			}
		}
	}
	byPackage := map[string][]graph.Member{}
	for _, m := range l.members {
		byPackage[m.Inline.Package] = append(byPackage[m.Inline.Package], m)
	}
	for _, name := range slices.Sorted(maps.Keys(byPackage)) {
		members := l.distinct(byPackage[name])
		if i := slices.IndexFunc(packages, func(p *catalog.Package) bool { return p.Name == name }); i >= 0 {
			packages[i] = l.extend(packages[i], members)
		} else if p := l.derive(members); p != nil {
			packages = append(packages, p)
		}
	}
	return catalog.New(packages, blobs...)
}

// sameContent looks past a deprecation, which is the catalog's word, and past repairs.
func sameContent(a, b *catalog.Bundle) bool {
	digest := func(b catalog.Bundle) string {
		b.Deprecation = ""
		repaired, _ := (&catalog.Catalog{Packages: []*catalog.Package{{Bundles: []*catalog.Bundle{&b}}}}).Repair()
		return repaired.Digest()
	}
	return digest(*a) == digest(*b)
}

// replaces reports whether a later bundle takes the place of its namesake.
func (l *loader) replaces(earlier, later *catalog.Bundle) bool {
	if sameContent(earlier, later) {
		return false
	}
	if !l.Overwrite {
		l.report(catalog.Finding{
			Severity: catalog.Error, Position: later.Origin, Package: later.Package, Bundle: later.Name,
			Fault: fmt.Sprintf("%s differs from the bundle of that name in %s", later.Name, cmp.Or(earlier.Origin.File, "an earlier source")),
			Fix:   "give it a new version, or pass --overwrite to replace the other",
		})
	}
	return l.Overwrite
}

// withBundle returns a package's bundles with b in place of its namesake, if it may be.
func (l *loader) withBundle(bundles []*catalog.Bundle, b *catalog.Bundle) []*catalog.Bundle {
	bundles = slices.Clone(bundles)
	i := slices.IndexFunc(bundles, func(have *catalog.Bundle) bool { return have.Name == b.Name })
	if i < 0 {
		return append(bundles, b)
	}
	merged := *bundles[i]
	if l.replaces(bundles[i], b) {
		merged = *b
	}
	merged.Deprecation = cmp.Or(b.Deprecation, bundles[i].Deprecation)
	bundles[i] = &merged
	return bundles
}

// mergePackages keeps the earlier package's edges, and takes the later one's default channel.
func (l *loader) mergePackages(earlier, later *catalog.Package) *catalog.Package {
	merged := *earlier
	merged.DefaultChannel, merged.Deprecation = cmp.Or(later.DefaultChannel, earlier.DefaultChannel), cmp.Or(later.Deprecation, earlier.Deprecation)
	merged.Description, merged.Icon = cmp.Or(later.Description, earlier.Description), cmp.Or(later.Icon, earlier.Icon)
	merged.Properties, merged.Channels = joinProperties(earlier.Properties, later.Properties), slices.Clone(earlier.Channels)
	for _, b := range later.Bundles {
		merged.Bundles = l.withBundle(merged.Bundles, b)
	}
	for _, c := range later.Channels {
		i := slices.IndexFunc(merged.Channels, func(have *catalog.Channel) bool { return have.Name == c.Name })
		if i < 0 {
			merged.Channels = append(merged.Channels, c)
			continue
		}
		channel := *merged.Channels[i]
		channel.Deprecation, channel.Properties = cmp.Or(c.Deprecation, channel.Deprecation), joinProperties(channel.Properties, c.Properties)
		for _, e := range c.Entries {
			if have, listed := channel.Entry(e.Name); !listed {
				channel.Entries = append(slices.Clip(channel.Entries), e)
			} else if have.Replaces != e.Replaces || have.SkipRange != e.SkipRange || !slices.Equal(have.Skips, e.Skips) {
				l.report(catalog.Finding{
					Severity: catalog.Warning, Position: e.Origin, Package: later.Name, Bundle: e.Name,
					Fault: fmt.Sprintf("an earlier source gives %s other edges in channel %q; keeping those", e.Name, c.Name),
					Fix:   "to prefer these, name this source first",
				})
			}
		}
		merged.Channels[i] = &channel
	}
	return catalog.New([]*catalog.Package{&merged}).Packages[0]
}

func joinProperties(earlier, later []catalog.Property) []catalog.Property {
	return slices.Concat(earlier, slices.DeleteFunc(slices.Clone(later), func(p catalog.Property) bool {
		return slices.ContainsFunc(earlier, func(have catalog.Property) bool { return have.Type == p.Type && bytes.Equal(have.Value, p.Value) })
	}))
}

func (l *loader) distinct(members []graph.Member) []graph.Member {
	var kept []graph.Member
	for _, m := range members {
		switch i := slices.IndexFunc(kept, func(have graph.Member) bool { return have.Inline.Name == m.Inline.Name }); {
		case i < 0:
			kept = append(kept, m)
		case m.Broken:
		case kept[i].Broken || l.replaces(kept[i].Inline, m.Inline):
			kept[i] = m
		}
	}
	return kept
}

func (l *loader) extend(p *catalog.Package, members []graph.Member) *catalog.Package {
	updated := *p
	fresh := slices.DeleteFunc(members, func(m graph.Member) bool {
		known := p.Bundle(m.Inline.Name) != nil
		if known && !m.Broken {
			updated.Bundles = l.withBundle(updated.Bundles, m.Stored)
		}
		return known || m.Broken
	})
	return graph.Extend(&updated, fresh)
}

// derive lets broken bundles link the graph before it takes them out, so that
// the versions below one are not lost with it.
func (l *loader) derive(members []graph.Member) *catalog.Package {
	p, findings := graph.Derive(members)
	l.report(findings...)
	for _, m := range members {
		if p == nil || !m.Broken || p.Bundle(m.Inline.Name) == nil {
			continue
		}
		rest, bridges, err := catalog.New([]*catalog.Package{p}).Remove(catalog.Selector{Package: p.Name, Versions: m.Inline.Version.String()})
		if err == nil {
			p = rest.Package(p.Name)
		}
		if l.KeepGoing {
			l.report(bridges...)
		}
	}
	return p
}
