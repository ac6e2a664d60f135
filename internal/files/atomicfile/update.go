package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// ScratchDir is where an [Update] works, inside the directory that it changes.
const ScratchDir = "..chandler-update.partial"

// A Stage puts new and changed files into the empty directory staging, each at its own path.
// It returns the files to remove, with slashes. One that it has also staged is replaced.
type Stage func(staging string) (remove []string, err error)

// Update changes some files of a directory, which it makes if need be, and touches no others.
//
// Nothing changes until all is staged and a journal is on disk. If the process is killed
// after that, [Finish] or the next update completes the work.
func Update(dir string, stage Stage) error {
	return UpdateIf(dir, stage, func() error { return nil })
}

// UpdateIf is [Update], but calls ready when all is staged and checked, and changes nothing if that fails.
// Other writers of the directory wait meanwhile.
func UpdateIf(dir string, stage Stage, ready func() error) error {
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		err := create(dir, stage, ready)
		if !errors.Is(err, errCreated) {
			return err
		}
	}

	s, err := lockAndFinish(dir)
	if err != nil {
		return err
	}
	defer s.release()
	if err := s.prepare(); err != nil {
		return err
	}

	staging := s.path(stagedName)
	remove, err := stageIn(staging, stage)
	if err != nil {
		return asideError{err, staging, dir}
	}
	steps, err := planSteps(dir, staging, remove)
	if err != nil {
		return err
	}
	if err := ready(); err != nil {
		return err
	}
	if len(steps) == 0 {
		return nil
	}
	if err := filepath.WalkDir(staging, flush); err != nil {
		return asideError{err, staging, dir}
	}
	if err := s.writeJournal(steps); err != nil {
		return err
	}
	return s.carryOut(dir, steps)
}

var errCreated = errors.New("another writer has made the directory")

// create makes a new directory in one step, unless another writer does that while this one waits.
func create(dir string, stage Stage, ready func() error) error {
	return Replace(dir, func(aside string) error {
		if _, err := os.Stat(dir); err == nil {
			return errCreated
		}
		if _, err := stageIn(aside, stage); err != nil {
			return err
		}
		return ready()
	})
}

// WriteFiles is [Update] for files that are in memory, by their paths.
func WriteFiles(dir string, files map[string][]byte) error {
	return Update(dir, func(staging string) ([]string, error) {
		for name, content := range files {
			path := filepath.Join(staging, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
				return nil, err
			}
			if err := os.WriteFile(path, content, 0o666); err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
}

// Finish completes an update that was cut short, and waits for one that is being carried out.
// With neither, it writes nothing.
func Finish(dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, ScratchDir, journalName)); err != nil {
		return nil
	}
	s, err := lockAndFinish(dir)
	if err != nil {
		return err
	}
	s.release()
	return nil
}

// IsEmpty reports whether a directory is missing, or holds nothing but the names given and what [Update] leaves.
func IsEmpty(dir string, except ...string) bool {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return entry.Name() != ScratchDir && !slices.Contains(except, entry.Name())
	})
}

func lockAndFinish(dir string) (*scratch, error) {
	s, err := lockScratch(filepath.Join(dir, ScratchDir))
	if err != nil {
		return nil, fmt.Errorf("cannot write in %s: %w", dir, err)
	}
	if err := s.resume(dir); err != nil {
		s.release()
		return nil, fmt.Errorf("a change to %s was cut short, and cannot be finished: %w; "+
			"check the directory, and then delete %s, which has the files still to be written", dir, err, s.dir)
	}
	return s, nil
}

func stageIn(staging string, stage Stage) (remove []string, err error) {
	if err := os.Mkdir(staging, 0o777); err != nil {
		return nil, err
	}
	return stage(staging)
}

// planSteps lists the writes, and then the removals.
func planSteps(dir, staging string, remove []string) ([]step, error) {
	steps, err := planWrites(dir, staging)
	if err != nil {
		return nil, err
	}
	for _, name := range remove {
		if stampOf(staging, name) != absent {
			continue
		}
		if err := refuseLinks(dir, name); err != nil {
			return nil, err
		}
		steps = append(steps, step{Path: name, Before: stampOf(dir, name), After: absent})
	}
	return steps, nil
}

// planWrites gives a step to each staged file, or to its directory if that is new as a whole.
func planWrites(dir, staging string) ([]step, error) {
	var steps []step
	err := fs.WalkDir(os.DirFS(staging), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if err := refuseLinks(dir, name); err != nil {
			return err
		}
		before := stampOf(dir, name)
		if entry.IsDir() && before == directory {
			return nil
		}

		if err := inheritMode(filepath.Join(staging, name), filepath.Join(dir, name)); err != nil {
			return err
		}
		steps = append(steps, step{Path: name, Before: before, After: stampOf(staging, name)})
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return steps, err
}

// refuseLinks fails if a change would replace a link, or reach through one to what others may share.
func refuseLinks(dir, name string) error {
	for ; name != "."; name = path.Dir(name) {
		link := filepath.Join(dir, name)
		if target, err := os.Readlink(link); err == nil {
			return fmt.Errorf("%s would have to change, and is a link to %s; "+
				"make the change there, or put a copy in the link's place", link, target)
		}
	}
	return nil
}
