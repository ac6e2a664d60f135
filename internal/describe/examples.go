package describe

import (
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/format/lenient"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// examples reads the annotation alm-examples. It should be a list in JSON, but some are YAML, or one object.
func examples(annotation string) []*catalogv1.Example {
	data := []byte(strings.TrimSpace(annotation))
	if !json.Valid(data) {
		// What is unreadable is nil, and gives no example.
		data, _ = yaml.YAMLToJSON(data)
	}
	objects := []json.RawMessage{data}
	if len(data) > 0 && data[0] == '[' {
		objects = lenient.Decode[[]json.RawMessage](data)
	}

	var found []*catalogv1.Example
	for _, object := range objects {
		if e, ok := example(object); ok {
			found = append(found, e)
		}
	}
	return found
}

// example is false for what is no Kubernetes object.
func example(object json.RawMessage) (*catalogv1.Example, bool) {
	header := lenient.Decode[struct {
		APIVersion, Kind string
		Metadata         struct{ Name string }
	}](object)
	if header.Kind == "" {
		return nil, false
	}
	// This reads the JSON as YAML, which lacks some of its escapes.
	text, err := yamlout.FromJSON(withPlainEscapes(object))
	if err != nil {
		return nil, false
	}

	api := &catalogv1.Api{Kind: header.Kind, Version: header.APIVersion}
	if group, version, ok := strings.Cut(header.APIVersion, "/"); ok {
		api.Group = group
		api.Version = version
	}
	return &catalogv1.Example{Api: api, Name: header.Metadata.Name, Yaml: string(text)}, true
}

// withPlainEscapes returns the same JSON, with no more escapes or space than it needs.
func withPlainEscapes(object json.RawMessage) []byte {
	value := jsontext.Value(object).Clone()
	// If this fails, the value stays as it was.
	_ = value.Format(jsontext.AllowDuplicateNames(true), jsontext.SpaceAfterColon(true))
	return value
}

// ExamplesOf returns a bundle's examples of one kind.
func ExamplesOf(b *catalogv1.Bundle, group, kind string) []*catalogv1.Example {
	var found []*catalogv1.Example
	for _, e := range b.GetExamples() {
		if e.GetApi().GetGroup() == group && e.GetApi().GetKind() == kind {
			found = append(found, e)
		}
	}
	return found
}
