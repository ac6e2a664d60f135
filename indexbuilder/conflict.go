package indexbuilder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/files/filetree"
)

// This file keeps a command from undoing what another has written since it read.

var errChanged = errors.New("was changed by something else meanwhile, so nothing was written; run the command again")

// snapshotOf returns the state in which a directory was read, if it was among the sources.
func (r Result) snapshotOf(dir string) (snapshot filetree.Snapshot, isSource bool) {
	for source, snapshot := range r.snapshots {
		if filetree.Same(source, dir) {
			return snapshot, true
		}
	}
	return nil, false
}

// checkUnchanged fails if writing a catalog would undo a change to its directory. The caller holds the lock.
func checkUnchanged(ctx context.Context, dir string, before filetree.Snapshot, wanted *catalog.Catalog) error {
	now, err := filetree.TakeSnapshot(dir)
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if now.Equal(before) {
		return nil
	}

	// The same write may have been made already.
	c, findings, err := fbc.Read(ctx, dir)
	if err == nil && findings.Count(catalog.Error) == 0 && c.Digest() == wanted.Digest() {
		return nil
	}
	return fmt.Errorf("%s %w", dir, errChanged)
}

// checkSettled waits for any change that is being made to a directory, and fails if there was one.
func checkSettled(dir string, before filetree.Snapshot) error {
	if err := atomicfile.Finish(dir); err != nil {
		return err
	}
	now, err := filetree.TakeSnapshot(dir)
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if !now.Equal(before) {
		return fmt.Errorf("%s %w", dir, errChanged)
	}
	return nil
}

// replaceUnchanged gives a file new text, unless that would undo a change.
func replaceUnchanged(path string, before, after []byte) error {
	return atomicfile.Replace(path, func(aside string) error {
		now, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if !bytes.Equal(now, before) && !bytes.Equal(now, after) {
			return fmt.Errorf("%s %w", path, errChanged)
		}
		return os.WriteFile(aside, after, 0o666)
	})
}
