package decide

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// This file is about the catalogs of one request: the one that it names, or those that it selects.

// Catalog returns the one of that name, or else [install.MissingCatalog].
func (s *Snapshot) Catalog(name resolver.Name) install.Catalog {
	for _, c := range s.Catalogs {
		if c.Name == name {
			return c
		}
	}
	return install.MissingCatalog(name)
}

// catalogsOf returns a request's, the higher priorities first.
func (s *Snapshot) catalogsOf(request *install.Request) []install.Catalog {
	if !request.IsExtension() {
		return []install.Catalog{s.Catalog(request.Catalog)}
	}
	var selected []install.Catalog
	for _, c := range s.Catalogs {
		if request.Selects(c) {
			selected = append(selected, c)
		}
	}
	slices.SortStableFunc(selected, func(a, b install.Catalog) int { return cmp.Compare(b.Priority, a.Priority) })
	return selected
}

// packageIn returns nil if a catalog is away, or lacks a request's package.
func packageIn(c install.Catalog, request *install.Request) *catalog.Package {
	if c.Snapshot == nil {
		return nil
	}
	return c.Snapshot.Catalog.Package(request.Owner.Package)
}

// sourceOf returns the catalog that a request follows. choice may be nil. For an extension, the result may be zero.
func (s *Snapshot) sourceOf(request *install.Request, choice *resolver.Choice) install.Catalog {
	if !request.IsExtension() {
		return s.Catalog(request.Catalog)
	}
	if choice != nil && choice.Catalog.Name != "" {
		return s.Catalog(choice.Catalog)
	}
	for _, c := range s.catalogsOf(request) {
		if c.IsStarting() || packageIn(c, request) != nil {
			return c
		}
	}
	return install.Catalog{}
}

// bundleOf returns the bundle of a name from the first of a request's catalogs that has it, or nil.
func (s *Snapshot) bundleOf(request *install.Request, name string) *catalog.Bundle {
	for _, c := range s.catalogsOf(request) {
		if b := c.Bundle(request.Owner.Package, name); b != nil {
			return b
		}
	}
	return nil
}

func (s *Snapshot) catalogHealth(request *install.Request) install.CatalogHealth {
	var health install.CatalogHealth
	for _, c := range s.catalogsOf(request) {
		if c.Err != nil && (health.Error == "" || health.Stale) {
			health = install.CatalogHealth{
				Name:     c.Name,
				Error:    c.Err.Error(),
				Stale:    c.Snapshot != nil,
				Starting: c.IsStarting(),
			}
		}
	}
	return health
}

// deprecations returns nil if a catalog cannot tell. Only the channels that the request names count.
func (s *Snapshot) deprecations(request *install.Request, source install.Catalog) *resolver.Deprecations {
	p := packageIn(source, request)
	if p == nil {
		return nil
	}
	var messages []string
	for _, name := range request.Channels {
		if channel := p.Channel(name); channel != nil && channel.Deprecation != "" {
			messages = append(messages, channel.Deprecation)
		}
	}
	deprecations := &resolver.Deprecations{Package: p.Deprecation, Channel: strings.Join(messages, "\n")}

	installed := request.Reported.Bundle
	if r := s.Installed[request.Owner]; r != nil {
		installed = r.Bundle.Name
	}
	if b := p.Bundle(installed); b != nil {
		deprecations.Bundle = b.Deprecation
	}
	return deprecations
}
