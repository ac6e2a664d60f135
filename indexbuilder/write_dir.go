package indexbuilder

import (
	"cmp"
	"context"
	"fmt"
	"os"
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
	// losses names what the directory has of the rebuilt packages, and will not.
	losses []string
	// layout names the directory to follow, if any.
	layout fbc.DirOptions
	// record is nil if the directory's record stays as it is.
	record buildRecord
}

// planCatalogDir decides what a directory will hold: what was built, and what other builds or people put there.
func planCatalogDir(ctx context.Context, path string, format fbc.Format, result Result) (*catalogDir, error) {
	if !slices.Contains([]fbc.Format{"", fbc.JSON, fbc.YAML}, format) {
		return nil, fmt.Errorf("--fbc-format cannot be %q; choose %s or %s", format, fbc.YAML, fbc.JSON)
	}
	if err := atomicfile.Finish(path); err != nil {
		return nil, err
	}
	dir := &catalogDir{
		path:    path,
		content: result.Catalog,
		kept:    &catalog.Catalog{},
		layout:  fbc.DirOptions{Like: result.Layout, Format: format},
	}
	// If the directory was read, whatever the result lacks of it was left out on request.
	if result.Layout != "" && filetree.Same(path, result.Layout) {
		return dir, nil
	}

	// A source's own files are copied as they are, and so cannot be in the format that was asked for.
	if format != "" {
		dir.layout.Like = ""
	}
	id := sourcesID(path, result.sources)
	built := itemsOf(result.Catalog)
	if !fbc.IsDir(path) {
		dir.record = buildRecord{}.with(id, built)
		return dir, nil
	}

	record, err := readBuildRecord(path)
	if err != nil {
		return nil, err
	}
	dir.record = record.with(id, built)
	builtBefore := func(item string) bool { return id != "" && record[item] == id }
	// Reading a large catalog takes several times as long as rebuilding it.
	isPlainRebuild := format != fbc.YAML && !result.hasTemplate && holdsOnlyFilesOf(path, builtBefore)
	if isPlainRebuild && !mentions(path, schemaDeprecations) {
		return dir, nil
	}

	existing, findings, err := fbc.Read(ctx, path)
	if err != nil {
		return nil, err
	}
	replaced := func(item string) bool { return builtBefore(item) || slices.Contains(built, item) }
	if err := checkCanKeep(path, existing, findings, replaced); err != nil {
		return nil, err
	}
	dir.kept = withoutItems(existing, replaced)
	rebuilt := carryOver(path, existing, result)
	dir.losses = lossesOf(existing, rebuilt)
	packages := slices.Concat(rebuilt.Packages, dir.kept.Packages)
	blobs := slices.Concat(rebuilt.Blobs, dir.kept.Blobs)
	dir.content = catalog.New(packages, blobs...)

	hasMore := len(itemsOf(dir.kept)) > 0 || rebuilt.Digest() != result.Catalog.Digest()
	if dir.layout.Like == "" || hasMore || hasOwnLayout(path, existing, result) {
		dir.layout.Like = path
	}
	return dir, nil
}

// usualFile is the file in a package's own directory that a build writes.
const usualFile = "catalog.json"

// holdsOnlyFilesOf reports whether each file of a directory is the usual one of a chosen package.
func holdsOnlyFilesOf(dir string, chosen func(packageName string) bool) bool {
	names, err := filetree.Files(os.DirFS(dir))
	if err != nil {
		return false
	}

	for _, name := range names {
		packageName, isUsual := strings.CutSuffix(name, "/"+usualFile)
		if !isUsual || !chosen(packageName) {
			return false
		}
	}
	return true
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

func (d *catalogDir) write(ctx context.Context) error {
	if err := fbc.WriteDirWith(ctx, d.path, d.content, d.layout); err != nil {
		return err
	}
	if d.record == nil {
		return nil
	}
	return d.record.write(d.path)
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
			names = append(names, strings.TrimSuffix(blob.Schema+"/"+blob.Name, "/"))
		}
	}
	return names
}
