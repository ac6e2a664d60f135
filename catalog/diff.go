package catalog

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Difference is what changed from one catalog to another.
type Difference struct {
	Changes []Change `json:"changes"`
	// Stranded lists the published versions that lost their upgrade path.
	Stranded []Stranded `json:"stranded"`
}

// A Change is one row of a [Difference].
type Change struct {
	// Action is "create", "update" or "delete".
	Action string `json:"action"`
	// Kind is "package", "channel", "entry", "bundle" or "document".
	Kind    string `json:"kind"`
	Package string `json:"package,omitempty"`
	Channel string `json:"channel,omitempty"`
	Name    string `json:"name,omitempty"`
	Detail  string `json:"detail,omitempty"`
}

// Stranded is a bundle that was a channel's head or could upgrade to it, and no longer can.
type Stranded struct {
	Package string `json:"package"`
	Channel string `json:"channel"`
	Bundle  string `json:"bundle"`
}

const (
	actionCreate = "create"
	actionUpdate = "update"
	actionDelete = "delete"
)

// Diff compares two catalogs.
func Diff(before, after *Catalog) Difference {
	d := Difference{Changes: []Change{}, Stranded: []Stranded{}}
	for _, name := range namesInEither(before.Packages, after.Packages, packageName) {
		d.comparePackage(name, before.Package(name), after.Package(name))
	}
	d.addBlobs(actionDelete, blobsNotIn(after.Blobs, before.Blobs))
	d.addBlobs(actionCreate, blobsNotIn(before.Blobs, after.Blobs))
	return d
}

// namesInEither returns the names of two lists, sorted and each once.
func namesInEither[T any](before, after []*T, name func(*T) string) []string {
	all := slices.Concat(names(before, name), names(after, name))
	slices.Sort(all)
	return slices.Compact(all)
}

func (d *Difference) add(change Change, action, detail string) {
	change.Action = action
	change.Detail = detail
	d.Changes = append(d.Changes, change)
}

// addUpdate adds a change if there is any detail.
func (d *Difference) addUpdate(change Change, changed details) {
	if len(changed) > 0 {
		d.add(change, actionUpdate, strings.Join(changed, "; "))
	}
}

// details lists what differs between two versions of one thing.
type details []string

// compare adds both values of a field, if they differ.
func (d *details) compare(field, before, after string) {
	if before != after {
		*d = append(*d, fmt.Sprintf("%s %q -> %q", field, before, after))
	}
}

// addIf adds a detail for a field whose values are too long to show.
func (d *details) addIf(differs bool, detail string) {
	if differs {
		*d = append(*d, detail)
	}
}

func sameProperties(a, b []Property) bool {
	return slices.EqualFunc(a, b, func(a, b Property) bool { return a.Type == b.Type && bytes.Equal(a.Value, b.Value) })
}

func sameManifests(a, b []Manifest) bool {
	return slices.EqualFunc(a, b, func(a, b Manifest) bool { return a.Sum == b.Sum })
}

// comparePackage takes nil for the side that lacks the package.
func (d *Difference) comparePackage(name string, before, after *Package) {
	change := Change{Kind: "package", Package: name}
	switch {
	case before == nil:
		d.add(change, actionCreate, fmt.Sprintf("bundles: %d", len(after.Bundles)))
		return
	case after == nil:
		d.add(change, actionDelete, fmt.Sprintf("bundles: %d", len(before.Bundles)))
		d.findStranded(before, &Package{})
		return
	case before == after:
		return
	}

	var changed details
	changed.compare("default channel", before.DefaultChannel, after.DefaultChannel)
	changed.compare("deprecation", before.Deprecation, after.Deprecation)
	changed.addIf(before.Description != after.Description, "new description")
	changed.addIf(!reflect.DeepEqual(before.Icon, after.Icon), "new icon")
	changed.addIf(!sameProperties(before.Properties, after.Properties), "new properties")
	d.addUpdate(change, changed)

	for _, channel := range namesInEither(before.Channels, after.Channels, channelName) {
		change := Change{Kind: "channel", Package: name, Channel: channel}
		d.compareChannel(change, before.Channel(channel), after.Channel(channel))
	}
	for _, bundle := range namesInEither(before.Bundles, after.Bundles, bundleName) {
		change := Change{Kind: "bundle", Package: name, Name: bundle}
		d.compareBundle(change, before.Bundle(bundle), after.Bundle(bundle))
	}
	d.findStranded(before, after)
}

func (d *Difference) compareChannel(change Change, before, after *Channel) {
	if after == nil {
		d.add(change, actionDelete, "")
		return
	}
	if before == nil {
		d.add(change, actionCreate, "")
		d.compareEntries(change, &Channel{}, after)
		return
	}

	var changed details
	changed.compare("head", strings.Join(before.Heads(), ", "), strings.Join(after.Heads(), ", "))
	changed.compare("deprecation", before.Deprecation, after.Deprecation)
	changed.addIf(!sameProperties(before.Properties, after.Properties), "new properties")
	d.addUpdate(change, changed)
	d.compareEntries(change, before, after)
}

func (d *Difference) compareEntries(change Change, before, after *Channel) {
	change.Kind = "entry"
	oldEntries, newEntries := before.entriesByName(), after.entriesByName()
	for _, old := range before.Entries {
		if _, kept := newEntries[old.Name]; !kept {
			change.Name = old.Name
			d.add(change, actionDelete, "")
		}
	}
	for _, e := range after.Entries {
		change.Name = e.Name
		old, existed := oldEntries[e.Name]
		if !existed {
			d.add(change, actionCreate, e.describeEdges())
		} else if old.describeEdges() != e.describeEdges() {
			d.add(change, actionUpdate, old.describeEdges()+" -> "+e.describeEdges())
		}
	}
}

func (e Entry) describeEdges() string {
	var edges []string
	if e.Replaces != "" {
		edges = append(edges, "replaces "+e.Replaces)
	}
	if len(e.Skips) > 0 {
		edges = append(edges, fmt.Sprintf("skips %v", e.Skips))
	}
	if e.SkipRange != "" {
		edges = append(edges, fmt.Sprintf("skipRange %q", e.SkipRange))
	}
	if len(edges) == 0 {
		return "no edges"
	}
	return strings.Join(edges, ", ")
}

func (d *Difference) compareBundle(change Change, before, after *Bundle) {
	if before == nil {
		d.add(change, actionCreate, "")
		return
	}
	if after == nil {
		d.add(change, actionDelete, "")
		return
	}

	var changed details
	changed.compare("image", before.Image, after.Image)
	changed.compare("deprecation", before.Deprecation, after.Deprecation)
	changed.addIf(!sameProperties(before.Properties, after.Properties), "new properties")
	changed.addIf(!bytes.Equal(before.Metadata, after.Metadata), "new metadata")
	changed.addIf(!slices.Equal(before.RelatedImages, after.RelatedImages), "new related images")
	changed.addIf(!sameManifests(before.Manifests, after.Manifests), "new manifests")
	d.addUpdate(change, changed)
}

// blobsNotIn returns the blobs whose content none of the others has.
func blobsNotIn(others, blobs []Blob) []Blob {
	present := map[string]bool{}
	for _, b := range others {
		present[string(b.JSON)] = true
	}
	return without(blobs, func(b Blob) bool { return present[string(b.JSON)] })
}

func (d *Difference) addBlobs(action string, blobs []Blob) {
	for _, b := range blobs {
		change := Change{Kind: "document", Package: b.Package, Name: cmp.Or(b.Name, b.Schema)}
		d.add(change, action, "schema "+b.Schema)
	}
}

func (d *Difference) findStranded(before, after *Package) {
	for _, c := range before.Channels {
		oldGraph, err := before.Graph(c.Name)
		if err != nil {
			continue
		}
		// A channel that is gone or malformed has no graph, and strands everything.
		newGraph, _ := after.Graph(c.Name)
		for _, e := range c.Entries {
			b := before.Bundle(e.Name)
			if b == nil || !oldGraph.ReachesHead(b) {
				continue
			}
			if newGraph == nil || !newGraph.ReachesHead(b) {
				d.Stranded = append(d.Stranded, Stranded{Package: before.Name, Channel: c.Name, Bundle: b.Name})
			}
		}
	}
}
