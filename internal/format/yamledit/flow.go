package yamledit

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

var (
	// afterChild is a comma, and then a comment or a line break if the line ends there.
	afterChild = regexp.MustCompile(`\A[ \t]*,?[ \t]*(?:(?:#[^\n]*)?\r?\n)?`)
	comma      = regexp.MustCompile(`\A\s*,`)
)

// rearrangeFlow adds and removes the children of a collection in brackets.
func (f *File) rearrangeFlow(parent *node, c changes) {
	kept := slices.DeleteFunc(slices.Clone(parent.children), func(child *node) bool { return c.removed[child] })
	lastKept := kept[len(kept)-1]
	last := parent.children[len(parent.children)-1]

	for _, child := range c.added[nil] {
		f.insert(kept[0].lead, f.flowEntry(parent, kept[0], child)+f.separator(parent, kept[0]))
	}
	for _, existing := range parent.children {
		if c.removed[existing] {
			f.removeFromFlow(existing)
		}
		f.addToFlow(parent, existing, c.added[existing])
	}

	// What has become the last child loses its comma, unless the old one had one too.
	if last != lastKept && !comma.Match(f.text[last.end:]) {
		f.dropComma(parent, lastKept)
	}
}

// addToFlow puts new children after one that is there. The comma that followed that one then follows them.
func (f *File) addToFlow(parent, existing *node, added []*node) {
	for _, child := range added {
		f.insert(existing.end, f.separator(parent, existing)+f.flowEntry(parent, existing, child))
	}
}

func (f *File) removeFromFlow(child *node) {
	rest := afterChild.Find(f.text[child.end:])
	if !bytes.HasSuffix(rest, []byte("\n")) {
		f.splice(child.lead, child.end+len(rest), "")
		return
	}
	if beginsLine(f.text, child.lead) {
		f.splice(lineStart(f.text, child.lead), child.end+len(rest), "")
		return
	}
	f.splice(child.lead, child.end+len(comma.Find(rest)), "")
}

func (f *File) dropComma(parent, child *node) {
	length := len(comma.Find(f.text[child.end:]))
	next := parent.children[slices.Index(parent.children, child)+1]
	if !beginsLine(f.text, next.lead) {
		length = next.lead - child.end
	}
	f.splice(child.end, child.end+length, "")
}

// separator returns what stands between two children, going by one that is there.
func (f *File) separator(parent, like *node) string {
	switch {
	case beginsLine(f.text, like.lead):
		return ",\n" + indentation(f.text, like.lead)
	case f.isJSON && !bytes.Contains(parent.raw, []byte(`", `)) && !bytes.Contains(parent.raw, []byte(`": `)):
		return ","
	default:
		return ", "
	}
}

// flowEntry writes a new child, with its key if it has one.
func (f *File) flowEntry(parent, like, child *node) string {
	if !f.isJSON {
		text := f.style.flow(&node{kind: parent.kind, children: []*node{child}})
		return text[len("[") : len(text)-len("]")]
	}

	text := f.jsonLike(parent, like, child)
	if parent.kind == list {
		return text
	}
	// The key has been parsed, so it is valid.
	key, _ := jsontext.AppendQuote(nil, child.key)
	if f.separator(parent, like) == "," {
		return string(key) + ":" + text
	}
	return string(key) + ": " + text
}

// jsonLike writes a value on one line if its place, or the value that it is like, is on one.
func (f *File) jsonLike(parent, like, value *node) string {
	isCompactItem := parent != nil && parent.kind == list && len(like.children) > 0 && f.isOnOneLine(like)
	if isCompactItem || parent != nil && f.isOnOneLine(parent) {
		return string(value.raw)
	}
	return f.style.json(value, indentation(f.text, like.lead))
}

func (f *File) isOnOneLine(n *node) bool { return !bytes.Contains(f.text[n.start:n.end], []byte("\n")) }
