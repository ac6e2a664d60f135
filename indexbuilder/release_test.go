package indexbuilder_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

// A repository has some versions of widget, a template, and the catalog that is made of it.
type repository struct {
	*testing.T
	dir string
	indexbuilder.Options
}

func newRepository(t *testing.T, template string) *repository {
	r := &repository{T: t, dir: files{"template.yaml": template}.Write(t, t.TempDir())}
	r.BundleImage = "registry.example/{{.Package}}:{{.Version}}"
	r.NeighbourDir = r.dir + "/catalog"
	for _, version := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		o := widget(version)
		o.Spec = "  description: Version " + version + ".\n  icon: [{base64data: aWNvbg==, mediatype: image/png}]\n"
		o.Bundle().Write(t, r.dir+"/bundles/"+version)
	}
	return r
}

func (r *repository) release(format fbc.Format) files {
	r.Helper()
	outputs := indexbuilder.Outputs{FBC: r.dir + "/catalog", FBCFormat: format}
	write(r.T, load(r.T, r.Options, r.dir+"/template.yaml"), outputs)
	return readTree(r.dir + "/catalog")
}

func (r *repository) edit(path string, edit indexbuilder.Edit) {
	r.Helper()
	planned, err := indexbuilder.PlanEdit(r.Context(), r.dir+"/"+path, edit, plainHTTP)
	if err != nil {
		r.Fatal(err)
	}
	must.Do(planned.Write(r.Context()))
}

func (r *repository) replace(path, old, replacement string) {
	files{path: strings.Replace(readTree(r.dir)[path], old, replacement, 1)}.Write(r, r.dir)
}

func (r *repository) expectTemplate(want string) {
	r.Helper()
	if difference := cmp.Diff(want, readTree(r.dir)["template.yaml"]); difference != "" {
		r.Errorf("-want +got:\n%s", difference)
	}
}

func (r *repository) widget() *catalog.Package {
	return load(r.T, plainHTTP, r.dir+"/catalog").Catalog.Package("widget")
}

func selector(text string) catalog.Selector { return must.Get(catalog.ParseSelector(text)) }

const localSemver = `Schema: olm.semver
GenerateMajorChannels: true
# What the team has tried.
Candidate:
  Bundles:
    - Image: ./bundles/1.0.0 # the first
    - Image: ./bundles/1.1.0
`

func TestASemverTemplateOfDirectories(t *testing.T) {
	r := newRepository(t, localSemver)
	r.release(fbc.YAML)
	if p := r.widget(); p.Description != "Version 1.1.0." || string(p.Icon.Data) != "icon" {
		t.Errorf("the package has the description %q, and the icon %v", p.Description, p.Icon)
	}

	// What the template has no place for outlasts a release.
	r.edit("catalog", indexbuilder.Deprecation(selector("widget@1.1.0"), "Go on."))
	r.replace("catalog/widget/catalog.yaml", "name: widget\n", "name: widget # ours\n")
	r.edit("template.yaml", indexbuilder.Promotion(selector("widget@1.1.0"), "stable"))
	r.edit("template.yaml", indexbuilder.Removal(selector("widget@1.0.0")))
	r.expectTemplate(strings.Replace(localSemver, "    - Image: ./bundles/1.0.0 # the first\n", "", 1) +
		"Stable:\n  Bundles:\n    - Image: ./bundles/1.1.0\n")

	released := r.release("")
	expectText(t, released["widget/catalog.yaml"], "name: widget # ours", "Go on.")
	if got := edges(r.widget()); got != "candidate-v1: 1.1.0 stable-v1: 1.1.0" {
		t.Errorf("got %s", got)
	}
	if again := r.release(""); !maps.Equal(again, released) {
		t.Errorf("a second release changed it:\n%s", cmp.Diff(released, again))
	}

	deprecation := indexbuilder.Deprecation(selector("widget"), "No.")
	refused, err := indexbuilder.PlanEdit(t.Context(), r.dir+"/template.yaml", deprecation, plainHTTP)
	expectText(t, err, "no place for deprecations")
	expectText(t, refused.Write(t.Context()), "could not be planned")
}

const localBasic = `schema: olm.template.basic
entries:
  - schema: olm.package
    name: widget
    defaultChannel: 4.10 # ask first

  # The versions.
  - {schema: olm.bundle, image: ./bundles/1.0.0}
  - {schema: olm.bundle, image: ./bundles/1.1.0}

  - schema: olm.channel
    package: widget
    name: 4.10
    entries:
      - name: widget.v1.0.0
      - name: widget.v1.1.0 # tested
        replaces: widget.v1.0.0
`

func TestEditingABasicTemplate(t *testing.T) {
	r := newRepository(t, localBasic)
	r.edit("template.yaml", indexbuilder.Promotion(selector("widget@1.1.0"), "fast"))
	r.edit("template.yaml", indexbuilder.Removal(selector("widget@1.0.0")))
	r.edit("template.yaml", indexbuilder.Deprecation(selector("widget/fast"), "Use 4.10."))

	want := strings.NewReplacer(
		"4.10", `"4.10"`,
		"  - {schema: olm.bundle, image: ./bundles/1.0.0}\n", "",
		"      - name: widget.v1.0.0\n", "",
		"1.1.0}\n", `1.1.0}
  - schema: olm.deprecations
    package: widget
    entries:
      - reference:
          schema: olm.channel
          name: fast
        message: Use 4.10.
`).Replace(localBasic)
	r.expectTemplate(want + `  - schema: olm.channel
    name: fast
    package: widget
    entries:
      - name: widget.v1.1.0
`)

	// The template has the last word on deprecations, unless those have a file of their own.
	expectText(t, r.release("")["widget/catalog.json"], "Use 4.10.")
	r.edit("template.yaml", indexbuilder.Deprecation(selector("widget/fast"), ""))
	r.release("")
	if message := r.widget().Channel("fast").Deprecation; message != "" {
		t.Errorf("the channel is still deprecated: %s", message)
	}
	apart := files{
		"widget/deprecations.yaml": "{schema: olm.deprecations, package: widget, " +
			"entries: [{reference: {schema: olm.package}, message: Gone.}]}\n",
		"widget/owners.yaml": "{schema: example.owners, package: widget}\n",
	}
	apart.Write(t, r.dir+"/catalog")
	r.release("")
	expectFiles(t, r.dir+"/catalog", apart)
}

func TestFaultsOfATemplateHaveTheirLines(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{"./bundles/1.1.0", "./bundles/1.9.0", "template.yaml:9: error: "},
		{"./bundles/1.1.0", "bundles/1.1.0", "write ./bundles/1.1.0"},
		{"        replaces: widget.v1.0.0\n", "", "template.yaml:11: error: channel \"4.10\" has more than one head"},
	} {
		r := newRepository(t, strings.Replace(localBasic, c.old, c.replacement, 1))
		_, err := indexbuilder.Load(t.Context(), []string{r.dir + "/template.yaml"}, plainHTTP)
		expectText(t, err, c.want)
	}
}

func TestAMisspeltTierHasItsLine(t *testing.T) {
	dir := files{"template.yaml": "Schema: olm.semver\nGenerateMajorChannels: true\nstabel: {bundles: []}\n"}.
		Write(t, t.TempDir())
	findings, err := indexbuilder.Validate(t.Context(), []string{dir + "/template.yaml"}, plainHTTP)
	expectText(t, fmt.Sprint(findings, err), `template.yaml:3: error: unknown key "stabel"`, `"stable"`)
	if len(findings) != 1 {
		t.Errorf("got %v", findings)
	}
}

func TestANewBundleFollowsItsNeighbours(t *testing.T) {
	r := newRepository(t, localSemver)
	r.Metadata = indexbuilder.ObjectMetadata
	r.release("")
	forms := func() string {
		var forms []string
		for _, b := range r.widget().Bundles {
			forms = append(forms, fmt.Sprint(len(b.Manifests), b.Metadata != nil))
		}
		return strings.Join(forms, ", ")
	}

	r.Metadata = ""
	r.replace("template.yaml", "1.1.0\n", "1.1.0\n    - Image: ./bundles/1.2.0\n")
	r.release("")
	if got := forms(); got != "1 false, 1 false, 1 false" {
		t.Errorf("the bundles have these manifests and metadata: %s", got)
	}

	r.edit("catalog", indexbuilder.Removal(selector("widget@1.2.0")))
	r.Metadata = indexbuilder.CSVMetadata
	extended := load(t, r.Options, r.dir+"/catalog", r.dir+"/bundles/1.2.0")
	write(t, extended, indexbuilder.Outputs{FBC: r.dir + "/catalog"})
	if got := forms(); got != "1 false, 1 false, 0 true" {
		t.Errorf("the bundles have these manifests and metadata: %s", got)
	}
}

func TestWhatIsNewLandsBesideItsKind(t *testing.T) {
	var whole bytes.Buffer
	must.Do(fbc.Write(&whole, load(t, plainHTTP, catalogtest.Tree(t, widget("1.0.0"))).Catalog, fbc.YAML))
	documents := strings.Split(whole.String(), "---\n")[1:]
	next := widget("2.0.0")
	next.Channels = "fast"

	for _, c := range []struct{ channel, bundle, wantChannel, wantBundle string }{
		{"channels.yaml", "bundles.yaml", "channels.yaml", "bundles.yaml"},
		{"stable/stable.yaml", "bundles/widget.v1.0.0.yaml", "stable/fast.yaml", "bundles/widget.v2.0.0.yaml"},
		{"channel-stable.yaml", "1.0.0/bundle.yaml", "channel-fast.yaml", "2.0.0/bundle.yaml"},
	} {
		split := files{"package.yaml": documents[0], c.channel: documents[1], c.bundle: documents[2]}
		dir := split.Write(t, t.TempDir())
		buildDir(t, dir, dir, catalogtest.Tree(t, next))

		got := readTree(dir)
		expectText(t, got[c.wantChannel], "name: fast")
		expectText(t, got[c.wantBundle], "name: widget.v2.0.0\npackage")
		expectFiles(t, dir, files{"package.yaml": documents[0]})
	}

	dir := files{"all/widget/index.yml": whole.String()}.Write(t, t.TempDir())
	buildDir(t, dir, catalogtest.Tree(t, gadget))
	expectText(t, slices.Collect(maps.Keys(readTree(dir))), "all/gadget/index.yml")
}

func TestAnEditThatAnAnchorWouldCarryIsRefused(t *testing.T) {
	const channels = `---
{schema: olm.channel, package: widget, name: fast, entries: &both [{name: widget.v1.0.0}]}
---
{schema: olm.channel, package: widget, name: slow, entries: *both}
`
	before := files{"index.yaml": curated("widget") + channels}
	dir := before.Write(t, t.TempDir())
	next := widget("9.0.0")
	next.Channels = "fast"

	_, err := indexbuilder.Write(t.Context(), load(t, plainHTTP, dir, catalogtest.Tree(t, next)),
		indexbuilder.Outputs{FBC: dir}, plainHTTP)
	expectText(t, err, "index.yaml cannot be changed in place", "anchor")
	expectFiles(t, dir, before)
}

func TestACatalogBecomesATemplateAndBack(t *testing.T) {
	published := pushBundles(t, startRegistry(t), catalogtest.Tree(t, widget("1.0.0"), widget("2.0.0"), gadget)).Catalog
	published = must.Get(published.Deprecate(selector("widget@1.0.0"), "Go on."))
	path := t.TempDir() + "/template.yaml"
	var text bytes.Buffer
	must.Do(fbc.WriteTemplate(&text, published, fbc.YAML))
	must.Do(os.WriteFile(path, text.Bytes(), 0o600))

	if difference := catalog.Diff(published, load(t, plainHTTP, path).Catalog); len(difference.Changes) > 0 {
		t.Errorf("it came back with %v", difference.Changes)
	}
}

func TestAReleaseSaysWhatItDrops(t *testing.T) {
	r := newRepository(t, localBasic)
	r.release(fbc.YAML)
	r.edit("catalog", indexbuilder.Deprecation(selector("widget@1.0.0"), "Go on."))
	r.replace("catalog/widget/catalog.yaml", "properties:\n", "properties:\n- {type: acme.tier, value: gold}\n")

	result := load(t, r.Options, r.dir+"/template.yaml")
	outputs := indexbuilder.Outputs{FBC: r.dir + "/catalog"}
	report := must.Get(indexbuilder.WriteWithReport(t.Context(), result, outputs, r.Options))
	expectText(t, report.Dropped, "the deprecation of widget.v1.0.0", "the property acme.tier of widget.v1.0.0")
}
