package describe

import (
	"encoding/json"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/crdschema"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
	"github.com/chandler-dev/chandler/internal/must"
)

// skeleton returns a resource to fill in, for a kind whose author gives no example.
func skeleton(api catalog.GVK, root crdschema.Node) string {
	const depth = 5
	object := requiredFields(root, depth)
	if spec, ok := root.Field("spec"); ok {
		object["spec"] = placeholder(spec, depth)
	}
	delete(object, "status")
	// Text always encodes.
	object["apiVersion"] = must.Get(json.Marshal(api.Group + "/" + api.Version))
	object["kind"] = must.Get(json.Marshal(api.Kind))
	object["metadata"] = json.RawMessage(`{"name": "example"}`)

	// What YAML cannot express is not shown.
	text, _ := yamlout.Marshal(object)
	return string(text)
}

func requiredFields(node crdschema.Node, depth int) map[string]json.RawMessage {
	fields := map[string]json.RawMessage{}
	if depth == 0 {
		return fields
	}
	for _, name := range node.Required {
		if _, isRepeat := fields[name]; !isRepeat {
			field, _ := node.Field(name)
			fields[name] = placeholder(field, depth-1)
		}
	}
	return fields
}

// placeholder returns a field's default, its first choice, or the empty value of its type.
func placeholder(node crdschema.Node, depth int) json.RawMessage {
	switch {
	case node.Default != nil && len(node.Required) == 0:
		return node.Default
	case len(node.Enum) > 0:
		return node.Enum[0]
	case node.Type == "string":
		return json.RawMessage(`""`)
	case node.Type == "integer" || node.Type == "number" || node.IntOrString:
		return json.RawMessage("0")
	case node.Type == "boolean":
		return json.RawMessage("false")
	case node.Type == "array":
		return json.RawMessage("[]")
	default:
		// Each value has just been read as JSON.
		return must.Get(json.Marshal(requiredFields(node, depth)))
	}
}
