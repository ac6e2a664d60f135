package filetree

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Copy copies from into the directory to, with modes and times. It leaves out the paths that
// skip reports, and the directories that this empties.
func Copy(to, from string, skip func(name string, isDir bool) bool) error {
	return copyDir(to, from, ".", skip, 0)
}

func copyDir(to, from, dir string, skip func(string, bool) bool, depth int) error {
	if depth > maxDepth {
		return &fs.PathError{Op: "copy", Path: dir, Err: errTooDeep}
	}
	entries, err := os.ReadDir(filepath.Join(from, dir))
	if err != nil {
		return err
	}
	// Any other directory is made when its first file is copied.
	if len(entries) == 0 {
		return os.MkdirAll(filepath.Join(to, dir), 0o777)
	}

	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		isDir := IsDir(os.DirFS(from), dir, entry)
		if strings.HasPrefix(entry.Name(), "..") || skip(name, isDir) {
			continue
		}

		if isDir {
			err = copyDir(to, from, name, skip, depth+1)
		} else {
			err = copyFile(filepath.Join(to, name), filepath.Join(from, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyFile skips what is not a regular file.
func copyFile(to, from string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()

	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	if _, err := io.Copy(target, source); err != nil {
		return errors.Join(err, target.Close())
	}
	if err := target.Close(); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}
