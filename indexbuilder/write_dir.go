package indexbuilder

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/files/filetree"
)

// A catalogDir is what a build is about to write to the directory of a file-based catalog.
type catalogDir struct {
	path string
	// content is the build's catalog, together with what the directory keeps.
	content *catalog.Catalog
	// kept is the part of content that the build did not make.
	kept *catalog.Catalog
	// losses names what the directory has, and will not.
	losses []string
	// layout names the directory to follow, if any.
	layout fbc.DirOptions
	// snapshot is the state of the directory that all this rests on.
	snapshot filetree.Snapshot
	// inPlace is set if the build began with the directory's own catalog. Its record then stays as it is.
	inPlace bool
	// sourcesID and built are for the record.
	sourcesID string
	built     []string
}

// planCatalogDir decides what a directory will hold: what was built, and what other builds or people put there.
func planCatalogDir(ctx context.Context, path string, format fbc.Format, result Result) (*catalogDir, error) {
	if !slices.Contains([]fbc.Format{"", fbc.JSON, fbc.YAML}, format) {
		return nil, fmt.Errorf("--fbc-format cannot be %q; choose %s or %s", format, fbc.YAML, fbc.JSON)
	}
	if err := atomicfile.Finish(path); err != nil {
		return nil, err
	}
	snapshot, err := startingPoint(ctx, path, result)
	if err != nil {
		return nil, err
	}
	dir := &catalogDir{
		path:      path,
		content:   result.Catalog,
		kept:      &catalog.Catalog{},
		layout:    fbc.DirOptions{Like: result.Layout, Format: format},
		snapshot:  snapshot,
		inPlace:   result.Layout != "" && filetree.Same(path, result.Layout),
		sourcesID: sourcesID(path, result.sources),
		built:     itemsOf(result.Catalog),
	}
	// If the directory was read, whatever the result lacks of it was left out on request.
	if dir.inPlace {
		return dir, nil
	}

	// A source's own files are copied as they are, and so cannot be in the format that was asked for.
	if format != "" {
		dir.layout.Like = ""
	}
	if !fbc.IsDir(path) {
		return dir, nil
	}
	if err := dir.joinExisting(ctx, result); err != nil {
		// The fault may be no more than half of another writer's change.
		return nil, cmp.Or(checkSettled(path, snapshot), err)
	}
	return dir, nil
}

// startingPoint returns the state of a directory that a build may replace.
func startingPoint(ctx context.Context, path string, result Result) (filetree.Snapshot, error) {
	snapshot, isSource := result.snapshotOf(path)
	if !isSource {
		return filetree.TakeSnapshot(path)
	}
	if result.salvaged == nil {
		return snapshot, nil
	}
	return snapshot, checkNothingLeftOut(ctx, path, result.salvaged)
}

// joinExisting adds to the content what the directory keeps of the catalog that it holds.
func (d *catalogDir) joinExisting(ctx context.Context, result Result) error {
	record, err := readBuildRecord(d.path)
	if err != nil {
		return err
	}
	builtBefore := func(item string) bool { return d.sourcesID != "" && record[item] == d.sourcesID }
	isRebuilt := func(name string) bool { return builtBefore(name) && result.Catalog.Package(name) != nil }
	// Reading a large catalog takes several times as long as rebuilding it.
	if d.layout.Format != fbc.YAML && !result.hasTemplate && holdsOnlyGenerated(ctx, d.path, isRebuilt) {
		changing, err := changingPackages(ctx, d.path, result.Catalog)
		if err != nil {
			return err
		}
		d.losses = lossesOf(changing, result.Catalog)
		return nil
	}

	existing, findings, err := fbc.Read(ctx, d.path)
	if err != nil {
		return err
	}
	// A fault may not tell which package it has cost, so with any fault none counts as gone.
	isGone := func(item string) bool {
		return builtBefore(item) && result.salvaged == nil && !slices.Contains(result.offered, item)
	}
	replaced := func(item string) bool { return slices.Contains(d.built, item) || isGone(item) }
	if err := checkCanKeep(d.path, existing, findings, replaced); err != nil {
		return err
	}
	d.kept = withoutItems(existing, replaced)
	rebuilt := carryOver(d.path, existing, result)
	packages := slices.Concat(rebuilt.Packages, d.kept.Packages)
	blobs := slices.Concat(rebuilt.Blobs, d.kept.Blobs)
	d.content = catalog.New(packages, blobs...)
	d.losses = slices.Concat(removalsOf(existing, d.content), lossesOf(existing, rebuilt), faultyParts(findings))

	hasMore := len(itemsOf(d.kept)) > 0 || rebuilt.Digest() != result.Catalog.Digest()
	followsSource := d.layout.Like != "" && !hasMore
	if !followsSource || hasOwnLayout(d.path, existing, result) || hasOwnComments(d.path, existing, result) {
		d.layout.Like = d.path
	}
	return nil
}

// hasOwnLayout reports whether a directory has one of the result's packages in
// a file where a first build would not have put it.
func hasOwnLayout(dir string, existing *catalog.Catalog, result Result) bool {
	for _, p := range existing.Packages {
		built := result.Catalog.Package(p.Name)
		if built == nil {
			continue
		}

		file, err := filepath.Rel(dir, p.Origin.File)
		if err != nil {
			return true
		}
		isUsual := file == filepath.Join(p.Name, usualFile)
		isAsInSource := result.Layout != "" && filetree.Same(built.Origin.File, filepath.Join(result.Layout, file))
		if !isUsual && !isAsInSource {
			return true
		}
	}
	return false
}

// write calls ready once nothing stands in its way, and before it changes anything.
func (d *catalogDir) write(ctx context.Context, ready func() error) error {
	options := d.layout
	options.Ready = func() error {
		if err := checkUnchanged(ctx, d.path, d.snapshot, d.content); err != nil {
			return err
		}
		return ready()
	}
	err := fbc.WriteDirWith(ctx, d.path, d.content, options)
	if err != nil || d.inPlace {
		return err
	}
	return recordBuild(d.path, d.sourcesID, d.built, itemsOf(d.kept))
}

// itemsOf names the parts of a catalog that a build replaces or keeps whole:
// each package, and each custom document that belongs to none.
func itemsOf(c *catalog.Catalog) []string {
	items := c.PackageNames()
	for _, blob := range c.Blobs {
		items = append(items, itemOf(blob))
	}
	return items
}

func itemOf(blob catalog.Blob) string { return cmp.Or(blob.Package, blob.Schema+"/"+blob.Name) }

// checkCanKeep refuses a directory whose content would not all survive being written back.
func checkCanKeep(path string, existing *catalog.Catalog, findings catalog.Findings, replaced func(string) bool) error {
	declaredIn := map[string]string{}
	for _, p := range existing.Packages {
		if first, twice := declaredIn[p.Name]; twice {
			return fmt.Errorf("%s holds several catalogs, and writing one would remove the others: "+
				"%s is in both %s and %s; name the directory of one catalog", path, p.Name, first, p.Origin.File)
		}
		declaredIn[p.Name] = p.Origin.File
	}

	// Writing checks for files that cannot be read at all, whose findings name no package.
	for _, f := range findings {
		if f.Severity == catalog.Error && f.Package != "" && !replaced(f.Package) {
			return fmt.Errorf("writing to %s would remove a faulty part of %s; correct that first:\n%s",
				path, f.Package, f)
		}
	}
	return nil
}

// checkNothingLeftOut refuses to write back a directory if faults have cost the build a part of it.
func checkNothingLeftOut(ctx context.Context, path string, salvaged *catalog.Catalog) error {
	existing, findings, err := fbc.Read(ctx, path)
	if err != nil {
		return err
	}
	lost := removalsOf(existing, salvaged)
	for _, old := range existing.Packages {
		if p := salvaged.Package(old.Name); p != nil {
			lost = append(lost, missingParts(old, p)...)
		}
	}
	lost = append(lost, faultyParts(findings)...)
	if len(lost) == 0 {
		return nil
	}
	return fmt.Errorf("writing to %s would remove %s, which a fault has left out of the build; "+
		"correct the fault, or write to another directory", path, lost[0])
}

// withoutItems returns those parts of the existing catalog that a build does not replace.
func withoutItems(existing *catalog.Catalog, replaced func(item string) bool) *catalog.Catalog {
	var packages []*catalog.Package
	for _, p := range existing.Packages {
		if !replaced(p.Name) {
			packages = append(packages, p)
		}
	}

	var blobs []catalog.Blob
	for _, blob := range existing.Blobs {
		if !replaced(itemOf(blob)) {
			blobs = append(blobs, blob)
		}
	}
	return catalog.New(packages, blobs...)
}

// standaloneDocuments names the custom documents that belong to none of a catalog's packages.
func standaloneDocuments(c *catalog.Catalog) []string {
	var names []string
	for _, blob := range c.Blobs {
		if c.Package(blob.Package) == nil {
			names = append(names, documentName(blob))
		}
	}
	return names
}

func documentName(blob catalog.Blob) string {
	return strings.TrimSuffix(blob.Schema+"/"+blob.Name, "/")
}
