package filetree

import (
	"errors"
	"io/fs"
	"maps"
	"os"
)

// A Snapshot is the state of a tree's files at one time. It tells whether anybody has written there since.
type Snapshot map[string]fs.FileInfo

// TakeSnapshot notes the files that [Files] returns. A missing directory has none.
func TakeSnapshot(dir string) (Snapshot, error) {
	snapshot := Snapshot{}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return snapshot, nil
	}
	fsys := os.DirFS(dir)
	names, err := Files(fsys)
	// A writer may remove a directory during the walk. The snapshot then differs from any later one.
	if errors.Is(err, fs.ErrNotExist) {
		return snapshot, nil
	}
	if err != nil {
		return nil, err
	}

	for _, name := range names {
		// Reading reports a file that cannot be reached.
		if info, err := fs.Stat(fsys, name); err == nil {
			snapshot[name] = info
		}
	}
	return snapshot, nil
}

// Equal reports whether no file was added, removed or replaced between two snapshots, and no data file changed.
func (s Snapshot) Equal(other Snapshot) bool { return maps.EqualFunc(s, other, sameState) }

func sameState(a, b fs.FileInfo) bool {
	if !os.SameFile(a, b) {
		return false
	}
	// Any other file may be the log of this very command.
	if !IsDataFile(a.Name()) {
		return true
	}
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
