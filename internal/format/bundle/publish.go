package bundle

import (
	"encoding/base64"
	"fmt"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/operator-registry/alpha/property"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/lenient"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// DecodeCSV returns an inline bundle's ClusterServiceVersion, or nil if it has none.
func DecodeCSV(b *catalog.Bundle) (*olm.ClusterServiceVersion, error) {
	manifest, ok := b.CSV()
	if !ok {
		return nil, nil
	}
	data, err := manifest.JSON()
	if err != nil {
		return nil, err
	}

	d := &yamldoc.Document{JSON: data, Start: catalog.Position{File: b.Name, Line: 1}}
	csv, _, findings := yamldoc.Decode[olm.ClusterServiceVersion](d, yamldoc.IgnoreUnknown)
	return &csv, findings.Err()
}

// DecodeInstall is [DecodeCSV] for a review: it reads only what the ClusterServiceVersion installs, and whatever
// it can of that. Like stock OLM, it ignores the case of keys, so that a misspelt one hides no permission.
func DecodeInstall(b *catalog.Bundle) *olm.ClusterServiceVersion {
	manifest, ok := b.CSV()
	if !ok {
		return nil
	}
	// What cannot be read is nil, and installs nothing.
	data, _ := manifest.JSON()
	spec := lenient.Decode[struct{ Spec abridgedCSV }](data).Spec
	return &olm.ClusterServiceVersion{Spec: olm.ClusterServiceVersionSpec{
		InstallStrategy:    spec.Install,
		InstallModes:       spec.InstallModes,
		WebhookDefinitions: spec.Webhooks,
	}}
}

// PublishWithObjects returns an inline bundle in the form that names an image, and keeps its manifests.
func PublishWithObjects(inline *catalog.Bundle, image string) *catalog.Bundle {
	published := *inline
	published.Image = image
	published.RelatedImages = withImage(inline.RelatedImages, image)
	return &published
}

// Publish is [Publisher.Publish] for a single bundle.
func Publish(inline *catalog.Bundle, image string) (*catalog.Bundle, error) {
	return new(Publisher).Publish(inline, image)
}

// A Publisher gives bundles their published form, and abridges each distinct CRD only once.
// Its zero value is ready, and it is safe for concurrent use.
type Publisher struct{ crds crdCache }

// Publish returns an inline bundle in the form that names an image, with
// olm.csv.metadata in place of its manifests. That also holds a summary of them.
func (p *Publisher) Publish(inline *catalog.Bundle, image string) (*catalog.Bundle, error) {
	metadata, err := p.Metadata(inline)
	if err != nil {
		return nil, err
	}
	return PublishWithMetadata(inline, image, metadata), nil
}

// PublishWithMetadata is [Publisher.Publish] for a bundle whose [Publisher.Metadata] is at hand.
func PublishWithMetadata(inline *catalog.Bundle, image string, metadata []byte) *catalog.Bundle {
	published := *PublishWithObjects(inline, image)
	published.Manifests = nil
	published.Metadata = metadata
	return &published
}

// Metadata returns the olm.csv.metadata of a bundle's published form. That is most of the work of publishing.
func (p *Publisher) Metadata(inline *catalog.Bundle) ([]byte, error) {
	csv, err := DecodeCSV(inline)
	if err != nil {
		return nil, err
	}
	metadata := inline.Metadata
	if csv != nil {
		metadata = property.MustBuildCSVMetadata(*csv).Value
	}
	// Given any metadata, opm would make up a ClusterServiceVersion for a bundle that has none.
	if metadata == nil {
		return nil, nil
	}

	summary, err := p.summarise(inline)
	if err != nil {
		return nil, fmt.Errorf("summarising %s: %w", inline.Name, err)
	}
	return withSummary(metadata, summary)
}

// Description returns that of the bundle's ClusterServiceVersion, if it has one.
func (b *Bundle) Description() string {
	csv, _ := DecodeCSV(b.Inline)
	if csv == nil {
		return ""
	}
	return csv.Spec.Description
}

// PackageIcon returns the icon that the bundle gives its package, or nil.
func (b *Bundle) PackageIcon() *catalog.Icon {
	csv, _ := DecodeCSV(b.Inline)
	if csv == nil {
		return b.Icon
	}

	for _, icon := range csv.Spec.Icon {
		// Real icons have line breaks, and wrong padding.
		encoded := strings.Join(strings.Fields(icon.Data), "")
		encoded = strings.TrimRight(encoded, "=")

		data, err := base64.RawStdEncoding.DecodeString(encoded)
		if err == nil && len(data) > 0 {
			return &catalog.Icon{Data: data, MediaType: icon.MediaType}
		}
	}
	return nil
}
