package fbc

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// A dirUpdate is what must change for a directory to hold another catalog.
type dirUpdate struct {
	write []File
	// obsolete has the catalog files not to keep, those to write included, and unchanged the others.
	obsolete, unchanged map[string]bool
}

// planUpdate compares a catalog with the one in the directory that it is to be like.
// With no such directory, everything is to be written.
func planUpdate(ctx context.Context, c *catalog.Catalog, options DirOptions) (dirUpdate, error) {
	if options.Like == "" {
		return dirUpdate{write: layout{format: options.Format}.files(c)}, nil
	}
	fsys := os.DirFS(options.Like)
	files, err := readFiles(ctx, fsys, "")
	if err != nil {
		return dirUpdate{}, err
	}
	old, _ := assemble(files)

	update := dirUpdate{obsolete: map[string]bool{}, unchanged: map[string]bool{}}
	existing := map[string]*parts{}
	for _, file := range files {
		existing[file.name] = file
		update.obsolete[file.name] = file.isCatalogFile()
	}
	l := layoutOf(old, files)
	l.format = options.Format
	l.isFree = func(name string) bool { return !exists(filepath.Join(options.Like, name)) }

	wanted := l.files(c)
	changed, err := parallel.Map(ctx, wanted, func(f File) (*File, error) {
		return updateFile(fsys, existing[f.Path], l.byFile[f.Path], f)
	})
	if err != nil {
		return dirUpdate{}, err
	}
	for i, f := range wanted {
		if changed[i] == nil {
			update.unchanged[f.Path] = true
		} else {
			update.write = append(update.write, *changed[i])
		}
	}
	return update, nil
}

// isCatalogFile also reports a file that is too damaged to tell.
func (p *parts) isCatalogFile() bool {
	return len(p.packages) > 0 || p.hasPackageContent() || p.findings.Count(catalog.Error) > 0
}

// updateFile returns the file to write, or nil if the existing one has its documents. existing may be nil.
func updateFile(fsys fs.FS, existing *parts, old []Document, wanted File) (*File, error) {
	if existing == nil || existing.findings.Count(catalog.Error) > 0 {
		return &wanted, nil
	}
	if !existing.needsRewrite && slices.EqualFunc(old, wanted.documents, sameDocument) {
		return nil, nil
	}

	data, err := yamldoc.ReadFile(fsys, wanted.Path)
	if err != nil {
		return nil, err
	}
	wanted.edited, err = editText(wanted.Path, data, old, wanted.documents, existing.needsRewrite)
	if err != nil {
		return nil, err
	}
	if bytes.Equal(wanted.edited, data) {
		return nil, nil
	}
	// An anchor can carry an edit to another place.
	if !parseFile(wanted.Path, wanted.edited).holds(wanted.documents) {
		return nil, cannotEdit(wanted.Path)
	}
	return &wanted, nil
}

// sameDocument is false for one that cannot be encoded, so that writing it reports the error.
func sameDocument(a, b Document) bool {
	first, err := a.JSON()
	if err != nil {
		return false
	}
	second, err := b.JSON()
	if err != nil {
		return false
	}
	return bytes.Equal(first, second)
}

func cannotEdit(name string) error {
	return fmt.Errorf("%s cannot be changed in place, so nothing was written; "+
		"if the part to change has an anchor, an alias or a merge key, write that out in full", name)
}

// holds reports whether a file says just what some documents do.
func (p *parts) holds(documents []Document) bool {
	var text bytes.Buffer
	if err := writeDocuments(&text, slices.Values(documents), JSON); err != nil {
		return false
	}
	wanted := parseFile("wanted.json", text.Bytes())
	return p.findings.Count(catalog.Error) == 0 && slices.Equal(p.contents(), wanted.contents())
}

// contents describes each document and each deprecation, in an order that is not the file's.
func (p *parts) contents() []string {
	var contents []string
	for _, pkg := range p.packages {
		contents = append(contents, pkg.Digest())
	}
	for _, c := range p.channels {
		alone := catalog.Package{Name: c.pkg, Channels: []*catalog.Channel{c.Channel}}
		contents = append(contents, alone.Digest())
	}
	for _, b := range p.bundles {
		contents = append(contents, b.Package+b.Digest())
	}
	for _, d := range p.deprecations {
		contents = append(contents, fmt.Sprintf("%q %q", d.pkg, d.deprecation))
	}
	for _, b := range p.blobs {
		contents = append(contents, string(b.JSON))
	}
	slices.Sort(contents)
	return contents
}
