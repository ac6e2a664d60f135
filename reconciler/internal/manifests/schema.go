package manifests

import (
	"maps"
	"strings"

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

// descriptions are those of some fields, by their paths with dots.
type descriptions map[string]string

// describeFields replaces upstream's descriptions, many of which are missing or tell what only OLM does.
func describeFields(s *schema, texts descriptions) {
	for path, text := range texts {
		describeField(s, path, text)
	}
}

func describeField(s *schema, path, text string) {
	name, rest, isNested := strings.Cut(path, ".")
	child := s.Properties[name]
	if isNested {
		describeField(&child, rest, text)
	} else {
		child.Description = text
	}
	s.Properties[name] = child
}

// withRule returns a schema that also has to pass a CEL rule.
func withRule(s schema, rule, message string) schema {
	s.XValidations = append(s.XValidations, apiextensionsv1.ValidationRule{Rule: rule, Message: message})
	return s
}

func withDefault(s schema, text string) schema {
	s.Default = &apiextensionsv1.JSON{Raw: []byte(text)}
	return s
}

// boundedString is one of at most so many characters.
func boundedString(description string, maxLength int64) schema {
	return schema{Type: "string", Description: description, MaxLength: &maxLength}
}

// keyedList is one that server-side apply merges by a field of its items.
func keyedList(description, key string, item schema) schema {
	list := listField(description, item)
	list.XListType = new("map")
	list.XListMapKeys = []string{key}
	return list
}

func conditionsField() schema {
	return keyedList(conditionsText, "type", objectField("", fields{
		"type":               stringField(""),
		"status":             stringField("", "True", "False", "Unknown"),
		"reason":             stringField(""),
		"message":            stringField(""),
		"lastTransitionTime": timeField(""),
		"observedGeneration": observedGeneration,
	}, "lastTransitionTime", "message", "reason", "status", "type"))
}

func labelSelectorField(description string) schema {
	atomic := func(list schema) schema {
		list.XListType = new("atomic")
		return list
	}
	expression := objectField("", fields{
		"key":      stringField(""),
		"operator": stringField("In, NotIn, Exists or DoesNotExist."),
		"values":   atomic(listField("", stringField(""))),
	}, "key", "operator")
	labels := objectField("", nil)
	labels.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: new(stringField(""))}

	selector := objectField(description, fields{
		"matchLabels":      labels,
		"matchExpressions": atomic(listField("", expression)),
	})
	selector.XMapType = new("atomic")
	return selector
}
