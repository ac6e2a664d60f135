package instructions

import (
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/internal/format/yamlout"
	"github.com/chandler-dev/chandler/internal/must"
)

type metadata struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// document returns one object in YAML. An empty spec is left out.
func document[Spec any](apiVersion, kind string, name metadata, spec Spec) string {
	// The specs hold only text, which always encodes.
	return string(must.Get(yamlout.Marshal(struct {
		APIVersion string   `json:"apiVersion"`
		Kind       string   `json:"kind"`
		Metadata   metadata `json:"metadata"`
		Spec       Spec     `json:"spec,omitzero"`
	}{apiVersion, kind, name, spec})))
}

// withNamespaces joins some documents, after those of the namespaces that they need.
func withNamespaces(namespaces []string, documents ...string) string {
	var all []string
	for _, name := range slices.Compact(namespaces) {
		if name != sharedNamespace {
			all = append(all, document("v1", "Namespace", metadata{Name: name}, struct{}{}))
		}
	}
	return strings.Join(append(all, documents...), "---\n")
}
