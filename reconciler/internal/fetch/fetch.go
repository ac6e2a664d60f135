// Package fetch gets a bundle's manifests, from its image or from its catalog.
//
// A [Fetcher] waits for the answer, as a command does. The controller uses a
// [Pool], so that a slow registry holds up only the installs that need it.
package fetch

import (
	"context"
	"fmt"

	"github.com/distribution/reference"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// A Fetcher is safe for concurrent use.
type Fetcher struct {
	// Secrets reads pull Secrets.
	Secrets  client.Reader
	Registry *registry.Client
	Site     install.Site
}

// Fetch returns a bundle with its manifests. source is the content's catalog. Its error is an [install.FetchError].
func (f Fetcher) Fetch(ctx context.Context, source install.Catalog, content install.Content) (*catalog.Bundle, error) {
	manifests, err := f.manifests(ctx, source, content)
	if err != nil {
		return nil, &install.FetchError{Bundle: content.Bundle.Name, Err: err}
	}
	whole := *content.Bundle
	whole.Manifests = manifests
	return &whole, nil
}

func (f Fetcher) manifests(
	ctx context.Context, source install.Catalog, content install.Content,
) ([]catalog.Manifest, error) {
	b := content.Bundle
	// Asking the catalog first would tie a bundle that has an image to a server that may be down.
	if b.Image != "" && !source.Relayed {
		var manifests []catalog.Manifest
		image := f.Site.Mirrors.Rewrite(b.Image)
		read := func(images *registry.Client) (err error) {
			manifests, err = pull(ctx, images, image)
			return err
		}
		if err := f.WithAccess(ctx, image, source.Name.Namespace, source.Secrets, read); err != nil {
			return nil, err
		}
		return bundle.ApplyPins(b, manifests)
	}
	if source.Snapshot == nil || source.Snapshot.PackageDigest(b.Package) != content.Digest {
		return nil, catalogclient.ErrChanged
	}
	return source.Client.Manifests(ctx, source.Snapshot, b)
}

func pull(ctx context.Context, images *registry.Client, imageName string) ([]catalog.Manifest, error) {
	image, err := images.Image(ctx, imageName)
	if err != nil {
		return nil, err
	}
	files, err := registry.Unpack(ctx, image, registry.MaxBundleSize, "/manifests", "/metadata")
	if err != nil {
		return nil, registry.Explain(imageName, err)
	}
	read, findings := new(bundle.Reader).Read(files, imageName)
	if err := findings.Err(); err != nil {
		return nil, err
	}
	return read.Inline.Manifests, nil
}

// Host names the server that some content comes from.
func (f Fetcher) Host(content install.Content) string {
	image, err := reference.ParseNormalizedNamed(f.Site.Mirrors.Rewrite(content.Bundle.Image))
	if err != nil {
		// The bundle is inline, or its pull will fail at once.
		return fmt.Sprintf("catalog %s", content.Catalog)
	}
	return reference.Domain(image)
}
