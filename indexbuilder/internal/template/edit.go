package template

import (
	"encoding/json"
	"errors"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/format/yamledit"
)

// An Editor changes the text of a template, and keeps its comments and its style.
type Editor struct {
	Template
	Text    []byte
	Bundles Bundles
}

var errAnchors = errors.New("the template cannot be changed in place, so nothing was written; " +
	"if the part to change has an anchor, an alias or a merge key, write that out in full")

// An Edited template is a new text, and what that says.
type Edited struct {
	Template
	Text []byte
}

// A Change is an edit of a catalog.
type Change func(*catalog.Catalog) (*catalog.Catalog, catalog.Findings, error)

// ChangeEntries edits a template that is not a semver one, as if its entries were a catalog.
func (e Editor) ChangeEntries(change Change) (Edited, catalog.Findings, error) {
	before, _ := e.readEntries(e.Bundles)
	repaired, _ := before.Repair()
	after, findings, err := change(repaired)
	if err != nil {
		return Edited{}, findings, err
	}

	base, err := e.entriesOf(before)
	if err != nil {
		return Edited{}, findings, err
	}
	want, err := e.entriesOf(after)
	if err != nil {
		return Edited{}, findings, err
	}
	edited, err := e.rewrite(base, want)
	if err != nil {
		return Edited{}, findings, err
	}

	written, _ := edited.readEntries(e.Bundles)
	if written, _ = written.Repair(); written.Digest() != after.Digest() {
		return Edited{}, findings, errAnchors
	}
	return edited, findings, nil
}

type entryList struct {
	Entries []json.RawMessage `json:"entries"`
}

// entriesOf returns the template's entries, as they are for a catalog.
func (e Editor) entriesOf(c *catalog.Catalog) ([]byte, error) {
	list := entryList{Entries: []json.RawMessage{}}
	references := map[string][]byte{}
	for _, entry := range e.At("entries").Members() {
		if e.isReference(entry) {
			b := e.Bundles[entry.Text("image")].Stored
			references[b.Package+"/"+b.Name] = entry.JSON
		}
		// A catalog keeps no trace of one that deprecates nothing.
		if entry.Text("schema") == "olm.deprecations" && entry.At("entries", "0") == nil && !deprecates(c, entry) {
			list.Entries = append(list.Entries, entry.JSON)
		}
	}

	for d := range fbc.Documents(c) {
		content, isReference := references[d.Package+"/"+d.Name]
		if !isReference || d.Schema != schemaBundle {
			var err error
			content, err = d.JSON()
			if err != nil {
				return nil, err
			}
		}
		list.Entries = append(list.Entries, content)
	}
	return json.Marshal(list)
}

// deprecates reports whether a catalog has deprecations for an entry's package.
func deprecates(c *catalog.Catalog, entry *yamldoc.Document) bool {
	for d := range fbc.Documents(c) {
		if d.Schema == entry.Text("schema") && d.Package == entry.Text("package") {
			return true
		}
	}
	return false
}

func (e Editor) rewrite(base, want []byte) (Edited, error) {
	file, err := yamledit.Open(e.Start.File, e.Text)
	if err != nil {
		return Edited{}, err
	}
	if err := file.Change(0, base, want); err != nil {
		return Edited{}, errors.Join(errAnchors, err)
	}
	text := file.Bytes()
	documents, err := yamldoc.Parse(e.Start.File, text)
	if err != nil {
		return Edited{}, errAnchors
	}
	return Edited{Template: Template{documents[0]}, Text: text}, nil
}
