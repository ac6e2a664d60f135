package yamldoc

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/chandler-dev/chandler/catalog"
)

// A converter writes YAML nodes as canonical JSON.
type converter struct {
	file      string
	documents []*Document

	// json and marks belong to the document being written.
	json  []byte
	marks []mark

	aliasDepth int // how many aliases are being expanded
	expanded   int // roughly how many bytes aliases have added to the file
}

// document adds a document, unless it is empty.
func (c *converter) document(root *yaml.Node) error {
	if err := c.value(root, 0); err != nil {
		return err
	}
	if string(c.json) != "null" {
		c.documents = append(c.documents, &Document{
			JSON:  slices.Clip(c.json),
			Start: catalog.Position{File: c.file, Line: root.Line},
			marks: c.marks,
		})
	}

	// The next document uses what is left of the buffer.
	c.json = c.json[len(c.json):]
	c.marks = nil
	return nil
}

// mark records the line of the JSON that is written next, unless the last mark says the same.
func (c *converter) mark(line int, written string) {
	sameLine := len(c.marks) > 0 && c.marks[len(c.marks)-1].line == line
	if sameLine && written == "" {
		return
	}
	c.marks = append(c.marks, mark{offset: len(c.json), line: line, written: written})
}

// checkLimits is called on the way into a node. What an alias repeats counts toward maxExpansion.
func (c *converter) checkLimits(n *yaml.Node, depth int, aliased bool) error {
	const nodeCost = 32
	if aliased {
		c.expanded += nodeCost*(1+len(n.Content)) + len(n.Value)
	}

	if depth > maxDepth {
		fault := fmt.Sprintf("the document is nested more than %d levels deep", maxDepth)
		return faultAt(c.file, n.Line, fault, "look for an anchor that contains its own alias")
	}
	if c.expanded > maxExpansion {
		fault := fmt.Sprintf("the file's aliases expand to more than %d MiB", maxExpansion>>20)
		return faultAt(c.file, n.Line, fault, "look for anchors that repeat each other")
	}
	return nil
}

func (c *converter) value(n *yaml.Node, depth int) error {
	if err := c.checkLimits(n, depth, c.aliasDepth > 0); err != nil {
		return err
	}

	switch n.Kind {
	case yaml.AliasNode:
		c.aliasDepth++
		err := c.value(n.Alias, depth+1)
		c.aliasDepth--
		return err
	case yaml.MappingNode:
		return c.mapping(n, depth)
	case yaml.SequenceNode:
		return c.sequence(n, depth)
	default:
		c.scalar(n)
		return nil
	}
}

func (c *converter) sequence(n *yaml.Node, depth int) error {
	c.mark(n.Line, "")
	c.json = append(c.json, '[')
	for i, item := range n.Content {
		if i > 0 {
			c.json = append(c.json, ',')
		}
		if err := c.value(item, depth+1); err != nil {
			return err
		}
	}
	c.json = append(c.json, ']')
	return nil
}

func (c *converter) scalar(n *yaml.Node) {
	if literal, ok := jsonLiteral(n); ok {
		c.mark(n.Line, n.Value)
		c.json = append(c.json, literal...)
		return
	}
	c.mark(n.Line, "")
	c.quote(n.Value)
}

func (c *converter) quote(text string) {
	start := len(c.json)
	// The parser has checked that the text is UTF-8.
	c.json, _ = jsontext.AppendQuote(c.json, text)

	// Canonical JSON escapes these two separators. Looking for their first byte is much faster.
	if strings.IndexByte(text, 0xe2) >= 0 && strings.ContainsAny(text, "\u2028\u2029") {
		canonical, _ := catalog.CanonicalJSON(c.json[start:])
		c.json = append(c.json[:start], canonical...)
	}
}

// A member is a key of a mapping, with its value.
type member struct {
	key   string
	line  int
	value *yaml.Node
	// merged is set if a merge key ("<<") brought it in.
	merged bool
}

func (c *converter) mapping(n *yaml.Node, depth int) error {
	members, err := c.members(n, depth, false)
	if err != nil {
		return err
	}
	slices.SortStableFunc(members, func(a, b member) int { return cmp.Compare(a.key, b.key) })
	members = slices.CompactFunc(members, func(a, b member) bool { return a.key == b.key })

	c.mark(n.Line, "")
	c.json = append(c.json, '{')
	for i, m := range members {
		if i > 0 {
			c.json = append(c.json, ',')
		}
		c.mark(m.line, "")
		c.quote(m.key)
		c.json = append(c.json, ':')

		value := m.value
		if m.merged {
			// As an alias, it counts toward maxExpansion.
			value = &yaml.Node{Kind: yaml.AliasNode, Alias: value, Line: m.line}
		}
		if err := c.value(value, depth+1); err != nil {
			return err
		}
	}
	c.json = append(c.json, '}')
	return nil
}

// members lists a mapping's members in order of precedence. Of those with the same
// key, kubectl takes the last one written, and failing that the first one merged.
func (c *converter) members(n *yaml.Node, depth int, merged bool) ([]member, error) {
	members := make([]member, 0, len(n.Content)/2)
	var mergeSources []*yaml.Node
	for i := len(n.Content) - 2; i >= 0; i -= 2 {
		key := unalias(n.Content[i])
		value := n.Content[i+1]
		switch {
		case key.Kind != yaml.ScalarNode:
			return nil, faultAt(c.file, key.Line, "a key is a list or a mapping",
				`if this is a template's "{{ }}", render it first, or quote it`)
		case key.Tag == "!!merge" && unalias(value).Kind == yaml.SequenceNode:
			mergeSources = append(mergeSources, unalias(value).Content...)
		case key.Tag == "!!merge":
			mergeSources = append(mergeSources, value)
		default:
			members = append(members, member{
				key:    keyText(key),
				line:   key.Line,
				value:  value,
				merged: merged,
			})
		}
	}

	for _, source := range mergeSources {
		more, err := c.mergedMembers(unalias(source), depth)
		if err != nil {
			return nil, err
		}
		members = append(members, more...)
	}
	return members, nil
}

func (c *converter) mergedMembers(source *yaml.Node, depth int) ([]member, error) {
	if source.Kind != yaml.MappingNode {
		return nil, faultAt(c.file, source.Line, `"<<" merges something that is not a mapping`,
			"give it the alias of a mapping")
	}
	if err := c.checkLimits(source, depth, true); err != nil {
		return nil, err
	}
	return c.members(source, depth+1, true)
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// keyText returns a key as kubectl reads it, which for an unquoted yes is "true".
func keyText(key *yaml.Node) string {
	if literal, ok := jsonLiteral(key); ok {
		return literal
	}
	return key.Value
}

// jsonLiteral returns the JSON for a scalar that YAML 1.1, which Kubernetes reads, does not take as text.
func jsonLiteral(n *yaml.Node) (string, bool) {
	if isExplicitText(n) {
		return "", false
	}

	switch n.Value {
	case "", "~", "null", "Null", "NULL":
		return "null", true
	case "y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return "true", true
	case "n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return "false", true
	}
	mayBeNumber := strings.IndexByte("+-.0123456789", n.Value[0]) >= 0
	if !mayBeNumber {
		return "", false
	}
	return jsonNumber(n.Value)
}

// IsText reports whether Kubernetes reads a scalar as text, and not as a null, a number or a boolean.
func IsText(n *yaml.Node) bool {
	_, isLiteral := jsonLiteral(n)
	return !isLiteral
}

// isExplicitText reports whether a scalar's tag, quotes or block style make it text, whatever it holds.
func isExplicitText(n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle != 0 {
		return n.Tag == "!!str"
	}
	return n.Style != 0
}

var floatPattern = regexp.MustCompile(`^[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?$`)

func jsonNumber(text string) (string, bool) {
	digits := strings.ReplaceAll(text, "_", "")
	if integer, err := strconv.ParseInt(digits, 0, 64); err == nil {
		return strconv.FormatInt(integer, 10), true
	}
	if integer, err := strconv.ParseUint(digits, 0, 64); err == nil {
		return strconv.FormatUint(integer, 10), true
	}

	// Go reads more forms as floats than YAML does.
	float, err := strconv.ParseFloat(digits, 64)
	if err != nil || !floatPattern.MatchString(digits) || math.IsInf(float, 0) {
		return "", false
	}
	return jsontext.Float(float).String(), true
}
