// Package yamlout writes YAML as kubectl does, for text that a catalog or a cluster may have supplied.
package yamlout

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"sigs.k8s.io/yaml"
)

// Marshal writes a value by its JSON form.
func Marshal[T any](value T) ([]byte, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return FromJSON(data)
}

// FromJSON converts one JSON value. The library reads it as YAML, in which some characters must be escaped
// that JSON allows as they are.
func FromJSON(data []byte) ([]byte, error) {
	var escaped []byte
	for {
		at := bytes.IndexFunc(data, needsEscape)
		if at < 0 {
			return yaml.JSONToYAML(append(escaped, data...))
		}
		r, size := utf8.DecodeRune(data[at:])
		escaped = fmt.Appendf(escaped, `%s\u%04x`, data[:at], r)
		data = data[at+size:]
	}
}

func needsEscape(r rune) bool { return r >= 0x7f && r <= 0x9f || r == 0xfffe || r == 0xffff }
