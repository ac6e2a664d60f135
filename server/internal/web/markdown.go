package web

import (
	"bytes"
	"html/template"
	"net/url"
	"sync"

	"github.com/microcosm-cc/bluemonday"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
)

var (
	// Authors do write HTML, so it is let through to the sanitiser.
	converter = sync.OnceValue(func() goldmark.Markdown {
		return goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.Linkify), goldmark.WithRendererOptions(html.WithUnsafe()))
	})
	// Images are left out, because they would load from elsewhere.
	sanitiser = sync.OnceValue(func() *bluemonday.Policy {
		return bluemonday.NewPolicy().
			AllowElements("h1", "h2", "h3", "h4", "h5", "h6", "p", "br", "hr", "blockquote", "pre", "code", "em", "i", "strong", "b", "del",
				"ul", "ol", "li", "table", "thead", "tbody", "tr", "th", "td", "details", "summary").
			AllowAttrs("href").OnElements("a").AllowURLSchemes("http", "https", "mailto").RequireNoReferrerOnLinks(true)
	})
)

func markdown(text string) (template.HTML, error) {
	var unsafe bytes.Buffer
	err := converter().Convert([]byte(text), &unsafe)
	return template.HTML(sanitiser().SanitizeReader(&unsafe).String()), err
}

func isWebLink(text string) bool {
	link, err := url.Parse(text)
	return err == nil && (link.Scheme == "https" || link.Scheme == "http")
}
