package fbc

import (
	"cmp"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
)

// A File is one file of a catalog's directory.
type File struct {
	// Path is relative to the directory, with slashes.
	Path      string
	documents []Document
	// edited is the whole content, if the file exists and has been changed in place.
	edited []byte
}

// Write writes the file's content, as YAML if its name says so and else as JSON.
func (f File) Write(w io.Writer) error {
	if f.edited != nil {
		_, err := w.Write(f.edited)
		return err
	}
	return writeDocuments(w, slices.Values(f.documents), formatOf(f.Path))
}

func formatOf(name string) Format {
	extension := strings.ToLower(path.Ext(name))
	if extension == ".yaml" || extension == ".yml" {
		return YAML
	}
	return JSON
}

// owner returns the package that a document belongs with.
func (d Document) owner() string {
	if d.Schema == schemaPackage {
		return d.Name
	}
	return d.Package
}

// Files lays a valid catalog out in the usual way, with a directory for each package.
func Files(c *catalog.Catalog) []File { return layout{}.files(c) }

// usualPath returns the file that a package has unless a layout says otherwise.
func usualPath(packageName string, format Format) string {
	return path.Join(packageName, "catalog."+string(cmp.Or(format, JSON)))
}

// A layout says which file each document goes in. The zero layout gives each package its usual file.
type layout struct {
	byDocument map[documentID]string
	byFile     map[string][]Document
	// lastOfKind and byPackage are for a package's documents that are new.
	lastOfKind map[kindID]Document
	byPackage  map[string]string
	// lastPackage is what a new package follows. It is empty if there is none.
	lastPackage string
	// format is the one that was asked for, if any.
	format Format
	// isFree reports whether a new file may have a path.
	isFree func(name string) bool
}

type kindID struct{ owner, schema string }

type documentID struct {
	schema, pkg, name string
	// content tells apart documents of custom schemas, which need no name of their own.
	content string
}

func isKnownSchema(schema string) bool {
	return slices.Contains([]string{schemaPackage, schemaChannel, schemaBundle, schemaDeprecations}, schema)
}

func (d Document) id() documentID {
	id := documentID{schema: d.Schema, pkg: d.Package, name: d.Name}
	if !isKnownSchema(d.Schema) {
		content, _ := d.JSON()
		id.content = string(content)
	}
	return id
}

// layoutOf returns where the documents of a catalog are, among the files that it was assembled from.
func layoutOf(c *catalog.Catalog, files []*parts) layout {
	l := layout{
		byDocument: map[documentID]string{},
		byFile:     map[string][]Document{},
		lastOfKind: map[kindID]Document{},
		byPackage:  map[string]string{},
	}
	// The model keeps no origin for deprecations.
	for _, file := range files {
		for _, d := range file.deprecations {
			l.byDocument[documentID{schema: schemaDeprecations, pkg: d.pkg}] = file.name
		}
	}
	for d := range Documents(c) {
		file := cmp.Or(l.byDocument[d.id()], d.Origin.File)
		l.byDocument[d.id()] = file
		l.byFile[file] = append(l.byFile[file], d)
		l.lastOfKind[kindID{d.owner(), d.Schema}] = d
		l.byPackage[d.owner()] = cmp.Or(l.byPackage[d.owner()], file)
		if d.Schema == schemaPackage {
			l.lastPackage = d.Name
		}
	}
	return l
}

// files divides a catalog into files, sorted by path.
func (l layout) files(c *catalog.Catalog) []File {
	byPath := map[string][]Document{}
	for d := range Documents(c) {
		name := l.fileFor(d)
		byPath[name] = append(byPath[name], d)
	}
	var files []File
	for _, name := range slices.Sorted(maps.Keys(byPath)) {
		files = append(files, File{Path: name, documents: byPath[name]})
	}
	return files
}

func (l layout) fileFor(d Document) string {
	if name, ok := l.byDocument[d.id()]; ok {
		return name
	}
	if neighbour, ok := l.lastOfKind[kindID{d.owner(), d.Schema}]; ok {
		return l.beside(neighbour, d)
	}
	if name, ok := l.byPackage[d.owner()]; ok {
		return name
	}
	return l.newPackageFile(d.owner())
}

// fitForPath matches the names that may become part of a path.
var fitForPath = regexp.MustCompile(`^\w[\w.+-]*$`)

// beside returns a neighbour's file or, if that has one to itself that is named after it, a file named alike.
func (l layout) beside(neighbour, d Document) string {
	file := l.byDocument[neighbour.id()]
	if len(l.byFile[file]) > 1 || neighbour.Name == "" || !fitForPath.MatchString(d.Name) {
		return file
	}

	// A channel's name is a common word, so it counts only in the file's own name.
	dir, base := path.Split(file)
	extension := path.Ext(base)
	named := dir + replaceLast(strings.TrimSuffix(base, extension), neighbour.Name, d.Name) + extension
	if named == file && d.Schema == schemaBundle {
		named = replaceLast(file, neighbour.version, d.version)
	}
	if !l.isFree(named) {
		return file
	}
	return named
}

func replaceLast(text, old, replacement string) string {
	i := strings.LastIndex(text, old)
	if i < 0 {
		return text
	}
	return text[:i] + replacement + text[i+len(old):]
}

// newPackageFile names the file after another package's, if that has one file that is named after it.
func (l layout) newPackageFile(packageName string) string {
	model := l.byPackage[l.lastPackage]
	if l.lastPackage == "" || packageName == "" {
		return usualPath(packageName, l.format)
	}
	format := cmp.Or(l.format, formatOf(model))

	parts := strings.Split(model, "/")
	for i, part := range parts {
		if extension, ok := strings.CutPrefix(part, l.lastPackage); ok && extension == path.Ext(part) {
			parts[i] = packageName + extension
		}
	}
	named := path.Join(parts...)
	holdsMore := len(l.byFile[model]) > 1
	if named == model || !holdsMore || format != formatOf(model) || !l.isFree(named) {
		return usualPath(packageName, format)
	}
	return named
}
