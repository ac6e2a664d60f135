//go:build corpus

package corpus

import (
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/internal/must"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
	"github.com/chandler-dev/chandler/server"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

func serveInProcess(tb testing.TB, path string) *server.Server {
	s := server.New(must.Get(sqlite.Open(path)))
	tb.Cleanup(s.Close)
	return s
}

// inBothForms runs a subtest on the catalog that has its manifests, and on the one that names images.
func inBothForms(t *testing.T, test func(*testing.T, *server.Server)) {
	t.Run("inline", func(t *testing.T) { test(t, serveInProcess(t, fixture.InlineDB(t))) })
	t.Run("published", func(t *testing.T) { test(t, serveInProcess(t, fixture.PublishedDB(t))) })
}

// samplePackages returns every nth package and those that are named, or with FULL=1 all of them.
func samplePackages(tb testing.TB, n int, names ...string) []*catalog.Package {
	var sample []*catalog.Package
	for i, p := range corpus(tb).Packages {
		if fixture.Full() || i%n == 0 || slices.Contains(names, p.Name) {
			sample = append(sample, p)
		}
	}
	return sample
}

func TestASearchForAKindPutsAProviderFirst(t *testing.T) {
	t.Parallel()
	providers := map[string][]string{}
	for _, p := range corpus(t).Packages {
		for _, b := range p.Bundles {
			for _, api := range b.ProvidedAPIs() {
				if !slices.Contains(providers[api.Kind], p.Name) {
					providers[api.Kind] = append(providers[api.Kind], p.Name)
				}
			}
		}
	}
	t.Logf("%d kinds", len(providers))

	inBothForms(t, func(t *testing.T, s *server.Server) {
		for kind, names := range providers {
			request := &catalogv1.ListPackagesRequest{Query: kind, PageSize: 1}
			found := must.Get(s.Service().ListPackages(t.Context(), request)).GetPackages()
			if len(found) == 0 || !slices.Contains(names, found[0].GetName()) {
				t.Errorf("%s: found %v first, want one of %v", kind, found, names)
			}
		}
	})
}

var linkPattern = regexp.MustCompile(`<a [^>]*href="([^"]*)"`)

// A crawler asks for each page once, without a network.
type crawler struct {
	*testing.T
	handler http.Handler
	seen    map[string]bool
}

func TestEveryLinkLeadsToContent(t *testing.T) {
	t.Parallel()
	inBothForms(t, func(t *testing.T, s *server.Server) {
		c := crawler{T: t, handler: s.Handler(), seen: map[string]bool{}}
		sample := samplePackages(t, 100, "hawkbit-operator")
		for _, p := range sample {
			c.followLinks(&url.URL{Path: "/packages/" + p.Name})
		}
		t.Logf("the pages of %d packages lead to %d others", len(sample), len(c.seen))
	})
}

func (c crawler) fetch(address *url.URL) string {
	reply := httptest.NewRecorder()
	c.handler.ServeHTTP(reply, httptest.NewRequestWithContext(c.Context(), http.MethodGet, address.RequestURI(), nil))
	if reply.Code != http.StatusOK {
		c.Errorf("%s has the status %d", address, reply.Code)
	}
	return reply.Body.String()
}

func (c crawler) followLinks(from *url.URL) {
	page := c.fetch(from)
	for _, match := range linkPattern.FindAllStringSubmatch(page, -1) {
		target := must.Get(from.Parse(html.UnescapeString(match[1])))
		// The authors' links lead to other sites, which a test does not visit.
		if target.Scheme != "" || c.seen[target.String()] {
			continue
		}
		c.seen[target.String()] = true

		content := c.fetch(target)
		for _, want := range signsOfContent(target) {
			if !strings.Contains(content, want) {
				c.Errorf("%s leads to %s, which lacks %s", from, target, want)
			}
		}
	}
}

func signsOfContent(target *url.URL) []string {
	var signs []string
	if target.Fragment != "" {
		signs = append(signs, `id="`+target.Fragment+`"`)
	}
	switch query := target.Query(); {
	case target.Path == "/openapi.json":
		return []string{`"paths"`}
	case target.Path == "/":
		return append(signs, `class="card"`)
	case query.Has("api"):
		return append(signs, `id="fields"`, "<h1>"+query.Get("api")[strings.Index(query.Get("api"), "/")+1:])
	case query.Has("from"):
		return append(signs, "<section")
	default:
		return append(signs, `id="install"`, `aria-current="true"`)
	}
}
