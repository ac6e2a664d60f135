package annotate_test

import (
	"bytes"
	"html"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/xeipuuv/gojsonschema"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/cmd/chandler/internal/annotate"
	"github.com/chandler-dev/chandler/internal/must"
)

const hostile = "a | b\n::error::x <img src=x> [link](https://x.example) www.x.example *bold* `code` @team #1 100%"

var (
	inFile  = catalog.Position{File: "./a b,c:d.yaml", Line: 3}
	inImage = catalog.Position{File: "docker://x.example/a"}
)

var annotations = []annotate.Annotation{
	{Level: annotate.Error, Rule: "validate", Position: inFile, Message: hostile},
	{Level: annotate.Note, Rule: "images", Position: inImage, Message: "Pulled."},
	{Level: annotate.Warning, Rule: "validate", Subject: "a.v1", Message: "Nowhere."},
}

// sarifSchema returns the schema of OASIS, which the library holds in a constant that it does not export.
func sarifSchema() gojsonschema.JSONLoader {
	const library = "github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	dir := must.Get(exec.Command("go", "list", "-f", "{{.Dir}}", library).Output())
	source := string(must.Get(os.ReadFile(strings.TrimSpace(string(dir)) + "/schema.go")))
	return gojsonschema.NewStringLoader(source[strings.Index(source, "`")+1 : strings.LastIndex(source, "`")])
}

func TestSARIFPassesItsSchema(t *testing.T) {
	schema := must.Get(gojsonschema.NewSchema(sarifSchema()))
	for _, some := range [][]annotate.Annotation{nil, annotations} {
		var text bytes.Buffer
		must.Do(annotate.WriteSARIF(&text, some))
		if result := must.Get(schema.Validate(gojsonschema.NewBytesLoader(text.Bytes()))); !result.Valid() {
			t.Errorf("%v in:\n%s", result.Errors(), &text)
		}
		if results := must.Get(sarif.FromBytes(text.Bytes())).Runs[0].Results; len(results) != len(some) {
			t.Errorf("a reader finds %d results", len(results))
		}
	}
}

func TestEachGitHubAnnotationIsOneLine(t *testing.T) {
	var text strings.Builder
	annotate.WriteGitHub(&text, annotations)
	want := "::error title=validate,file=a b%2Cc%3Ad.yaml,line=3::" +
		strings.NewReplacer("%", "%25", "\n", "%0A").Replace(hostile) + "\n" +
		"::notice title=images::docker://x.example/a: Pulled.\n" +
		"::warning title=validate::a.v1: Nowhere.\n"
	if text.String() != want {
		t.Errorf("got:\n%s", &text)
	}
}

func TestTextStaysTextInMarkdown(t *testing.T) {
	var text, page bytes.Buffer
	annotate.WriteTable(&text, [][]string{{"Heading"}, {hostile}})
	must.Do(goldmark.New(goldmark.WithExtensions(extension.GFM)).Convert(text.Bytes(), &page))

	_, cell, _ := strings.Cut(page.String(), "<td>")
	cell, _, _ = strings.Cut(cell, "</td>")
	shown := html.UnescapeString(strings.ReplaceAll(cell, "\u2060", ""))
	if strings.Contains(cell, "<") || shown != strings.ReplaceAll(hostile, "\n", " ") {
		t.Errorf("the cell is %s", cell)
	}
}
