package install

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
)

// ErrNotRead is the error of a [Catalog] that has had no answer from its server yet, good or bad.
var ErrNotRead = errors.New("it has not been read yet")

// A Catalog is one source of packages, as it was last read.
type Catalog struct {
	Name     resolver.Name
	Priority int
	// Labels is nil, unless the catalog belongs to no namespace. Then it serves the extensions that select it.
	Labels labels.Set
	// Secrets, in the catalog's namespace, hold credentials for its bundles' images.
	Secrets []string
	Client  *client.Client
	// Relayed is set if the client asks the controller, which then also pulls the bundles' images.
	Relayed bool
	// Snapshot is the last good one, or nil. Err says why the latest read failed.
	Snapshot *client.Snapshot
	Err      error
}

// IsStarting reports whether the catalog's first read is still under way.
func (c Catalog) IsStarting() bool { return errors.Is(c.Err, ErrNotRead) }

// Bundle returns one of the catalog's bundles, or nil.
func (c Catalog) Bundle(packageName, name string) *catalog.Bundle {
	if c.Snapshot == nil {
		return nil
	}
	p := c.Snapshot.Catalog.Package(packageName)
	if p == nil {
		return nil
	}
	return p.Bundle(name)
}

// ForResolver returns the catalog as the resolver takes it. The last good snapshot stands in for one that is away.
func (c Catalog) ForResolver() resolver.Catalog {
	if c.Snapshot == nil {
		return resolver.Catalog{Name: c.Name, Priority: c.Priority, Err: c.Err}
	}
	return resolver.Catalog{Name: c.Name, Priority: c.Priority, Index: c.Snapshot.Index()}
}

// CatalogTitle gives a catalog's kind and its name, as in "CatalogSource olm/shop".
func CatalogTitle(name resolver.Name) string {
	if name.Namespace == "" {
		return "ClusterCatalog " + name.Name
	}
	return "CatalogSource " + name.String()
}

// MissingCatalog returns what stands for a catalog that does not exist.
func MissingCatalog(name resolver.Name) Catalog {
	return Catalog{Name: name, Err: fmt.Errorf("there is no %s", CatalogTitle(name))}
}
