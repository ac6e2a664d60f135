// Package graph arranges bundles into the channels that they name.
package graph

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
)

// A Mode says where a package's edges come from.
type Mode string

const (
	// Replaces takes the edges that bundles declare.
	Replaces Mode = "replaces"
	// Semver makes each version replace the one before it.
	Semver Mode = "semver"
	// SkipPatch makes the last patch of each minor version skip the earlier ones.
	SkipPatch Mode = "semver-skippatch"
)

// A Member is a bundle on its way into a package.
type Member struct {
	*bundle.Bundle
	// Stored is the form in which the catalog will hold it.
	Stored *catalog.Bundle
	// PublishedMetadata is that of the form with an image, if it has been worked out already.
	PublishedMetadata []byte
	// Image is where it is published, if anywhere.
	Image string
	// InTemplate is set if a template gives it its channels.
	InTemplate bool
	// Unpushed is set if its image may not exist yet, because the build chose that name.
	Unpushed bool
	// Mode is empty if the package states none.
	Mode Mode
}

func (m Member) declaresEdge() bool { return m.Entry.Replaces != "" || len(m.Entry.Skips) > 0 }

func (m Member) name() string { return m.Inline.Name }

func (m Member) finding(severity catalog.Severity, fault, fix string) catalog.Finding {
	return catalog.Finding{
		Severity: severity,
		Position: m.Entry.Origin,
		Package:  m.Inline.Package,
		Bundle:   m.name(),
		Fault:    fault,
		Fix:      fix,
	}
}

func sortByVersion(members []Member) {
	slices.SortFunc(members, func(a, b Member) int { return catalog.Compare(a.Inline, b.Inline) })
}

// modeOf returns the mode of the highest version that states one, and otherwise goes by the edges declared.
func modeOf(sorted []Member) Mode {
	for _, m := range slices.Backward(sorted) {
		if m.Mode != "" {
			return m.Mode
		}
	}
	if slices.ContainsFunc(sorted, Member.declaresEdge) {
		return Replaces
	}
	return Semver
}

// Derive makes a package of bundles with distinct names. It leaves out, with an
// error, any bundle that no channel reaches.
func Derive(members []Member) (*catalog.Package, catalog.Findings) {
	sortByVersion(members)
	mode := modeOf(members)
	p := newPackage(members)
	w := newWalker(p, members)

	declared := byChannel(members)
	listed := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		inChannel := declared[name]
		highest := inChannel[len(inChannel)-1]
		channel := &catalog.Channel{Name: name, Origin: highest.Entry.Origin}
		if mode == Replaces {
			channel.Entries = w.entries(name, inChannel)
		} else {
			channel.Entries = entriesByVersion(inChannel, mode == SkipPatch)
		}

		p.Channels = append(p.Channels, channel)
		for _, e := range channel.Entries {
			listed[e.Name] = true
		}
	}

	findings := slices.Concat(w.findings, w.reportUnreached(members, listed))
	if len(p.Channels) == 0 {
		return nil, findings
	}

	p.Bundles = slices.DeleteFunc(p.Bundles, func(b *catalog.Bundle) bool { return !listed[b.Name] })
	findings = append(findings, chooseDefault(p, members)...)
	if head := p.Head(); head != nil {
		p.Icon = w.byName[head.Name].PackageIcon()
	}
	return p, findings
}

// newPackage returns a package that has the bundles, and no channels yet.
func newPackage(sorted []Member) *catalog.Package {
	highest := sorted[len(sorted)-1]
	p := &catalog.Package{Name: highest.Inline.Package, Origin: highest.Inline.Origin}
	for _, m := range sorted {
		p.Bundles = append(p.Bundles, m.Stored)
	}
	sortForLookup(p)
	return p
}

// sortForLookup sorts a package's bundles and channels in place, as its lookups by name need.
func sortForLookup(p *catalog.Package) { catalog.New([]*catalog.Package{p}) }

// byChannel groups members by the channels that they name, and keeps their order.
func byChannel(members []Member) map[string][]Member {
	groups := map[string][]Member{}
	for _, m := range members {
		for _, channel := range m.Channels {
			groups[channel] = append(groups[channel], m)
		}
	}
	return groups
}

// chooseDefault follows the highest version that names a default channel.
func chooseDefault(p *catalog.Package, sorted []Member) catalog.Findings {
	var highest Member
	for _, m := range slices.Backward(sorted) {
		if p.Channel(m.DefaultChannel) != nil {
			p.DefaultChannel = m.DefaultChannel
			return nil
		}
		if highest.Bundle == nil && len(m.Channels) > 0 {
			highest = m
		}
	}

	p.DefaultChannel = highest.Channels[0]
	if len(p.Channels) == 1 {
		return nil
	}
	fault := fmt.Sprintf("no bundle of %s names one of its channels as the default; using %q", p.Name, p.DefaultChannel)
	fix := "set the annotation " + bundle.AnnotationDefaultChannel
	return catalog.Findings{highest.finding(catalog.Warning, fault, fix)}
}

// entriesByVersion makes each version replace the one before it. With skipPatch, only the
// last patch of each minor version does so, and it skips the earlier patches.
func entriesByVersion(sorted []Member, skipPatch bool) []catalog.Entry {
	members := sets.New[string]()
	for _, m := range sorted {
		members.Insert(m.name())
	}

	var entries []catalog.Entry
	var previous string
	var patches []string
	for i, m := range sorted {
		e := m.Entry
		e.Replaces = ""
		// Declared skips can only add upgrades from versions that are not here.
		e.Skips = slices.Clone(e.Skips)
		e.Skips = slices.DeleteFunc(e.Skips, members.Has)

		hasLaterPatch := i+1 < len(sorted) && sameMinorVersion(m, sorted[i+1])
		if skipPatch && hasLaterPatch {
			patches = append(patches, e.Name)
		} else {
			e.Replaces = previous
			e.Skips = append(e.Skips, patches...)
			previous = e.Name
			patches = nil
		}
		entries = append(entries, e)
	}
	return entries
}

func sameMinorVersion(a, b Member) bool {
	return a.Inline.Version.Major == b.Inline.Version.Major && a.Inline.Version.Minor == b.Inline.Version.Minor
}
