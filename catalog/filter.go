package catalog

import (
	"cmp"
	"errors"
	"slices"
)

// Filter returns the part of a valid catalog that the selectors pick, and a
// provider for each requirement of that part. The result is valid. Warnings name
// every dependency that came along, new default channel and new upgrade edge.
func (c *Catalog) Filter(keep ...Selector) (*Catalog, Findings, error) {
	f := filter{
		catalog:     c,
		providers:   newProviders(c),
		keptEntries: map[entryID]bool{},
		keptBundles: map[*Bundle]bool{},
	}

	// Every selector that picks nothing is reported, not only the first.
	var failures []error
	for _, selector := range keep {
		matched, err := c.match(selector)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		for _, id := range matched {
			f.keep(id)
		}
	}
	if len(failures) > 0 {
		return nil, nil, errors.Join(failures...)
	}

	for len(f.pending) > 0 {
		b := f.pending[0]
		f.pending = f.pending[1:]
		f.keepProvidersFor(b)
	}
	filtered := f.result()
	return filtered, f.findings, nil
}

// A filter collects what [Catalog.Filter] keeps.
type filter struct {
	catalog     *Catalog
	providers   providers
	keptEntries map[entryID]bool
	keptBundles map[*Bundle]bool
	// pending are the kept bundles whose requirements are still to be met.
	pending  []*Bundle
	findings Findings
}

func (f *filter) keep(id entryID) {
	f.keptEntries[id] = true
	b := f.catalog.Package(id.pkg).Bundle(id.bundle)
	if !f.keptBundles[b] {
		f.keptBundles[b] = true
		f.pending = append(f.pending, b)
	}
}

func (f *filter) keepProvidersFor(b *Bundle) {
	requirements, _ := b.Requirements()
	// Packages come first, because a named package often provides the APIs that are required beside it.
	slices.SortStableFunc(requirements, func(a, b Requirement) int { return cmp.Compare(b.Package, a.Package) })

	r := report{pkg: f.catalog.Package(b.Package), findings: &f.findings}.about(b)
	for _, requirement := range requirements {
		candidates := f.providers.of(requirement)
		if slices.Contains(candidates, b) {
			continue
		}
		provider, ok := f.bestProvider(candidates)
		if !ok {
			r.warnf("%s needs %s, which nothing in the catalog provides", b.Name, requirement)
			continue
		}
		if !f.keptEntries[provider] {
			r.warnf("keeping %s as well, because %s needs %s", provider.bundle, b.Name, requirement)
			f.keep(provider)
		}
	}
}

// bestProvider prefers an installable candidate that is kept already, and otherwise takes
// the one that the resolver would: default channels first, then nearest the head.
func (f *filter) bestProvider(candidates []*Bundle) (entryID, bool) {
	entries := f.installableEntries(candidates)
	if len(entries) == 0 {
		return entryID{}, false
	}
	for _, id := range entries {
		if f.keptEntries[id] {
			return id, true
		}
	}
	for _, id := range entries {
		if id.channel == f.catalog.Package(id.pkg).DefaultChannel {
			return id, true
		}
	}
	return entries[0], true
}

// installableEntries returns where some bundles can be installed from, with each channel's head first.
// The bundles of a package must be next to each other.
func (f *filter) installableEntries(bundles []*Bundle) []entryID {
	var packages []string
	for _, b := range bundles {
		packages = append(packages, b.Package)
	}

	wanted := setOf(bundles)
	var entries []entryID
	for _, name := range slices.Compact(packages) {
		p := f.catalog.Package(name)
		for _, c := range p.Channels {
			order, _ := c.Order()
			for _, e := range order {
				if wanted[p.Bundle(e.Name)] {
					entries = append(entries, entryID{p.Name, c.Name, e.Name})
				}
			}
		}
	}
	return entries
}

// result returns the catalog of the kept entries, with the custom documents that still belong.
func (f *filter) result() *Catalog {
	filtered := &Catalog{}
	for _, p := range f.catalog.Packages {
		isKept := func(c *Channel, name string) bool { return f.keptEntries[entryID{p.Name, c.Name, name}] }
		if restricted := p.restrict(isKept, &f.findings); restricted != nil {
			filtered.Packages = append(filtered.Packages, restricted)
		}
	}
	filtered.Blobs = without(f.catalog.Blobs, func(b Blob) bool {
		return b.Package != "" && filtered.Package(b.Package) == nil
	})
	return filtered
}
