package yamledit

import (
	"slices"
	"strings"
)

// edit makes the value in the text say what want does, where that is not what base says. base may be nil.
func (f *File) edit(value, base, want *node) {
	if !f.editInPlace(value, base, want) {
		f.replace(nil, value, want)
	}
}

// editInPlace reports false, and changes nothing, if the value has to be replaced whole.
func (f *File) editInPlace(value, base, want *node) bool {
	isSame := base.equals(want)
	isComparable := base != nil && base.kind == want.kind && value.kind == want.kind
	switch {
	case want.kind == scalar:
		isUnquoted := value.kind == scalar && !value.isText && value.text != ""
		needsQuotes := isUnquoted && want.isText && value.text == want.text
		return isSame && !needsQuotes
	case !isComparable || len(value.children) == 0 || len(want.children) == 0:
		return isSame
	}

	var changes changes
	var ok bool
	if want.kind == mapping {
		changes, ok = f.compareMappings(value, base, want), true
	} else {
		changes, ok = compareLists(value, base, want)
	}
	// With no child that stays, there is nothing to hang the new ones on.
	if !ok || len(changes.removed) == len(value.children) {
		return isSame
	}

	for _, pair := range changes.kept {
		if !f.editInPlace(pair.value, pair.base, pair.want) {
			f.replace(value, pair.value, pair.want)
		}
	}
	if value.isFlow {
		f.rearrangeFlow(value, changes)
	} else {
		f.rearrangeBlock(value, changes)
	}
	return true
}

// changes says what becomes of a collection's children.
type changes struct {
	kept    []pair
	removed map[*node]bool
	// added has the new children, by the child that they follow. Those under nil come first.
	added map[*node][]*node
}

// A pair is a child in the text, with what it was taken to say and what it should.
type pair struct{ value, base, want *node }

func newChanges() changes { return changes{removed: map[*node]bool{}, added: map[*node][]*node{}} }

func (f *File) compareMappings(value, base, want *node) changes {
	c := newChanges()
	for _, old := range base.children {
		if child := value.child(old.key); child != nil && want.child(old.key) == nil {
			c.removed[child] = true
		}
	}

	var previous *node
	for _, wanted := range f.style.ordered(want) {
		child := value.child(wanted.key)
		old := base.child(wanted.key)
		switch {
		case want.child(wanted.key) != wanted:
			// The key is repeated, and only the last counts.
		case child != nil:
			c.kept = append(c.kept, pair{child, old, wanted})
			previous = child
		case !old.equals(wanted):
			c.added[previous] = append(c.added[previous], wanted)
		}
	}
	return c
}

// replace writes a value anew. parent is nil for a whole document.
func (f *File) replace(parent, value, want *node) {
	switch {
	case f.isJSON:
		f.splice(value.start, value.end, f.jsonLike(parent, value, want))
	case want.kind == scalar && value.kind == scalar && value.end > value.start && !strings.Contains(want.text, "\n"):
		f.splice(value.start, value.end, f.scalarLike(value, want))
	case value.inFlow || value.isFlow:
		f.splice(value.start, value.end, f.style.flow(want))
	case parent == nil:
		f.splice(value.start, value.end, f.style.block(want))
	default:
		f.replaceEntry(parent, value, want)
	}
}

// scalarLike keeps the quotes of the scalar that is replaced.
func (f *File) scalarLike(value, want *node) string {
	quoted := *want
	quoted.quote = value.quote
	if value.inFlow {
		return f.style.flow(&quoted)
	}
	return f.style.block(&quoted)
}

// replaceEntry writes a key or a dash again, with its value. A comment at the end of its line stays on the first.
func (f *File) replaceEntry(parent, value, want *node) {
	renamed := *want
	renamed.key = value.key
	first, rest, hasMore := strings.Cut(f.blockEntry(parent, &renamed), "\n")
	f.splice(value.lead, value.end, first)
	if hasMore {
		f.insertLines(value, rest)
	}
}

// blockEntry writes a child for a collection in block style, from its key or dash on.
func (f *File) blockEntry(parent, child *node) string {
	last := parent.children[len(parent.children)-1]
	if parent.kind == list && last.isFlow && child.kind != scalar {
		return "- " + f.style.flow(child)
	}
	alone := &node{kind: parent.kind, children: []*node{child}}
	return shifted(f.style.block(alone), column(f.text, last.lead))
}

// insertLines adds whole lines below the last one of a value.
func (f *File) insertLines(after *node, lines string) {
	at := nextLine(f.text, after.end)
	if f.text[at-1] == '\n' {
		f.insert(at, lines+"\n")
	} else {
		f.insert(at, "\n"+lines)
	}
}

// rearrangeBlock adds and removes the children of a collection in block style. Comments on lines of their own stay.
func (f *File) rearrangeBlock(parent *node, c changes) {
	first := parent.children[0]
	margin := strings.Repeat(" ", column(f.text, first.lead))
	firstKept := slices.IndexFunc(parent.children, func(child *node) bool { return !c.removed[child] })

	// The first child may share its line with the dash of the list above, and then the next one takes its place.
	removable := parent.children
	at := parent.children[firstKept].lead
	if firstKept > 0 && !beginsLine(f.text, first.lead) {
		f.splice(first.lead, at, "")
		removable = removable[firstKept:]
	}
	for _, child := range c.added[nil] {
		f.insert(at, f.blockEntry(parent, child)+"\n"+margin)
	}

	for _, existing := range removable {
		if c.removed[existing] {
			f.splice(lineStart(f.text, existing.lead), nextLine(f.text, existing.end), "")
		}
		for _, child := range c.added[existing] {
			f.insertLines(existing, margin+f.blockEntry(parent, child))
		}
	}
}
