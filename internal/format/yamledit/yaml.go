package yamledit

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// parseYAML reads the document in a span of a text.
func parseYAML(text []byte, at span) (*node, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text[at.start:at.end], &document); err != nil {
		return nil, err
	}
	l := locator{text: text[:at.end], lines: lineOffsets(text, at)}
	return l.locate(document.Content[0], false), nil
}

// A locator finds where nodes end, since the library tells only where they begin.
type locator struct {
	text  []byte
	lines []int
}

var (
	// Anchors and tags stand before a value.
	anchorsAndTags = regexp.MustCompile(`\A(?:(?:&[\w-]+|![^\s,\]}]*)\s*)*`)
	doubleQuoted   = regexp.MustCompile(`(?s)\A"(?:[^"\\]|\\.)*"`)
	singleQuoted   = regexp.MustCompile(`\A'(?:[^']|'')*'`)
	blankLine      = regexp.MustCompile(`\A *\r?\n`)
	blockHeader    = regexp.MustCompile(`\A[|>][-+0-9]*`)
	// A collection in brackets ends at the first bracket after its last value that is in no comment.
	upToClosingBracket = regexp.MustCompile(`\A(?:#[^\n]*|[^#\]}])*[\]}]`)
)

func (l locator) offsetOf(n *yaml.Node) int {
	at := l.lines[min(n.Line, len(l.lines))-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRune(l.text[at:])
		at += size
	}
	return at
}

// after returns the offset after what a pattern matches at another.
func (l locator) after(pattern *regexp.Regexp, at int) int {
	return at + len(pattern.Find(l.text[at:]))
}

func (l locator) locate(source *yaml.Node, inFlow bool) *node {
	start := l.offsetOf(source)
	n := &node{span: span{start, start}, lead: start, inFlow: inFlow, isFlow: source.Style&yaml.FlowStyle != 0}
	switch source.Kind {
	case yaml.AliasNode:
		n.kind = alias
		n.end = start + len("*") + len(source.Value)
		n.text = source.Alias.Value
		return n
	case yaml.MappingNode:
		n.kind = mapping
		l.locateMembers(n, source)
	case yaml.SequenceNode:
		n.kind = list
		l.locateItems(n, source)
	default:
		l.locateScalar(n, source)
		return n
	}

	if len(n.children) > 0 {
		n.end = n.children[len(n.children)-1].end
	}
	if n.isFlow {
		n.end = l.after(upToClosingBracket, n.end)
	}
	return n
}

func (l locator) locateMembers(n *node, source *yaml.Node) {
	for i := 0; i < len(source.Content); i += 2 {
		value := l.locate(source.Content[i+1], n.isFlow)
		value.key = source.Content[i].Value
		value.lead = l.offsetOf(source.Content[i])
		n.children = append(n.children, value)
	}
}

var upToDash = regexp.MustCompile(`\A(?:\s|#[^\n]*|[&!]\S*)*`)

func (l locator) locateItems(n *node, source *yaml.Node) {
	previousEnd := n.start
	for _, item := range source.Content {
		value := l.locate(item, n.isFlow)
		if !n.isFlow {
			value.lead = l.after(upToDash, previousEnd)
		}
		previousEnd = value.end
		n.children = append(n.children, value)
	}
}

func (l locator) locateScalar(n *node, source *yaml.Node) {
	n.text = source.Value
	n.isText = yamldoc.IsText(source)
	if source.Value == "" && source.Style == 0 && source.Anchor == "" {
		return
	}

	content := l.after(anchorsAndTags, n.start)
	switch {
	case source.Style&yaml.DoubleQuotedStyle != 0:
		n.quote = '"'
		n.end = l.after(doubleQuoted, content)
	case source.Style&yaml.SingleQuotedStyle != 0:
		n.quote = '\''
		n.end = l.after(singleQuoted, content)
	case source.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0:
		n.end = l.afterWords(source.Value, content)
	default:
		n.end = l.afterBlockScalar(source.Value, content)
	}
}

func (l locator) afterBlockScalar(value string, start int) int {
	header := blockHeader.Find(l.text[start:])
	end := start + len(header)
	if strings.TrimSpace(value) != "" {
		end = l.afterWords(value, nextLine(l.text, start))
	}

	// With a plus, the blank lines below are part of it.
	for bytes.Contains(header, []byte("+")) && blankLine.Match(l.text[nextLine(l.text, end):]) {
		end = nextLine(l.text, end)
	}
	return end
}

// afterWords finds the end of a scalar that has no escapes, and so differs from its text only in white space.
func (l locator) afterWords(value string, at int) int {
	for word := range strings.FieldsSeq(value) {
		offset := bytes.Index(l.text[at:], []byte(word))
		if offset < 0 {
			break
		}
		at += offset + len(word)
	}
	return at
}
