// Package crdschema reads a CustomResourceDefinition of either API version, one level of its
// schema at a time. A schema may have megabytes, of which a reader wants a few fields.
package crdschema

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/internal/format/lenient"
)

// A Spec is that of a CRD.
type Spec struct {
	Group    string    `json:"group"`
	Names    Names     `json:"names"`
	Scope    string    `json:"scope,omitempty"`
	Versions []Version `json:"versions,omitempty"`
	// Version and Validation are how v1beta1 has one version, or one schema for all.
	Version    string      `json:"version,omitempty"`
	Validation *Validation `json:"validation,omitempty"`
}

// Names are those of a kind.
type Names struct {
	Kind       string   `json:"kind"`
	Plural     string   `json:"plural"`
	ShortNames []string `json:"shortNames,omitempty"`
}

// A Version is one in which a kind is served.
type Version struct {
	Name         string        `json:"name"`
	Served       bool          `json:"served"`
	Storage      bool          `json:"storage"`
	Deprecated   bool          `json:"deprecated,omitempty"`
	Subresources *Subresources `json:"subresources,omitempty"`
	Schema       *Validation   `json:"schema,omitempty"`
}

// Subresources says whether a version's status is one.
type Subresources struct {
	Status *struct{} `json:"status,omitempty"`
}

// A Validation holds a schema.
type Validation struct {
	Root Node `json:"openAPIV3Schema"`
}

// A Node is one level of a schema. The levels below it are still JSON.
type Node struct {
	Type         string                     `json:"type,omitempty"`
	Description  string                     `json:"description,omitempty"`
	Default      json.RawMessage            `json:"default,omitempty"`
	Enum         []json.RawMessage          `json:"enum,omitempty"`
	Required     []string                   `json:"required,omitempty"`
	IntOrString  bool                       `json:"x-kubernetes-int-or-string,omitempty"`
	KeepsUnknown bool                       `json:"x-kubernetes-preserve-unknown-fields,omitempty"`
	Properties   map[string]json.RawMessage `json:"properties,omitempty"`
	Items        json.RawMessage            `json:"items,omitempty"`
	Values       json.RawMessage            `json:"additionalProperties,omitempty"`
}

// Read returns what it can of a CRD's spec.
func Read(crd []byte) Spec { return lenient.Decode[struct{ Spec Spec }](crd).Spec }

// ReadNames returns what it can of a CRD's names. It stops there, and they mostly come before the schemas.
func ReadNames(crd []byte) Names {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(crd), jsontext.AllowInvalidUTF8(true))
	if !seekMember(decoder, "spec") || !seekMember(decoder, "names") {
		return Names{}
	}
	// What cannot be read is nil, and gives no names.
	value, _ := decoder.ReadValue()
	return lenient.Decode[Names](value)
}

// seekMember enters the object that comes next, and stops before the value of one of its members.
func seekMember(decoder *jsontext.Decoder, name string) bool {
	start, err := decoder.ReadToken()
	if err != nil || start.Kind() != '{' {
		return false
	}
	for {
		key, err := decoder.ReadToken()
		if err != nil || key.Kind() != '"' {
			return false
		}
		if key.String() == name {
			return true
		}
		if err := decoder.SkipValue(); err != nil {
			return false
		}
	}
}

// Preferred returns the version to write objects in, and its schema, which may be empty.
func (s Spec) Preferred() (version string, root Node) {
	preferred := s.preferredVersion()
	switch {
	case preferred.Schema != nil:
		return preferred.Name, preferred.Schema.Root
	case s.Validation != nil:
		return preferred.Name, s.Validation.Root
	default:
		return preferred.Name, Node{}
	}
}

// preferredVersion is the one in which objects are stored, unless that is not served and another is.
func (s Spec) preferredVersion() Version {
	if len(s.Versions) == 0 {
		return Version{Name: s.Version}
	}
	stored := slices.IndexFunc(s.Versions, func(v Version) bool { return v.Storage })
	if stored >= 0 && s.Versions[stored].Served {
		return s.Versions[stored]
	}
	if served := slices.IndexFunc(s.Versions, func(v Version) bool { return v.Served }); served >= 0 {
		return s.Versions[served]
	}
	return s.Versions[max(stored, 0)]
}

// Field returns the schema of one of the node's properties.
func (n Node) Field(name string) (Node, bool) {
	data, ok := n.Properties[name]
	if !ok {
		return Node{}, false
	}
	return lenient.Decode[Node](data), true
}

// maxNesting bounds the lists of lists that are followed, each of which is decoded anew.
const maxNesting = 8

// Element returns the node itself or, for a list or a map, what it holds. typeName is as in "[]object".
func (n Node) Element() (element Node, typeName string) {
	for range maxNesting {
		prefix, inner := "[]", n.Items
		if !isObject(inner) && len(n.Properties) == 0 {
			prefix, inner = "map[string]", n.Values
		}
		if !isObject(inner) {
			break
		}
		typeName += prefix
		n = lenient.Decode[Node](inner)
	}
	switch {
	case n.IntOrString:
		return n, typeName + "integer or string"
	case n.Type == "":
		return n, typeName + "any"
	default:
		return n, typeName + n.Type
	}
}

// isObject tells a schema from the other things that may stand in its place, such as true.
func isObject(data json.RawMessage) bool { return len(data) > 0 && data[0] == '{' }
