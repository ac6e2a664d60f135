package yamldoc

import (
	"bytes"
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
)

// Members yields the keys and values of an object, or the indexes and items of
// a list. Each shares memory with d. A nil document has none.
func (d *Document) Members() iter.Seq2[string, *Document] {
	return func(yield func(string, *Document) bool) {
		if d == nil {
			return
		}
		decoder := newDecoder(d.JSON)
		open, err := decoder.ReadToken()
		if err != nil {
			return
		}
		isObject := open.Kind() == '{'
		if !isObject && open.Kind() != '[' {
			return
		}

		// Without marks, lines are counted. Counting on from the last member keeps a long list linear.
		position := d.Start
		counted := 0
		for i := 0; !atClosingBracket(decoder); i++ {
			key := strconv.Itoa(i)
			if isObject {
				token, _ := decoder.ReadToken()
				key = token.String()
			}
			value, err := decoder.ReadValue()
			if err != nil {
				return
			}

			end := int(decoder.InputOffset())
			start := end - len(value)
			child := &Document{JSON: d.JSON[start:end:end]}
			if d.marks == nil {
				position.Line += bytes.Count(d.JSON[counted:start], newline)
				counted = start
				child.Start = position
			} else {
				child.Start = d.positionAt(start)
				child.marks = d.marks[d.firstMarkAfter(start)-1 : d.firstMarkAfter(end-1)]
				child.base = d.base + start
			}
			if !yield(key, child) {
				return
			}
		}
	}
}

func atClosingBracket(decoder *jsontext.Decoder) bool {
	kind := decoder.PeekKind()
	return kind == '}' || kind == ']'
}

type keyedDocument struct {
	key   string
	value *Document
}

// Indexed returns the document with its members found once, for one that many lookups would each read through.
func (d *Document) Indexed() *Document {
	if d == nil {
		return nil
	}
	indexed := *d
	indexed.members = nil
	for key, value := range d.Members() {
		indexed.members = append(indexed.members, keyedDocument{key: key, value: value})
	}
	return &indexed
}

// At returns the value at a path of keys and list indexes, or nil. Case does not count.
func (d *Document) At(path ...string) *Document {
	if len(path) == 0 {
		return d
	}
	return d.member(path[0]).At(path[1:]...)
}

func (d *Document) member(key string) *Document {
	if d != nil && d.members != nil {
		for _, m := range d.members {
			if strings.EqualFold(m.key, key) {
				return m.value
			}
		}
		return nil
	}

	for name, value := range d.Members() {
		if strings.EqualFold(name, key) {
			return value
		}
	}
	return nil
}

// Position returns the place of the value at a path or, if there is none, of the nearest above it.
func (d *Document) Position(path ...string) catalog.Position {
	for _, key := range path {
		child := d.At(key)
		if child == nil {
			break
		}
		d = child
	}
	return d.Start
}

// Text returns the scalar at a path as it was written, or nothing.
func (d *Document) Text(path ...string) string {
	scalar := d.At(path...)
	if scalar == nil {
		return ""
	}
	return scalar.textAt(0, scalar.JSON)
}

func (d *Document) textAt(offset int, value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		text, _ := jsontext.AppendUnquote(nil, value)
		return string(text)
	case '0', 't', 'f':
		// A number or a boolean may have been written otherwise than JSON gives it, as 1.10 or yes.
		m := d.markAt(offset)
		if m.offset == d.base+offset && m.written != "" {
			return m.written
		}
		return string(value)
	default:
		return ""
	}
}

// IsObject reports whether the document is a mapping.
func (d *Document) IsObject() bool { return d != nil && jsontext.Value(d.JSON).Kind() == '{' }

// Objects returns the documents with each Kubernetes List replaced by its items.
func Objects(documents []*Document) []*Document {
	var objects []*Document
	for _, d := range documents {
		var items *Document
		if strings.HasSuffix(d.Text("kind"), "List") {
			items = d.At("items")
		}
		if items == nil {
			objects = append(objects, d)
			continue
		}

		for _, item := range items.Members() {
			objects = append(objects, Objects([]*Document{item})...)
		}
	}
	return objects
}

// IsCanonical reports whether the JSON is known to be as [catalog.CanonicalJSON] gives it.
func (d *Document) IsCanonical() bool { return d.marks != nil }
