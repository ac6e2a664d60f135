package fbc

import (
	"bufio"
	"io"
	"iter"
	"slices"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/catalog"
)

// A Format is a way to write documents.
type Format string

// The formats. Each is also its files' usual extension.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// A Document is one object of a file-based catalog.
type Document struct {
	Schema string
	// Package is empty for an olm.package, which has no such field.
	Package string
	Name    string
	// Origin is where the catalog read it, if it did.
	Origin catalog.Position
	encode func() ([]byte, error)
}

// JSON returns the document on one line.
func (d Document) JSON() ([]byte, error) { return d.encode() }

// Documents yields the catalog in opm's order: for each package its own document,
// channels, bundles, custom documents and deprecations, and then the other custom ones.
func Documents(c *catalog.Catalog) iter.Seq[Document] {
	return func(yield func(Document) bool) {
		owned := map[string][]catalog.Blob{}
		var others []catalog.Blob
		for _, b := range c.Blobs {
			if c.Package(b.Package) != nil {
				owned[b.Package] = append(owned[b.Package], b)
			} else {
				others = append(others, b)
			}
		}
		var documents []Document
		for _, p := range c.Packages {
			documents = append(documents, packageDocuments(p, owned[p.Name])...)
		}
		slices.Values(append(documents, blobDocuments(others)...))(yield)
	}
}

func marshal[T any](value T) func() ([]byte, error) {
	return func() ([]byte, error) {
		return json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
	}
}

func packageDocuments(p *catalog.Package, blobs []catalog.Blob) []Document {
	documents := []Document{{schemaPackage, "", p.Name, p.Origin,
		marshal(packageDocument{schemaPackage, p.Name, p.DefaultChannel, (*icon)(p.Icon), p.Description, properties(p.Properties)})}}
	var deprecations []deprecation
	deprecated := func(schema, name, message string) {
		if message != "" {
			deprecations = append(deprecations, deprecation{reference{schema, name}, message})
		}
	}
	deprecated(schemaPackage, "", p.Deprecation)
	for _, c := range p.Channels {
		document := channelDocument{Schema: schemaChannel, Name: c.Name, Package: p.Name, Properties: properties(c.Properties)}
		for _, e := range c.Entries {
			document.Entries = append(document.Entries, entry{e.Name, e.Replaces, e.Skips, e.SkipRange})
		}
		documents = append(documents, Document{schemaChannel, p.Name, c.Name, c.Origin, marshal(document)})
		deprecated(schemaChannel, c.Name, c.Deprecation)
	}
	for _, b := range p.Bundles {
		documents = append(documents, Document{schemaBundle, p.Name, b.Name, b.Origin, func() ([]byte, error) { return marshalBundle(b) }})
		deprecated(schemaBundle, b.Name, b.Deprecation)
	}
	documents = append(documents, blobDocuments(blobs)...)
	if deprecations != nil {
		documents = append(documents, Document{schemaDeprecations, p.Name, "", p.Origin,
			marshal(deprecationsDocument{Schema: schemaDeprecations, Package: p.Name, Entries: deprecations})})
	}
	return documents
}

func blobDocuments(blobs []catalog.Blob) []Document {
	var documents []Document
	for _, b := range blobs {
		documents = append(documents, Document{b.Schema, b.Package, b.Name, b.Origin, func() ([]byte, error) { return slices.Clone(b.JSON), nil }})
	}
	return documents
}

func properties(list []catalog.Property) []property {
	converted := make([]property, len(list))
	for i, p := range list {
		converted[i] = property{p.Type, jsontext.Value(p.Value)}
	}
	return converted
}

func marshalBundle(b *catalog.Bundle) ([]byte, error) {
	document := bundleDocument{Schema: schemaBundle, Name: b.Name, Package: b.Package, Image: b.Image, Properties: properties(b.Properties)}
	for _, image := range b.RelatedImages {
		document.RelatedImages = append(document.RelatedImages, relatedImage(image))
	}
	for _, m := range b.Manifests {
		data, err := m.JSON()
		if err == nil {
			data, err = json.Marshal(bundleObject{data})
		}
		if err != nil {
			return nil, err
		}
		document.Properties = append(document.Properties, property{catalog.TypeBundleObject, data})
	}
	if b.Metadata != nil {
		document.Properties = append(document.Properties, property{catalog.TypeCSVMetadata, jsontext.Value(b.Metadata)})
	}
	return marshal(document)()
}

// Write writes the whole catalog as one stream.
func Write(w io.Writer, c *catalog.Catalog, format Format) error {
	return writeDocuments(w, Documents(c), format)
}

func writeDocuments(w io.Writer, documents iter.Seq[Document], format Format) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	encoder := jsontext.NewEncoder(buffered, jsontext.WithIndent("    "), jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))
	for d := range documents {
		data, err := d.JSON()
		switch {
		case err != nil:
		case format == YAML:
			if data, err = yaml.JSONToYAML(data); err == nil {
				_, err = buffered.Write(append([]byte("---\n"), data...))
			}
		default:
			err = encoder.WriteValue(data)
		}
		if err != nil {
			return err
		}
	}
	return buffered.Flush()
}
