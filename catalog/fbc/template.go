package fbc

import (
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
)

type basicTemplate struct {
	Schema  string           `json:"schema"`
	Entries []jsontext.Value `json:"entries"`
}

// A bundleReference has the bundle's name for the reader's sake. opm ignores that.
type bundleReference struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
	Image  string `json:"image"`
}

// WriteTemplate writes a catalog as a basic template, which names each bundle by its image.
func WriteTemplate(w io.Writer, c *catalog.Catalog, format Format) error {
	template := basicTemplate{Schema: "olm.template.basic"}
	for d := range Documents(c) {
		entry, err := templateEntry(c, d)
		if err != nil {
			return err
		}
		template.Entries = append(template.Entries, entry)
	}
	whole := Document{encode: func() ([]byte, error) { return marshal(template) }}
	return writeDocuments(w, slices.Values([]Document{whole}), format)
}

func templateEntry(c *catalog.Catalog, d Document) ([]byte, error) {
	if d.Schema != schemaBundle {
		return d.JSON()
	}
	b := c.Package(d.Package).Bundle(d.Name)
	if b.Chart() != nil {
		return nil, fmt.Errorf("a template names bundles by their images, and %s is a chart, which has none; "+
			"choose the other packages with --keep", b.Name)
	}
	if b.Image == "" {
		return nil, fmt.Errorf("a template names bundles by their images, and %s has none; "+
			"give bundles from directories one with --bundle-image", b.Name)
	}
	return marshal(bundleReference{Schema: schemaBundle, Name: b.Name, Image: b.Image})
}
