package fbc

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// Read returns the catalog in a file or a directory tree. What is wrong with the
// content is in the findings, and the catalog holds all that could be read.
//
// If a [WriteDir] was killed as it moved its files into place, Read first moves the rest.
func Read(ctx context.Context, path string) (*catalog.Catalog, catalog.Findings, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, nil, err
	}
	if info.IsDir() {
		if err := atomicfile.Finish(path); err != nil {
			return nil, nil, err
		}
		return ReadFS(ctx, os.DirFS(path), path)
	}
	file := readFile(os.DirFS(filepath.Dir(path)), filepath.Base(path), path)
	c, findings := assemble([]*parts{file})
	return c, findings, nil
}

// ReadFS is [Read] for the tree at the root of fsys, which findings call name.
func ReadFS(ctx context.Context, fsys fs.FS, name string) (*catalog.Catalog, catalog.Findings, error) {
	files, err := readFiles(ctx, fsys, name)
	if err != nil {
		return nil, nil, err
	}
	c, findings := assemble(files)
	return c, findings, nil
}

// Parse is [Read] for the content of one file.
func Parse(name string, data []byte) (*catalog.Catalog, catalog.Findings) {
	return assemble([]*parts{parseFile(name, data)})
}

func readFiles(ctx context.Context, fsys fs.FS, name string) ([]*parts, error) {
	paths, err := filetree.Files(fsys)
	if err != nil {
		return nil, err
	}
	return parallel.Map(ctx, paths, func(path string) (*parts, error) {
		return readFile(fsys, path, filetree.Join(name, path)), nil
	})
}

func readFile(fsys fs.FS, path, name string) *parts {
	data, err := yamldoc.ReadFile(fsys, path)
	if err != nil {
		return &parts{name: name, findings: yamldoc.Fault(name, err)}
	}
	return parseFile(name, data)
}

func parseFile(name string, data []byte) *parts {
	file := &parts{name: name}
	documents, err := yamldoc.Parse(name, data)
	if !filetree.IsDataFile(name) && !mentionsSchema(data, documents) {
		file.stray = true
		file.addWarning(catalog.Position{File: name},
			"skipping this file, which is not part of a catalog",
			"opm would refuse it: list it in .indexignore, or move it")
		return file
	}

	file.needsRewrite = !yamldoc.IsPlainUTF8(data)
	if err != nil {
		file.findings = yamldoc.Fault(name, err)
		return file
	}
	for _, d := range documents {
		file.read(d)
	}
	return file
}

// startsWithSchema matches text whose first key is "schema".
var startsWithSchema = regexp.MustCompile(`\A(?:\s|#.*\n|---|\{)*"?schema"?\s*:`)

// mentionsSchema tells a catalog file with an odd name, even a broken one, from prose.
func mentionsSchema(data []byte, documents []*yamldoc.Document) bool {
	if len(documents) == 0 {
		return startsWithSchema.Match(data)
	}
	return slices.ContainsFunc(documents, func(d *yamldoc.Document) bool { return d.At("schema") != nil })
}
