// Package reference writes the pages of docs/reference, for the tests that generate them from the code.
package reference

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/chandler-dev/chandler/internal/must"
)

// A Page is Markdown that is being written.
type Page struct {
	text strings.Builder
}

// NewPage begins a page. source says where to edit what it shows.
func NewPage(title, source string) *Page {
	page := &Page{}
	fmt.Fprintf(&page.text, "<!-- make generate writes this page from %s. Do not edit it. -->\n", source)
	page.Paragraph("# " + title)
	return page
}

// Paragraph adds a heading, or some lines of Markdown.
func (p *Page) Paragraph(lines ...string) {
	fmt.Fprintf(&p.text, "\n%s\n", strings.Join(lines, "\n"))
}

// Table begins a table.
func (p *Page) Table(columns ...string) {
	p.text.WriteString("\n")
	p.Row(columns...)
	p.text.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
}

var cellEscapes = strings.NewReplacer("|", `\|`, "\n", " ")

// Row adds a row to the table.
func (p *Page) Row(cells ...string) {
	for _, cell := range cells {
		fmt.Fprintf(&p.text, "| %s ", cellEscapes.Replace(cell))
	}
	p.text.WriteString("|\n")
}

// Check fails the test unless a file holds the page. With update, it writes the file first.
func (p *Page) Check(t *testing.T, file string, update bool) {
	t.Helper()
	if update {
		must.Do(os.WriteFile(file, []byte(p.text.String()), 0o644))
	}
	stored := string(must.Get(os.ReadFile(file)))
	diff := cmp.Diff(stored, p.text.String())
	if diff != "" {
		t.Errorf("%s is stale; run make generate (-stored +current):\n%s", file, diff)
	}
}

// Code returns some words as code, with commas between them.
func Code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

var markupEscapes = strings.NewReplacer("*", `\*`, "<", `\<`, "~", `\~`, "$", `\$`)

// Plain returns text that is not Markdown, so that it shows as it is.
func Plain(text string) string { return markupEscapes.Replace(text) }
