package fbc

import (
	"bufio"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
)

// A Format is a way to write documents.
type Format string

// The formats. Each is also its files' usual extension.
const (
	JSON Format = "json"
	YAML Format = "yaml"
)

// Write writes the whole catalog as one stream.
func Write(w io.Writer, c *catalog.Catalog, format Format) error {
	return writeDocuments(w, Documents(c), format)
}

func writeDocuments(w io.Writer, documents iter.Seq[Document], format Format) error {
	buffered := bufio.NewWriterSize(w, 64<<10)
	encoder := jsontext.NewEncoder(buffered,
		jsontext.WithIndent("    "),
		jsontext.AllowDuplicateNames(true),
		jsontext.PreserveRawStrings(true),
	)
	for d := range documents {
		data, err := d.JSON()
		if err != nil {
			return err
		}
		if format == YAML {
			err = writeYAML(buffered, data)
		} else {
			err = encoder.WriteValue(data)
		}
		if err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func writeYAML(w io.Writer, document []byte) error {
	converted, err := yamlout.FromJSON(document)
	if err != nil {
		return err
	}
	_, err = w.Write(append([]byte("---\n"), converted...))
	return err
}
