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

// Diff compares two catalogs.
func Diff(before, after *Catalog) Difference {
	d := Difference{Changes: []Change{}, Stranded: []Stranded{}}
	pair(before.Packages, after.Packages, packageName, func(name string, was, is *Package) {
		change := Change{Kind: "package", Package: name}
		switch {
		case was == nil:
			d.add(change, "create", "bundles: "+fmt.Sprint(len(is.Bundles)))
			return
		case is == nil:
			d.add(change, "delete", "bundles: "+fmt.Sprint(len(was.Bundles)))
		case was == is:
			return
		default:
			d.comparePackages(was, is)
		}
		d.findStranded(was, is)
	})
	d.compareBlobs(before.Blobs, after.Blobs, "delete")
	d.compareBlobs(after.Blobs, before.Blobs, "create")
	return d
}

// pair visits each name of two sorted lists, with nil for the side that lacks it.
func pair[T any](before, after []*T, name func(*T) string, visit func(name string, was, is *T)) {
	all := slices.Concat(names(before, name), names(after, name))
	slices.Sort(all)
	for _, key := range slices.Compact(all) {
		visit(key, findByName(before, key, name), findByName(after, key, name))
	}
}

func (d *Difference) add(change Change, action, detail string) {
	change.Action, change.Detail = action, detail
	d.Changes = append(d.Changes, change)
}

// update adds a change if any of the details is not empty.
func (d *Difference) update(change Change, details ...string) {
	if details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" }); len(details) > 0 {
		d.add(change, "update", strings.Join(details, "; "))
	}
}

func became(field, was, is string) string {
	if was == is {
		return ""
	}
	return fmt.Sprintf("%s %q -> %q", field, was, is)
}

func unless(same bool, detail string) string {
	if same {
		return ""
	}
	return detail
}

func sameProperties(a, b []Property) bool {
	return slices.EqualFunc(a, b, func(a, b Property) bool { return a.Type == b.Type && bytes.Equal(a.Value, b.Value) })
}

func (d *Difference) comparePackages(was, is *Package) {
	d.update(Change{Kind: "package", Package: is.Name},
		became("default channel", was.DefaultChannel, is.DefaultChannel), became("deprecation", was.Deprecation, is.Deprecation),
		unless(was.Description == is.Description, "new description"), unless(reflect.DeepEqual(was.Icon, is.Icon), "new icon"),
		unless(sameProperties(was.Properties, is.Properties), "new properties"))
	pair(was.Channels, is.Channels, channelName, func(name string, old, current *Channel) {
		change := Change{Kind: "channel", Package: is.Name, Channel: name}
		switch {
		case current == nil:
			d.add(change, "delete", "")
			return
		case old == nil:
			d.add(change, "create", "")
			old = &Channel{}
		default:
			d.update(change, became("head", strings.Join(old.Heads(), ", "), strings.Join(current.Heads(), ", ")),
				became("deprecation", old.Deprecation, current.Deprecation),
				unless(sameProperties(old.Properties, current.Properties), "new properties"))
		}
		d.compareEntries(Change{Kind: "entry", Package: is.Name, Channel: name}, old, current)
	})
	pair(was.Bundles, is.Bundles, bundleName, func(name string, old, current *Bundle) {
		switch change := (Change{Kind: "bundle", Package: is.Name, Name: name}); {
		case old == nil:
			d.add(change, "create", "")
		case current == nil:
			d.add(change, "delete", "")
		default:
			d.update(change, became("image", old.Image, current.Image), became("deprecation", old.Deprecation, current.Deprecation),
				unless(sameProperties(old.Properties, current.Properties), "new properties"),
				unless(bytes.Equal(old.Metadata, current.Metadata), "new metadata"),
				unless(slices.Equal(old.RelatedImages, current.RelatedImages), "new related images"),
				unless(slices.EqualFunc(old.Manifests, current.Manifests, func(a, b Manifest) bool { return a.Sum == b.Sum }), "new manifests"))
		}
	})
}

func (d *Difference) compareEntries(change Change, was, is *Channel) {
	for _, old := range was.Entries {
		if _, kept := is.Entry(old.Name); !kept {
			change.Name = old.Name
			d.add(change, "delete", "")
		}
	}
	for _, e := range is.Entries {
		change.Name = e.Name
		if old, ok := was.Entry(e.Name); ok {
			d.update(change, unless(old.describe() == e.describe(), old.describe()+" -> "+e.describe()))
		} else {
			d.add(change, "create", e.describe())
		}
	}
}

func (d *Difference) compareBlobs(these, those []Blob, action string) {
	present := map[string]bool{}
	for _, b := range those {
		present[string(b.JSON)] = true
	}
	for _, b := range these {
		if !present[string(b.JSON)] {
			d.add(Change{Kind: "document", Package: b.Package, Name: cmp.Or(b.Name, b.Schema)}, action, "schema "+b.Schema)
		}
	}
}

func (d *Difference) findStranded(was, is *Package) {
	for _, c := range was.Channels {
		before, err := was.Graph(c.Name)
		if err != nil {
			continue
		}
		var after *Graph
		if is != nil {
			after, _ = is.Graph(c.Name)
		}
		for _, e := range c.Entries {
			if b := was.Bundle(e.Name); b != nil && before.ReachesHead(b) && (after == nil || !after.ReachesHead(b)) {
				d.Stranded = append(d.Stranded, Stranded{Package: was.Name, Channel: c.Name, Bundle: b.Name})
			}
		}
	}
}
