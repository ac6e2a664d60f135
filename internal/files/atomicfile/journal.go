package atomicfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// A step is one rename or removal. The stamps say whether it has been taken, or somebody has come in between.
type step struct {
	Path   string `json:"path"`
	Before stamp  `json:"before"`
	After  stamp  `json:"after"`
}

// A stamp tells one state of a file from another, and outlasts a rename.
type stamp string

const (
	absent    stamp = ""
	directory stamp = "directory"
)

func stampOf(dir, name string) stamp {
	info, err := os.Lstat(filepath.Join(dir, name))
	if err != nil {
		return absent
	}
	if info.IsDir() {
		return directory
	}
	return stamp(fmt.Sprintf("%d bytes at %d", info.Size(), info.ModTime().UnixNano()))
}

// writeJournal is the point from which an update is completed, and no longer dropped.
func (s *scratch) writeJournal(steps []step) error {
	data, err := json.Marshal(steps)
	if err != nil {
		return err
	}
	draft := s.path(journalName + ".draft")
	if err := os.WriteFile(draft, data, 0o600); err != nil {
		return err
	}
	if err := syncFile(draft); err != nil {
		return err
	}
	BeforeStep()
	return os.Rename(draft, s.path(journalName))
}

// resume takes the steps that are left of a journal, if there is one. If a file has changed since, it takes none.
func (s *scratch) resume(dir string) error {
	data, err := os.ReadFile(s.path(journalName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var steps []step
	if err := json.Unmarshal(data, &steps); err != nil {
		return fmt.Errorf("its journal is damaged: %w", err)
	}

	var remaining []step
	for _, step := range steps {
		now := stampOf(dir, step.Path)
		staged := stampOf(s.path(stagedName), step.Path)
		isTaken := now == step.After && staged == absent
		isDue := now == step.Before && staged == step.After
		if !isTaken && !isDue {
			return fmt.Errorf("%s has changed since", step.Path)
		}
		if !isTaken {
			remaining = append(remaining, step)
		}
	}
	return s.carryOut(dir, remaining)
}

func (s *scratch) carryOut(dir string, steps []step) error {
	// A journal is only a file, which may have come with the directory. The root keeps its paths inside.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	for _, step := range steps {
		BeforeStep()
		if err := step.take(root); err != nil {
			return err
		}
	}
	BeforeStep()
	return os.Remove(s.path(journalName))
}

func (s step) take(root *os.Root) error {
	if s.After != absent {
		return root.Rename(path.Join(ScratchDir, stagedName, s.Path), s.Path)
	}
	if err := root.Remove(s.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// A directory goes with its last file. Removing one that has others fails.
	for dir := path.Dir(s.Path); dir != "."; dir = path.Dir(dir) {
		if root.Remove(dir) != nil {
			break
		}
	}
	return nil
}
