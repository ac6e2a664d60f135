package web

import (
	"bytes"
	"html/template"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	goldhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

var converter = sync.OnceValue(func() goldmark.Markdown {
	return goldmark.New(
		goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.Linkify),
		// Authors do write HTML, so it is let through to the sanitiser.
		goldmark.WithRendererOptions(goldhtml.WithUnsafe()),
	)
})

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
	if isTooCostly(source) {
		return asPlainText(source), nil
	}
	var unsafe bytes.Buffer
	if err := converter().Convert([]byte(source), &unsafe); err != nil {
		return "", err
	}
	safe, err := confine(sanitiser().SanitizeReader(&unsafe))
	if err != nil {
		// It is nested too deeply.
		return asPlainText(source), nil //nolint:nilerr // The text is shown all the same.
	}
	return template.HTML(emptyLink.ReplaceAllString(safe, "")), nil
}

// isTooCostly looks at lines too, since the time to parse one can grow with the square of its length.
func isTooCostly(source string) bool {
	const maxSize, maxLine = 512 << 10, 8 << 10
	for line := range strings.Lines(source) {
		if len(line) > maxLine {
			return true
		}
	}
	return len(source) > maxSize
}

func asPlainText(source string) template.HTML {
	return template.HTML("<pre>" + template.HTMLEscapeString(source) + "</pre>")
}

// confine closes the elements that an author has left open, which would hide the rest of the page.
// It also puts the author's headings below the page's own, for those who navigate by them.
func confine(fragment *bytes.Buffer) (string, error) {
	container := &html.Node{Type: html.ElementNode, DataAtom: atom.Div, Data: "div"}
	nodes, err := html.ParseFragment(fragment, container)
	if err != nil {
		return "", err
	}
	for _, node := range nodes {
		container.AppendChild(node)
	}

	headings := []atom.Atom{atom.H1, atom.H2, atom.H4, atom.H5, atom.H6}
	for node := range container.Descendants() {
		if node.Type == html.ElementNode && slices.Contains(headings, node.DataAtom) {
			node.DataAtom = atom.H3
			node.Data = "h3"
		}
	}

	var confined strings.Builder
	for _, node := range nodes {
		if err := html.Render(&confined, node); err != nil {
			return "", err
		}
	}
	return confined.String(), nil
}

func isWebLink(uri string) bool {
	parsed, err := url.Parse(uri)
	if err != nil {
		return false
	}
	return parsed.Scheme == "https" || parsed.Scheme == "http"
}
