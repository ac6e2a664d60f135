//go:build corpus

package corpus

import (
	"fmt"
	"slices"
	"testing"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/must"
)

func resolve(t *testing.T, index *resolver.Index, packageName, channel string) resolver.Result {
	source := resolver.Name{Name: "corpus"}
	return must.Get(resolver.Resolve(t.Context(), resolver.Request{
		Catalogs:      []resolver.Catalog{{Name: source, Index: index}},
		Subscriptions: []resolver.Subscription{{Name: resolver.Name{Namespace: "operators", Name: packageName}, Catalog: source, Package: packageName, Channel: channel}},
	}))
}

func TestEveryChannelResolvesAndEveryEntryUpgrades(t *testing.T) {
	t.Parallel()
	c := corpus(t).Light()
	index := resolver.NewIndex(c)
	var exceptions []string
	for _, p := range c.Packages {
		for _, channel := range p.Channels {
			graph := must.Get(p.Graph(channel.Name))
			result := resolve(t, index, p.Name, channel.Name)
			if result.Err() != nil {
				t.Log(result.Err())
				exceptions = append(exceptions, fmt.Sprintf("%s/%s: does not resolve", p.Name, channel.Name))
			}
			for choice := range result.Choices() {
				if choice.Bundle.Package == p.Name && choice.Bundle.Name != graph.Head().Name {
					t.Log(choice.Notes())
					exceptions = append(exceptions, fmt.Sprintf("%s/%s: resolves to %s, below its head", p.Name, channel.Name, choice.Bundle.Version))
				}
			}
			for _, e := range channel.Entries {
				if !graph.ReachesHead(p.Bundle(e.Name)) {
					exceptions = append(exceptions, fmt.Sprintf("%s/%s: %s has no path to the head", p.Name, channel.Name, p.Bundle(e.Name).Version))
				}
			}
		}
	}
	expectPinned(t, "resolve.txt", exceptions, nil)
}

func TestProvidersAreTheObviousOnes(t *testing.T) {
	t.Parallel()
	index := resolver.NewIndex(corpus(t).Light())
	for name, want := range map[string][]string{"lbconfig-operator": {"lbconfig-operator"}, "alloydb-omni-operator": {"cert-manager", "alloydb-omni-operator"}} {
		var got []string
		for choice := range resolve(t, index, name, "").Choices() {
			got = append(got, choice.Bundle.Package)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
