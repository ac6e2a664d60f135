// Package web renders the catalog's pages. They load nothing from elsewhere, and
// work without script. A catalog's text is untrusted: templates escape it,
// Markdown is sanitised, and the content security policy allows no inline script.
package web

import (
	"bytes"
	"embed"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/describe/instructions"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

//go:embed static templates
var files embed.FS

const contentSecurityPolicy = "default-src 'none'; img-src 'self' data:; style-src 'self'; script-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

var templates = sync.OnceValue(func() *template.Template {
	functions := template.FuncMap{
		"join":           strings.Join,
		"kind":           describe.KindName,
		"severity":       describe.SeverityName,
		"version":        describe.VersionName,
		"unknown":        describe.Unknown,
		"webhookType":    describe.WebhookType,
		"webhookFacts":   describe.WebhookFacts,
		"nodeSetupFacts": describe.NodeSetupFacts,
		"schedulerImage": describe.SchedulerImage,
		"installerName":  instructions.Name,
		"installerTitle": instructions.Title,
		"markdown":       markdown,
		"webLink":        isWebLink,
		"ruleRows":       ruleRows,
		"relativeLink":   relativeLink,
		"count":          count,
		"initial":        func(name string) string { return strings.ToUpper(name[:1]) },
	}
	return template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/*.html"))
})

// A frame is what every page has.
type frame struct {
	Title, Query string
	// Root leads from the page to the top, wherever that is mounted.
	Root string
	// Filters are the parameters that a search from this page keeps.
	Filters []parameter
}

type parameter struct{ Name, Value string }

// frameFor returns the frame of a page at the request's address.
func frameFor(r *http.Request) frame {
	depth := strings.Count(r.URL.EscapedPath(), "/") - 1
	if depth <= 0 {
		return frame{Root: "./"}
	}
	return frame{Root: strings.Repeat("../", depth)}
}

type pages struct {
	service catalogv1.CatalogServiceServer
}

// Mount adds the routes.
func Mount(routes *http.ServeMux, service catalogv1.CatalogServiceServer) {
	p := pages{service}
	routes.HandleFunc("GET /{$}", p.serveGrid)
	routes.HandleFunc("GET /packages/{package}", p.servePackage)
	routes.Handle("GET /static/{file}", http.FileServerFS(files))
	routes.HandleFunc("/", p.serveStray)
}

// render builds the whole page first, so that a failure can still set the status.
func render[Page any](w http.ResponseWriter, code int, name string, page Page) {
	var html bytes.Buffer
	if err := templates().ExecuteTemplate(&html, name, page); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}

	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.WriteHeader(code)
	_, _ = html.WriteTo(w)
}

// count words a number of things, as in "2 images".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}
