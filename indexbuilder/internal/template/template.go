// Package template expands and edits opm's catalog templates.
package template

import (
	"context"
	"strings"

	upstream "github.com/operator-framework/operator-registry/alpha/template"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

const (
	schemaBasic  = "olm.template.basic"
	schemaSemver = "olm.semver"
	schemaBundle = "olm.bundle"
)

// tiers are the sections of a semver template.
var tiers = []string{"candidate", "fast", "stable"}

// Is reports whether a document is a template.
func Is(d *yamldoc.Document) bool { return IsSchema(d.Text("schema")) }

// IsSchema reports whether a schema is a template's.
func IsSchema(schema string) bool { return upstream.NewRegistry().HasSchema(schema) }

// A Template is a basic, a semver or a substitutes template.
type Template struct{ *yamldoc.Document }

func (t Template) schema() string { return t.Text("schema") }

// IsSemver reports whether the template only lists bundles, and so has no place for anything else.
func (t Template) IsSemver() bool { return t.schema() == schemaSemver }

// A Reference is where a template names a bundle.
type Reference struct {
	// Name is an image, or the path of a directory.
	Name string
	At   catalog.Position
}

// IsPath reports whether the reference is to a directory. Any other relative path would be an image's name too.
func (r Reference) IsPath() bool {
	return strings.HasPrefix(r.Name, "./") || strings.HasPrefix(r.Name, "../") || strings.HasPrefix(r.Name, "/")
}

// References lists the bundles that the template names, each once.
func (t Template) References() []Reference {
	var references []Reference
	isKnown := map[string]bool{}
	add := func(item *yamldoc.Document, field string) {
		name := item.Text(field)
		if name != "" && !isKnown[name] {
			isKnown[name] = true
			references = append(references, Reference{Name: name, At: item.Position(field)})
		}
	}

	for _, entry := range t.At("entries").Members() {
		if t.isReference(entry) {
			add(entry, "image")
		}
	}
	for _, substitution := range t.At("substitutions").Members() {
		add(substitution, "name")
	}
	for _, tier := range tiers {
		for _, item := range t.At(tier, "bundles").Members() {
			add(item, "image")
		}
	}
	return references
}

// isReference reports whether an entry stands for a bundle. Those of a substitutes template are whole.
func (t Template) isReference(entry *yamldoc.Document) bool {
	return t.schema() == schemaBasic && entry.Text("schema") == schemaBundle
}

// A Bundle is what a reference leads to.
type Bundle struct {
	*bundle.Bundle
	// Stored is the form in which the catalog will hold it.
	Stored *catalog.Bundle
}

// Bundles has one for the name of each of a template's references.
type Bundles map[string]Bundle

// Expand returns the catalog that the template stands for.
func (t Template) Expand(ctx context.Context, bundles Bundles) (*catalog.Catalog, catalog.Findings) {
	if t.schema() == schemaBasic {
		return t.readEntries(bundles)
	}
	c, findings := t.expandUpstream(ctx, bundles)
	if t.IsSemver() {
		describeByHead(c, bundles)
	}
	return c, findings
}

// describeByHead gives each package the icon and the description of its default channel's head, as opm does.
func describeByHead(c *catalog.Catalog, bundles Bundles) {
	for _, p := range c.Packages {
		head := p.Head()
		for _, b := range bundles {
			if head != nil && b.Stored.Name == head.Name {
				p.Icon = b.PackageIcon()
				p.Description = b.Description()
			}
		}
	}
}

func errorAt(at catalog.Position, fault, fix string) catalog.Finding {
	return catalog.Finding{Severity: catalog.Error, Position: at, Fault: fault, Fix: fix}
}
