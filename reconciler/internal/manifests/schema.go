package manifests

import (
	"maps"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type (
	schema = apiextensionsv1.JSONSchemaProps
	fields = map[string]schema
)

// stringField is limited to the choices, if there are any.
func stringField(description string, choices ...string) schema {
	s := schema{Type: "string", Description: description}
	for _, choice := range choices {
		s.Enum = append(s.Enum, apiextensionsv1.JSON{Raw: []byte(`"` + choice + `"`)})
	}
	return s
}

func durationField(description string) schema {
	return schema{
		Type:        "string",
		Pattern:     `^([0-9]+w)?([0-9]+d)?([0-9]+h)?([0-9]+m)?([0-9]+s)?$`,
		Description: description + " Write it as in 90m, 2h30m or 7d.",
	}
}

func timeField(description string) schema {
	return schema{Type: "string", Format: "date-time", Description: description}
}

func boolField(description string) schema { return schema{Type: "boolean", Description: description} }

// countField is an integer that is never negative. Its format is "int32" or "int64".
func countField(format, description string) schema {
	return schema{
		Type:        "integer",
		Format:      format,
		Minimum:     new(0.0),
		Description: description,
	}
}

func objectField(description string, properties fields, required ...string) schema {
	return schema{Type: "object", Description: description, Properties: properties, Required: required}
}

func listField(description string, item schema) schema {
	return schema{
		Type:        "array",
		Description: description,
		Items:       &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item},
	}
}

// addFields adds fields to the object at a path of a schema, passing through lists. Upstream's are never narrowed.
func addFields(s *schema, path []string, added fields) {
	switch {
	case s.Items != nil:
		addFields(s.Items.Schema, path, added)
	case len(path) > 0:
		child := s.Properties[path[0]]
		addFields(&child, path[1:], added)
		s.Properties[path[0]] = child
	default:
		maps.Copy(s.Properties, added)
	}
}
