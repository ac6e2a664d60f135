package web

import (
	"bytes"
	"html/template"
	"net/url"
	"regexp"
	"sync"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

var converter = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.Linkify),
		goldmark.WithParserOptions(parser.WithASTTransformers(util.Prioritized(subheadings{}, 0))),
		// Authors do write HTML, so it is let through to the sanitiser.
		goldmark.WithRendererOptions(html.WithUnsafe()),
	)
})

// subheadings puts an author's headings below the page's own, for those who navigate by them.
type subheadings struct{}

func (subheadings) Transform(document *ast.Document, _ text.Reader, _ parser.Context) {
	// The function returns no error.
	_ = ast.Walk(document, func(node ast.Node, _ bool) (ast.WalkStatus, error) {
		if heading, ok := node.(*ast.Heading); ok {
			heading.Level = 3
		}
		return ast.WalkContinue, nil
	})
}

// emptyLink is what a badge leaves, once its image is gone. It could be reached by keyboard, but not seen.
var emptyLink = regexp.MustCompile(`<a [^>]*>\s*</a>`)

var sanitiser = sync.OnceValue(func() *bluemonday.Policy {
	policy := bluemonday.NewPolicy()
	// Images are left out, because they would load from elsewhere.
	policy.AllowElements(
		"h1", "h2", "h3", "h4", "h5", "h6", "p", "br", "hr", "blockquote", "pre", "details", "summary",
		"code", "em", "i", "strong", "b", "del",
		"ul", "ol", "li",
		"table", "thead", "tbody", "tr", "th", "td",
	)
	policy.AllowAttrs("href").OnElements("a")
	policy.AllowURLSchemes("http", "https", "mailto")
	policy.RequireNoReferrerOnLinks(true)
	return policy
})

func markdown(source string) (template.HTML, error) {
	var unsafe bytes.Buffer
	if err := converter().Convert([]byte(source), &unsafe); err != nil {
		return "", err
	}
	safe := sanitiser().SanitizeReader(&unsafe)
	return template.HTML(emptyLink.ReplaceAllString(safe.String(), "")), nil
}

func isWebLink(uri string) bool {
	parsed, err := url.Parse(uri)
	if err != nil {
		return false
	}
	return parsed.Scheme == "https" || parsed.Scheme == "http"
}
