package yamledit

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/must"
)

// A style is how a file writes its values.
type style struct {
	// indent is one level of indentation. It is empty for JSON with a document on each line.
	indent string
	// indentsLists is set if a list's dashes stand further in than its key.
	indentsLists bool
	// sortsKeys is set if keys go by the alphabet, as opm writes YAML.
	sortsKeys bool
}

// styleSample is how much of a file its style is judged by.
const styleSample = 1 << 20

// restOfLine also matches the comments and blank lines below.
const restOfLine = `(?: *(?:#.*)?\r?\n)+`

var (
	firstIndent   = regexp.MustCompile(`\n([ \t]+)\S`)
	nestedMapping = regexp.MustCompile(`(?m)^\w+:` + restOfLine + `( +)[^#\s]`)
	nestedList    = regexp.MustCompile(`(?m)^( *)\w+:` + restOfLine + `( *)- `)
	firstKey      = regexp.MustCompile(`(?m)^(\w+):`)
)

func jsonStyle(document []byte) style {
	if match := firstIndent.FindSubmatch(document); match != nil {
		return style{indent: string(match[1])}
	}
	return style{}
}

func yamlStyle(text []byte) style {
	text = text[:min(len(text), styleSample)]
	s := style{indent: "  "}
	if match := nestedMapping.FindSubmatch(text); match != nil {
		s.indent = string(match[1])
	}
	if match := nestedList.FindSubmatch(text); match != nil {
		s.indentsLists = len(match[2]) > len(match[1])
	}
	// People begin with what a document is.
	if match := firstKey.FindSubmatch(text); match != nil {
		s.sortsKeys = !strings.EqualFold(string(match[1]), "schema")
	}
	return s
}

// ordered returns the children of a value, in the order to write them.
func (s style) ordered(value *node) []*node {
	if value.kind != mapping || !s.sortsKeys {
		return value.children
	}
	byKey := func(a, b *node) int { return cmp.Compare(a.key, b.key) }
	return slices.SortedStableFunc(slices.Values(value.children), byKey)
}

// json writes a value whose first line has been indented by prefix.
func (s style) json(value *node, prefix string) string {
	text := jsontext.Value(bytes.Clone(value.raw))
	if s.indent != "" {
		// The value has been parsed, so it is valid.
		must.Do(text.Indent(jsontext.WithIndent(s.indent), jsontext.WithIndentPrefix(prefix)))
	}
	return string(text)
}

// block writes a value as YAML in block style, from the margin, with no line break at its end.
func (s style) block(value *node) string { return s.encode(s.toYAML(value, false)) }

// flow writes a value as YAML on one line, fit to stand in brackets.
func (s style) flow(value *node) string {
	wrapper := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{s.toYAML(value, true)}}
	text := s.encode(wrapper)
	return text[len("[") : len(text)-len("]")]
}

func (s style) encode(value *yaml.Node) string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(len(s.indent))
	if !s.indentsLists {
		encoder.CompactSeqIndent()
	}
	// These fail only if the writer does, or for a node that toYAML does not make.
	must.Do(encoder.Encode(value))
	must.Do(encoder.Close())
	return strings.TrimSuffix(text.String(), "\n")
}

func (s style) toYAML(value *node, isFlow bool) *yaml.Node {
	if value.kind == scalar && value.isText {
		return textNode(value.text, value.quote)
	}
	if value.kind == scalar {
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.text}
	}

	converted := &yaml.Node{Kind: yaml.SequenceNode}
	if value.kind == mapping {
		converted.Kind = yaml.MappingNode
	}
	for _, child := range s.ordered(value) {
		if value.kind == mapping {
			converted.Content = append(converted.Content, textNode(child.key, 0))
		}
		item := s.toYAML(child, isFlow)
		if isFlow && item.Style == yaml.LiteralStyle {
			item.Style = yaml.DoubleQuotedStyle
		}
		converted.Content = append(converted.Content, item)
	}
	if isFlow {
		converted.Style = yaml.FlowStyle
	}
	return converted
}

// oddSpace matches text that would not read back the same from a block that is moved in, or gets other line endings.
var oddSpace = regexp.MustCompile(`\A\s|\n\n\z|[\r\x{85}\x{2028}\x{2029}]`)

// textNode returns text in the quotes that are asked for, if any, and else as plainly as it can be written.
func textNode(text string, quote byte) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
	hasLines := strings.Contains(text, "\n")
	switch {
	case oddSpace.MatchString(text):
		n.Style = yaml.DoubleQuotedStyle
	case quote == '\'' && !hasLines:
		n.Style = yaml.SingleQuotedStyle
	case quote != 0 || !yamldoc.IsText(n):
		n.Style = yaml.DoubleQuotedStyle
	case hasLines:
		n.Style = yaml.LiteralStyle
	}
	return n
}

// shifted moves every line of a text but the first in by some columns. Empty lines stay empty.
func shifted(text string, columns int) string {
	lines := strings.Split(text, "\n")
	for i := 1; i < len(lines); i++ {
		if lines[i] != "" {
			lines[i] = strings.Repeat(" ", columns) + lines[i]
		}
	}
	return strings.Join(lines, "\n")
}
