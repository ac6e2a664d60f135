package indexbuilder_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

func TestHalfABundleIsAnError(t *testing.T) {
	const class = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: a}, handler: a}"
	for _, half := range []files{
		{"sandbox/first/manifests/class.yaml": class},
		{"sandbox/1.0.0/manifests/service.yaml": service},
		{"gadget/first/" + annotationsFile: gadget.Bundle()[annotationsFile]},
	} {
		tree := half.Write(t, catalogtest.Tree(t, widget("1.0.0")))
		_, err := indexbuilder.Load(t.Context(), []string{tree}, plainHTTP)
		expectText(t, err, "the bundle has", "but no directory")
	}

	tree := files{"deploy/manifests/service.yaml": service}.Write(t, catalogtest.Tree(t, widget("1.0.0")))
	if findings := load(t, plainHTTP, tree).Findings; len(findings) > 0 {
		t.Errorf("got %v", findings)
	}
}

func TestWhatLiesBesideBundlesIsNotSkippedInSilence(t *testing.T) {
	tree := files{
		"catalog/index.yaml":  curated("gadget"),
		"charts/a/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0}",
	}.Write(t, catalogtest.Tree(t, widget("1.0.0")))
	expectText(t, load(t, plainHTTP, tree).Findings, "skipping this catalog", "skipping this chart")

	asSource := load(t, plainHTTP, tree, tree+"/catalog").Findings
	asOutput := load(t, indexbuilder.Options{NeighbourDir: tree + "/catalog"}, tree).Findings
	if len(asSource) != 1 || len(asOutput) != 1 {
		t.Errorf("want only the chart in %v, and in %v", asSource, asOutput)
	}
}

func TestATemplatesFileIsReadWhole(t *testing.T) {
	const note = "schema: example.note\n"
	padding := strings.Repeat("# "+strings.Repeat("x", 1022)+"\n", 8<<10)
	for _, template := range []string{localSemver, localSemver + padding} {
		r := newRepository(t, template+"---\n"+note)
		result := load(t, plainHTTP, r.dir+"/template.yaml")
		expectText(t, result.Catalog.PackageNames(), "widget")
		expectText(t, result.Findings, "skipping this document")
	}

	r := newRepository(t, note+"---\n"+localBasic)
	expectText(t, load(t, plainHTTP, r.dir+"/template.yaml").Findings, "keeping this template as a custom document")
}

func TestARepositorysCredentialsAreNeverShown(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch request.URL.Path {
		case "/broken/index.yaml":
			panic(http.ErrAbortHandler)
		case "/index.yaml":
			_, _ = w.Write([]byte("entries: {a: [{version: 1.0.0, urls: ['a.tgz?key=SECRET']}]}"))
		default:
			http.NotFound(w, request)
		}
	}))
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")

	for _, user := range []string{"SECRET", "me:SECRET", "me:SECRET%zz", "me:SECRET#1"} {
		for _, path := range []string{"", "/broken", "/missing", "#b"} {
			for _, options := range []indexbuilder.Options{{}, plainHTTP} {
				_, err := indexbuilder.Load(t.Context(), []string{"http://" + user + "@" + host + path}, options)
				if err == nil || strings.Contains(err.Error(), "SECRET") {
					t.Errorf("%s, %s: got %v", user, path, err)
				}
			}
		}
	}
}
