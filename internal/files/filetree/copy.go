package filetree

import (
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
)

// Copy copies the named files of one directory into another, with modes and times.
func Copy(to, from string, names []string) error {
	for _, name := range names {
		if err := copyFile(filepath.Join(to, name), filepath.Join(from, name)); err != nil {
			return err
		}
	}
	return nil
}

// IsLinked reports whether a path below a root is a link, or passes through one.
func IsLinked(root, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if _, err := os.Readlink(filepath.Join(root, name)); err == nil {
			return true
		}
	}
	return false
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
