package indexbuilder

import (
	"bytes"
	"io/fs"
	"os"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// This file is about what a package keeps from a directory when a build makes it anew.

const schemaDeprecations = "olm.deprecations"

// mentions reports whether any file of a directory's tree holds a text.
func mentions(dir, text string) bool {
	fsys := os.DirFS(dir)
	names, _ := filetree.Files(fsys)
	return slices.ContainsFunc(names, func(name string) bool {
		data, _ := yamldoc.ReadFile(fsys, name)
		return bytes.Contains(data, []byte(text))
	})
}

// carryOver returns the result's catalog, with what people have added to its packages in a directory:
// deprecations and custom documents that the sources have no place for, and whatever stands in a file of its own.
func carryOver(dir string, existing *catalog.Catalog, result Result) *catalog.Catalog {
	generated := generatedFiles(existing)
	deprecatedApart := deprecatedOutside(dir, generated)

	packages := slices.Clone(result.Catalog.Packages)
	for i, built := range packages {
		old := existing.Package(built.Name)
		if old == nil {
			continue
		}
		packages[i] = withOldBundles(built, old)
		if !hasDeprecations(built) && (!result.curated[built.Name] || deprecatedApart[built.Name]) {
			copyDeprecations(packages[i], old)
		}
	}

	blobs := slices.Clone(result.Catalog.Blobs)
	for _, blob := range existing.Blobs {
		if result.Catalog.Package(blob.Package) != nil && !supersedes(result, blob, generated) {
			blobs = append(blobs, blob)
		}
	}
	return catalog.New(packages, blobs...)
}

// supersedes reports whether a build has the last word on a custom document of one of its packages.
func supersedes(result Result, old catalog.Blob, generated map[string]bool) bool {
	if !result.whole[old.Package] {
		return hasDocument(result.Catalog, old)
	}
	// A catalog has a place for the document, so it may have lost or renamed it.
	return generated[old.Origin.File] || slices.ContainsFunc(result.Catalog.Blobs, func(built catalog.Blob) bool {
		return built.Package == old.Package && built.Schema == old.Schema
	})
}

// generatedFiles has those that hold a package, a channel or a bundle.
func generatedFiles(c *catalog.Catalog) map[string]bool {
	files := map[string]bool{}
	for _, p := range c.Packages {
		files[p.Origin.File] = true
		for _, channel := range p.Channels {
			files[channel.Origin.File] = true
		}
		for _, b := range p.Bundles {
			files[b.Origin.File] = true
		}
	}
	return files
}

// deprecatedOutside has the packages whose deprecations are in none of some files. The model keeps no place for those.
func deprecatedOutside(dir string, files map[string]bool) map[string]bool {
	packages := map[string]bool{}
	fsys := os.DirFS(dir)
	names, _ := filetree.Files(fsys)
	for _, name := range names {
		if files[filetree.Join(dir, name)] {
			continue
		}
		for _, d := range documentsOf(fsys, name) {
			if d.Text("schema") == schemaDeprecations {
				packages[d.Text("package")] = true
			}
		}
	}
	return packages
}

// documentsOf returns none of a faulty file, which writing refuses anyway.
func documentsOf(fsys fs.FS, name string) []*yamldoc.Document {
	data, _ := yamldoc.ReadFile(fsys, name)
	documents, _ := yamldoc.Parse(name, data)
	return documents
}

func hasDeprecations(p *catalog.Package) bool {
	for d := range fbc.Documents(&catalog.Catalog{Packages: []*catalog.Package{p}}) {
		if d.Schema == schemaDeprecations {
			return true
		}
	}
	return false
}

// withOldBundles returns a copy of a package, down to its channels and bundles. A bundle
// that says the same as before is taken as it was, so that none of its lines changes.
func withOldBundles(built, old *catalog.Package) *catalog.Package {
	p := *built
	p.Channels = nil
	for _, channel := range built.Channels {
		p.Channels = append(p.Channels, new(*channel))
	}

	p.Bundles = nil
	for _, b := range built.Bundles {
		kept := *b
		if before := old.Bundle(b.Name); before != nil && bundle.SameContent(before, b) && !needsRepair(before) {
			kept = *before
			kept.Deprecation = b.Deprecation
		}
		p.Bundles = append(p.Bundles, &kept)
	}
	return &p
}

func needsRepair(b *catalog.Bundle) bool {
	alone := catalog.Catalog{Packages: []*catalog.Package{{Bundles: []*catalog.Bundle{b}}}}
	_, repairs := alone.Repair()
	return len(repairs) > 0
}

// copyDeprecations leaves out those of channels and bundles that have gone.
func copyDeprecations(to, from *catalog.Package) {
	to.Deprecation = from.Deprecation
	for _, channel := range to.Channels {
		if old := from.Channel(channel.Name); old != nil {
			channel.Deprecation = old.Deprecation
		}
	}
	for _, b := range to.Bundles {
		if old := from.Bundle(b.Name); old != nil {
			b.Deprecation = old.Deprecation
		}
	}
}
