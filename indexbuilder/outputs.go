package indexbuilder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/files/filetree"
)

// Outputs says where to store a catalog. An empty field is not written.
type Outputs struct {
	// DB is the path of a catalog.db.
	DB string
	// FBC is the directory of a file-based catalog.
	FBC string
	// FBCFormat is for the files of packages that are new there. By default they follow the others, or else are JSON.
	FBCFormat fbc.Format
	// Image is a reference to push the catalog's image to, and OCILayout a directory to write it to.
	Image, OCILayout string
	// ServerImage is the image that the catalog's is built on: a reference, or an
	// OCI layout. By default it is made of the running program, which must then be
	// a Linux build of chandler.
	ServerImage string
	// Platforms, such as "linux/arm64", default to the server's. Several make an image index.
	Platforms []string
}

// Check fails if a path holds something other than a catalog, which writing would destroy.
// [Write] checks too. To call this first saves a [Load], and with it the pushing of bundles.
func (o Outputs) Check(ctx context.Context) error {
	if o.FBC != "" && (samePath(o.FBC, o.DB) || samePath(o.FBC, o.OCILayout)) {
		return fmt.Errorf("%s is named for two outputs; give each a path of its own", o.FBC)
	}
	if info, err := os.Stat(o.DB); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !isCompiled(o.DB) {
		return fmt.Errorf("%s exists and is not a catalog.db; choose another name, or delete it", o.DB)
	}
	if o.OCILayout != "" {
		if err := checkLayoutDir(o.OCILayout); err != nil {
			return err
		}
	}
	if o.FBC == "" || atomicfile.IsEmpty(o.FBC) || fbc.IsDir(o.FBC) {
		return nil
	}
	return checkCatalogDir(ctx, o.FBC)
}

// checkCatalogDir begins a write, and gives it up. So it looks under the lock, and sees no other writer's half change.
func checkCatalogDir(ctx context.Context, dir string) error {
	errEnough := errors.New("nothing is in the way")
	giveUp := func() error { return errEnough }
	err := fbc.WriteDirWith(ctx, dir, &catalog.Catalog{}, fbc.DirOptions{Ready: giveUp})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// samePath also compares paths that do not exist yet.
func samePath(a, b string) bool {
	if b == "" {
		return false
	}
	// Without a working directory, nothing can be written.
	first, _ := filepath.Abs(a)
	second, _ := filepath.Abs(b)
	return first == second || filetree.Same(a, b)
}
