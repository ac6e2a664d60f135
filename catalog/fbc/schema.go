// Package fbc reads and writes file-based catalogs: the JSON or YAML form that
// people edit, and that opm, OLM and catalogd read.
//
// Reading is tolerant of how a file was saved, and reports every problem with its
// file and line. It does not validate; see [catalog.Catalog.Validate]. Writing
// gives the same bytes for the same catalog, in the order that opm renders.
package fbc

import (
	"github.com/go-json-experiment/json/jsontext"
)

// The schemas that the model interprets.
const (
	schemaPackage      = "olm.package"
	schemaChannel      = "olm.channel"
	schemaBundle       = "olm.bundle"
	schemaDeprecations = "olm.deprecations"
)

type packageDocument struct {
	Schema         string     `json:"schema"`
	Name           string     `json:"name"`
	DefaultChannel string     `json:"defaultChannel"`
	Icon           *icon      `json:"icon,omitzero"`
	Description    string     `json:"description,omitempty"`
	Properties     []property `json:"properties,omitempty"`
}

type icon struct {
	Data      []byte `json:"base64data"`
	MediaType string `json:"mediatype"`
}

type channelDocument struct {
	Schema     string     `json:"schema"`
	Name       string     `json:"name"`
	Package    string     `json:"package"`
	Entries    []entry    `json:"entries"`
	Properties []property `json:"properties,omitempty"`
}

type entry struct {
	Name      string   `json:"name"`
	Replaces  string   `json:"replaces,omitempty"`
	Skips     []string `json:"skips,omitempty"`
	SkipRange string   `json:"skipRange,omitempty"`
}

type bundleDocument struct {
	Schema        string         `json:"schema"`
	Name          string         `json:"name"`
	Package       string         `json:"package"`
	Image         string         `json:"image"`
	Properties    []property     `json:"properties"`
	RelatedImages []relatedImage `json:"relatedImages,omitempty"`
}

type property struct {
	Type  string         `json:"type"`
	Value jsontext.Value `json:"value"`
}

type bundleObject struct {
	Data []byte `json:"data"`
}

type relatedImage struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

type deprecationsDocument struct {
	Schema  string        `json:"schema"`
	Package string        `json:"package"`
	Name    string        `json:"name,omitempty"`
	Entries []deprecation `json:"entries"`
}

type deprecation struct {
	Reference reference `json:"reference"`
	Message   string    `json:"message"`
}

type reference struct {
	Schema string `json:"schema"`
	Name   string `json:"name,omitempty"`
}
