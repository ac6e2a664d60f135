package indexbuilder

import (
	"slices"

	"github.com/chandler-dev/chandler/catalog"
)

// This file names what one catalog has and another lacks, so that nothing is removed in silence.

// removalsOf names the packages and the custom documents that are gone. A package stands for its documents too.
func removalsOf(before, after *catalog.Catalog) []string {
	var removals []string
	for _, p := range before.Packages {
		if after.Package(p.Name) == nil {
			removals = append(removals, "the package "+p.Name)
		}
	}

	remaining := map[documentKey]int{}
	for _, blob := range after.Blobs {
		remaining[keyOf(blob)]++
	}
	for _, blob := range before.Blobs {
		goesWithPackage := before.Package(blob.Package) != nil && after.Package(blob.Package) == nil
		if remaining[keyOf(blob)] <= 0 && !goesWithPackage {
			removals = append(removals, "the custom document "+documentName(blob))
		}
		remaining[keyOf(blob)]--
	}
	return removals
}

// A documentKey is what a custom document has in common with its later states.
type documentKey struct{ schema, packageName, name string }

func keyOf(blob catalog.Blob) documentKey { return documentKey{blob.Schema, blob.Package, blob.Name} }

func hasDocument(c *catalog.Catalog, blob catalog.Blob) bool {
	return slices.ContainsFunc(c.Blobs, func(other catalog.Blob) bool { return keyOf(other) == keyOf(blob) })
}

// faultyParts names what reading a directory has left out, and so cannot be written back.
func faultyParts(findings catalog.Findings) []string {
	var parts []string
	for _, f := range findings {
		if f.Severity == catalog.Error {
			parts = append(parts, "the faulty text at "+f.Position.String())
		}
	}
	return parts
}

// missingParts names the bundles, channels and entries that are gone from the packages that remain.
func missingParts(before, after *catalog.Catalog) []string {
	var missing []string
	for _, old := range before.Packages {
		p := after.Package(old.Name)
		if p == nil {
			continue
		}
		for _, b := range old.Bundles {
			if p.Bundle(b.Name) == nil {
				missing = append(missing, "the bundle "+b.Name)
			}
		}
		for _, channel := range old.Channels {
			missing = append(missing, missingEntries(p, channel)...)
		}
	}
	return missing
}

func missingEntries(p *catalog.Package, old *catalog.Channel) []string {
	name := "the channel " + p.Name + "/" + old.Name
	channel := p.Channel(old.Name)
	if channel == nil {
		return []string{name}
	}
	var missing []string
	for _, e := range old.Entries {
		if _, listed := channel.Entry(e.Name); !listed {
			missing = append(missing, e.Name+" from "+name)
		}
	}
	return missing
}

// lossesOf names the deprecations and the properties that a rebuild takes from what it keeps.
func lossesOf(existing, rebuilt *catalog.Catalog) []string {
	var losses []string
	compare := func(what, before, after string) {
		if before != "" && after == "" {
			losses = append(losses, "the deprecation of "+what)
		}
	}
	for _, p := range rebuilt.Packages {
		old := existing.Package(p.Name)
		if old == nil {
			continue
		}
		compare(p.Name, old.Deprecation, p.Deprecation)
		for _, channel := range old.Channels {
			if kept := p.Channel(channel.Name); kept != nil {
				compare(p.Name+"/"+channel.Name, channel.Deprecation, kept.Deprecation)
			}
		}
		for _, b := range old.Bundles {
			if kept := p.Bundle(b.Name); kept != nil {
				compare(b.Name, b.Deprecation, kept.Deprecation)
				losses = append(losses, lostProperties(b, kept)...)
			}
		}
	}
	return losses
}

// lostProperties looks only at a bundle of the same image. What that lacks, somebody has added in the catalog.
func lostProperties(before, after *catalog.Bundle) []string {
	if before.Image == "" || before.Image != after.Image {
		return nil
	}
	var losses []string
	for _, p := range before.Properties {
		if !slices.ContainsFunc(after.Properties, func(other catalog.Property) bool { return other.Type == p.Type }) {
			losses = append(losses, "the property "+p.Type+" of "+before.Name)
		}
	}
	return slices.Compact(losses)
}
