package describe

import (
	"html"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

var markdownParser = sync.OnceValue(goldmark.DefaultParser)

// synopsis returns the start of the first paragraph that has any words, without its markup.
func synopsis(markdown string) string {
	const (
		limit = 240
		// maxRead leaves room for the badges that many descriptions begin with.
		maxRead = 8 << 10
	)
	// Markdown would take an indented start for code.
	markdown = strings.TrimSpace(markdown)
	source := []byte(markdown[:min(len(markdown), maxRead)])
	paragraph := strings.ToValidUTF8(firstParagraph(markdownParser().Parse(text.NewReader(source)), source), "")
	if len(paragraph) <= limit {
		return paragraph
	}
	start := paragraph[:limit]
	if endOfWord := strings.LastIndex(start, " "); endOfWord > 0 {
		start = start[:endOfWord]
	}
	return strings.ToValidUTF8(start, "") + "…"
}

func firstParagraph(node ast.Node, source []byte) string {
	if node.Kind() == ast.KindParagraph || node.Kind() == ast.KindTextBlock {
		var plain strings.Builder
		writePlain(&plain, node, source)
		return strings.Join(strings.Fields(plain.String()), " ")
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		if paragraph := firstParagraph(child, source); paragraph != "" {
			return paragraph
		}
	}
	return ""
}

// writePlain writes the words of some inline Markdown. Images and HTML tags have none.
func writePlain(plain *strings.Builder, node ast.Node, source []byte) {
	switch node := node.(type) {
	case *ast.Image:
	case *ast.RawHTML:
		plain.WriteByte(' ')
	case *ast.AutoLink:
		plain.Write(node.Label(source))
	case *ast.Text:
		plain.WriteString(html.UnescapeString(string(util.UnescapePunctuations(node.Value(source)))))
		if node.SoftLineBreak() || node.HardLineBreak() {
			plain.WriteByte(' ')
		}
	default:
		for child := node.FirstChild(); child != nil; child = child.NextSibling() {
			writePlain(plain, child, source)
		}
	}
}
