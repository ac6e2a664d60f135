package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// The entries of a scratch directory.
const (
	lockName    = "lock"
	stagedName  = "new"
	journalName = "journal"
)

// ignoreFiles hide a scratch directory from opm and from Git.
var ignoreFiles = []string{".indexignore", ".gitignore"}

// scratchName begins with "..", which readers of a tree skip, as in a mounted ConfigMap.
func scratchName(purpose string) string { return ".." + purpose + ".partial" }

// A scratch is a directory in which one writer at a time prepares its files.
// Its name is fixed, so whoever gets the lock finds what a killed writer left.
type scratch struct {
	dir  string
	lock *lockedfile.File
}

// lockScratch waits for any other writer.
func lockScratch(dir string) (*scratch, error) {
	for {
		err := os.Mkdir(dir, 0o700)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, errors.Unwrap(err)
		}
		if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
			return nil, fmt.Errorf("%s is in the way; remove it", dir)
		}
		path := filepath.Join(dir, lockName)
		if _, err := os.Readlink(path); err == nil {
			return nil, fmt.Errorf("%s is in the way; remove it", path)
		}

		// The last writer removes the directory and the lock, perhaps while this one waits.
		lock, err := lockedfile.Edit(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if isStillThere(lock) {
			return &scratch{dir: dir, lock: lock}, nil
		}
		lock.Close()
	}
}

func isStillThere(lock *lockedfile.File) bool {
	held, err := lock.Stat()
	if err != nil {
		return false
	}
	named, err := os.Stat(lock.Name())
	return err == nil && os.SameFile(held, named)
}

func (s *scratch) path(name string) string { return filepath.Join(s.dir, name) }

// prepare makes the directory ready for new files.
func (s *scratch) prepare() error {
	if err := s.clear(); err != nil {
		return err
	}
	for _, name := range ignoreFiles {
		if err := os.WriteFile(s.path(name), []byte("*\n"), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// clear removes all but the lock. It goes backward by name, so the ignore files are the last to go.
func (s *scratch) clear() error {
	entries, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, entry := range slices.Backward(entries) {
		if entry.Name() == lockName {
			continue
		}
		if err := os.RemoveAll(s.path(entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

// release removes the directory, unless it holds an update that is still to be finished.
// If that fails, the next writer tries again.
func (s *scratch) release() {
	defer s.lock.Close()
	if _, err := os.Lstat(s.path(journalName)); err == nil {
		return
	}
	_ = s.clear()
	_ = os.Remove(s.path(lockName))
	_ = os.Remove(s.dir)
}
