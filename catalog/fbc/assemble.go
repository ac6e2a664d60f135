package fbc

import (
	"fmt"
	"maps"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// assemble gives each channel, bundle and deprecation to its package.
func assemble(files []*parts) (*catalog.Catalog, catalog.Findings) {
	var all parts
	for _, file := range files {
		all.packages, all.channels = append(all.packages, file.packages...), append(all.channels, file.channels...)
		all.bundles, all.blobs = append(all.bundles, file.bundles...), append(all.blobs, file.blobs...)
		all.deprecations, all.findings = append(all.deprecations, file.deprecations...), append(all.findings, file.findings...)
	}
	byName := map[string]*catalog.Package{}
	for _, p := range slices.Backward(all.packages) {
		byName[p.Name] = p
	}
	owner := func(name string, at catalog.Position) *catalog.Package {
		if byName[name] == nil {
			all.add(catalog.Error, at, name, fmt.Sprintf("no olm.package declares the package %q", name),
				"add one, or correct the package"+spelling.Hint(name, slices.Collect(maps.Keys(byName))))
		}
		return byName[name]
	}
	for _, c := range all.channels {
		if p := owner(c.pkg, c.Origin); p != nil {
			p.Channels = append(p.Channels, c.Channel)
		}
	}
	for _, b := range all.bundles {
		if p := owner(b.Package, b.Origin); p != nil {
			p.Bundles = append(p.Bundles, b)
		}
	}
	c := catalog.New(all.packages, all.blobs...)
	for _, d := range all.deprecations {
		if p := owner(d.pkg, d.at); p != nil {
			all.deprecate(p, d)
		}
	}
	return c, all.findings
}

func (p *parts) deprecate(pkg *catalog.Package, d placedDeprecation) {
	var message *string
	switch ref := d.Reference; {
	case ref.Schema == schemaPackage && ref.Name == "":
		message = &pkg.Deprecation
	case ref.Schema == schemaChannel && pkg.Channel(ref.Name) != nil:
		message = &pkg.Channel(ref.Name).Deprecation
	case ref.Schema == schemaBundle && pkg.Bundle(ref.Name) != nil:
		message = &pkg.Bundle(ref.Name).Deprecation
	}
	switch {
	case message == nil:
		p.add(catalog.Error, d.at, pkg.Name, fmt.Sprintf("the deprecation of %s %q matches nothing in %s", d.Reference.Schema, d.Reference.Name, pkg.Name),
			"refer to an olm.channel or olm.bundle by its name, or to the olm.package with no name")
	case d.Message == "":
		p.add(catalog.Error, d.at, pkg.Name, "the deprecation has no message", "tell users what to move to")
	case *message != "":
		p.add(catalog.Error, d.at, pkg.Name, fmt.Sprintf("%s %q is deprecated twice", d.Reference.Schema, d.Reference.Name), "keep one of the entries")
	default:
		*message = d.Message
	}
}
