package resolver

import (
	"cmp"
	"slices"
)

// catalogNamed returns the catalog of that name or else its namesake with no namespace, or nil.
func (p *problem) catalogNamed(name Name) *Catalog {
	for _, want := range []Name{name, {Name: name.Name}} {
		for _, c := range p.catalogsIn[want.Namespace] {
			if c.Name == want {
				return c
			}
		}
	}
	return nil
}

// sees reports whether Subscriptions in a namespace may use a catalog.
func (p *problem) sees(namespace string, c *Catalog) bool {
	switch c.Name.Namespace {
	case "", namespace:
		return true
	case p.request.GlobalNamespace:
		return !p.namespaces[namespace].LocalCatalogsOnly
	default:
		return false
	}
}

// visibleCatalogs returns the catalogs that a namespace sees. They are in the order in which OLM searches
// for the dependencies of a bundle that came from the catalog given, which may be nil. A bundle
// from a ClusterCatalog sees those, and no CatalogSource.
func (p *problem) visibleCatalogs(namespace string, from *Catalog) []*Catalog {
	visible := p.catalogSourcesFor(namespace)
	if p.isClusterCatalog(from) {
		visible = slices.Clone(p.clusterCatalogs)
	}
	slices.SortFunc(visible, func(a, b *Catalog) int {
		return cmp.Or(
			trueFirst(a == from, b == from),
			cmp.Compare(b.Priority, a.Priority),
			trueFirst(a.Name.Namespace == namespace, b.Name.Namespace == namespace),
			cmp.Compare(a.Name.Name, b.Name.Name),
			a.Name.compare(b.Name),
		)
	})
	return visible
}

func (p *problem) catalogSourcesFor(namespace string) []*Catalog {
	var visible []*Catalog
	for _, source := range sortedUnique([]string{"", p.request.GlobalNamespace, namespace}) {
		for _, c := range p.catalogsIn[source] {
			if p.sees(namespace, c) {
				visible = append(visible, c)
			}
		}
	}
	return visible
}

func (p *problem) isClusterCatalog(c *Catalog) bool { return slices.Contains(p.clusterCatalogs, c) }

// trueFirst is a comparison that sorts true before false.
func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
