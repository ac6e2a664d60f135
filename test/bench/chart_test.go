//go:build bench

package bench

import (
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/parallel"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// BenchmarkCharts gives Helm as many charts at a time as there are cores, as Chandler takes.
func BenchmarkCharts(b *testing.B) {
	db := filepath.Join(b.TempDir(), "catalog.db")
	ours := timed(func() { fixture.Run(b, fixture.Chandler(b), "build", fixture.Charts(b), "--cache-dir=", "-o", db) })
	files := must.Get(filepath.Glob(fixture.Charts(b) + "/*/*/Chart.yaml"))
	peers := timed(func() {
		must.Get(parallel.Map(b.Context(), files, func(file string) (struct{}, error) {
			// One of them insists on a value.
			_ = exec.Command("helm", "template", filepath.Dir(file), "--include-crds").Run()
			return struct{}{}, nil
		}))
	})
	reportRatio("build of every chart, against helm template", ours, peers, 1)

	for name, dir := range map[string]string{
		"ingress-nginx":            "kubernetes-ingress-nginx",
		"prometheus-operator-crds": "prometheus-community-helm-charts",
	} {
		input := catalogtest.Files{"input.yaml": clustertest.Subscription(name, "olm/charts", "")}.Write(b, b.TempDir())
		var exports, templates []time.Duration
		for range 9 {
			exports = append(exports, timed(func() {
				fixture.Run(b, fixture.Chandler(b), "export", "-f", input+"/input.yaml", "--catalog", "charts="+db)
			}))
			templates = append(templates, timed(func() {
				fixture.Run(b, "helm", "template", filepath.Join(fixture.Charts(b), dir, name), "--include-crds")
			}))
		}
		reportRatio("export of "+name+", against helm template",
			percentile(exports, 50), percentile(templates, 50), 1)
	}
}
