//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"

	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// alertRules returns those that chandler manifests prints, as a file for Prometheus.
func alertRules(t *testing.T) string {
	manifests := chandler(t, "manifests", "--image", "registry.example/chandler", "--monitoring")
	for _, document := range must.Get(yamldoc.Parse("manifests", []byte(manifests))) {
		if document.Text("kind") == "PrometheusRule" {
			return string(document.At("spec").JSON)
		}
	}
	t.Fatal("there is no PrometheusRule")
	return ""
}

func TestPromtoolFiresEachAlert(t *testing.T) {
	t.Parallel()
	rules := alertRules(t)
	cases := string(must.Get(os.ReadFile("testdata/alerts_test.yaml")))
	dir := catalogtest.Files{"rules.yaml": rules, "cases.yaml": cases}.Write(t, t.TempDir())
	fixture.RunIn(t, dir, "promtool", "check", "rules", "rules.yaml")
	fixture.RunIn(t, dir, "promtool", "test", "rules", "cases.yaml")

	for _, alert := range regexp.MustCompile(`"alert":"(\w+)"`).FindAllStringSubmatch(rules, -1) {
		expect(t, cases, "alertname: "+alert[1]+"\n        exp_alerts:")
	}
}

const prometheusConfig = `global: {scrape_interval: 500ms, evaluation_interval: 500ms}
rule_files: [rules.yaml]
scrape_configs: [{job_name: chandler, honor_labels: true, static_configs: [{targets: [%q]}]}]
`

// A monitored cluster has the real controller, and a real Prometheus that scrapes it.
type monitored struct {
	clustertest.Cluster
	prometheus prometheus.API
}

func startMonitored(t *testing.T) monitored {
	c, plane := clustertest.Start(t)
	c.ReportRollouts()
	_, metrics := fixture.FreePort()
	args := []string{"controller", "--kubeconfig", plane.Kubeconfig, "--metrics", metrics}
	fixture.Start(t, exec.Command(fixture.Chandler(t), args...))

	files := catalogtest.Files{"prometheus.yaml": fmt.Sprintf(prometheusConfig, metrics), "rules.yaml": alertRules(t)}
	dir := files.Write(t, t.TempDir())
	_, address := fixture.FreePort()
	fixture.Start(t, exec.Command("prometheus", "--web.listen-address", address,
		"--config.file", filepath.Join(dir, "prometheus.yaml"), "--storage.tsdb.path", filepath.Join(dir, "data")))

	client := must.Get(api.NewClient(api.Config{Address: "http://" + address}))
	return monitored{Cluster: c.In("shop"), prometheus: prometheus.NewAPI(client)}
}

// awaitQuery waits until the samples that a query gives match a regular expression.
func (m monitored) awaitQuery(query, pattern string) {
	m.Helper()
	m.Eventually(func() error {
		samples, _, err := m.prometheus.Query(m.Context(), query, time.Now())
		if err != nil {
			return fmt.Errorf("%s: %w", query, err)
		}
		if !regexp.MustCompile(pattern).MatchString(samples.String()) {
			return fmt.Errorf("%s gives %q, want %q", query, samples, pattern)
		}
		return nil
	})
}

func TestPrometheusSeesABlockedUpgrade(t *testing.T) {
	t.Parallel()
	m := startMonitored(t)
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
	first := catalogtest.Operator{Package: "ledger", Version: "1.0.0"}
	second := catalogtest.Operator{Package: "ledger", Version: "2.0.0", Replaces: "1.0.0"}.
		With("manifests/settings.yaml", settings)
	tree := catalogtest.Tree(t, first, second)
	built := must.Get(indexbuilder.Load(t.Context(), []string{tree}, indexbuilder.Options{}))
	server := servertest.Serve(t, built.Catalog)

	m.Apply(settings)
	m.Subscribe("ledger", m.AddCatalog("catalog", "address: "+server.Address), "startingCSV: ledger.v1.0.0")
	m.awaitQuery(`ALERTS{alertname="ChandlerChangeBlocked"}`, `name="ledger", namespace="shop", reason="Blocked"`)
	m.awaitQuery("chandler_subscription_info", `available_version="2.0.0", installed_version="1.0.0"`)
	m.awaitQuery(`chandler_install_duration_seconds_count{operation="install"}`, "=> 1 ")

	m.Delete("deployment/ledger")
	m.awaitQuery("chandler_repairs_total", `namespace="shop", package="ledger"} => 1 `)
	server.Stop()
	m.awaitQuery("chandler_catalog_ready", `^[^\n]*reason="Unreachable"} => 0 `)
	m.awaitQuery("chandler_catalog_errors_total", "=> [1-9]")

	queries := dashboardQueries(t)
	for _, query := range queries {
		// Any answer will do, since that shows that it is valid.
		m.awaitQuery(query, "")
	}
	for _, name := range regexp.MustCompile(`chandler_\w+`).FindAllString(fmt.Sprint(queries, alertRules(t)), -1) {
		m.awaitQuery(name, "=>")
	}

	m.Delete("subscription/ledger")
	m.awaitQuery("chandler_subscription_ready", "^$")
}

func dashboardQueries(t *testing.T) []string {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	text := must.Get(os.ReadFile(fixture.Root(t, "examples", "monitoring", "dashboard.json")))
	must.Do(json.Unmarshal(text, &dashboard))

	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expect(t, target.Expr, "chandler_")
			queries = append(queries, target.Expr)
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no query")
	}
	return queries
}
