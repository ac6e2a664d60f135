package fbc

import (
	"iter"
	"slices"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
)

// A Document is one object of a file-based catalog.
type Document struct {
	Schema string
	// Package is empty for an olm.package, which has no such field.
	Package string
	Name    string
	// Origin is where the catalog read it, if it did.
	Origin catalog.Position
	// version is set for a bundle.
	version string
	// encode runs only on demand, since a bundle's manifests are large.
	encode func() ([]byte, error)
}

// JSON returns the document on one line.
func (d Document) JSON() ([]byte, error) { return d.encode() }

// Documents yields the catalog in opm's order: for each package its own document,
// channels, bundles, custom documents and deprecations, and then the other custom ones.
func Documents(c *catalog.Catalog) iter.Seq[Document] {
	return func(yield func(Document) bool) {
		for _, d := range catalogDocuments(c) {
			if !yield(d) {
				return
			}
		}
	}
}

func catalogDocuments(c *catalog.Catalog) []Document {
	blobsOf := map[string][]Document{}
	var otherBlobs []Document
	for _, b := range c.Blobs {
		if c.Package(b.Package) != nil {
			blobsOf[b.Package] = append(blobsOf[b.Package], fromBlob(b))
		} else {
			otherBlobs = append(otherBlobs, fromBlob(b))
		}
	}

	var documents []Document
	for _, p := range c.Packages {
		documents = append(documents, fromPackage(p))
		for _, channel := range p.Channels {
			documents = append(documents, fromChannel(p, channel))
		}
		for _, b := range p.Bundles {
			documents = append(documents, fromBundle(p, b))
		}
		documents = append(documents, blobsOf[p.Name]...)
		if entries := deprecationsOf(p); len(entries) > 0 {
			documents = append(documents, fromDeprecations(p, entries))
		}
	}
	return append(documents, otherBlobs...)
}

func marshal[T any](value T) ([]byte, error) {
	return json.Marshal(value,
		jsontext.AllowInvalidUTF8(true),
		jsontext.AllowDuplicateNames(true),
		jsontext.PreserveRawStrings(true),
	)
}

func fromPackage(p *catalog.Package) Document {
	document := packageDocument{
		Schema:         schemaPackage,
		Name:           p.Name,
		DefaultChannel: p.DefaultChannel,
		Icon:           (*icon)(p.Icon),
		Description:    p.Description,
		Properties:     fromProperties(p.Properties),
	}
	return Document{
		Schema: schemaPackage,
		Name:   p.Name,
		Origin: p.Origin,
		encode: func() ([]byte, error) { return marshal(document) },
	}
}

func fromChannel(p *catalog.Package, c *catalog.Channel) Document {
	document := channelDocument{
		Schema:     schemaChannel,
		Name:       c.Name,
		Package:    p.Name,
		Properties: fromProperties(c.Properties),
	}
	for _, e := range c.Entries {
		document.Entries = append(document.Entries, entry{
			Name:      e.Name,
			Replaces:  e.Replaces,
			Skips:     e.Skips,
			SkipRange: e.SkipRange,
		})
	}
	return Document{
		Schema:  schemaChannel,
		Package: p.Name,
		Name:    c.Name,
		Origin:  c.Origin,
		encode:  func() ([]byte, error) { return marshal(document) },
	}
}

func fromBundle(p *catalog.Package, b *catalog.Bundle) Document {
	return Document{
		Schema:  schemaBundle,
		Package: p.Name,
		Name:    b.Name,
		Origin:  b.Origin,
		version: b.Version.String(),
		encode:  func() ([]byte, error) { return marshalBundle(b) },
	}
}

// marshalBundle turns the manifests and the metadata back into properties, after the bundle's own.
func marshalBundle(b *catalog.Bundle) ([]byte, error) {
	document := bundleDocument{
		Schema:     schemaBundle,
		Name:       b.Name,
		Package:    b.Package,
		Image:      b.Image,
		Properties: fromProperties(b.Properties),
	}
	for _, image := range b.RelatedImages {
		document.RelatedImages = append(document.RelatedImages, relatedImage(image))
	}
	for _, m := range b.Manifests {
		data, err := m.JSON()
		if err != nil {
			return nil, err
		}
		value, err := json.Marshal(bundleObject{Data: data})
		if err != nil {
			return nil, err
		}
		document.Properties = append(document.Properties, property{Type: catalog.TypeBundleObject, Value: value})
	}
	if b.Metadata != nil {
		metadata := property{Type: catalog.TypeCSVMetadata, Value: jsontext.Value(b.Metadata)}
		document.Properties = append(document.Properties, metadata)
	}
	return marshal(document)
}

func fromBlob(b catalog.Blob) Document {
	return Document{
		Schema:  b.Schema,
		Package: b.Package,
		Name:    b.Name,
		Origin:  b.Origin,
		encode:  func() ([]byte, error) { return slices.Clone(b.JSON), nil },
	}
}

func deprecationsOf(p *catalog.Package) []deprecation {
	var entries []deprecation
	add := func(schema, name, message string) {
		if message != "" {
			entries = append(entries, deprecation{Reference: reference{Schema: schema, Name: name}, Message: message})
		}
	}
	add(schemaPackage, "", p.Deprecation)
	for _, c := range p.Channels {
		add(schemaChannel, c.Name, c.Deprecation)
	}
	for _, b := range p.Bundles {
		add(schemaBundle, b.Name, b.Deprecation)
	}
	return entries
}

func fromDeprecations(p *catalog.Package, entries []deprecation) Document {
	document := deprecationsDocument{Schema: schemaDeprecations, Package: p.Name, Entries: entries}
	return Document{
		Schema:  schemaDeprecations,
		Package: p.Name,
		Origin:  p.Origin,
		encode:  func() ([]byte, error) { return marshal(document) },
	}
}

func fromProperties(list []catalog.Property) []property {
	converted := make([]property, len(list))
	for i, p := range list {
		converted[i] = property{Type: p.Type, Value: jsontext.Value(p.Value)}
	}
	return converted
}
