package indexbuilder

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// pinDigests returns the catalog with a digest in place of each tag.
func (l *loader) pinDigests(ctx context.Context, c *catalog.Catalog) (*catalog.Catalog, error) {
	digests, err := l.resolveTags(ctx, taggedImages(c))
	if err != nil {
		return nil, err
	}
	packages, err := parallel.Map(ctx, c.Packages, func(p *catalog.Package) (*catalog.Package, error) {
		return pinPackage(p, digests)
	})
	if err != nil {
		return nil, err
	}
	l.warnOfStockOLM(packages)
	return catalog.New(packages, c.Blobs...), nil
}

func (l *loader) warnOfStockOLM(packages []*catalog.Package) {
	count := 0
	for _, p := range packages {
		for _, b := range p.Bundles {
			if len(b.PinnedImages()) > 0 {
				count++
			}
		}
	}
	if count == 0 {
		return
	}
	const format = "some bundle images (%d) name what they run by tag; " +
		"Chandler's controller runs the pinned digests, and stock OLM still runs the tags"
	l.report(catalog.Finding{
		Severity: catalog.Warning,
		Fault:    fmt.Sprintf(format, count),
		Fix:      "for stock OLM, write the digests into the bundles before their images are built",
	})
}

// taggedImages returns, sorted, the bundle images and related images that have no digest.
func taggedImages(c *catalog.Catalog) []string {
	var images []string
	for _, p := range c.Packages {
		for _, b := range p.Bundles {
			images = append(images, b.Image)
			for _, related := range b.RelatedImages {
				images = append(images, related.Image)
			}
		}
	}

	images = slices.DeleteFunc(images, func(image string) bool { return image == "" || strings.Contains(image, "@") })
	slices.Sort(images)
	return slices.Compact(images)
}

// resolveTags maps each reference by tag to one by digest.
func (l *loader) resolveTags(ctx context.Context, tags []string) (map[string]string, error) {
	var done atomic.Int64
	progress := l.progress("pinning digests")
	list, err := parallel.Map(ctx, tags, func(tag string) (string, error) {
		digest, err := l.registry.Digest(ctx, tag)
		progress(int(done.Add(1)), len(tags))
		return digest.String(), err
	})
	if err != nil {
		return nil, err
	}

	digests := map[string]string{}
	for i, tag := range tags {
		digests[tag] = list[i]
	}
	return digests, nil
}

func pinPackage(original *catalog.Package, digests map[string]string) (*catalog.Package, error) {
	p := *original
	p.Bundles = slices.Clone(p.Bundles)
	for i, b := range p.Bundles {
		pinned, err := bundle.Pin(b, digests)
		if err != nil {
			return nil, err
		}
		p.Bundles[i] = pinned
	}
	return &p, nil
}
