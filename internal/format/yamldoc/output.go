package yamldoc

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
)

// An output collects the documents of a YAML file, as canonical JSON with marks. Both parsers write to one.
type output struct {
	file      string
	documents []*Document

	// json and marks hold all the documents, one after another.
	json  []byte
	marks []mark
	// start and firstMark are where the document being written begins in them.
	start, firstMark int

	// These are where sortMembers keeps a copy.
	spareJSON  []byte
	spareMarks []mark
}

// reset begins a file, in the memory of the last. It makes room for about what the text will need.
func (o *output) reset(file string, text []byte) {
	*o = output{
		file:       file,
		json:       slices.Grow(o.json[:0], len(text)*2/3),
		marks:      slices.Grow(o.marks[:0], min(bytes.Count(text, newline), len(text)/16)),
		spareJSON:  o.spareJSON,
		spareMarks: o.spareMarks,
	}
}

// endDocument adds what has been written since the last document, unless that is null.
func (o *output) endDocument(line int) {
	content := slices.Clip(o.json[o.start:])
	if string(content) != "null" {
		o.documents = append(o.documents, &Document{
			JSON:  content,
			Start: catalog.Position{File: o.file, Line: line},
			marks: slices.Clip(o.marks[o.firstMark:]),
			base:  o.start,
		})
	}
	o.start = len(o.json)
	o.firstMark = len(o.marks)
}

// addMark records the line of the JSON that is written next.
func (o *output) addMark(line int, written string) {
	o.marks = append(o.marks, mark{offset: len(o.json), line: line, written: written})
}

// markLine is [output.addMark], unless the last mark says the same.
func (o *output) markLine(line int) {
	sameLine := len(o.marks) > o.firstMark && o.marks[len(o.marks)-1].line == line
	if !sameLine {
		o.addMark(line, "")
	}
}

func (o *output) addByte(c byte) { o.json = append(o.json, c) }

// addLiteral writes a null, a boolean or a number, and remembers how the file has it.
func (o *output) addLiteral(line int, literal, written string) {
	o.addMark(line, written)
	o.json = append(o.json, literal...)
}

// addText writes a string.
func (o *output) addText(line int, text []byte) {
	o.markLine(line)
	start := len(o.json)
	// The parser has checked that the text is UTF-8.
	o.json, _ = jsontext.AppendQuote(o.json, text)

	// Canonical JSON escapes these two separators. Looking for their first byte is much faster.
	if bytes.IndexByte(text, 0xe2) >= 0 && bytes.ContainsAny(text, "\u2028\u2029") {
		canonical, _ := catalog.CanonicalJSON(o.json[start:])
		o.json = append(o.json[:start], canonical...)
	}
}

// A writtenMember is where a key and its value lie in an output. The key has a mark of its own.
type writtenMember struct {
	key                []byte
	start, end         int
	firstMark, endMark int
}

// sortMembers puts the members that end the output in the order of their keys. Of those with
// the same key it keeps the last, as kubectl does.
func (o *output) sortMembers(members []writtenMember) {
	if isInOrder(members) {
		return
	}
	first := members[0]
	o.spareJSON = append(o.spareJSON[:0], o.json[first.start:]...)
	o.spareMarks = append(o.spareMarks[:0], o.marks[first.firstMark:]...)
	o.json = o.json[:first.start]
	o.marks = o.marks[:first.firstMark]

	slices.SortFunc(members, func(a, b writtenMember) int {
		return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(b.start, a.start))
	})
	members = slices.CompactFunc(members, func(a, b writtenMember) bool { return bytes.Equal(a.key, b.key) })

	for i, m := range members {
		if i > 0 {
			o.addByte(',')
		}
		shift := len(o.json) - m.start
		o.json = append(o.json, o.spareJSON[m.start-first.start:m.end-first.start]...)
		for _, moved := range o.spareMarks[m.firstMark-first.firstMark : m.endMark-first.firstMark] {
			moved.offset += shift
			o.marks = append(o.marks, moved)
		}
	}
}

// isInOrder reports whether each key sorts after the one before, as most generators write them.
func isInOrder(members []writtenMember) bool {
	for i := 1; i < len(members); i++ {
		if bytes.Compare(members[i-1].key, members[i].key) >= 0 {
			return false
		}
	}
	return true
}
