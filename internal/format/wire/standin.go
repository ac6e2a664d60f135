package wire

import (
	"strings"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
)

// A standIn is a ClusterServiceVersion made from a bundle's metadata, for a bundle that has none inline.
type standIn struct {
	APIVersion string          `json:"apiVersion"`
	Kind       string          `json:"kind"`
	Metadata   standInMetadata `json:"metadata"`
	// WithIcon relies on Spec being last.
	Spec standInSpec `json:"spec"`
}

type standInMetadata struct {
	Name        string         `json:"name"`
	Labels      jsontext.Value `json:"labels,omitzero"`
	Annotations jsontext.Value `json:"annotations,omitzero"`
}

type standInSpec struct {
	Version       string     `json:"version"`
	Description   string     `json:"description,omitempty"`
	RelatedImages []csvImage `json:"relatedImages,omitempty"`
	Rest          members    `json:",inline"`
}

type csvImage struct {
	Name  string `json:"name"`
	Image string `json:"image"`
}

// NeedsStandIn reports whether a bundle is served with a ClusterServiceVersion made
// from its metadata. A chart, a runtime class or a scheduler gets none, so that stock
// OLM hides what it could not install.
func NeedsStandIn(b *catalog.Bundle) bool {
	if _, inline := b.CSV(); inline || b.Metadata == nil {
		return false
	}
	isOurs := hasProperty(b, catalog.TypeRuntimeClass) || hasProperty(b, catalog.TypeScheduler)
	return !isOurs && !hasProperty(b, catalog.TypeChart)
}

// StandIn returns a ClusterServiceVersion for a bundle of which [NeedsStandIn] is true. It lacks the icon, which
// is the same for a whole package and larger than the rest: see [WithIcon].
func StandIn(b *catalog.Bundle, p *catalog.Package) (string, error) {
	var metadata members
	if err := json.Unmarshal(b.Metadata, &metadata, jsontext.AllowDuplicateNames(true)); err != nil {
		return "", err
	}

	spec := standInSpec{
		Version:       b.Version.String(),
		RelatedImages: Map(b.RelatedImages, func(image catalog.RelatedImage) csvImage { return csvImage(image) }),
		// OLM's package server crashes without an install strategy.
		Rest: members{"install": []byte(`{"strategy":"deployment","spec":{"deployments":null}}`)},
	}
	for key, csvKey := range csvKeys {
		if !isBlank(metadata[key]) {
			spec.Rest[csvKey] = metadata[key]
		}
	}
	if spec.Rest["description"] == nil {
		spec.Description = p.Description
	}

	csv := standIn{
		APIVersion: "operators.coreos.com/v1alpha1",
		Kind:       "ClusterServiceVersion",
		Metadata: standInMetadata{
			Name:        b.Name,
			Labels:      metadata["labels"],
			Annotations: metadata["annotations"],
		},
		Spec: spec,
	}
	data, err := json.Marshal(csv,
		json.Deterministic(true),
		jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true),
	)
	return string(data), err
}

func isBlank(value jsontext.Value) bool {
	return value == nil || string(value) == `""` || string(value) == "null"
}

// IconJSON returns an icon as a ClusterServiceVersion has it, and nothing for none.
func IconJSON(icon *catalog.Icon) ([]byte, error) {
	if icon == nil {
		return nil, nil
	}
	return json.Marshal(csvIcon(*icon), jsontext.AllowInvalidUTF8(true))
}

// FromIconJSON undoes [IconJSON].
func FromIconJSON(data []byte) (*catalog.Icon, error) {
	if len(data) == 0 {
		return nil, nil
	}
	var icon csvIcon
	if err := json.Unmarshal(data, &icon); err != nil {
		return nil, err
	}
	return (*catalog.Icon)(&icon), nil
}

// WithIcon adds the result of [IconJSON] to the result of [StandIn], without parsing either.
func WithIcon(csv string, icon []byte) string {
	if len(icon) == 0 {
		return csv
	}
	return strings.TrimSuffix(csv, "}}") + `,"icon":[` + string(icon) + "]}}"
}
