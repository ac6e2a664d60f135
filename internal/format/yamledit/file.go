// Package yamledit changes the documents of a YAML or JSON file, and leaves every byte that it need not change:
// comments, order, quotes, indentation and line endings. What it adds follows the style of what is there.
//
// It does not follow anchors, so the caller has to read the result back, and check it.
package yamledit

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// A File collects the changes to one text. Documents are named by their index in [File.Documents].
type File struct {
	// Documents are as they were read.
	Documents []*yamldoc.Document

	text []byte
	// spans says where each document lies. In YAML, that begins at its marker.
	spans   []span
	isJSON  bool
	style   style
	splices []splice
}

// A span is a range of bytes.
type span struct{ start, end int }

// A splice puts new text in the place of a span.
type splice struct {
	span
	text string
}

// Open reads a file that has at least one document. The result will be plain UTF-8.
func Open(name string, data []byte) (*File, error) {
	text, err := yamldoc.ToUTF8(name, data)
	if err != nil {
		return nil, err
	}
	documents, err := yamldoc.Parse(name, text)
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, ErrEmpty
	}

	f := &File{Documents: documents, text: text, isJSON: !documents[0].IsCanonical()}
	if f.isJSON {
		f.spans = jsonSpans(text, documents)
		f.style = jsonStyle(documents[0].JSON)
		return f, nil
	}
	f.spans = yamlSpans(text, documents)
	f.style = yamlStyle(text)
	return f, nil
}

// Change edits a document in just the ways in which want differs from base. Both are JSON, encoded alike.
// base is what the caller took the document to say. It may lack keys, which then stay as they are.
//
// A number or a boolean that stands where want has text is put in quotes.
func (f *File) Change(index int, base, want []byte) error {
	root, err := f.parse(index)
	if err != nil {
		return err
	}
	baseValue, err := parseJSON(base, 0)
	if err != nil {
		return err
	}
	wantValue, err := parseJSON(want, 0)
	if err != nil {
		return err
	}
	f.edit(root, baseValue, wantValue)
	return nil
}

func (f *File) parse(index int) (*node, error) {
	at := f.spans[index]
	if f.isJSON {
		return parseJSON(f.text[at.start:at.end], at.start)
	}
	return parseYAML(f.text, at)
}

// Remove takes out a document, with the comments inside it.
func (f *File) Remove(index int) { f.splices = append(f.splices, splice{span: f.lines(index)}) }

// InsertAfter adds a document, which is given as JSON. Several after the same one keep their order.
func (f *File) InsertAfter(index int, document []byte) error {
	value, err := parseJSON(document, 0)
	if err != nil {
		return err
	}
	text := "---\n" + f.style.block(value)
	if f.isJSON {
		text = f.style.json(value, "")
	}

	end := f.lines(index).end
	if f.text[end-1] == '\n' {
		f.insert(end, text+"\n")
	} else {
		f.insert(end, "\n"+text)
	}
	return nil
}

// lines returns the span of a document, with the end of its last line if nothing else is on that.
func (f *File) lines(index int) span {
	at := f.spans[index]
	if !f.isJSON {
		return at
	}
	if end := nextLine(f.text, at.end); len(bytes.TrimSpace(f.text[at.end:end])) == 0 {
		at.end = end
	}
	return at
}

func (f *File) insert(at int, text string) { f.splice(at, at, text) }

func (f *File) splice(start, end int, text string) {
	f.splices = append(f.splices, splice{span{start, end}, text})
}

// Bytes returns the text with all the changes.
func (f *File) Bytes() []byte {
	// An insertion goes before a removal that begins at the same place.
	slices.SortStableFunc(f.splices, func(a, b splice) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end))
	})
	lineEnd := []byte("\n")
	if bytes.HasSuffix(f.text[:nextLine(f.text, 0)], []byte("\r\n")) {
		lineEnd = []byte("\r\n")
	}

	var result bytes.Buffer
	copied := 0
	for _, s := range f.splices {
		result.Write(f.text[copied:max(copied, s.start)])
		result.Write(bytes.ReplaceAll([]byte(s.text), []byte("\n"), lineEnd))
		copied = max(copied, s.end)
	}
	result.Write(f.text[copied:])
	return result.Bytes()
}
