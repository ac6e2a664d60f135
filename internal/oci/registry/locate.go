package registry

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"go.podman.io/image/v5/docker/reference"
	"go.podman.io/image/v5/pkg/sysregistriesv2"
	"go.podman.io/image/v5/types"
)

// Locate finds where an image is pulled from, which may be a mirror, and what it is now.
func (c *Client) Locate(ctx context.Context, image string) (name.Repository, *v1.Descriptor, error) {
	var repository name.Repository
	descriptor, err := atFirstLocation(c, image, func(ref name.Reference) (*v1.Descriptor, error) {
		repository = ref.Context()
		return c.Head(ctx, ref)
	})
	return repository, descriptor, err
}

// atFirstLocation tries an image's mirrors in their order, until one answers.
func atFirstLocation[T any](c *Client, image string, try func(name.Reference) (T, error)) (T, error) {
	var none T
	locations, err := c.locations(image)
	if err != nil {
		return none, err
	}

	var failures []error
	for _, location := range locations {
		ref, err := c.Parse(location)
		if err != nil {
			return none, err
		}
		result, err := try(ref)
		if err == nil {
			return result, nil
		}
		failures = append(failures, Explain(location, err))
	}
	return none, errors.Join(failures...)
}

// locations returns where to look for an image. A mirror in the options is the only place for what it covers.
func (c *Client) locations(image string) ([]string, error) {
	if mirrored := c.options.Mirrors.Rewrite(image); mirrored != image {
		return []string{mirrored}, nil
	}
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil || !c.options.RegistriesConf {
		return []string{image}, nil
	}

	system := &types.SystemContext{SystemRegistriesConfPath: os.Getenv("CONTAINERS_REGISTRIES_CONF")}
	named = reference.TagNameOnly(named)
	configured, err := sysregistriesv2.FindRegistry(system, named.String())
	if err != nil {
		return nil, fmt.Errorf("cannot read registries.conf: %w", err)
	}
	if configured == nil {
		return []string{image}, nil
	}
	if configured.Blocked && len(configured.Mirrors) == 0 {
		return nil, fmt.Errorf("%s: registries.conf blocks its registry", image)
	}
	sources, err := configured.PullSourcesFromReference(named)
	if err != nil {
		return nil, fmt.Errorf("%s: registries.conf: %w", image, err)
	}
	// The last source is the registry itself.
	if configured.Blocked {
		sources = sources[:len(sources)-1]
	}

	var locations []string
	for _, source := range sources {
		if source.Endpoint.Insecure {
			c.insecureHosts.Store(reference.Domain(source.Reference), true)
		}
		locations = append(locations, source.Reference.String())
	}
	if len(locations) == 0 {
		return nil, fmt.Errorf("%s: registries.conf blocks its registry, and no mirror there serves it", image)
	}
	return locations, nil
}
