package crdschema

import (
	"encoding/json"
	"strings"

	fastjson "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/internal/format/lenient"
	"github.com/chandler-dev/chandler/internal/must"
)

// Abridged returns the spec with only the top of each schema: an object's own fields, and those of its spec.
// Only the stored version keeps descriptions, and only their first sentences.
func (s Spec) Abridged() Spec {
	abridged := s
	abridged.Validation = s.Validation.abridged(true)
	abridged.Versions = nil
	for _, version := range s.Versions {
		version.Schema = version.Schema.abridged(version.Name == s.preferredVersion().Name)
		abridged.Versions = append(abridged.Versions, version)
	}
	return abridged
}

func (v *Validation) abridged(described bool) *Validation {
	if v == nil {
		return nil
	}
	root := v.Root.withoutFields(described)
	root.Required = v.Root.Required
	root.Properties = map[string]json.RawMessage{}
	for name, data := range v.Root.Properties {
		if IsCommon(name) {
			continue
		}
		if name == "spec" {
			root.Properties[name] = lenient.Decode[Node](data).withOwnFields(described).encode()
		} else {
			root.Properties[name] = lenient.Decode[leaf](data).withoutFields(described).encode()
		}
	}
	return &Validation{Root: root}
}

// IsCommon reports whether every kind has a field of that name.
func IsCommon(field string) bool {
	return field == "apiVersion" || field == "kind" || field == "metadata"
}

// withOwnFields keeps a node's fields, but none of theirs.
func (n Node) withOwnFields(described bool) Node {
	kept := n.withoutFields(described)
	kept.Required = n.Required
	kept.Properties = map[string]json.RawMessage{}
	for name, data := range n.Properties {
		kept.Properties[name] = lenient.Decode[leaf](data).withoutFields(described).encode()
	}
	return kept
}

// A leaf is decoded in place of a [Node] whose fields are not wanted, so that they are passed over and not copied.
type leaf struct {
	Node
	Properties struct{} `json:"properties"`
}

// withoutFields keeps what describes a value itself, with the type of its elements.
func (n Node) withoutFields(described bool) Node {
	n.Properties = nil
	n.Required = nil
	n.Items = elementType(n.Items)
	n.Values = elementType(n.Values)
	if described {
		n.Description = firstSentence(n.Description)
	} else {
		n.Description = ""
	}
	return n
}

func elementType(data json.RawMessage) json.RawMessage {
	if !isObject(data) {
		return nil
	}
	type typed struct {
		Type        string
		IntOrString bool `json:"x-kubernetes-int-or-string"`
	}
	element := lenient.Decode[typed](data)
	return Node{Type: element.Type, IntOrString: element.IntOrString}.encode()
}

func (n Node) encode() json.RawMessage {
	// A node that was decoded always encodes.
	return must.Get(fastjson.Marshal(n,
		fastjson.Deterministic(true),
		fastjson.OmitZeroStructFields(true),
		jsontext.AllowInvalidUTF8(true),
		jsontext.AllowDuplicateNames(true),
	))
}

func firstSentence(text string) string {
	const limit = 160
	var sentence strings.Builder
	for word := range strings.FieldsSeq(text) {
		if sentence.Len()+len(word) > limit {
			return strings.TrimSpace(sentence.String()) + "…"
		}
		sentence.WriteString(word + " ")
		isAbbreviation := word == "e.g." || word == "i.e." || word == "(e.g." || word == "(i.e."
		if strings.HasSuffix(word, ".") && !isAbbreviation {
			break
		}
	}
	return strings.TrimSpace(sentence.String())
}
