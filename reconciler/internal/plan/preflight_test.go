package plan

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

const preflightCRD = `
spec:
  scope: Namespaced
  versions:
    - {name: v0}
    - name: v1
      schema:
        openAPIV3Schema:
          type: object
          required: [size]
          properties:
            size: {type: integer, minimum: 1, maximum: 9}
            mode: {type: string, enum: [Hold, Undo], default: Hold}
            ports: {type: array, items: {type: object, properties: {name: {type: string, maxLength: 9}}}}
            labels: {type: object, additionalProperties: {type: string, pattern: a+}}
status: {storedVersions: [v0]}
`

func TestPreflight(t *testing.T) {
	parse := func(text string) *crd {
		parsed := &crd{}
		if err := yaml.UnmarshalStrict([]byte(text), parsed); err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	// Each result is what blocks, and then what is only told of.
	for _, c := range []struct{ old, replacement, want string }{
		{"Namespaced", "Cluster", "[its scope changes from Namespaced to Cluster] []"},
		{"{name: v0}", "{name: v2}", "[the stored version v0 is removed] []"},
		{"type: integer", "type: string", `[v1.size changes its type from "integer" to "string"] []`},
		{"default: Hold", "default: Undo", "[v1.mode changes its default] []"},
		{", default: Hold", "", "[v1.mode changes its default] []"},
		{"maximum: 9", "maximum: 9, default: 1", "[v1.size changes its default] []"},
		{"{name: {type", "{id: {type", "[v1.ports[*].name is removed] []"},
		{"[size]", "[size, mode]", "[v1.mode becomes required] []"},
		{"maximum: 9", "maximum: 9, enum: [1]", "[v1.size allows fewer values] []"},
		{"[Hold, Undo]", "[Hold]", "[v1.mode allows fewer values] []"},
		{"minimum: 1", "minimum: 2", "[v1.size has tighter bounds] []"},
		{"maximum: 9", "maximum: 8", "[v1.size has tighter bounds] []"},
		{"maxLength: 9", "maxLength: 8", "[v1.ports[*].name has tighter bounds] []"},
		{"type: array", "type: array, minItems: 1", "[v1.ports has tighter bounds] []"},
		{"a+", "b+", "[] [changes how v1.labels.* is validated]"},

		{"type: integer", "type: integer, description: How big.", "[] []"},
		{"[Hold, Undo]", "[Hold, Undo, Retry]", "[] []"},
		{"[size]", "[]", "[] []"},
		{"minimum: 1, maximum: 9", "maximum: 10", "[] []"},
		{"{name: {type", "{id: {type: string}, name: {type", "[] []"},
	} {
		changed := strings.Replace(preflightCRD, c.old, c.replacement, 1)
		found := preflight(parse(preflightCRD), parse(changed))
		if got := fmt.Sprint(found.breaking, found.unclassified); got != c.want || changed == preflightCRD {
			t.Errorf("with %q for %q: got %s, want %s", c.replacement, c.old, got, c.want)
		}
	}
}
