package indexbuilder

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/graph"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/oci/catalogimage"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// pushBundles builds and pushes the images of those loose bundles that ended up in the catalog.
func (l *loader) pushBundles(ctx context.Context, c *catalog.Catalog) error {
	var pushes []graph.Member
	for _, m := range l.members {
		if m.Unpushed && holds(c, m.Stored) {
			pushes = append(pushes, m)
		}
	}

	var done atomic.Int64
	progress := l.progress("pushing bundles")
	_, err := parallel.Map(ctx, pushes, func(m graph.Member) (struct{}, error) {
		err := l.pushBundle(ctx, m)
		progress(int(done.Add(1)), len(pushes))
		return struct{}{}, err
	})
	return err
}

func (l *loader) pushBundle(ctx context.Context, m graph.Member) error {
	image, err := catalogimage.Bundle(m.Bundle)
	if err != nil {
		return err
	}
	digest, err := image.Digest()
	if err != nil {
		return err
	}
	ref, err := l.registry.Parse(m.Stored.Image)
	if err != nil {
		return err
	}

	// The push reports a registry that cannot be reached.
	if former, err := l.registry.Head(ctx, ref); err == nil && former.Digest != digest {
		l.report(catalog.Finding{
			Severity: catalog.Warning,
			Position: m.Stored.Origin,
			Package:  m.Stored.Package,
			Bundle:   m.Stored.Name,
			Fault:    fmt.Sprintf("it takes the tag %s from another image, %s", m.Stored.Image, former.Digest),
			Fix:      "if that one was published, point the tag back at it, and give this bundle a new version",
		})
	}
	return l.registry.Push(ctx, m.Stored.Image, image)
}

// holds reports whether a catalog has this bundle, and not only one of the same name.
func holds(c *catalog.Catalog, b *catalog.Bundle) bool {
	p := c.Package(b.Package)
	if p == nil {
		return false
	}
	held := p.Bundle(b.Name)
	return held != nil && bundle.SameContent(held, b)
}
