package indexbuilder

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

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

// lossesOf names what is gone from the packages that remain.
func lossesOf(before, after *catalog.Catalog) []string {
	var losses []string
	for _, old := range before.Packages {
		if p := after.Package(old.Name); p != nil {
			losses = slices.Concat(losses, missingParts(old, p), lostDetails(old, p))
		}
	}
	return losses
}

// missingParts names the bundles, channels and entries that a package has lost.
func missingParts(old, p *catalog.Package) []string {
	var missing []string
	for _, b := range old.Bundles {
		if p.Bundle(b.Name) == nil {
			missing = append(missing, "the bundle "+b.Name)
		}
	}

	for _, oldChannel := range old.Channels {
		name := "the channel " + p.Name + "/" + oldChannel.Name
		channel := p.Channel(oldChannel.Name)
		if channel == nil {
			missing = append(missing, name)
			continue
		}
		listed := entriesOf(channel)
		for _, e := range oldChannel.Entries {
			if _, isListed := listed[e.Name]; !isListed && p.Bundle(e.Name) != nil {
				missing = append(missing, e.Name+" from "+name)
			}
		}
	}
	return missing
}

// lostDetails names what has gone from the parts of a package that remain.
func lostDetails(old, p *catalog.Package) []string {
	losses := lostDeprecation(p.Name, old.Deprecation, p.Deprecation)
	// A default that is a new channel has come with a new version.
	if old.DefaultChannel != p.DefaultChannel && old.Channel(p.DefaultChannel) != nil {
		losses = append(losses, old.DefaultChannel+" as the default channel of "+p.Name)
	}
	for _, oldChannel := range old.Channels {
		if channel := p.Channel(oldChannel.Name); channel != nil {
			name := p.Name + "/" + channel.Name
			losses = append(losses, lostDeprecation(name, oldChannel.Deprecation, channel.Deprecation)...)
			losses = append(losses, lostEdges(name, oldChannel, channel)...)
		}
	}
	for _, oldBundle := range old.Bundles {
		if b := p.Bundle(oldBundle.Name); b != nil {
			losses = append(losses, lostDeprecation(b.Name, oldBundle.Deprecation, b.Deprecation)...)
			losses = append(losses, lostProperties(oldBundle, b)...)
		}
	}
	return losses
}

func lostDeprecation(subject, before, after string) []string {
	if before == "" || after != "" {
		return nil
	}
	return []string{"the deprecation of " + subject}
}

// lostEdges passes over an edge that has only moved to another entry, as edges do when a version is added.
func lostEdges(name string, old, channel *catalog.Channel) []string {
	upgradable := sets.New[string]()
	for _, e := range channel.Entries {
		upgradable.Insert(e.Replaces)
		upgradable.Insert(e.Skips...)
	}

	var losses []string
	formerly := entriesOf(old)
	listed := entriesOf(channel)
	for _, oldEntry := range old.Entries {
		e, isListed := listed[oldEntry.Name]
		if !isListed {
			continue
		}
		if oldEntry.SkipRange != "" && oldEntry.SkipRange != e.SkipRange {
			losses = append(losses, fmt.Sprintf("the skipRange %q of %s in %s", oldEntry.SkipRange, e.Name, name))
		}
		for _, from := range append([]string{oldEntry.Replaces}, oldEntry.Skips...) {
			_, wasListed := formerly[from]
			// One that was in the channel is named by itself if it has gone, and is the head if nothing follows it.
			if from != "" && !wasListed && !upgradable.Has(from) {
				losses = append(losses, fmt.Sprintf("the upgrade from %s in %s", from, name))
			}
		}
	}
	return losses
}

func entriesOf(channel *catalog.Channel) map[string]catalog.Entry {
	entries := make(map[string]catalog.Entry, len(channel.Entries))
	for _, e := range channel.Entries {
		entries[e.Name] = e
	}
	return entries
}

// lostProperties names each type of property of which a bundle has fewer than it had.
func lostProperties(before, after *catalog.Bundle) []string {
	remaining := map[string]int{}
	for _, p := range after.Properties {
		remaining[p.Type]++
	}

	var losses []string
	for _, p := range before.Properties {
		if remaining[p.Type] == 0 {
			losses = append(losses, "the property "+p.Type+" of "+before.Name)
		}
		remaining[p.Type]--
	}
	return losses
}
