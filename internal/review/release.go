package review

import (
	"cmp"
	"context"
	"fmt"

	"github.com/chandler-dev/chandler/catalog"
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

// Releases compares each version that is new to a channel with the one below it there, each channel's new head with
// its old one, and each bundle that has been rewritten with what it was. Of a new package, it reviews each head.
func Releases(ctx context.Context, before, after *catalog.Catalog, fetch Fetch) ([]Release, error) {
	var pairs []pair
	for _, p := range after.Packages {
		pairs = append(pairs, pairsOf(before.Package(p.Name), p)...)
	}
	return parallel.Map(ctx, pairs, func(p pair) (Release, error) {
		return p.compare(ctx, fetch), ctx.Err()
	})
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
		listed := cmp.Or(p.before, &catalog.Bundle{})
		r.Impacts = append(r.Impacts, CompareImages(listed, p.after)...)
		r.Impacts = append(r.Impacts, CompareNeeds(listed, p.after)...)
		return r
	}
	r.Impacts = append(r.Impacts, Compare(before, after)...)
	r.Impacts = append(r.Impacts, CompareNeeds(before, after)...)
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
