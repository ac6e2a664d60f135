package indexbuilder

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// Images returns, sorted and in full, every image that installing from a catalog
// needs. It pulls each bundle that is an image, to see what that runs. A scheduler
// that names no image needs the official one for kubeVersion. The findings name
// other values that look like images, which no mirror setting would redirect.
func Images(
	ctx context.Context, c *catalog.Catalog, kubeVersion string, options Options,
) ([]string, catalog.Findings, error) {
	l, err := newLoader(options)
	if err != nil {
		return nil, nil, err
	}
	needs, err := l.imageNeeds(ctx, c, kubeVersion)
	if err != nil {
		return nil, l.result.Findings.Sorted(), err
	}

	var images []string
	for _, need := range needs {
		if need.err != nil && !options.KeepGoing {
			return nil, l.result.Findings.Sorted(), fmt.Errorf("%s: %w", need.bundle.Name, need.err)
		}
		if need.err != nil {
			l.report(catalog.Finding{
				Severity: catalog.Error,
				Package:  need.bundle.Package,
				Bundle:   need.bundle.Name,
				Fault:    "what only its manifests name is not listed: " + need.err.Error(),
			})
		}
		images = append(images, need.images...)
	}
	slices.Sort(images)
	return slices.Compact(images), l.result.Findings.Sorted(), nil
}

// An imageNeed is the images of one bundle.
type imageNeed struct {
	bundle *catalog.Bundle
	images []string
	// err says why its own image could not be read. The images are then those that the catalog names.
	err error
}

// pullsAtOnce is for small images, where most of the time goes to waiting.
const pullsAtOnce = 8

func (l *loader) imageNeeds(ctx context.Context, c *catalog.Catalog, kubeVersion string) ([]imageNeed, error) {
	var bundles []*catalog.Bundle
	for _, p := range c.Packages {
		bundles = append(bundles, p.Bundles...)
	}
	return parallel.MapN(ctx, pullsAtOnce, bundles, func(b *catalog.Bundle) (imageNeed, error) {
		inline, errPull := l.withManifests(ctx, b)
		if errPull != nil {
			inline = b
		}
		images, err := l.imagesOf(b, inline, kubeVersion)
		return imageNeed{bundle: b, images: images, err: errPull}, err
	})
}

// imagesOf takes the bundle as the catalog has it, and with its manifests.
func (l *loader) imagesOf(b, inline *catalog.Bundle, kubeVersion string) ([]string, error) {
	names, mentions, err := bundle.Images(inline)
	if err != nil {
		return nil, err
	}
	for _, related := range b.RelatedImages {
		names = append(names, related.Image)
	}

	if len(b.ProvidedSchedulers()) > 0 && b.SchedulerImage() == "" && b.Chart() == nil {
		if image, ok := bundle.DefaultSchedulerImage(kubeVersion); ok {
			names = append(names, image)
		} else {
			l.warn(b, "its scheduler runs the official image for the cluster's version, which is not listed",
				"give that version with --kube-version")
		}
	}

	for _, mention := range mentions {
		if !slices.Contains(names, mention.Image) {
			l.warn(b, fmt.Sprintf("%s looks like an image, in %s", mention.Image, mention.Place),
				"if it is one, add it to spec.relatedImages")
		}
	}
	return l.fullReferences(b, append(names, b.Image)), nil
}

// fullReferences adds the default registry and tag to the names of a bundle's images, where they have none.
func (l *loader) fullReferences(b *catalog.Bundle, names []string) []string {
	var images []string
	for _, name := range names {
		if name == "" {
			continue
		}
		image, err := bundle.FullReference(name)
		if err != nil {
			l.warn(b, fmt.Sprintf("%q is no image reference, and is not listed", name),
				"write it as host/repository:tag")
			continue
		}
		images = append(images, image)
	}
	return images
}

func (l *loader) warn(b *catalog.Bundle, fault, fix string) {
	l.report(catalog.Finding{
		Severity: catalog.Warning,
		Package:  b.Package,
		Bundle:   b.Name,
		Fault:    fault,
		Fix:      fix,
	})
}

// withManifests returns the bundle as it is if it may not be pulled, or if its image has nothing to read.
func (l *loader) withManifests(ctx context.Context, b *catalog.Bundle) (*catalog.Bundle, error) {
	// The images of a chart were found as it was built.
	if b.Chart() != nil {
		return b, nil
	}
	puller := Puller{registry: l.registry, offline: l.Offline}
	whole, err := puller.WithManifests(ctx, b)
	if errors.Is(err, errOffline) || errors.As(err, &unusableError{}) {
		return b, nil
	}
	return whole, err
}
