package indexbuilder_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

var keepGoing = indexbuilder.Options{KeepGoing: true}

func buildWithReport(t *testing.T, dir string, options indexbuilder.Options, source string) indexbuilder.WriteReport {
	t.Helper()
	result := load(t, options, source)
	return must.Get(indexbuilder.WriteWithReport(t.Context(), result, indexbuilder.Outputs{FBC: dir}, options))
}

func appendTo(t *testing.T, dir, name, text string) {
	files{name: readTree(dir)[name] + text}.Write(t, dir)
}

func TestACopyOfACatalogHasNothingPrivate(t *testing.T) {
	outside := files{"key": "secret", "shared/index.yaml": curated("gadget"), "shared/token": "secret"}
	outsideDir := outside.Write(t, t.TempDir())
	source := files{
		".git/config":       "secret",
		".indexignore":      "/local/\n",
		".env":              "secret",
		"local/token":       "secret",
		"README.md":         "Ours.",
		"widget/index.yaml": curated("widget"),
	}.Write(t, t.TempDir())
	must.Do(os.Symlink(outsideDir+"/key", source+"/key"))
	must.Do(os.Symlink(outsideDir+"/shared", source+"/gadget"))

	dir := t.TempDir() + "/copy"
	buildDir(t, dir, source)

	got := slices.Sorted(maps.Keys(readTree(dir)))
	if !slices.Equal(got, []string{".indexignore", "README.md", "gadget/index.yaml", "widget/index.yaml"}) {
		t.Errorf("got the files %v", got)
	}
}

func TestARebuildKeepsWhatWasAppendedToItsFile(t *testing.T) {
	source := catalogtest.Tree(t, widget("1.0.0"))
	other := t.TempDir()
	buildDir(t, other, catalogtest.Tree(t, gadget))

	for want, appended := range map[string]string{
		"gadget.v1.0.0":  readTree(other)["gadget/catalog.json"],
		"example.notice": `{"schema": "example.notice"}`,
		"example.owner":  "{\n    \"schema\": \"example.owner\",\n    \"package\": \"widget\"\n}\n",
	} {
		dir := t.TempDir()
		buildDir(t, dir, source)
		appendTo(t, dir, "widget/catalog.json", appended)
		buildDir(t, dir, source)
		expectText(t, readTree(dir)["widget/catalog.json"], want)
	}
}

func TestARebuildSaysThatItReplacesADamagedFile(t *testing.T) {
	source := catalogtest.Tree(t, widget("1.0.0"), gadget)
	dir := t.TempDir()
	buildDir(t, dir, source)
	appendTo(t, dir, "widget/catalog.json", `{"schema": `)

	report := buildWithReport(t, dir, plainHTTP, source)
	expectText(t, report.Dropped, "the faulty text at", "widget/catalog.json")
	expectPackages(t, dir, "gadget", "widget")
}

func TestWhatABuildLeavesOutIsNotGoneFromItsSources(t *testing.T) {
	source := catalogtest.Tree(t, widget("1.0.0"))
	dir := t.TempDir()
	gadget.Bundle().Write(t, source+"/gadget/1.0.0")
	buildDir(t, dir, source)

	filter := indexbuilder.Options{Keep: []catalog.Selector{{Package: "widget"}}}
	expectText(t, buildWithReport(t, dir, filter, source).KeptPackages, "gadget")
	files{"gadget/1.0.0/" + annotationsFile: "{"}.Write(t, source)
	expectText(t, buildWithReport(t, dir, keepGoing, source).KeptPackages, "gadget")
	expectPackages(t, dir, "gadget", "widget")

	must.Do(os.RemoveAll(source + "/gadget"))
	expectText(t, buildWithReport(t, dir, plainHTTP, source).Dropped, "the package gadget")
	expectPackages(t, dir, "widget")
}

func TestKeepingGoingRemovesNothingFromASource(t *testing.T) {
	next := catalogtest.Tree(t, widget("2.0.0"))
	for _, faulty := range []string{
		strings.Replace(curated("gadget"), "defaultChannel: stable", "defaultChannel: stabel", 1),
		curated("gadget") + "---\n{schema: olm.channel, package: gadgte, name: fast}\n",
	} {
		before := files{"widget/index.yaml": curated("widget"), "gadget/index.yaml": faulty}
		dir := before.Write(t, t.TempDir())

		result := load(t, keepGoing, dir, next)
		_, err := indexbuilder.Write(t.Context(), result, indexbuilder.Outputs{FBC: dir}, keepGoing)
		expectText(t, err, "would remove", "gadget", "correct the fault")
		expectFiles(t, dir, before)
	}

	// A fault that costs the directory nothing is no reason to refuse.
	dir := files{"widget/index.yaml": curated("widget")}.Write(t, t.TempDir())
	files{"broken/1.0.0/" + annotationsFile: "{", "broken/1.0.0/" + csvFile: "{"}.Write(t, next)
	write(t, load(t, keepGoing, dir, next), indexbuilder.Outputs{FBC: dir})
	expectText(t, readTree(dir)["widget/index.yaml"], "widget.v2.0.0")
}

func TestAWriteDoesNotUndoAnother(t *testing.T) {
	r := newRepository(t, localBasic)
	r.release("")
	dir := r.dir + "/catalog"
	stale := load(t, plainHTTP, dir)

	for _, path := range []string{dir, r.dir + "/template.yaml"} {
		plan := func(what, message string) indexbuilder.PlannedEdit {
			edit := indexbuilder.Deprecation(selector(what), message)
			return must.Get(indexbuilder.PlanEdit(t.Context(), path, edit, plainHTTP))
		}
		first := plan("widget@1.0.0", "First.")
		second := plan("widget@1.1.0", "Second.")

		must.Do(first.Write(t.Context()))
		expectText(t, second.Write(t.Context()), "changed by something else", "run the command again")
		// Repeating a write undoes nothing.
		must.Do(first.Write(t.Context()))
	}

	_, err := indexbuilder.Write(t.Context(), stale, indexbuilder.Outputs{FBC: dir}, plainHTTP)
	expectText(t, err, "changed by something else")
	expectText(t, readTree(dir), "First.")
	expectText(t, readTree(r.dir)["template.yaml"], "First.")
}

func TestBuildsShareADirectoryAtOneTime(t *testing.T) {
	names := []string{"a", "b", "c", "d"}
	var results []indexbuilder.Result
	for _, name := range names {
		results = append(results, load(t, plainHTTP, catalogtest.Tree(t, operator{Package: name, Version: "1.0.0"})))
	}

	// The writers meet at another point in each round.
	for range 20 {
		dir := t.TempDir() + "/catalog"
		writeAtOneTime(t, dir, results)
		writeAtOneTime(t, dir, results)

		expectPackages(t, dir, names...)
		for _, name := range names {
			expectText(t, readTree(dir)[".indexignore"], fmt.Sprintf("built %q", name))
		}
	}
}

func writeAtOneTime(t *testing.T, dir string, results []indexbuilder.Result) {
	var group sync.WaitGroup
	for _, result := range results {
		group.Go(func() {
			_, err := indexbuilder.Write(t.Context(), result, indexbuilder.Outputs{FBC: dir}, plainHTTP)
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestWhatVanishesFromAHiddenDirectoryDoesNotMatter(t *testing.T) {
	dir := files{".indexignore": "README.md\n", "gadget/index.yaml": curated("gadget")}.Write(t, t.TempDir())
	// A link to nothing is listed and cannot be opened, like a file that was removed a moment ago.
	must.Do(os.Mkdir(dir+"/..other.partial", 0o700))
	must.Do(os.Symlink("gone", dir+"/..other.partial/.indexignore"))

	expectPackages(t, dir, "gadget")
}

func TestAReleaseKeepsCustomDocumentsInThePackagesFile(t *testing.T) {
	for _, template := range []string{localSemver, localBasic} {
		r := newRepository(t, template)
		r.release("yaml")
		appendTo(t, r.dir, "catalog/widget/catalog.yaml", "---\n{schema: example.owner, package: widget}\n")
		expectText(t, r.release("")["widget/catalog.yaml"], "example.owner")
	}
}

func TestACustomDocumentThatACatalogHasLostIsReported(t *testing.T) {
	const owner = "---\n{schema: example.owner, package: widget}\n"
	source := files{"index.yaml": curated("widget") + owner}.Write(t, t.TempDir())
	dir := t.TempDir()
	buildDir(t, dir, source)

	files{"index.yaml": curated("widget")}.Write(t, source)
	expectText(t, buildWithReport(t, dir, plainHTTP, source).Dropped, "the custom document example.owner")
}

func TestACatalogBuiltIntoAnotherKeepsItsComments(t *testing.T) {
	source := files{"widget/index.yaml": curated("widget")}.Write(t, t.TempDir())
	dir := files{"widget/index.yaml": "# Ask Sam first.\n" + curated("widget")}.Write(t, t.TempDir())
	for _, image := range []string{"registry.example/second", "registry.example/third"} {
		changed := strings.Replace(curated("widget"), "registry.example/widget", image, 1)
		files{"widget/index.yaml": changed}.Write(t, source)

		buildDir(t, dir, source)
		expectText(t, readTree(dir)["widget/index.yaml"], "# Ask Sam first.", image)
	}
}

func TestARefusedDirectoryStopsEveryOutput(t *testing.T) {
	built := load(t, plainHTTP, catalogtest.Tree(t, widget("2.0.0")))
	server := pushServer(t, startRegistry(t))
	linked := t.TempDir()
	must.Do(os.Symlink(files{"index.yaml": curated("widget")}.Write(t, t.TempDir()), linked+"/widget"))

	for _, dir := range []string{
		files{"thesis.txt": "Mine."}.Write(t, t.TempDir()),
		files{"a.yaml": curated("widget"), "deploy/service.yaml": service}.Write(t, t.TempDir()),
		linked,
	} {
		out := t.TempDir()
		outputs := indexbuilder.Outputs{FBC: dir, DB: out + "/c.db", OCILayout: out + "/image", ServerImage: server}
		_, err := indexbuilder.Write(t.Context(), built, outputs, plainHTTP)
		if written := readTree(out); err == nil || len(written) > 0 {
			t.Errorf("got %v, and %d files", err, len(written))
		}
	}

	path := t.TempDir() + "/both"
	_, err := indexbuilder.Write(t.Context(), built, indexbuilder.Outputs{FBC: path, DB: path}, plainHTTP)
	expectText(t, err, "two outputs")
}

func TestARebuildNamesEachEditThatItUndoes(t *testing.T) {
	for _, format := range []fbc.Format{fbc.JSON, fbc.YAML} {
		source := catalogtest.Tree(t, widget("1.0.0"), widget("2.0.0"), gadget)
		outputs := indexbuilder.Outputs{FBC: t.TempDir(), FBCFormat: format}
		rebuild := func() []string {
			result := load(t, plainHTTP, source)
			return must.Get(indexbuilder.WriteWithReport(t.Context(), result, outputs, plainHTTP)).Dropped
		}
		rebuild()

		edited := load(t, plainHTTP, outputs.FBC, catalogtest.Tree(t, widget("3.0.0")))
		p := edited.Catalog.Package("widget").WithEntry("chosen", catalog.Entry{Name: "widget.v1.0.0"})
		p.Channel("stable").Entries[1].SkipRange = "<2.0.0"
		p.Channel("stable").Entries[1].Skips = []string{"widget.v0.9.0"}
		p.Channel("stable").Entries[0].Replaces = "widget.v0.8.0"
		edited.Catalog = catalog.New([]*catalog.Package{p, edited.Catalog.Package("gadget")})
		write(t, edited, outputs)

		expectText(t, rebuild(), "the bundle widget.v3.0.0", "the channel widget/chosen",
			`the skipRange "<2.0.0" of widget.v2.0.0`, "the upgrade from widget.v0.9.0", "from widget.v0.8.0")
		if again := rebuild(); len(again) > 0 {
			t.Errorf("in %s, a second rebuild has dropped %v", format, again)
		}
	}
}

func TestAPushSaysThatItMovesATag(t *testing.T) {
	r := startRegistry(t)
	first := widget("1.0.0")
	for range 2 {
		if findings := pushBundles(t, r, catalogtest.Tree(t, first)).Findings; len(findings) > 0 {
			t.Errorf("got %v", findings)
		}
	}
	rewritten := first.Edited("An operator for tests", "Another")
	expectText(t, pushBundles(t, r, catalogtest.Tree(t, rewritten)).Findings, "takes the tag "+r.Host+"/widget:1.0.0")
}
