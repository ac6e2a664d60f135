package indexbuilder

import (
	"context"
	"errors"
	"fmt"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/oci/registry"
)

// A Puller reads the manifests of bundles that a catalog names by their images. It is safe for concurrent use.
type Puller struct {
	registry *registry.Client
	offline  bool
}

// NewPuller returns one for a single job, since it does not notice a changed login.
func NewPuller(ctx context.Context, options Options) (*Puller, error) {
	client, err := options.registryClient()
	if err != nil {
		return nil, err
	}
	client, err = client.Session(ctx)
	return &Puller{registry: client, offline: options.Offline}, err
}

var errOffline = errors.New("its manifests are in its image, and --offline pulls none")

// WithManifests returns a copy of a bundle that has its manifests, or the bundle itself if it has them.
// Those of a chart are what it renders with its default values.
func (p *Puller) WithManifests(ctx context.Context, b *catalog.Bundle) (*catalog.Bundle, error) {
	if b.Chart() != nil {
		return withOutput(ctx, b)
	}
	if len(b.Manifests) > 0 {
		return b, nil
	}
	if p.offline {
		return nil, errOffline
	}
	image, err := p.registry.Image(ctx, b.Image)
	if err != nil {
		return nil, err
	}

	// A loader of its own keeps the bundle's findings apart.
	var quiet loader
	member, err := quiet.readBundleImage(ctx, image, b.Image, "")
	if err != nil {
		return nil, err
	}
	if member.Bundle == nil {
		return nil, unusableError{b.Image}
	}
	whole := *b
	whole.Manifests = member.Inline.Manifests
	return &whole, nil
}

type unusableError struct{ image string }

func (e unusableError) Error() string {
	return fmt.Sprintf("%s is not a usable bundle; to see why, run: chandler validate %s%[1]s", e.image, imageScheme)
}
