// Package bundle reads one bundle, from a directory or an unpacked image, and
// checks its manifests. A bundle holds an operator's ClusterServiceVersion, or
// runtime classes, or a scheduler's configuration. It needs no cgo.
package bundle

import (
	"io/fs"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
)

// A Bundle is a bundle as its author wrote it.
type Bundle struct {
	// Inline has every manifest, and no image.
	Inline *catalog.Bundle
	// Entry holds the edges that it declares.
	Entry          catalog.Entry
	Channels       []string
	DefaultChannel string
	// Icon is set only if there is no ClusterServiceVersion to hold it.
	Icon *catalog.Icon
	// SchedulerPlugins are those that a scheduler's image is said to have, beside the official ones.
	SchedulerPlugins []string
	// Broken marks a bundle of which only the place in the graph can be used.
	Broken bool
}

// IsDir reports whether a directory with these entries is a bundle.
func IsDir(entries []fs.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
			// It may be a link to a directory.
			return entry.Name() == name && !entry.Type().IsRegular()
		})
	}
	return has("manifests") && has("metadata")
}

// A Reader reads bundles, and converts each distinct file only once. Its zero
// value is ready, and it is safe for concurrent use.
type Reader struct{ files fileCache }

// Read reads the bundle at the root of fsys, which findings call name. If any
// finding is an error, the bundle is broken or nil.
func (r *Reader) Read(fsys fs.FS, name string) (*Bundle, catalog.Findings) {
	b := newBuilder(fsys, name)
	b.readManifests(&r.files, "manifests")
	b.readMetadata()
	return b.finish()
}

// ReadManifests reads one version of the package-manifest layout, which is a
// directory of manifests and nothing else.
func (r *Reader) ReadManifests(fsys fs.FS, name, packageName string) (*Bundle, catalog.Findings) {
	b := newBuilder(fsys, name)
	b.bundle.Inline.Package = packageName
	b.readManifests(&r.files, ".")
	return b.finish()
}
