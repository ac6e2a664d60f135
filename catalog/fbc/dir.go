package fbc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// DirOptions says how [WriteDirWith] writes a catalog.
type DirOptions struct {
	// Like is as for [WriteDir].
	Like string
	// Format is for the files of new packages. By default they follow the others, or else are JSON.
	Format Format
	// Ready, if it is set, is called once there is no other reason to refuse. If it fails, nothing is written.
	// Other writers of the directory wait meanwhile, so it can check that the files are still as the caller read
	// them. It must not write there itself.
	Ready func() error
}

// WriteDir makes dir hold a valid catalog, in place of the one that it holds. Whatever else is in dir stays.
// It refuses if dir has a data file that it cannot read as a catalog's, unless that is the usual file of one of
// the packages. If it is killed, dir has the old catalog, or the next [Read] or write completes the new one.
//
// If like names a catalog's directory, which may be dir itself, each document keeps the file that it has there,
// and a new one goes beside others of its kind. Only the lines that have to change do, so comments stay.
// From another directory it also copies plain files such as a README, but no link, nothing whose
// name begins with a dot, and nothing that .indexignore lists.
func WriteDir(ctx context.Context, dir string, c *catalog.Catalog, like string) error {
	return WriteDirWith(ctx, dir, c, DirOptions{Like: like})
}

// WriteDirWith is [WriteDir] with more options.
func WriteDirWith(ctx context.Context, dir string, c *catalog.Catalog, options DirOptions) error {
	errNoCatalog := fmt.Errorf("%s exists and is not a file-based catalog; choose a new or empty directory", dir)
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return errNoCatalog
	}

	// It runs under the lock, so it never sees half of another writer's change.
	stage := func(staging string) ([]string, error) {
		// The ignore file stays behind when the last package is removed.
		if !atomicfile.IsEmpty(dir, filetree.IgnoreFile) && !IsDir(dir) {
			return nil, errNoCatalog
		}
		update, err := planUpdate(ctx, c, options)
		if err != nil {
			return nil, err
		}
		w := dirWriter{dir: dir, staging: staging, update: update}
		if options.Like != "" && !filetree.Same(dir, options.Like) {
			w.copyFrom = options.Like
		}
		w.inPlace = options.Like != "" && w.copyFrom == ""
		return w.stage(ctx, c)
	}
	if options.Ready == nil {
		return atomicfile.Update(dir, stage)
	}
	return atomicfile.UpdateIf(dir, stage, options.Ready)
}

// A dirWriter stages what changes in a catalog's directory.
type dirWriter struct {
	dir, staging string
	// copyFrom is another directory that the unchanged files come from, if there is one.
	copyFrom string
	// inPlace is set if the unchanged files are in dir already.
	inPlace bool
	update  dirUpdate
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return !errors.Is(err, fs.ErrNotExist)
}

// stage returns the files to remove.
func (w dirWriter) stage(ctx context.Context, c *catalog.Catalog) ([]string, error) {
	var existing []string
	if exists(w.dir) {
		var err error
		existing, err = filetree.Files(os.DirFS(w.dir))
		if err != nil {
			return nil, err
		}
	}
	if w.inPlace {
		existing = slices.DeleteFunc(existing, func(name string) bool { return w.update.unchanged[name] })
	}
	replaced, err := w.replacedFiles(ctx, c, existing)
	if err != nil {
		return nil, err
	}
	if w.inPlace && len(w.update.write) == 0 && len(replaced) == 0 {
		return nil, nil
	}
	if err := w.checkNotIgnored(); err != nil {
		return nil, err
	}

	copied, err := w.filesToCopy()
	if err != nil {
		return nil, err
	}
	if err := filetree.Copy(w.staging, w.copyFrom, copied); err != nil {
		return nil, err
	}
	_, err = parallel.Map(ctx, w.update.write, func(f File) (struct{}, error) {
		return struct{}{}, f.create(w.staging)
	})
	if err != nil {
		return nil, err
	}
	return replaced, w.stageIgnoreFile(existing, copied)
}

// replacedFiles returns those of the directory's files that the new catalog takes the place of.
func (w dirWriter) replacedFiles(ctx context.Context, c *catalog.Catalog, candidates []string) ([]string, error) {
	// A package's usual file is replaced unread, so that a rebuild mends a damaged one.
	var replaced, others []string
	for _, name := range candidates {
		packageName := path.Dir(name)
		if name == usualPath(packageName, JSON) && c.Package(packageName) != nil {
			replaced = append(replaced, name)
		} else {
			others = append(others, name)
		}
	}

	fsys := os.DirFS(w.dir)
	files, err := parallel.Map(ctx, others, func(name string) (*parts, error) {
		return readFile(fsys, name, name), nil
	})
	if err != nil {
		return nil, err
	}
	var unreadable []string
	for _, file := range files {
		switch {
		case file.findings.Count(catalog.Error) > 0:
			unreadable = append(unreadable, file.name)
		case len(file.packages) > 0 || file.hasPackageContent():
			replaced = append(replaced, file.name)
		}
	}

	if len(unreadable) > 0 {
		return nil, fmt.Errorf("writing to %s would remove %s, which cannot be read as part of a catalog; "+
			"correct or move such files, or list them in %s",
			w.dir, strings.Join(unreadable, ", "), filetree.IgnoreFile)
	}
	return replaced, nil
}

// filesToCopy returns the paths of copyFrom that the directory gets as they are.
func (w dirWriter) filesToCopy() ([]string, error) {
	if w.copyFrom == "" {
		return nil, nil
	}
	names, err := filetree.Files(os.DirFS(w.copyFrom))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(names, w.staysBehind), nil
}

// staysBehind reports whether a file of copyFrom is not to be copied.
func (w dirWriter) staysBehind(name string) bool {
	if w.update.unchanged[name] {
		return false
	}
	if w.update.obsolete[name] {
		return true
	}
	// The copy may be published, and these may hold credentials.
	isHidden := strings.Contains("/"+name, "/.")
	if isHidden || filetree.IsLinked(w.copyFrom, name) {
		return true
	}
	// What the directory has stays as it is.
	return exists(filepath.Join(w.dir, name))
}

// checkNotIgnored makes sure that a reader will find the new files, and that they replace nothing that it skips.
func (w dirWriter) checkNotIgnored() error {
	if !exists(w.dir) {
		return nil
	}
	names := slices.Collect(maps.Keys(w.update.unchanged))
	for _, f := range w.update.write {
		names = append(names, f.Path)
	}
	ignored, err := filetree.Ignored(os.DirFS(w.dir))
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(names, ignored); i >= 0 {
		return fmt.Errorf("in %s, %s hides %s; change it, or choose another directory",
			w.dir, filetree.IgnoreFile, names[i])
	}
	return nil
}

// stageIgnoreFile adds to .indexignore the files that Chandler skips but opm would refuse.
func (w dirWriter) stageIgnoreFile(existing, copied []string) error {
	lines, err := filetree.ReadIgnoreFile(w.dir)
	if err != nil {
		return err
	}
	wanted := slices.Concat(strayPatterns(w.dir, existing), strayPatterns(w.copyFrom, copied))

	before := len(lines)
	for _, line := range wanted {
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) == before {
		return nil
	}
	return filetree.WriteIgnoreFile(w.staging, lines)
}

var globSpecials = strings.NewReplacer("[", `\[`, "*", `\*`, "?", `\?`)

// strayPatterns returns a line of .indexignore for each of some files that is no part of a catalog.
func strayPatterns(dir string, names []string) []string {
	var lines []string
	for _, name := range names {
		if !filetree.IsDataFile(name) && readFile(os.DirFS(dir), name, name).stray {
			lines = append(lines, "/"+globSpecials.Replace(name))
		}
	}
	return lines
}

func (f File) create(dir string) error {
	name := filepath.Join(dir, filepath.FromSlash(f.Path))
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err := f.Write(file); err != nil {
		file.Close()
		return err
	}
	return file.Close()
}

// IsDir reports whether dir holds a file-based catalog, going by its first data file that has a document.
func IsDir(dir string) bool {
	fsys := os.DirFS(dir)
	paths, _ := filetree.Files(fsys)
	for _, name := range paths {
		if !filetree.IsDataFile(name) {
			continue
		}
		first := readFile(fsys, name, name)
		if len(first.packages) > 0 || first.hasPackageContent() {
			return true
		}
		if len(first.findings) > 0 {
			return false
		}
	}
	return false
}
