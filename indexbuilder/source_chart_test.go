package indexbuilder_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/indexbuilder/internal/chartrepo"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/review"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

var platform = catalogtest.Chart{
	Name:    "platform",
	Version: "v1.0.0",
	Values:  "crds: false",
	Templates: []string{
		"{{ if .Values.crds }}\n" + catalogtest.CRD("platform", "v1") + "\n{{ end }}",
		"{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: runsc}",
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {config: "{kind: KubeSchedulerConfiguration,
  profiles: [{schedulerName: packer}]}", token: {{ randAlpha 9 }}}}`,
		"{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {containers: [{image: registry.example/pod:1}]}}",
	},
}

func capabilitiesOf(b *catalog.Bundle) string {
	var capabilities []string
	for _, p := range b.Properties {
		capabilities = append(capabilities, p.Type+string(p.Value))
	}
	return strings.Join(capabilities, " ")
}

func TestAChartBecomesAPackage(t *testing.T) {
	const declaration = "\uFEFFpackage: base\r\nvalues: {crds: true}\r\n" +
		"dependencies: [{type: olm.package, value: {packageName: widget, version: '>=1.0.0'}}]\r\n"
	tree := catalogtest.ChartTree(t, platform, platform.At("1.10.0"), platform.At("1.9.0"))
	files{"platform.chandler.yaml": declaration}.Write(t, tree)
	options := indexbuilder.Options{BundleImage: "registry.example/{{.Package}}:{{.Version}}"}
	result := load(t, options, tree)

	head := result.Catalog.Package("base").Head()
	expectText(t, capabilitiesOf(head), `"kind":"Item"`, `"name":"sandbox"`, `chandler.scheduler{"name":"packer"}`,
		`olm.package.required{"packageName":"widget"`, `"version":"1.10.0"`, "olm.deprecated")
	images, _, err := indexbuilder.Images(t.Context(), result.Catalog, "1.34.0", options)
	if err != nil || fmt.Sprint(images) != "[registry.example/pod:1]" {
		t.Errorf("got the images %v, %v", images, err)
	}
	if again := load(t, options, tree); again.Catalog.Digest() != result.Catalog.Digest() {
		t.Error("the same charts gave another catalog")
	}
	// The declaration beside a chart counts when only that is named.
	if load(t, options, tree+"/platform-1.9.0").Catalog.Package("base") == nil {
		t.Error("one chart alone has its own name")
	}
}

func TestADeclarationMayBeInTheChartsDirectory(t *testing.T) {
	tree := catalogtest.ChartTree(t, platform, platform.At("1.9.0"))
	for _, version := range []string{platform.Version, "1.9.0"} {
		files{"platform-" + version + "/platform.chandler.yml": "package: base"}.Write(t, tree)
	}
	for _, source := range []string{tree, tree + "/platform-1.9.0"} {
		expectText(t, load(t, plainHTTP, source).Catalog.PackageNames(), "[base]")
	}
}

func TestARoleWithAGeneratedValueIsStillShown(t *testing.T) {
	const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
  metadata: {name: reader, annotations: {roll: {{ randAlphaNum 12 | quote }} }}}`
	tree := catalogtest.ChartTree(t, platform.At("1.0.0", role))
	built := load(t, plainHTTP, tree).Catalog

	isRole := func(m catalog.Manifest) bool { return m.Name == "reader" }
	if !slices.ContainsFunc(built.Package("platform").Head().Manifests, isRole) {
		t.Error("the role is missing")
	}
	expectText(t, load(t, plainHTTP, tree).Catalog.Digest(), built.Digest())
}

func TestFaultsOfCharts(t *testing.T) {
	insisting := platform.At("1.0.0", `{{ required "say who" .Values.who }}`)
	const plain = "{name: web, version: 1.0.0}"
	for _, c := range []struct {
		tree files
		want string
	}{
		{insisting.Files("a"), "warning: its APIs, permissions and images are unknown"},
		{files{"a/Chart.yaml": plain, "wbe.chandler.yaml": ""}, `no chart is named "wbe"`},
		{files{"a/Chart.yaml": plain, "web.chandler.yaml": "value: {}"}, "web.chandler.yaml:1: error: "},
		{files{"a/Chart.yaml": "{apiVersion: v2, name: a, version: 1.0.0, type: library}"}, "warning: it is a library"},
		{files{"a.tgz": "text"}, "error: it is no chart that Helm can load"},
		{files{"a/Chart.yaml": "{name: a, version: 1.0.0, kubeVersion: new}"}, `its kubeVersion "new" is no range`},
	} {
		findings, err := indexbuilder.Validate(t.Context(), []string{c.tree.Write(t, t.TempDir())}, plainHTTP)
		expectText(t, fmt.Sprint(findings, err), c.want)
	}

	namesake := catalogtest.ChartTree(t, catalogtest.Chart{Name: "widget", Version: "2.0.0"})
	_, err := indexbuilder.Load(t.Context(), []string{namesake, catalogtest.Tree(t, widget("1.0.0"))}, plainHTTP)
	expectText(t, err, "widget is both a chart and a package of other bundles")
}

func TestChartsFromArchivesRepositoriesAndRegistries(t *testing.T) {
	served := t.TempDir()
	r := startRegistry(t)
	var index strings.Builder
	index.WriteString("entries:\n  platform:\n")
	for _, version := range []string{"1.0.0", "1.1.0+site", "2.0.0-rc.1"} {
		c := must.Get(chart.Read(platform.At(version).Files(".").Write(t, t.TempDir())))
		must.Do(os.WriteFile(served+"/"+version+".tgz", c.Archive, 0o600))
		const entry = "    - {version: %s, urls: [%[1]s.tgz], digest: '%x'}\n"
		fmt.Fprintf(&index, entry, version, sha256.Sum256(c.Archive))
		r.Push("charts/platform:"+chartrepo.Tag(version), must.Get(chartrepo.Artifact(c)))
	}
	files{"index.yaml": index.String()}.Write(t, served)
	server := httptest.NewServer(http.FileServer(http.Dir(served)))
	defer server.Close()

	want := load(t, plainHTTP, served+"/1.0.0.tgz", served+"/1.1.0+site.tgz").Catalog
	for _, source := range []string{
		server.URL + "/index.yaml",
		server.URL + "#platform",
		"oci://" + r.Host + "/charts/platform",
	} {
		if changes := catalog.Diff(want, load(t, plainHTTP, source).Catalog).Changes; len(changes) > 0 {
			t.Errorf("%s differs by %v", source, changes)
		}
	}
	prerelease := load(t, plainHTTP, "oci://"+r.Host+"/charts/platform:2.0.0-rc.1").Catalog
	expectText(t, prerelease.Package("platform").Head().Name, "v2.0.0-rc.1")

	_, err := indexbuilder.Load(t.Context(), []string{server.URL}, indexbuilder.Options{})
	expectText(t, err, "--use-http")
	must.Do(os.Rename(served+"/2.0.0-rc.1.tgz", served+"/1.0.0.tgz"))
	_, err = indexbuilder.Load(t.Context(), []string{server.URL}, plainHTTP)
	expectText(t, err, "does not have the digest that its index gives")
}

func TestAChartsReleaseIsReviewedByWhatItRenders(t *testing.T) {
	next := platform.At("1.1.0",
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: all},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: pod}]}`,
		`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: pods},
  webhooks: [{name: pods.example, rules: [{operations: [CREATE], apiGroups: [""], resources: [pods]}]}]}`)
	before := load(t, plainHTTP, catalogtest.ChartTree(t, platform)).Catalog
	after := load(t, plainHTTP, catalogtest.ChartTree(t, platform, next)).Catalog

	puller := must.Get(indexbuilder.NewPuller(t.Context(), plainHTTP))
	releases := must.Get(review.Releases(t.Context(), before, after, puller.WithManifests))
	expectText(t, releases[0].Impacts, "cluster-admin", "adds the mutating webhook pods.example")
}
