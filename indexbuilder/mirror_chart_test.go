package indexbuilder_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/internal/must"
)

// chartFiles returns a chart whose one pod runs an image of its own, which it pushes.
func (s *site) chartFiles(name, version string) files {
	image := s.pushImage(s.from, "team/"+name+":"+version, name)
	return files{
		"Chart.yaml":         fmt.Sprintf("{apiVersion: v2, name: %s, version: %s}", name, version),
		"values.yaml":        "image: " + image,
		"templates/pod.yaml": "apiVersion: v1\nkind: Pod\nspec: {containers: [{image: {{ .Values.image | quote }} }]}",
	}
}

// serveCharts runs a repository with some versions of the chart web.
func (s *site) serveCharts(versions ...string) (address, dir string) {
	served := files{"index.yaml": "entries:\n  web:\n"}
	for _, version := range versions {
		archive := must.Get(chart.Read(s.chartFiles("web", version).Write(s, s.TempDir()))).Archive
		served[version+".tgz"] = string(archive)
		const entry = "    - {version: %s, urls: [%[1]s.tgz], digest: '%x'}\n"
		served["index.yaml"] += fmt.Sprintf(entry, version, sha256.Sum256(archive))
	}
	dir = served.Write(s, s.TempDir())
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	s.Cleanup(server.Close)
	return server.URL, dir
}

func TestChartsOfAnImageSet(t *testing.T) {
	s := newSite(t)
	address, served := s.serveCharts("1.0.0", "1.10.0", "1.9.0", "2.0.0-rc.1")
	run := func(helm, to string) error {
		dir := t.TempDir()
		s.chartFiles("ours", "0.1.0").Write(t, dir+"/chart")
		const header = "kind: ImageSetConfiguration\napiVersion: mirror.openshift.io/v2alpha1\n"
		files{"set.yaml": header + "mirror: {helm: {" + helm + "}}"}.Write(t, dir)
		_, err := indexbuilder.MirrorImageSet(t.Context(), dir+"/set.yaml", to, s.MirrorOptions)
		return err
	}

	fromRepository := fmt.Sprintf("repositories: [{name: theirs, url: %q, charts: [{name: web}]}]", address)
	must.Do(run("local: [{name: ours, path: chart}], "+fromRepository, s.target()))
	tags := fmt.Sprint(s.tags("charts/theirs/web"), s.tags("team/web"), s.tags("charts/ours"), s.tags("team/ours"))
	if tags != "[1.10.0] [1.10.0] [0.1.0] [0.1.0]" {
		t.Errorf("the site has the tags %s", tags)
	}

	const fromRegistry = "repositories: [{name: a, url: 'oci://%s/site/charts', " +
		"charts: [{name: ours, version: 0.1.0}]}]"
	further := startRegistry(t)
	must.Do(run(fmt.Sprintf(fromRegistry, s.to.Host), "docker://"+further.Host))
	expectText(t, further.Requests("PUT"), "/site/charts/ours/manifests/0.1.0", "/team/ours/manifests/0.1.0")

	expectText(t, run(strings.Replace(fromRepository, "web", "wbe", 1), s.target()), "set.yaml:3", `"web"`)
	files{"1.10.0.tgz": readTree(served)["1.0.0.tgz"]}.Write(t, served)
	expectText(t, run(fromRepository, s.target()), "does not have the digest that its index gives")
}
