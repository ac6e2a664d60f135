package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/internal/spelling"
)

// A Selector picks bundles of one package. An empty field narrows nothing.
type Selector struct {
	Package string
	Channel string
	// Versions is a version or a range, as [ParsePin] reads it.
	Versions string
}

// ParseSelector reads "PACKAGE[/CHANNEL][@RANGE]".
func ParseSelector(text string) (Selector, error) {
	path, versions, hasVersions := strings.Cut(text, "@")
	name, channel, hasChannel := strings.Cut(path, "/")
	if name == "" || hasChannel && channel == "" {
		return Selector{}, fmt.Errorf("%q is not of the form PACKAGE[/CHANNEL][@RANGE]", text)
	}
	if hasVersions {
		if _, err := ParsePin(versions); err != nil {
			return Selector{}, err
		}
	}
	return Selector{Package: name, Channel: channel, Versions: versions}, nil
}

// String gives the selector as [ParseSelector] reads it.
func (s Selector) String() string {
	text := s.Package
	if s.Channel != "" {
		text += "/" + s.Channel
	}
	if s.Versions != "" {
		text += "@" + s.Versions
	}
	return text
}

// A place is one entry of a catalog.
type place struct{ pkg, channel, bundle string }

// match returns the entries that the selector picks, and fails if there is none.
func (c *Catalog) match(s Selector) ([]place, error) {
	p := c.Package(s.Package)
	if p == nil {
		return nil, fmt.Errorf("package %q %w%s", s.Package, ErrNotFound, spelling.Hint(s.Package, c.PackageNames()))
	}
	if s.Channel != "" && p.Channel(s.Channel) == nil {
		return nil, fmt.Errorf("package %q, channel %q %w; it has %s", p.Name, s.Channel, ErrNotFound, strings.Join(p.ChannelNames(), ", "))
	}
	versions, err := ParsePin(cmp.Or(s.Versions, "*"))
	if err != nil {
		return nil, err
	}
	var places []place
	var all []*Bundle
	for _, channel := range p.Channels {
		for _, e := range channel.Entries {
			if b := p.Bundle(e.Name); b != nil && cmp.Or(s.Channel, channel.Name) == channel.Name {
				all = append(all, b)
				if versions.Contains(b.Version) {
					places = append(places, place{p.Name, channel.Name, b.Name})
				}
			}
		}
	}
	if len(all) > 0 && len(places) == 0 {
		return nil, fmt.Errorf("%s %w; the versions run from %s to %s",
			s, ErrNotFound, slices.MinFunc(all, Compare).Version, slices.MaxFunc(all, Compare).Version)
	}
	return places, nil
}

// Filter returns the part of a valid catalog that the selectors pick, and a
// provider for each requirement of that part. The result is valid. Warnings name
// every dependency that came along, new default channel and new upgrade edge.
func (c *Catalog) Filter(keep ...Selector) (*Catalog, Findings, error) {
	f := filter{catalog: c, providers: newProviders(c), places: map[place]bool{}, kept: map[*Bundle]bool{}}
	var failures []error
	for _, selector := range keep {
		places, err := c.match(selector)
		failures = append(failures, err)
		for _, at := range places {
			f.keep(at)
		}
	}
	if err := errors.Join(failures...); err != nil {
		return nil, nil, err
	}
	for ; len(f.pending) > 0; f.pending = f.pending[1:] {
		f.provideFor(f.pending[0])
	}
	filtered := &Catalog{}
	for _, p := range c.Packages {
		if p = p.restrict(func(c *Channel, name string) bool { return f.places[place{p.Name, c.Name, name}] }, &f.findings); p != nil {
			filtered.Packages = append(filtered.Packages, p)
		}
	}
	filtered.Blobs = slices.DeleteFunc(slices.Clone(c.Blobs), func(b Blob) bool {
		return b.Package != "" && filtered.Package(b.Package) == nil
	})
	return filtered, f.findings, nil
}

type filter struct {
	catalog   *Catalog
	providers providers
	places    map[place]bool
	kept      map[*Bundle]bool
	// pending are the kept bundles whose requirements are still to be met.
	pending  []*Bundle
	findings Findings
}

func (f *filter) keep(at place) {
	f.places[at] = true
	if b := f.catalog.Package(at.pkg).Bundle(at.bundle); !f.kept[b] {
		f.kept[b], f.pending = true, append(f.pending, b)
	}
}

func (f *filter) provideFor(b *Bundle) {
	requirements, _ := b.Requirements()
	// A named package often provides the APIs that are required beside it.
	slices.SortStableFunc(requirements, func(a, b Requirement) int { return cmp.Compare(b.Package, a.Package) })
	r := report{pkg: f.catalog.Package(b.Package), findings: &f.findings}.about(b)
	for _, requirement := range requirements {
		candidates := f.providers.of(requirement)
		if slices.Contains(candidates, b) {
			continue
		}
		at, ok := f.best(candidates)
		switch {
		case !ok:
			r.warnf("%s needs %s, which nothing in the catalog provides", b.Name, requirement)
		case !f.places[at]:
			r.warnf("keeping %s as well, because %s needs %s", at.bundle, b.Name, requirement)
			f.keep(at)
		}
	}
}

// best prefers an installable provider that is kept already, and otherwise takes
// the one that the resolver would: default channels first, then nearest the head.
func (f *filter) best(candidates []*Bundle) (at place, ok bool) {
	var packages []string
	for _, b := range candidates {
		packages = append(packages, b.Package)
	}
	var inDefault, elsewhere []place
	for _, name := range slices.Compact(packages) {
		p := f.catalog.Package(name)
		for _, c := range p.Channels {
			order, _ := c.Order()
			for _, e := range order {
				switch at := (place{p.Name, c.Name, e.Name}); {
				case !slices.Contains(candidates, p.Bundle(e.Name)):
				case f.places[at]:
					return at, true
				case c.Name == p.DefaultChannel:
					inDefault = append(inDefault, at)
				default:
					elsewhere = append(elsewhere, at)
				}
			}
		}
	}
	if all := slices.Concat(inDefault, elsewhere); len(all) > 0 {
		return all[0], true
	}
	return place{}, false
}
