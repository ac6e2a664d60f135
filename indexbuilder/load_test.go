package indexbuilder_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

func TestEdgesFollowTheMode(t *testing.T) {
	plain := []operator{{Version: "1.0.0"}, {Version: "1.0.1"}, {Version: "1.1.0"}, {Version: "1.1.1"}}
	cases := map[string]struct {
		ci        string
		operators []operator
		want      string
	}{
		"no edges": {
			operators: plain,
			want:      "stable: 1.0.0 1.0.1<1.0.0 1.1.0<1.0.1 1.1.1<1.1.0",
		},
		"skippatch": {
			ci:        "updateGraph: semver-skippatch",
			operators: plain,
			want:      "stable: 1.0.0 1.0.1(1.0.0) 1.1.0 1.1.1<1.0.1(1.1.0)",
		},
		"semver overrides replaces": {
			ci:        "updateGraph: semver-mode",
			operators: []operator{{Version: "1.0.0"}, {Version: "2.0.0"}, {Version: "3.0.0", Replaces: "1.0.0"}},
			want:      "stable: 1.0.0 2.0.0<1.0.0 3.0.0<2.0.0",
		},
		"the walk passes through other channels": {
			operators: []operator{
				{Version: "1.0.0"},
				{Version: "1.1.0", Replaces: "1.0.0", Channels: "fast"},
				{Version: "1.2.0", Replaces: "1.1.0", Spec: "  skips: [widget.v1.1.5]"},
				{Version: "1.1.5"},
			},
			want: "fast: 1.0.0 1.1.0<1.0.0 stable: 1.0.0 1.1.0<1.0.0 1.1.5 1.2.0<1.1.0(1.1.5)",
		},
	}

	for name, c := range cases {
		var operators []operator
		for _, o := range c.operators {
			o.Package = "widget"
			operators = append(operators, o)
		}
		tree := catalogtest.Tree(t, operators...)
		files{"widget/ci.yaml": c.ci}.Write(t, tree)

		result := load(t, indexbuilder.Options{}, tree)
		if got := edges(result.Catalog.Package("widget")); got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}

func TestANewVersionKeepsItsSkipsOfWhatTheCatalogLacks(t *testing.T) {
	dir := t.TempDir()
	first := load(t, indexbuilder.Options{}, catalogtest.Tree(t, widget("1.0.0")))
	write(t, first, indexbuilder.Outputs{FBC: dir})

	added := widget("1.1.0")
	added.Spec = "  skips: [widget.v0.9.0, widget.v1.0.0]"
	tree := catalogtest.Tree(t, added)
	files{"widget/ci.yaml": "updateGraph: semver-mode"}.Write(t, tree)

	extended := load(t, indexbuilder.Options{}, dir, tree)
	const want = "stable: 1.0.0 1.1.0<1.0.0(0.9.0)"
	if got := edges(extended.Catalog.Package("widget")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestUntidyBundlesReadAsCleanOnes(t *testing.T) {
	const serviceFile, configMapFile = "manifests/x.yaml", "manifests/y.yaml"
	tidy := widget("1.0.0")
	tidy.Channels = "fast,stable"
	tidy.Files = files{serviceFile: service, configMapFile: configMap}
	want := load(t, indexbuilder.Options{}, tidy.Bundle().Write(t, t.TempDir())).Catalog.Digest()

	everyFile := func(change func(string) string) func(files) {
		return func(f files) {
			for name, content := range f {
				f[name] = change(content)
			}
		}
	}
	cases := map[string]func(files){
		"byte-order mark": everyFile(func(text string) string { return "\ufeff" + text }),
		"CRLF":            everyFile(func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }),
		"UTF-16": everyFile(func(text string) string {
			return must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
		}),
		"empty documents": everyFile(func(text string) string { return "\n# a comment\n---\n" + text + "---\n" }),
		"two documents": func(f files) {
			f[serviceFile] = service + "---\n" + configMap
			f[configMapFile] = ""
		},
		"a List": func(f files) {
			f[configMapFile] = "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(configMap, "\n", "\n  ")
		},
		"odd names": func(f files) {
			f["manifests/z+1.YAML"] = service
			f["manifests/z:1.yml"] = configMap
			f[serviceFile] = ""
			f[configMapFile] = ""
		},
		"spaces in channels": func(f files) { f[annotationsFile] = strings.Replace(f[annotationsFile], ",", ", ", 1) },
		"an unquoted true":   func(f files) { f[configMapFile] = strings.Replace(configMap, `"true"`, "true", 1) },
		"anchors": func(f files) {
			f[csvFile] = strings.Replace(f[csvFile], "matchLabels: {", "matchLabels: &pods {", 1)
			f[csvFile] = strings.Replace(f[csvFile], "{labels: {app: widget}}", "{labels: *pods}", 1)
		},
		"a README": func(f files) { f["manifests/README.md"] = "# Widget\n\nSee: the docs: here." },
	}

	for name, change := range cases {
		untidy := tidy.Bundle()
		change(untidy)

		result := load(t, indexbuilder.Options{}, untidy.Write(t, t.TempDir()))
		if result.Catalog.Digest() != want {
			t.Errorf("%s gave another catalog: %v", name, result.Findings)
		}
	}
}

func TestBundleMountedFromAConfigMap(t *testing.T) {
	dir := t.TempDir()
	for name, content := range widget("1.0.0").Bundle() {
		mount, file := filepath.Split(filepath.Join(dir, name))
		files{"..2026_01_01/" + file: content}.Write(t, mount)
		must.Do(os.Symlink("..2026_01_01", mount+"..data"))
		must.Do(os.Symlink("..data/"+file, mount+file))
	}

	result := load(t, indexbuilder.Options{}, dir)
	manifests := result.Catalog.Package("widget").Head().Manifests
	if len(manifests) != 1 || result.Findings != nil {
		t.Errorf("got %d manifests, and %v", len(manifests), result.Findings)
	}
}

func TestFindingsHavePlaceFaultAndFix(t *testing.T) {
	withFile := func(name, content string) operator { return operator{Files: files{name: content}} }
	withDependency := func(text string) operator {
		return withFile("metadata/dependencies.yaml", "dependencies:\n  - "+text)
	}
	const ownsBooks = "  customresourcedefinitions:\n    owned: [{name: books.example.com, version: v1, kind: Book}]"
	const unquoted = "apiVersion: v1\nkind: Service\nmetadata:\n  name: a\n  annotations: {b: true}"

	// Each case is the second version of a package whose first is in order.
	cases := map[string]struct {
		second operator
		wants  []string
	}{
		"broken YAML": {
			second: withFile("manifests/x.yaml", "kind: Service\n\tname: a"),
			wants:  []string{"2.0.0/manifests/x.yaml:2: error:"},
		},
		"an empty file": {
			second: withFile("metadata/dependencies.yaml", ""),
			wants:  []string{"dependencies.yaml: warning: the file is empty"},
		},
		"a short range": {
			second: withDependency(`{type: olm.package, value: {packageName: widget, version: "<1.3"}}`),
			wants:  []string{"warning:", "<1.3.0"},
		},
		"an unreadable range": {
			second: withDependency(`{type: olm.package, value: {packageName: widget, version: newest}}`),
			wants:  []string{"dependencies.yaml:2: error:", "newest"},
		},
		"an unmet label": {
			second: withDependency(`{type: olm.label, value: {label: fast}}`),
			wants:  []string{"warning:", "label", "fast"},
		},
		"a missing CRD": {
			second: operator{Spec: ownsBooks},
			wants:  []string{"csv.yaml:27: error:", "no CRD"},
		},
		"a short replaces": {
			second: operator{Spec: "  replaces: v1.0.0"},
			wants:  []string{"error:", "widget.v1.0.0"},
		},
		"a hyphen suffix": {
			second: operator{Version: "1.0.0-2", Replaces: "1.0.0"},
			wants:  []string{"hyphen"},
		},
		"an unquoted annotation": {
			second: withFile("manifests/x.yaml", unquoted),
			wants:  []string{"x.yaml:5: warning:"},
		},
	}

	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			c.second.Package = "widget"
			if c.second.Version == "" {
				c.second.Version = "2.0.0"
			}
			tree := catalogtest.Tree(t, widget("1.0.0"), c.second)

			findings := must.Get(indexbuilder.Validate(t.Context(), []string{tree}, indexbuilder.Options{}))
			expectText(t, findings, c.wants...)
		})
	}
}

func TestKeepGoingBridgesABrokenBundle(t *testing.T) {
	broken := widget("2.0.0")
	broken.Replaces = "1.0.0"
	broken.Files = files{"manifests/x.yaml": "{"}
	head := widget("3.0.0")
	head.Replaces = "2.0.0"
	tree := catalogtest.Tree(t, widget("1.0.0"), broken, head)

	_, err := indexbuilder.Load(t.Context(), []string{tree}, indexbuilder.Options{})
	expectText(t, err, "2.0.0/manifests/x.yaml")

	result := load(t, indexbuilder.Options{KeepGoing: true}, tree)
	expectText(t, edges(result.Catalog.Package("widget")), "stable: 1.0.0 3.0.0<1.0.0(2.0.0)")
	expectText(t, result.Findings.Err(), "2.0.0/manifests/x.yaml")
}

// backdate gives a path an old time. It does so only once, since each time also counts as a change.
func backdate(path string) {
	old := time.Unix(1, 0)
	if !must.Get(os.Stat(path)).ModTime().Equal(old) {
		must.Do(os.Chtimes(path, time.Time{}, old))
	}
}

func TestCacheNeverHidesAChange(t *testing.T) {
	for name, image := range map[string]string{"inline": "", "published": "registry.example/widget:1"} {
		options := indexbuilder.Options{CacheDir: t.TempDir(), BundleImage: image}
		t.Run(name, func(t *testing.T) { checkCache(t, options) })
	}
}

func checkCache(t *testing.T, options indexbuilder.Options) {
	o := widget("1.0.0")
	o.Files = files{"manifests/x.yaml": service}
	tree := catalogtest.Tree(t, o)
	digest := func() string {
		// The cache distrusts files that were just written.
		for _, path := range must.Get(filepath.Glob(tree + "/widget/1.0.0/*/*")) {
			backdate(path)
			backdate(filepath.Dir(path))
		}
		return load(t, options, tree).Catalog.Digest()
	}

	first := digest()
	cached := must.Get(filepath.Glob(options.CacheDir + "/bundles/*"))
	if len(cached) != 1 || digest() != first {
		t.Fatalf("the cache %v gave another catalog", cached)
	}

	must.Do(os.Truncate(cached[0], 100))
	if digest() != first {
		t.Error("a damaged cache gave another catalog")
	}

	renamed := strings.Replace(service, "name: a", "name: z", 1)
	files{"widget/1.0.0/manifests/x.yaml": renamed}.Write(t, tree)
	if digest() == first {
		t.Error("an edit of the same size and time went unnoticed")
	}
}
