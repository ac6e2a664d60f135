// Package unpack serves, in this process, a catalog image that is never run.
// It is the only part of the reconciler that reads a catalog's files.
package unpack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/oci/catalogimage"
	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/server"
)

// ErrContent marks a fault of the image itself, which pulling it again will not mend.
var ErrContent = errors.New("the image has no usable catalog")

// A Catalog is the content of one image, and Chandler's server of that.
type Catalog struct {
	Image    string
	Client   *client.Client
	Snapshot *client.Snapshot
	Handler  http.Handler

	server *server.Server
}

// Open pulls an image. It reads the file-based catalog in dir or, if that is empty, where the image's label says.
func Open(ctx context.Context, images *registry.Client, image, dir string) (*Catalog, error) {
	files, err := pull(ctx, images, image, dir)
	if err != nil {
		return nil, err
	}
	db, err := compile(ctx, files, image)
	if _, isFaulty := errors.AsType[*catalog.FindingsError](err); isFaulty {
		return nil, fmt.Errorf("%w; chandler validate docker://%s says more: %w", ErrContent, image, err)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot compile the catalog of %s: %w", image, err)
	}

	c := &Catalog{Image: image, server: server.New(db)}
	c.Handler = c.server.Handler()
	c.Client, err = client.Dial("catalog", c.server.InProcess())
	if err != nil {
		c.server.Close()
		return nil, err
	}
	c.Snapshot, err = c.Client.Snapshot(ctx)
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func pull(ctx context.Context, images *registry.Client, name, dir string) (fs.FS, error) {
	image, err := images.Image(ctx, name)
	if err != nil {
		return nil, err
	}
	if dir == "" {
		config, err := image.ConfigFile()
		if err != nil {
			return nil, registry.Explain(name, err)
		}
		dir = config.Config.Labels[catalogimage.ConfigsLabel]
	}
	if dir == "" {
		return nil, fmt.Errorf("%w, since %s lacks the label %s; make one that has it with chandler build",
			ErrContent, name, catalogimage.ConfigsLabel)
	}

	root := path.Clean("/" + dir)
	files, err := registry.Unpack(ctx, image, registry.MaxCatalogSize, root)
	if err != nil {
		return nil, registry.Explain(name, err)
	}
	if _, err := fs.Stat(files, path.Join(".", root)); err != nil {
		return nil, fmt.Errorf("%w, since %s has nothing in %s; name the directory that has it", ErrContent, name, root)
	}
	return fs.Sub(files, path.Join(".", root))
}

func compile(ctx context.Context, files fs.FS, name string) (*sqlite.DB, error) {
	c, findings, err := fbc.ReadFS(ctx, files, name)
	if err != nil {
		return nil, err
	}
	if err := findings.Err(); err != nil {
		return nil, err
	}
	c, _ = c.Repair()
	return sqlite.Compile(ctx, c)
}

// Close lets the calls under way finish. It does nothing for nil.
func (c *Catalog) Close() {
	if c != nil {
		c.Client.Close()
		c.server.Close()
	}
}
