//go:build interop

package interop

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/test/internal/browser"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// The pages of real operators are tested in test/corpus.
func TestThePagesOfTheExamples(t *testing.T) {
	site := browser.Serve(t, exampleBundles(t), nextBundles(t), fixture.Root(t, "examples", "charts"))
	tab := browser.Start(t)
	tab.OnEachScreen("search, open and copy", func(tab browser.Tab) { searchesOpensAndCopies(tab, site) })
	tab.OnEachScreen("dependencies", func(tab browser.Tab) { followsDependenciesBothWays(tab, site) })
	tab.OnEachScreen("chart", func(tab browser.Tab) {
		tab.Open(site + "/packages/signpost")
		tab.Expect("#risks", "webhooks, access to nodes and fields are unknown")
		tab.Click("#install label", "Stock OLM")
		tab.Expect(".instructions", "Stock OLM installs only operators")
		tab.Audit("chart")
		tab.Click("#install label", "Chandler")
	})

	// The audit can fail.
	browser.Evaluate[bool](tab, `document.querySelector("[type=search]").outerHTML = "<input>", true`)
	expect(t, strings.Join(tab.Barriers(), "\n"), "label, 1 times")
}

func searchesOpensAndCopies(tab browser.Tab, site string) {
	tab.Open(site)
	tab.Search("webhook")
	if cards := tab.Texts(".card strong"); !slices.Equal(cards, []string{"Greeter"}) {
		tab.Fatalf("found %s", cards)
	}

	// In the graph, each version and each edge begins with a move.
	tab.Follow(".card", "Greeter")
	const countMoves = `document.querySelector(%q).getAttribute("d").match(/M/g).length`
	versions := browser.Evaluate[int](tab, countMoves, "#graph .dots")
	edges := browser.Evaluate[int](tab, countMoves, "#graph path:not(.dots)")
	if versions != 2 || edges != 1 {
		tab.Errorf("got %d versions and %d edges", versions, edges)
	}
	expect(tab.T, tab.Copy("#install"), "kind: Subscription", "name: greeter")

	// The installers are one stop for the keyboard, and the choice outlasts the page.
	tab.Click("#install label", "Chandler")
	tab.Do(chromedp.KeyEvent(kb.ArrowLeft))
	tab.Follow("#install a", "Pin this version")
	tab.Expect(".instructions", "chandler install greeter -n operators --channel stable --version 1.1.0")
	tab.Click("#install label", "Chandler")
}

func followsDependenciesBothWays(tab browser.Tab, site string) {
	tab.Open(site + "/packages/task-runner")
	for provider, need := range map[string]string{
		"crun":                  `the runtime class "crun"`,
		"bin-packing-scheduler": `the scheduler "bin-packing"`,
	} {
		tab.Follow("#needs a", provider)
		tab.Expect(".title code", provider)
		tab.Expect("#dependents", "task-runner needs "+need)
		tab.Audit(provider)
		tab.Follow("#dependents a", "task-runner")
	}

	tab.Open(site + "/packages/greeter")
	tab.Follow("#needs a", "phrasebook")
	tab.Expect("#dependents", "greeter needs phrasebook >=1.0.0")
}

// opm's catalogs have no summary, and opm carries Chandler's along.
func TestAPageSaysWhatNobodyHasRead(t *testing.T) {
	opm := fixture.Opm(t)
	render := func(args ...string) string {
		rendered, _ := fixture.Run(t, opm, append([]string{"render"}, args...)...)
		return catalogtest.Files{"catalog.json": rendered}.Write(t, t.TempDir())
	}
	const images = "registry.example/{{.Package}}:v{{.Version}}"
	ours := filepath.Join(t.TempDir(), "catalog")
	chandler(t, "build", filepath.Join(exampleBundles(t), "greeter"), "--fbc", ours, "--bundle-image", images)
	summarised := browser.Serve(t, render(ours))

	const channel = `{"schema": "olm.package", "name": "greeter", "defaultChannel": "stable"}
{"schema": "olm.channel", "package": "greeter", "name": "stable", "entries": [{"name": "greeter.v1.0.0"}]}`
	theirs := render(
		catalogtest.Files{"package.json": channel}.Write(t, t.TempDir()),
		filepath.Join(exampleBundles(t), "greeter", "1.0.0"),
		"--alpha-image-ref-template", images, "--migrate-level", "bundle-object-to-csv-metadata",
	)
	unread := browser.Serve(t, theirs)

	// An entry that says the same stays as it is, unless it is to be overwritten.
	again := []string{"render", theirs, filepath.Join(exampleBundles(t), "greeter"), "--bundle-image", images}
	if strings.Contains(chandler(t, again...), "chandlerSummary") {
		t.Error("opm's entry has been changed")
	}
	expect(t, chandler(t, append(again, "--overwrite")...), "chandlerSummary")

	browser.Start(t).OnEachScreen("greeter", func(tab browser.Tab) {
		tab.Open(summarised + "/packages/greeter")
		tab.Expect("#webhooks", "CREATE, UPDATE on greetings")

		tab.Open(unread + "/packages/greeter")
		tab.Expect("#risks", "Its permissions, webhooks, access to nodes and fields are unknown")
		if said := tab.Texts("#risks")[0]; strings.Contains(said, "Nothing stands out") {
			tab.Errorf("the page says: %s", said)
		}
		tab.Audit("unread")
		tab.Follow("#apis a", "Greeting")
		tab.Expect("#examples", "kind: Greeting")
		tab.Expect("#fields", "unknown")
	})
}

// markScript leaves a mark, if a page ever runs it.
const markScript = "window.ran=true"

// hostileOperator tries to run script, and to load a URL, from each field that the pages show.
func hostileOperator(url string) catalogtest.Operator {
	const (
		iconFormat = `<svg xmlns="http://www.w3.org/2000/svg" onload="%[1]s">` +
			`<script>%[1]s</script><image href="%[2]s"/></svg>`
		descriptionFormat = "**bold** <script>%[1]s</script> <img src=x onerror=%[1]s> [a](javascript:%[1]s) " +
			"<a href=' JavaScript:%[1]s'>b</a> ![](%[2]s) <iframe src=%[2]s></iframe>"
		specFormat = `  description: %[1]q
  provider: {name: %[1]q}
  links: [{name: c, url: "javascript:%[2]s"}]
  icon: [{mediatype: text/html, base64data: %[3]s}]
`
	)
	icon := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, iconFormat, markScript, url))
	description := fmt.Sprintf(descriptionFormat, markScript, url)
	crd := catalogtest.CRD("hostile", fmt.Sprintf("v1 description: %q", description))
	example := fmt.Sprintf(`[{"apiVersion": "hostile.example.com/v1", "kind": "Item", "colour": %q}]`, description)
	return catalogtest.Operator{
		Package: "hostile",
		Version: "1.0.0",
		Spec:    fmt.Sprintf(specFormat, description, markScript, icon),
		Files:   catalogtest.Files{"manifests/crd.yaml": crd},
	}.Edited("  annotations:\n", fmt.Sprintf("  annotations:\n    alm-examples: %q\n", example))
}

func TestHostileCatalogRunsNothing(t *testing.T) {
	var calls atomic.Int64
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer outside.Close()
	site := browser.Serve(t, catalogtest.Tree(t, hostileOperator(outside.URL)))
	tab := browser.Start(t)

	for _, path := range []string{
		"/?query=%22%3E%3Cscript%3E" + markScript + "%3C/script%3E",
		"/",
		"/v1/packages/hostile/icon",
		"/packages/hostile?api=Item",
		"/packages/hostile?from=1.0.0",
		"/packages/hostile?channel=%3Cscript%3E" + markScript + "%3C/script%3E",
		"/%3Cscript%3E" + markScript + "%3C/script%3E",
		"/packages/hostile",
	} {
		tab.Open(site + path)
		ran := must.Get(chromedp.Run(tab.Ctx, chromedp.EvaluateAsDevTools[bool]("window.ran === true")))
		if ran || calls.Load() > 0 {
			t.Errorf("%s ran script, or loaded something from outside", path)
		}
	}

	// Of the description, the bold text remains, but no active element and no link to a script.
	for selector, want := range map[string]int{
		".prose strong": 1,
		"main script, main iframe, .prose img, [onerror]": 0,
		"a[href*=script i]": 0,
	} {
		got := browser.Evaluate[int](tab, "document.querySelectorAll(%q).length", selector)
		if got != want {
			t.Errorf("the page has %d of %q, want %d", got, selector, want)
		}
	}
}
