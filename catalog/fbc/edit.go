package fbc

import (
	"bytes"
	"errors"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/format/yamledit"
)

// editText changes a file that holds some documents into one that holds others, in as few lines as it can.
// With repair, it also mends those that stay.
func editText(name string, data []byte, old, wanted []Document, repair bool) ([]byte, error) {
	file, err := yamledit.Open(name, data)
	if errors.Is(err, yamledit.ErrEmpty) {
		return appendDocuments(data, wanted, formatOf(name))
	}
	if err != nil {
		return nil, err
	}

	oldByID := byID(old)
	wantedByID := byID(wanted)
	indexes := map[documentID]int{}
	for i, d := range file.Documents {
		id := idOf(d)
		want, isWanted := wantedByID[id]
		if _, isRepeated := indexes[id]; !isWanted || isRepeated && isKnownSchema(id.schema) {
			file.Remove(i)
			continue
		}
		indexes[id] = i
		if err := changeDocument(file, i, oldByID[id], want, repair); err != nil {
			return nil, errors.Join(cannotEdit(name), err)
		}
	}

	// A new document follows the one before it in opm's order. With none before it, it goes last.
	previous := len(file.Documents) - 1
	for _, d := range wanted {
		if i, ok := indexes[d.id()]; ok {
			previous = i
			continue
		}
		content, err := d.JSON()
		if err != nil {
			return nil, err
		}
		if err := file.InsertAfter(previous, content); err != nil {
			return nil, err
		}
	}
	return file.Bytes(), nil
}

// appendDocuments is for a file that has only comments.
func appendDocuments(data []byte, documents []Document, format Format) ([]byte, error) {
	text := bytes.NewBuffer(data)
	if len(data) > 0 && !bytes.HasSuffix(data, []byte("\n")) {
		text.WriteString("\n")
	}
	err := writeDocuments(text, slices.Values(documents), format)
	return text.Bytes(), err
}

func byID(documents []Document) map[documentID]Document {
	found := map[documentID]Document{}
	for _, d := range documents {
		found[d.id()] = d
	}
	return found
}

// idOf returns the ID that a document of a file has once it is read.
func idOf(d *yamldoc.Document) documentID {
	id := documentID{schema: d.Text("schema"), pkg: d.Text("package"), name: d.Text("name")}
	switch id.schema {
	case schemaPackage:
		id.pkg = ""
	case schemaDeprecations:
		id.name = ""
	case schemaChannel, schemaBundle:
	default:
		// Reading has shown that it is valid.
		content, _ := catalog.CanonicalJSON(d.JSON)
		id.content = string(content)
	}
	return id
}

// changeDocument takes the zero document for old if the model kept nothing of it.
func changeDocument(file *yamledit.File, index int, old, want Document, repair bool) error {
	base := file.Documents[index].JSON
	if old.encode != nil {
		var err error
		base, err = old.JSON()
		if err != nil {
			return err
		}
	}
	content, err := want.JSON()
	if err != nil {
		return err
	}
	if bytes.Equal(base, content) && !repair {
		return nil
	}
	return file.Change(index, base, content)
}
