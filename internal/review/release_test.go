package review_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/review"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

// channels has each channel's major versions, in order. Each replaces the one before, or skips it if it ends in "!".
type channels map[string]string

func (c channels) catalog(t *testing.T) *catalog.Catalog {
	if len(c) == 0 {
		return catalog.New(nil)
	}
	p := &catalog.Package{Name: "ledger", DefaultChannel: "stable"}
	bundles := map[string]*catalog.Bundle{}
	for _, name := range slices.Sorted(maps.Keys(c)) {
		channel := &catalog.Channel{Name: name}
		var previous string
		for word := range strings.FieldsSeq(c[name]) {
			major, skips := strings.CutSuffix(word, "!")
			b := read(t, catalogtest.Operator{Package: "ledger", Version: major + ".0.0"})
			bundles[b.Name] = b
			entry := catalog.Entry{Name: b.Name, Replaces: previous}
			if skips {
				entry = catalog.Entry{Name: b.Name, Skips: []string{previous}}
			}
			channel.Entries = append(channel.Entries, entry)
			previous = b.Name
		}
		p.Channels = append(p.Channels, channel)
	}
	p.Bundles = slices.SortedFunc(maps.Values(bundles), catalog.Compare)
	return catalog.New([]*catalog.Package{p})
}

func asListed(_ context.Context, b *catalog.Bundle) (*catalog.Bundle, error) { return b, nil }

func TestEveryChannelIsReviewed(t *testing.T) {
	two := channels{"alpha": "2", "stable": "1"}
	for name, test := range map[string]struct {
		before, after channels
		want          string
	}{
		"no change":          {two, two, ""},
		"a new package":      {nil, channels{"alpha": "1 2", "fast": "2", "stable": "1"}, "1, 2"},
		"in two channels":    {two, channels{"alpha": "2 3", "stable": "1 3"}, "2 -> 3, 1 -> 3"},
		"by a skip":          {two, channels{"alpha": "2", "stable": "1 3!"}, "1 -> 3"},
		"two hops":           {two, channels{"alpha": "2", "stable": "1 3 4"}, "1 -> 3, 3 -> 4"},
		"promoted":           {two, channels{"alpha": "2", "stable": "1 2"}, "1 -> 2"},
		"promoted, and more": {two, channels{"alpha": "2", "stable": "1 2 3"}, "1 -> 2, 2 -> 3"},
		"past the old head":  {channels{"stable": "1 2"}, channels{"stable": "1 3"}, "1 -> 3, 2 -> 3"},
		"in a new channel":   {two, channels{"alpha": "2", "fast": "3", "stable": "1"}, "2 -> 3"},
		"regrouped":          {two, channels{"alpha": "2", "fast": "1 2", "stable": "1"}, ""},
	} {
		releases := must.Get(review.Releases(t.Context(), test.before.catalog(t), test.after.catalog(t), asListed))
		var titles []string
		for _, release := range releases {
			titles = append(titles, release.Title())
		}
		got := strings.NewReplacer("ledger.v", "", ".0.0", "").Replace(strings.Join(titles, ", "))
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestANewDependencyIsACautionEvenOffline(t *testing.T) {
	before := channels{"stable": "1"}.catalog(t)
	after := channels{"stable": "1 2"}.catalog(t)
	head := after.Package("ledger").Head()
	queue := catalog.PackageRange{PackageName: "queue", VersionRange: ">=2.0.0"}
	head.Properties = append(head.Properties, catalog.NewProperty(catalog.TypePackageRequired, queue))

	offline := func(context.Context, *catalog.Bundle) (*catalog.Bundle, error) { return nil, errors.New("offline") }
	isNeed := func(i review.Impact) bool { return i.Caution && strings.HasPrefix(i.Text, "now needs queue") }
	for _, fetch := range []review.Fetch{asListed, offline} {
		impacts := must.Get(review.Releases(t.Context(), before, after, fetch))[0].Impacts
		if !slices.ContainsFunc(impacts, isNeed) {
			t.Errorf("got %v", impacts)
		}
	}
}
