package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// A Release is a version that a cluster may get because a catalog has changed.
type Release struct {
	Package string `json:"package"`
	Bundle  string `json:"bundle"`
	// From is the bundle that it is compared with. It is empty for a new package.
	From string `json:"from,omitempty"`
	catalog.Position
	Impacts []Impact `json:"impacts"`
}

// Title says which versions are compared.
func (r Release) Title() string {
	if r.From == "" || r.From == r.Bundle {
		return r.Bundle
	}
	return r.From + " -> " + r.Bundle
}

// A Fetch returns a bundle with its manifests. It is called from several goroutines.
type Fetch func(context.Context, *catalog.Bundle) (*catalog.Bundle, error)

// A pair is two bundles to compare. before is nil for a new package.
type pair struct{ before, after *catalog.Bundle }

// Releases compares each new bundle with the one below it, each channel's new head with its old one,
// and each bundle that has been rewritten with what it was.
func Releases(ctx context.Context, before, after *catalog.Catalog, fetch Fetch) ([]Release, error) {
	var pairs []pair
	for _, p := range after.Packages {
		pairs = append(pairs, pairsOf(before.Package(p.Name), p)...)
	}
	return parallel.Map(ctx, pairs, func(p pair) (Release, error) {
		return p.compare(ctx, fetch), ctx.Err()
	})
}

func pairsOf(before, after *catalog.Package) []pair {
	if before == nil {
		return []pair{{after: after.Head()}}
	}
	var pairs []pair
	add := func(p pair) {
		isSame := func(other pair) bool { return other.before.Name == p.before.Name && other.after == p.after }
		if !slices.ContainsFunc(pairs, isSame) {
			pairs = append(pairs, p)
		}
	}

	for _, b := range slices.SortedFunc(slices.Values(after.Bundles), catalog.Compare) {
		old := before.Bundle(b.Name)
		if old != nil && isRewritten(old, b) {
			add(pair{old, b})
		}
		if old != nil {
			continue
		}
		// No cluster is upgraded to a new version that is below all the others.
		if below := predecessor(before, after, b); below != nil {
			add(pair{below, b})
		}
	}
	// A version that was published already may be new to a channel.
	for _, channel := range after.Channels {
		head := headOf(after, channel.Name)
		old := headOf(before, channel.Name)
		if old != nil && old.Name != head.Name && before.Bundle(head.Name) != nil {
			add(pair{old, head})
		}
	}
	return pairs
}

func isRewritten(before, after *catalog.Bundle) bool {
	old := *before
	// A catalog may describe one image by its manifests, or by its metadata.
	if old.Image != "" && old.Image == after.Image && (len(old.Manifests) == 0) != (len(after.Manifests) == 0) {
		old.Manifests = after.Manifests
		old.Metadata = after.Metadata
	}
	return !bundle.SameContent(&old, after)
}

// headOf returns nil if the package has no such channel.
func headOf(p *catalog.Package, name string) *catalog.Bundle {
	graph, err := p.Graph(name)
	if err != nil {
		return nil
	}
	return graph.Head()
}

// predecessor returns what a new bundle replaces, or else the highest version below it, or nil.
func predecessor(before, after *catalog.Package, b *catalog.Bundle) *catalog.Bundle {
	for _, channel := range after.Channels {
		entry, _ := channel.Entry(b.Name)
		if replaced := cmp.Or(before.Bundle(entry.Replaces), after.Bundle(entry.Replaces)); replaced != nil {
			return replaced
		}
	}
	var below *catalog.Bundle
	for _, other := range slices.Concat(before.Bundles, after.Bundles) {
		if catalog.Compare(other, b) < 0 && (below == nil || catalog.Compare(other, below) > 0) {
			below = other
		}
	}
	return below
}

func (p pair) compare(ctx context.Context, fetch Fetch) Release {
	r := Release{Package: p.after.Package, Bundle: p.after.Name, Position: p.after.Origin, Impacts: []Impact{}}
	before := &catalog.Bundle{}
	var errBefore error
	if p.before != nil {
		r.From = p.before.Name
		before, errBefore = fetch(ctx, p.before)
	}
	if r.From == r.Bundle {
		const text = "it is published, and has been rewritten; a cluster that has it keeps the old content"
		r.Impacts = append(r.Impacts, Impact{Topic: Rewritten, Text: text, Caution: true})
	}

	after, errAfter := fetch(ctx, p.after)
	if err := cmp.Or(errBefore, errAfter); err != nil {
		text := "its permissions, CRDs and webhooks were not compared: " + err.Error()
		r.Impacts = append(r.Impacts, Impact{Topic: Unread, Text: text, Caution: true})
		r.Impacts = append(r.Impacts, CompareImages(cmp.Or(p.before, &catalog.Bundle{}), p.after)...)
		return r
	}
	r.Impacts = append(r.Impacts, Compare(before, after)...)
	return r
}

// Strandings places each stranded version at its channel, where that is still there.
func Strandings(before, after *catalog.Catalog, stranded []catalog.Stranded) []Release {
	var releases []Release
	for _, s := range stranded {
		r := Release{Package: s.Package, Bundle: s.Bundle, Position: before.Package(s.Package).Origin}
		if p := after.Package(s.Package); p != nil {
			r.Position = p.Origin
			if channel := p.Channel(s.Channel); channel != nil {
				r.Position = channel.Origin
			}
		}
		text := fmt.Sprintf("%s loses its upgrade path in channel %q", s.Bundle, s.Channel)
		r.Impacts = []Impact{{Topic: Stranded, Text: text, Caution: true}}
		releases = append(releases, r)
	}
	return releases
}
