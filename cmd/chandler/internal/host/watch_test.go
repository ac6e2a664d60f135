package host_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chandler-dev/chandler/cmd/chandler/internal/host"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
)

func TestWatcherSeesEveryWayOfChanging(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "catalog")
	replace := func(content string) error {
		return atomicfile.WriteFiles(dir, map[string][]byte{"a/catalog.json": []byte(content)})
	}
	changes := make(chan struct{}, 10)
	go host.NewWatcher([]string{dir}).Run(t.Context(), func() { changes <- struct{}{} })
	for _, change := range []func() error{
		func() error { return replace("made") },
		func() error { return os.WriteFile(filepath.Join(dir, "a", "catalog.json"), []byte("edited"), 0o600) },
		func() error { return replace("replaced by a rename") },
		func() error { return os.RemoveAll(filepath.Join(dir, "a")) },
	} {
		if err := change(); err != nil {
			t.Fatal(err)
		}
		<-changes
	}
}
