package indexbuilder

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/indexbuilder/internal/graph"
	"github.com/chandler-dev/chandler/internal/oci/catalogimage"
	"github.com/chandler-dev/chandler/internal/oci/registry"
)

func (l *loader) readLayout(ctx context.Context, dir string) error {
	if len(l.Registry.PublicKey) > 0 {
		return fmt.Errorf("%s is an OCI layout, whose signature cannot be checked; "+
			"read the image from a registry, or leave out --public-key", dir)
	}

	index, err := openLayout(dir)
	if err != nil {
		return err
	}
	image, err := registry.ForPlatform(index, v1.Platform{OS: "linux"})
	if err != nil {
		return fmt.Errorf("%s is not a usable OCI layout: %w", dir, err)
	}
	return l.readImage(ctx, image, dir, "")
}

// readImage tells images apart by their labels, as opm does. reference is where
// a cluster can pull the image, if anywhere.
func (l *loader) readImage(ctx context.Context, image v1.Image, name, reference string) error {
	config, err := image.ConfigFile()
	if err != nil {
		return registry.Explain(name, err)
	}

	labels := config.Config.Labels
	if index := labels[catalogimage.DatabaseLabel]; index != "" {
		return l.readIndexImage(ctx, image, name, path.Clean("/"+index))
	}
	if configs := labels[catalogimage.ConfigsLabel]; configs != "" {
		return l.readCatalogImage(ctx, image, name, path.Clean("/"+configs))
	}

	member, err := l.readBundleImage(ctx, image, name, reference)
	if err != nil {
		return err
	}
	if member.Bundle != nil {
		l.members = append(l.members, member)
	}
	return nil
}

// readIndexImage reads an image that has opm's SQLite index at an absolute path.
func (l *loader) readIndexImage(ctx context.Context, image v1.Image, name, index string) error {
	files, err := registry.Unpack(ctx, image, registry.MaxCatalogSize, index)
	if err != nil {
		return registry.Explain(name, err)
	}
	data, err := fs.ReadFile(files, path.Join(".", index))
	if err != nil {
		return fmt.Errorf("%s: the index that the image's label names is missing", name)
	}
	return l.readLegacyIndex(ctx, bytes.NewReader(data), name)
}

// readCatalogImage reads an image that has a file-based catalog at an absolute path.
func (l *loader) readCatalogImage(ctx context.Context, image v1.Image, name, root string) error {
	files, err := registry.Unpack(ctx, image, registry.MaxCatalogSize, root)
	if err != nil {
		return registry.Explain(name, err)
	}
	dir := path.Join(".", root)
	if _, err := fs.Stat(files, dir); err != nil {
		return fmt.Errorf("%s: its label says that the catalog is in %s, where there is nothing", name, root)
	}
	configs, err := fs.Sub(files, dir)
	if err != nil {
		return err
	}

	c, findings, err := fbc.ReadFS(ctx, configs, name+root)
	if err != nil {
		return err
	}
	l.addCatalog(c, findings...)
	return nil
}

// readBundleImage returns a member with no bundle if the findings leave nothing usable.
func (l *loader) readBundleImage(ctx context.Context, image v1.Image, name, reference string) (graph.Member, error) {
	files, err := registry.Unpack(ctx, image, registry.MaxBundleSize, "/manifests", "/metadata")
	if err != nil {
		return graph.Member{}, registry.Explain(name, err)
	}
	entries, _ := fs.ReadDir(files, ".")
	if len(entries) == 0 {
		return graph.Member{}, fmt.Errorf("%s is neither a bundle nor a catalog: it has no /manifests, and no label %s",
			name, catalogimage.ConfigsLabel)
	}

	b, findings := l.reader.Read(files, name)
	l.report(findings...)
	return graph.Member{Bundle: b, Image: reference}, nil
}
