package resolver

import "github.com/chandler-dev/chandler/catalog"

// An Index is a catalog made ready for resolving. Make one for each version of
// a catalog, and share it: it is safe for concurrent use.
type Index struct {
	catalog *catalog.Catalog
}

// NewIndex returns the index of a catalog, which may be light.
func NewIndex(c *catalog.Catalog) *Index { return &Index{catalog: c} }
