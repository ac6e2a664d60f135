package indexbuilder

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/indexbuilder/internal/graph"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// Metadata is what a catalog holds of a bundle that has an image.
type Metadata string

const (
	// CSVMetadata is olm.csv.metadata: the descriptive part of the ClusterServiceVersion, and a summary of the rest.
	CSVMetadata Metadata = "csv"
	// ObjectMetadata is olm.bundle.object: every manifest, as OpenShift 4.16 and older need.
	ObjectMetadata Metadata = "object"
)

// chooseForms gives each bundle from a directory or an image the form that the catalog will hold.
func (l *loader) chooseForms(ctx context.Context) error {
	names, err := template.New("--bundle-image").Option("missingkey=error").Parse(l.BundleImage)
	if err != nil {
		return err
	}
	if l.PushBundles && l.BundleImage == "" {
		return errors.New("--push-bundles needs --bundle-image, to name the images")
	}
	if !slices.Contains([]Metadata{"", CSVMetadata, ObjectMetadata}, l.Metadata) {
		return fmt.Errorf("--metadata cannot be %q; choose %s or %s", l.Metadata, CSVMetadata, ObjectMetadata)
	}
	neighbours, err := l.neighbours(ctx)
	if err != nil {
		return err
	}

	var publisher bundle.Publisher
	l.members, err = parallel.Map(ctx, l.members, func(m graph.Member) (graph.Member, error) {
		return l.withForm(m, names, neighbours, &publisher)
	})
	if err != nil {
		return err
	}
	return checkImagesDiffer(l.members)
}

// withForm returns the member with Stored set.
func (l *loader) withForm(
	m graph.Member, names *template.Template, neighbours neighbours, publisher *bundle.Publisher,
) (graph.Member, error) {
	m.Stored = m.Inline
	// A chart stays in its catalog, since nothing but Chandler could use an image of it.
	if m.Broken || m.Inline.Chart() != nil || m.Image == "" && l.BundleImage == "" {
		return m, nil
	}

	var err error
	if m.Image == "" {
		m.Unpushed = true
		m.Image, err = imageName(names, m.Inline)
		if err != nil {
			return graph.Member{}, err
		}
	}
	if l.Metadata == ObjectMetadata || l.Metadata == "" && neighbours.haveObjects(m.Inline) {
		m.Stored = bundle.PublishWithObjects(m.Inline, m.Image)
		return m, nil
	}
	if m.PublishedMetadata != nil {
		m.Stored = bundle.PublishWithMetadata(m.Inline, m.Image, m.PublishedMetadata)
		return m, nil
	}
	m.Stored, err = publisher.Publish(m.Inline, m.Image)
	return m, err
}

// neighbours are the catalogs that new bundles join.
type neighbours struct {
	catalogs []*catalog.Catalog
	// objectsPrevail is set if most of their bundles with an image have their manifests too.
	objectsPrevail bool
}

func (l *loader) neighbours(ctx context.Context) (neighbours, error) {
	n := neighbours{catalogs: l.catalogs}
	getsImage := func(m graph.Member) bool { return m.Image != "" || l.BundleImage != "" }
	if l.Metadata != "" || !slices.ContainsFunc(l.members, getsImage) {
		return n, nil
	}

	// Most catalogs have no such property, and looking for its name is much faster than reading them.
	if l.NeighbourDir != "" && mentions(l.NeighbourDir, catalog.TypeBundleObject) && fbc.IsDir(l.NeighbourDir) {
		existing, _, err := fbc.Read(ctx, l.NeighbourDir)
		if err != nil {
			return neighbours{}, err
		}
		n.catalogs = append([]*catalog.Catalog{existing}, n.catalogs...)
	}

	balance := 0
	for _, c := range n.catalogs {
		for _, p := range c.Packages {
			for _, b := range withImages(p) {
				if len(b.Manifests) > 0 {
					balance++
				} else {
					balance--
				}
			}
		}
	}
	n.objectsPrevail = balance > 0
	return n, nil
}

func withImages(p *catalog.Package) []*catalog.Bundle {
	return slices.DeleteFunc(slices.Clone(p.Bundles), func(b *catalog.Bundle) bool { return b.Image == "" })
}

// haveObjects goes by the bundle's namesake, or else by the highest version of its package, or else by all.
func (n neighbours) haveObjects(b *catalog.Bundle) bool {
	for _, c := range n.catalogs {
		p := c.Package(b.Package)
		if p == nil {
			continue
		}
		if namesake := p.Bundle(b.Name); namesake != nil && namesake.Image != "" {
			return len(namesake.Manifests) > 0
		}
		if published := withImages(p); len(published) > 0 {
			return len(slices.MaxFunc(published, catalog.Compare).Manifests) > 0
		}
	}
	return n.objectsPrevail
}

var notInTag = regexp.MustCompile(`[^\w.-]`)

func imageName(names *template.Template, b *catalog.Bundle) (string, error) {
	version := strings.TrimSuffix(b.Version.String()+"-"+b.Release, "-")
	fields := struct{ Package, Version string }{
		Package: b.Package,
		Version: notInTag.ReplaceAllString(version, "_"),
	}

	var image strings.Builder
	if err := names.Execute(&image, fields); err != nil {
		return "", err
	}
	return image.String(), nil
}

// checkImagesDiffer refuses a template that gives one image to two bundles.
func checkImagesDiffer(members []graph.Member) error {
	bundleByImage := map[string]string{}
	for _, m := range members {
		other, taken := bundleByImage[m.Stored.Image]
		if m.Unpushed && taken && other != m.Inline.Name {
			return fmt.Errorf("--bundle-image gives both %s and %s the image %s; "+
				"use {{.Package}} and {{.Version}} in it", other, m.Inline.Name, m.Stored.Image)
		}
		bundleByImage[m.Stored.Image] = m.Inline.Name
	}
	return nil
}
