package yamledit

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

type kind int

const (
	scalar kind = iota
	mapping
	list
	// An alias can only be replaced whole.
	alias
)

// A node is a value, and where it lies in its text.
type node struct {
	span
	kind kind
	// lead is where the value's key or dash begins. Where it has neither, that is its start.
	lead int
	// key is set on the values of a mapping.
	key      string
	children []*node
	// isFlow is set on a collection in brackets, and inFlow on what it holds. All JSON is so.
	isFlow, inFlow bool

	// text is a scalar as it was written, without quotes.
	text string
	// isText is false for a null, a number and a boolean.
	isText bool
	// quote is the character that a scalar is in, if any.
	quote byte
	// raw is set on a node that was read from JSON.
	raw []byte
}

// child returns the value of a key, whatever its case, or nil. As in kubectl, the last of several counts.
func (n *node) child(key string) *node {
	if n == nil || n.kind != mapping {
		return nil
	}
	var found *node
	for _, c := range n.children {
		isBetter := c.key == key || found == nil || found.key != key
		if strings.EqualFold(c.key, key) && isBetter {
			found = c
		}
	}
	return found
}

// textAt returns the scalar below some keys, or nothing.
func (n *node) textAt(keys ...string) string {
	for _, key := range keys {
		n = n.child(key)
	}
	if n == nil {
		return ""
	}
	return n.text
}

// equals compares two nodes that were read from JSON. Either may be nil.
func (n *node) equals(other *node) bool {
	if n == nil || other == nil {
		return n == other
	}
	return bytes.Equal(n.raw, other.raw)
}

// parseJSON reads one value. offset is where data lies in its file.
func parseJSON(data []byte, offset int) (*node, error) {
	p := jsonParser{
		data:    data,
		offset:  offset,
		decoder: jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true)),
	}
	return p.value()
}

type jsonParser struct {
	data    []byte
	offset  int
	decoder *jsontext.Decoder
}

// next returns where in the data the next token begins.
func (p jsonParser) next() int {
	rest := bytes.TrimLeft(p.data[p.decoder.InputOffset():], " \t\r\n,:")
	return len(p.data) - len(rest)
}

func (p jsonParser) value() (*node, error) {
	start := p.next()
	token, err := p.decoder.ReadToken()
	if err != nil {
		return nil, err
	}

	n := &node{inFlow: true, isFlow: true}
	switch token.Kind() {
	case '{':
		n.kind = mapping
		err = p.readChildren(n)
	case '[':
		n.kind = list
		err = p.readChildren(n)
	default:
		n.text = token.String()
		n.isText = token.Kind() == '"'
	}
	if err != nil {
		return nil, err
	}

	end := int(p.decoder.InputOffset())
	n.raw = p.data[start:end]
	n.span = span{p.offset + start, p.offset + end}
	n.lead = n.start
	return n, nil
}

func (p jsonParser) readChildren(n *node) error {
	for p.decoder.PeekKind() != '}' && p.decoder.PeekKind() != ']' {
		lead := p.offset + p.next()
		var key string
		if n.kind == mapping {
			token, err := p.decoder.ReadToken()
			if err != nil {
				return err
			}
			key = token.String()
		}

		child, err := p.value()
		if err != nil {
			return err
		}
		child.lead = lead
		child.key = key
		n.children = append(n.children, child)
	}
	_, err := p.decoder.ReadToken()
	return err
}
