package wire

import (
	"bytes"
	"encoding/base64"
	"maps"
	"slices"
	"sync"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
)

// csvKeys maps the keys of olm.csv.metadata to those of a ClusterServiceVersion's spec.
var csvKeys = map[string]string{
	"apiServiceDefinitions": "apiservicedefinitions", "crdDescriptions": "customresourcedefinitions",
	"description": "description", "displayName": "displayName", "installModes": "installModes", "keywords": "keywords",
	"links": "links", "maintainers": "maintainers", "maturity": "maturity", "minKubeVersion": "minKubeVersion",
	"nativeAPIs": "nativeAPIs", "provider": "provider",
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// standInCSV moves the metadata's values into place without decoding them, which
// takes a tenth of the time. OLM's package server crashes without the empty install strategy.
func standInCSV(b *catalog.Bundle, p *catalog.Package) string {
	var icon catalog.Icon
	if p.Icon != nil {
		icon = *p.Icon
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], len(b.Metadata)+len(icon.Data)*4/3+len(p.Description)+4096)
	csv := append(*buffer, `{"apiVersion":"operators.coreos.com/v1alpha1","kind":"ClusterServiceVersion","spec":{"install":{"strategy":"deployment","spec":{"deployments":null}},"version":`...)
	csv = quote(csv, b.Version.String())
	var labels, annotations jsontext.Value
	described := false
	// Given a bytes.Buffer, the decoder reads in place, and its values stay valid.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(b.Metadata), jsontext.AllowDuplicateNames(true))
	for _, err := decoder.ReadToken(); err == nil && decoder.PeekKind() == '"'; {
		token, _ := decoder.ReadToken()
		key := token.String()
		var value jsontext.Value
		switch value, err = decoder.ReadValue(); {
		case key == "labels":
			labels = value
		case key == "annotations":
			annotations = value
		case csvKeys[key] != "" && string(value) != `""` && string(value) != "null":
			csv, described = member(csv, csvKeys[key], value), described || key == "description"
		}
	}
	if !described && p.Description != "" {
		csv = quote(append(csv, `,"description":`...), p.Description)
	}
	if p.Icon != nil {
		csv = base64.StdEncoding.AppendEncode(append(csv, `,"icon":[{"base64data":"`...), icon.Data)
		csv = append(quote(append(csv, `","mediatype":`...), icon.MediaType), "}]"...)
	}
	for i, image := range b.RelatedImages {
		if i == 0 {
			csv = append(csv, `,"relatedImages":[`...)
		}
		csv = quote(append(quote(append(csv, `{"name":`...), image.Name), `,"image":`...), image.Image)
		if csv = append(csv, "},"...); i == len(b.RelatedImages)-1 {
			csv[len(csv)-1] = ']'
		}
	}
	csv = quote(append(csv, `},"metadata":{"name":`...), b.Name)
	return string(append(member(member(csv, "labels", labels), "annotations", annotations), "}}"...))
}

func quote(data []byte, text string) []byte {
	data, _ = jsontext.AppendQuote(data, text)
	return data
}

func member(object []byte, key string, value jsontext.Value) []byte {
	if value == nil {
		return object
	}
	return append(append(quote(append(object, ','), key), ':'), value...)
}

// fromCSV returns what the ClusterServiceVersion in a message says that a catalog
// would: the bundle's olm.csv.metadata and related images, and its package's icon.
func fromCSV(csvJSON string) (described catalog.Bundle, icon *catalog.Icon, err error) {
	var csv struct {
		Metadata map[string]jsontext.Value `json:"metadata"`
		Spec     map[string]jsontext.Value `json:"spec"`
	}
	if err := json.Unmarshal([]byte(csvJSON), &csv); err != nil {
		return described, nil, err
	}
	metadata := map[string]jsontext.Value{"labels": csv.Metadata["labels"], "annotations": csv.Metadata["annotations"]}
	for key, csvKey := range csvKeys {
		metadata[key] = csv.Spec[csvKey]
	}
	maps.DeleteFunc(metadata, func(_ string, value jsontext.Value) bool { return value == nil })
	data, err := json.Marshal(metadata)
	if err == nil {
		described.Metadata, err = catalog.CanonicalJSON(data)
	}
	var icons []struct {
		Data      []byte `json:"base64data"`
		MediaType string
	}
	// These parts are optional, so one that is missing or unreadable is left out.
	anyCase := json.MatchCaseInsensitiveNames(true)
	_ = json.Unmarshal(csv.Spec["relatedImages"], &described.RelatedImages, anyCase)
	if json.Unmarshal(csv.Spec["icon"], &icons, anyCase) == nil && len(icons) > 0 && len(icons[0].Data) > 0 {
		icon = (*catalog.Icon)(&icons[0])
	}
	return described, icon, err
}
