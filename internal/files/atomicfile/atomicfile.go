// Package atomicfile writes files so that a failed or killed writer loses nothing.
//
// [Replace] puts one file, or a new directory, in place in one step. [Update] changes several
// files of a directory that stays the same one. The next writer removes what a killed one left.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// BeforeStep is called before each rename or removal, so that a test can end the process there.
var BeforeStep = func() {}

// Write replaces the file at path with data.
func Write(path string, data []byte) error {
	return Replace(path, func(aside string) error { return os.WriteFile(aside, data, 0o666) })
}

// Replace calls create to make a file or a directory at a free path beside the given
// one, flushes it to disk, and puts it in that one's place. It never replaces a directory.
func Replace(path string, create func(aside string) error) error {
	// A link stays, and its target is replaced.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	parent := filepath.Dir(path)
	if err := os.MkdirAll(parent, 0o777); err != nil {
		return err
	}

	s, err := lockScratch(filepath.Join(parent, scratchName(filepath.Base(path))))
	if err != nil {
		return fmt.Errorf("cannot write beside %s: %w", path, err)
	}
	defer s.release()
	if err := s.prepare(); err != nil {
		return err
	}

	aside := s.path(stagedName)
	if err := create(aside); err != nil {
		return asideError{err, aside, path}
	}
	if err := filepath.WalkDir(aside, flush); err != nil {
		return asideError{err, aside, path}
	}
	if err := inheritMode(aside, path); err != nil {
		return err
	}
	BeforeStep()
	return os.Rename(aside, path)
}

// inheritMode gives aside the permissions of the file that it will replace, if there is one.
func inheritMode(aside, path string) error {
	old, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	created, err := os.Stat(aside)
	if err != nil {
		return err
	}
	if old.IsDir() || created.IsDir() {
		return fmt.Errorf("%s is in the way; choose another path, or remove it", path)
	}
	return os.Chmod(aside, old.Mode().Perm())
}

// An asideError names the path that was asked for, since the one aside is gone.
type asideError struct {
	error
	aside, path string
}

func (e asideError) Error() string { return strings.ReplaceAll(e.error.Error(), e.aside, e.path) }
func (e asideError) Unwrap() error { return e.error }

func flush(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	if !entry.Type().IsRegular() {
		return nil
	}
	return syncFile(path)
}

func syncFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
