package template

import (
	"bytes"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// names has the fields of OLM's own schemas that hold a name, so that decoding quotes one such as 4.10.
type names struct {
	Name           string `json:"name"`
	Package        string `json:"package"`
	DefaultChannel string `json:"defaultChannel"`
	Entries        []struct {
		Name      string   `json:"name"`
		Replaces  string   `json:"replaces"`
		Skips     []string `json:"skips"`
		SkipRange string   `json:"skipRange"`
		Reference struct {
			Name string `json:"name"`
		} `json:"reference"`
	} `json:"entries"`
}

// readEntries reads the entries as a file-based catalog in which each stands on the line that it has in the template.
func (t Template) readEntries(bundles Bundles) (*catalog.Catalog, catalog.Findings) {
	var text bytes.Buffer
	var findings catalog.Findings
	line := 1
	for _, entry := range t.At("entries").Members() {
		document, faults := t.readEntry(entry, bundles)
		findings = append(findings, faults...)
		for ; line < entry.Start.Line; line++ {
			text.WriteByte('\n')
		}
		text.Write(document)
	}

	c, faults := fbc.Parse(t.Start.File, text.Bytes())
	putBundlesIn(c, bundles)
	return c, append(findings, faults...)
}

// readEntry returns an entry as JSON on one line, or nothing if it has an error.
func (t Template) readEntry(entry *yamldoc.Document, bundles Bundles) ([]byte, catalog.Findings) {
	if t.isReference(entry) {
		return readReference(entry, bundles)
	}

	document := jsontext.Value(entry.JSON)
	findings := entry.ShortenedNumbers()
	switch entry.Text("schema") {
	case "olm.package", "olm.channel", "olm.deprecations":
		_, document, findings = yamldoc.Decode[names](entry, yamldoc.IgnoreUnknown)
		findings = append(findings, entry.At("properties").ShortenedNumbers()...)
	}
	compact := document.Clone()
	if findings.Err() != nil || compact.Compact() != nil {
		return nil, findings
	}
	return compact, findings
}

func readReference(entry *yamldoc.Document, bundles Bundles) ([]byte, catalog.Findings) {
	for _, key := range []string{"package", "properties", "relatedImages"} {
		if extra := entry.At(key); extra != nil && !isEmpty(extra) {
			fault := fmt.Sprintf("a bundle of a basic template cannot have %s, which comes from its image", key)
			return nil, catalog.Findings{errorAt(extra.Start, fault, "delete that")}
		}
	}
	if entry.Text("image") == "" {
		return nil, catalog.Findings{errorAt(entry.Start, "the bundle has no image", "name one, or a path as ./bundle")}
	}
	b, ok := bundles[entry.Text("image")]
	if !ok {
		// It could not be read, and that has been reported.
		return nil, nil
	}
	return standIn(b.Stored), nil
}

// isEmpty admits what opm writes for a field that it has cleared.
func isEmpty(d *yamldoc.Document) bool {
	text := string(d.JSON)
	return text == `""` || text == "null" || text == "[]"
}
