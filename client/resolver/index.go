package resolver

import (
	"cmp"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
)

// An Index is a catalog made ready for resolving. Make one for each version of
// a catalog, and share it: it is safe for concurrent use.
type Index struct {
	catalog  *catalog.Catalog
	channels map[*catalog.Package][]channel
	traits   map[*catalog.Bundle]*traits
	// providers lists, for each capability, the packages of which some version has it.
	providers map[string][]*catalog.Package
}

// A channel has either bundles, best first, or the reason that it has no order.
type channel struct {
	*catalog.Channel
	graph   *catalog.Graph
	bundles []*catalog.Bundle
	err     error
}

// traits is a bundle's properties, decoded.
type traits struct {
	provides []string
	// exclusive is the part of provides that no two operators may share: all but labels.
	exclusive    []string
	requirements []*requirement
	unreadable   error
	needs        *catalog.Needs
	prohibited   bool
	// global is set if it holds a runtime class or a scheduler, which no namespace confines.
	global bool
}

type requirement struct {
	catalog.Requirement
	text string
}

func newRequirement(r catalog.Requirement) *requirement { return &requirement{r, r.String()} }

// NewIndex returns the index of a catalog, which may be light.
func NewIndex(c *catalog.Catalog) *Index {
	index := &Index{catalog: c, channels: map[*catalog.Package][]channel{}, traits: map[*catalog.Bundle]*traits{}, providers: map[string][]*catalog.Package{}}
	for _, p := range c.Packages {
		decoded := decoder{}
		for _, b := range p.Bundles {
			index.traits[b] = decoded.traitsOf(b)
			for _, capability := range index.traits[b].provides {
				if known := index.providers[capability]; len(known) == 0 || known[len(known)-1] != p {
					index.providers[capability] = append(known, p)
				}
			}
		}
		for _, c := range p.Channels {
			ordered := channel{Channel: c}
			if ordered.graph, ordered.err = p.Graph(c.Name); ordered.err == nil {
				ordered.bundles = ordered.graph.Bundles()
			}
			at := len(index.channels[p])
			if c.Name == p.DefaultChannel {
				at = 0
			}
			index.channels[p] = slices.Insert(index.channels[p], at, ordered)
		}
	}
	return index
}

// A decoder remembers properties, most of which a package's versions share.
type decoder map[[2]string]decodedProperty

type decodedProperty struct {
	capability  string
	requirement *requirement
	err         error
}

func (d decoder) traitsOf(b *catalog.Bundle) *traits {
	t := &traits{needs: b.Light().Needs}
	for _, p := range b.Properties {
		key := [2]string{p.Type, string(p.Value)}
		decoded, known := d[key]
		if !known {
			r, isRequirement, err := p.Requirement()
			if decoded = (decodedProperty{capability: p.Capability(), err: err}); isRequirement && err == nil {
				decoded.requirement, decoded.err = newRequirement(r), checkRules(r)
			}
			d[key] = decoded
		}
		t.unreadable = cmp.Or(t.unreadable, decoded.err)
		t.prohibited = t.prohibited || p.Type == catalog.TypeDeprecated
		t.global = t.global || p.Type == catalog.TypeRuntimeClass || p.Type == catalog.TypeScheduler
		switch {
		case decoded.requirement != nil && !slices.Contains(t.requirements, decoded.requirement):
			t.requirements = append(t.requirements, decoded.requirement)
		case decoded.capability != "" && !slices.Contains(t.provides, decoded.capability):
			if t.provides = append(t.provides, decoded.capability); p.Type != catalog.TypeLabel {
				t.exclusive = append(t.exclusive, decoded.capability)
			}
		}
	}
	// A package that is named should be the one to provide the APIs required beside it.
	slices.SortStableFunc(t.requirements, func(a, b *requirement) int { return cmp.Compare(min(len(b.Package), 1), min(len(a.Package), 1)) })
	return t
}

// packagesFor returns the packages that could meet a requirement, by name.
func (index *Index) packagesFor(r *requirement) []*catalog.Package {
	if capability := r.Capability(); capability != "" {
		return index.providers[capability]
	}
	if r.Package == "" {
		return index.catalog.Packages
	}
	if p := index.catalog.Package(r.Package); p != nil {
		return []*catalog.Package{p}
	}
	return nil
}
