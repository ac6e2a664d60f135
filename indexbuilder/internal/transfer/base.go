package transfer

import (
	"context"
	"fmt"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// PlanPush is [PlanPush] for an archive. It also fails unless the site has all that the archive omits.
func (a *Archive) PlanPush(ctx context.Context, client *registry.Client, site Site) (*Push, error) {
	a.base = func(d v1.Descriptor) (registrySource, error) {
		home, err := reference.ParseNormalizedNamed(a.Omitted[d.Digest.String()])
		if err != nil {
			return registrySource{}, fmt.Errorf("%s is damaged: %w", a.Path, err)
		}
		repository, err := site.parseRepository(client, home)
		return registrySource{client, repository}, err
	}
	p, err := PlanPush(ctx, client, site, a.Images)
	if err != nil {
		return nil, err
	}
	if len(a.Omitted) == 0 {
		return p, nil
	}

	isWhole, err := parallel.MapN(ctx, concurrency, a.Images, func(image Image) (bool, error) {
		return a.findOmitted(ctx, p, image)
	})
	if err != nil {
		return nil, err
	}
	var incomplete []string
	for i, image := range a.Images {
		if !isWhole[i] {
			incomplete = append(incomplete, image.Name.String())
		}
	}
	if incomplete == nil {
		return p, nil
	}
	const format = "%s has only what is new since %s, and %s lacks the rest of some images (%d), such as %s; " +
		"nothing was pushed. Push %[2]s there first, with the same flags, or make an archive without --since"
	return nil, fmt.Errorf(format, a.Path, a.Base, site.Registry, len(incomplete), incomplete[0])
}

// findOmitted reports whether the site has all that the archive omits of an image, and tells the push where.
func (a *Archive) findOmitted(ctx context.Context, p *Push, image Image) (bool, error) {
	manifests, err := readParts(ctx, a, p.planOf(image).missing)
	if registry.IsMissing(err) {
		return false, nil
	}
	if err != nil {
		return false, registry.Explain(p.site.Reference(image.Name), err)
	}

	for _, m := range manifests {
		for _, blob := range m.blobs {
			if !a.omits(blob) {
				continue
			}
			base, err := a.base(blob)
			if err != nil {
				return false, err
			}
			isThere, err := base.hasBlob(ctx, blob)
			if err != nil {
				return false, registry.Explain(base.repository.String(), err)
			}
			if !isThere {
				return false, nil
			}
			p.homes.Store(blob.Digest, base.repository)
		}
	}
	return true, nil
}
