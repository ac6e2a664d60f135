package resolver

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// An Index is a catalog made ready for resolving. Make one for each version of
// a catalog, and share it: it is safe for concurrent use.
type Index struct {
	catalog  *catalog.Catalog
	packages map[string]*catalog.Package
	// channels has each package's default channel first.
	channels map[*catalog.Package][]channel
	traits   map[*catalog.Bundle]*traits
	// providers lists, for each capability, the packages of which some version has it.
	providers map[string][]*catalog.Package
	// packageNames suggests a package for a name that the catalog lacks.
	packageNames *spelling.Dictionary
	// listings has, by [*catalog.Channel], the entries of each that a ClusterExtension has followed.
	listings sync.Map
}

// A channel has either bundles, best first, or the reason that it has no order.
type channel struct {
	*catalog.Channel
	// text names the channel in a sentence.
	text    string
	graph   *catalog.Graph
	bundles []*catalog.Bundle
	err     error
}

// NewIndex returns the index of a catalog, which may be light.
func NewIndex(c *catalog.Catalog) *Index {
	index := &Index{
		catalog:      c,
		packages:     map[string]*catalog.Package{},
		channels:     map[*catalog.Package][]channel{},
		traits:       map[*catalog.Bundle]*traits{},
		providers:    map[string][]*catalog.Package{},
		packageNames: spelling.NewDictionary(c.PackageNames()),
	}
	for _, p := range c.Packages {
		index.packages[p.Name] = c.Package(p.Name)
		index.addBundles(p)
		index.channels[p] = orderedChannels(p)
	}
	return index
}

func (index *Index) addBundles(p *catalog.Package) {
	decoded := decoder{}
	for _, b := range p.Bundles {
		traits := decoded.traitsOf(b)
		traits.setNeeds(b.Light().Needs)
		index.traits[b] = traits
		for _, capability := range traits.provides {
			providers := index.providers[capability]
			listed := len(providers) > 0 && providers[len(providers)-1] == p
			if !listed {
				index.providers[capability] = append(providers, p)
			}
		}
	}
}

func orderedChannels(p *catalog.Package) []channel {
	var channels []channel
	for _, c := range p.Channels {
		if c.Name == p.DefaultChannel {
			channels = slices.Insert(channels, 0, newChannel(p, c))
		} else {
			channels = append(channels, newChannel(p, c))
		}
	}
	return channels
}

func newChannel(p *catalog.Package, c *catalog.Channel) channel {
	text := fmt.Sprintf("channel %q", c.Name)
	graph, err := p.Graph(c.Name)
	if err != nil {
		return channel{Channel: c, text: text, err: err}
	}
	return channel{Channel: c, text: text, graph: graph, bundles: graph.Bundles()}
}

// traitsLike returns the traits of the catalog's copy of a bundle, or nil if it has none with the same properties.
func (index *Index) traitsLike(b *catalog.Bundle) *traits {
	p := index.packages[b.Package]
	if p == nil {
		return nil
	}
	listed := p.Bundle(b.Name)
	if listed == nil || !slices.EqualFunc(listed.Properties, b.Properties, sameProperty) {
		return nil
	}
	return index.traits[listed]
}

func sameProperty(a, b catalog.Property) bool {
	return a.Type == b.Type && bytes.Equal(a.Value, b.Value)
}

// packagesFor returns the packages that could meet a requirement, by name.
func (index *Index) packagesFor(r *requirement) []*catalog.Package {
	if r.capability != "" {
		return index.providers[r.capability]
	}
	if r.Package == "" {
		return index.catalog.Packages
	}
	if p := index.packages[r.Package]; p != nil {
		return []*catalog.Package{p}
	}
	return nil
}
