package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/chandler-dev/chandler/internal/must"
)

func TestABackupSparesAFileThatItCannotRead(t *testing.T) {
	// Anyone may replace the file, so only the check can spare it.
	dir := t.TempDir()
	must.Do(os.Chmod(filepath.Dir(dir), 0o755))
	must.Do(os.Chmod(dir, 0o777))
	path := filepath.Join(dir, "notes")
	must.Do(os.WriteFile(path, []byte("notes"), 0o200))

	// Root can read any file, so this thread opens them as nobody. For other users that changes nothing.
	const nobody = 65534
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	must.Do(unix.Setfsuid(nobody))
	err := writePrivateFile(path, []byte("backup"))
	must.Do(unix.Setfsuid(os.Geteuid()))

	if !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
}
