package chartbundle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/must"
)

const hubPrefix = "artifacthub.io/"

// csvMetadata is the part of olm.csv.metadata that a chart can fill.
type csvMetadata struct {
	Annotations map[string]string `json:"annotations,omitempty"`
	Description string            `json:"description,omitempty"`
	Keywords    []string          `json:"keywords,omitempty"`
	Links       []olm.AppLink     `json:"links,omitempty"`
	Maintainers []olm.Maintainer  `json:"maintainers,omitempty"`
}

// describe gives the bundle the author's words, in the form that operators have them.
func (c *conversion) describe() {
	about := c.Metadata
	described := csvMetadata{
		Annotations: c.annotations(),
		Description: cmp.Or(c.Readme, about.Description),
		Keywords:    about.Keywords,
	}
	if about.Home != "" {
		described.Links = append(described.Links, olm.AppLink{Name: "Home", URL: about.Home})
	}
	for _, source := range about.Sources {
		described.Links = append(described.Links, olm.AppLink{Name: "Source", URL: source})
	}
	described.Links = append(described.Links, annotation[[]olm.AppLink](c, "links")...)
	for _, m := range about.Maintainers {
		described.Maintainers = append(described.Maintainers, olm.Maintainer{Name: m.Name, Email: m.Email})
	}

	// It has only text, so it encodes.
	c.bundle.Metadata = must.Get(catalog.CanonicalJSON(must.Get(json.Marshal(described))))
	if about.Deprecated {
		c.bundle.Deprecation = "Its authors have deprecated this chart."
	}
}

func (c *conversion) annotations() map[string]string {
	own := c.Metadata.Annotations
	annotations := map[string]string{
		"description":  c.Metadata.Description,
		"categories":   own[hubPrefix+"category"],
		"capabilities": own[hubPrefix+"operatorCapabilities"],
		"alm-examples": string(annotation[json.RawMessage](c, "crdsExamples")),
		// These have no counterpart among an operator's.
		"license":         own[hubPrefix+"license"],
		"securityUpdates": own[hubPrefix+"containsSecurityUpdates"],
		"changes":         strings.Join(c.changes(), "\n"),
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	return annotations
}

func (c *conversion) changes() []string {
	var changes []string
	for _, item := range annotation[[]json.RawMessage](c, "changes") {
		if text := changeText(item); text != "" {
			changes = append(changes, strings.Join(strings.Fields(text), " "))
		}
	}
	return changes
}

// changeText reads a change that is written as text, or as a kind and a description. Any other is empty.
func changeText(item json.RawMessage) string {
	var text string
	if json.Unmarshal(item, &text) == nil {
		return text
	}
	var change struct{ Kind, Description string }
	if json.Unmarshal(item, &change) != nil {
		return ""
	}
	return strings.TrimPrefix(change.Kind+": "+change.Description, ": ")
}

func (c *conversion) annotatedImages() []string {
	var images []string
	for _, listed := range annotation[[]struct{ Image string }](c, "images") {
		if listed.Image != "" {
			images = append(images, listed.Image)
		}
	}
	return images
}

// annotation reads one of Artifact Hub's that holds YAML.
func annotation[T any](c *conversion, name string) T {
	var value T
	text := c.Metadata.Annotations[hubPrefix+name]
	if text == "" {
		return value
	}
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		fault := fmt.Sprintf("its annotation %s%s cannot be read, and is not shown", hubPrefix, name)
		c.add(catalog.Warning, fault, "write it as a list in YAML")
	}
	return value
}
