// Package filetree decides which files of a directory tree are input.
package filetree

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/joelanford/ignore"
)

// IgnoreFile lists, in gitignore's syntax, paths that are no part of a catalog.
const IgnoreFile = ".indexignore"

// maxDepth stops a cycle of links.
const maxDepth = 32

// Files returns the sorted paths of a tree's files, but for those that an
// [IgnoreFile] lists and those that [Hidden] names. Links are followed, so the
// layout of a mounted ConfigMap gives each file once.
func Files(fsys fs.FS) ([]string, error) {
	w := walker{fsys: fsys}
	if err := w.walk(".", 0); err != nil {
		return nil, err
	}
	if !w.hasIgnoreFile {
		return w.paths, nil
	}

	ignored, err := Ignored(fsys)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(w.paths, ignored), nil
}

// Ignored returns a test of whether any of a tree's ignore files lists a path, which need not exist.
func Ignored(fsys fs.FS) (func(name string) bool, error) {
	matcher, err := ignore.NewMatcher(withoutHidden{fsys}, IgnoreFile)
	if err != nil {
		return nil, err
	}
	return func(name string) bool { return matcher.Match(name, false) }, nil
}

// withoutHidden keeps a walk out of what [Hidden] names, where Git and other writers come and go.
type withoutHidden struct{ fs.FS }

func (w withoutHidden) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(w.FS, name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return Hidden(entry.Name()) }), err
}

// A walker collects the paths of a tree's files.
type walker struct {
	fsys          fs.FS
	paths         []string
	hasIgnoreFile bool
}

func (w *walker) walk(dir string, depth int) error {
	if depth > maxDepth {
		return &fs.PathError{Op: "walk", Path: dir, Err: errTooDeep}
	}
	entries, err := fs.ReadDir(w.fsys, dir)
	if err != nil {
		return err
	}

	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		switch {
		case Hidden(entry.Name()):
			continue
		case entry.Name() == IgnoreFile:
			w.hasIgnoreFile = true
		case IsDir(w.fsys, dir, entry):
			if err := w.walk(name, depth+1); err != nil {
				return err
			}
		default:
			w.paths = append(w.paths, name)
		}
	}
	return nil
}

var errTooDeep = errors.New("the tree is more than 32 directories deep; look for a link to a directory above it")

// Hidden reports whether a name is Git's or the kubelet's bookkeeping.
func Hidden(name string) bool { return strings.HasPrefix(name, "..") || name == ".git" }

// IsDir reports whether an entry of dir is a directory, or a link to one.
func IsDir(fsys fs.FS, dir string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	info, err := fs.Stat(fsys, path.Join(dir, entry.Name()))
	return err == nil && info.IsDir()
}

// IsDataFile reports whether the name ends as YAML and JSON files do.
func IsDataFile(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return slices.Contains([]string{".json", ".jsonl", ".yaml", ".yml"}, extension)
}

// Join names a file below a root as findings do. The root may be an image's
// reference, whose double slash must stay.
func Join(root, name string) string {
	switch {
	case name == "." && root != "":
		return root
	case root == "" || root == ".":
		return name
	default:
		return strings.TrimSuffix(root, "/") + "/" + name
	}
}

// Same reports whether two paths lead to one file or directory.
func Same(a, b string) bool {
	first, err := os.Stat(a)
	if err != nil {
		return false
	}
	second, err := os.Stat(b)
	if err != nil {
		return false
	}
	return os.SameFile(first, second)
}
