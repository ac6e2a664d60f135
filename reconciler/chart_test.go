package reconciler_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

type chart = catalogtest.Chart

const (
	// valuesMap shows what a chart was rendered with.
	valuesMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}, data: {
  version: "{{ .Chart.Version }}", colour: "{{ .Values.colour }}", size: "{{ .Values.size }}",
  release: "{{ .Release.Revision }} {{ .Release.IsUpgrade }}"}}`
	rendering = "{.data.version} {.data.colour} {.data.size} {.data.release}"

	randomSecret = `{apiVersion: v1, kind: Secret, metadata: {name: random}, stringData: {key: {{ randAlpha 20 }}}}`
	lookedUp     = `{{ $old := lookup "v1" "Secret" .Release.Namespace "stable" }}
{apiVersion: v1, kind: Secret, metadata: {name: stable},
  data: {key: {{ if $old }}{{ $old.data.key }}{{ else }}{{ randAlpha 20 | b64enc }}{{ end }}}}`
	key = "{.data.key}"
)

func TestCharts(t *testing.T) {
	t.Parallel()
	scenarios(t, reconciler.Options{}, map[string]func(*tenant){
		"life":      takesAChartThroughItsLife,
		"generated": keepsWhatAChartGenerates,
		"values":    takesValuesFromSecrets,
		"refusals":  blocksOnWhatAChartCannotTake,
		"kept":      honoursKeepAndKeepsCRDs,
		"provider":  resolvesAnAPIToAChart,
		"confined":  rendersAChartAsItsTenant,
		"local":     installsALocalChart,
		"twice":     installsAChartInTwoNamespaces,
		"nulls":     plansNullsAsTheyAreApplied,
		"discreet":  keepsSecretsOutOfTheStatus,
	})
}

func simpleChart(name string, templates ...string) chart {
	templates = append(templates, valuesMap)
	return chart{Name: name, Version: "1.0.0", Values: "{colour: red, size: 1}", Templates: templates}
}

func (t *tenant) publishCharts(charts ...chart) {
	t.serve(build(t, catalogtest.ChartTree(t, charts...)))
}

func (t *tenant) installChart(c chart, spec string) {
	t.Helper()
	t.publishCharts(c)
	t.subscribe(c.Name, spec)
	t.AwaitReady(c.Name, c.Version)
}

func takesAChartThroughItsLife(t *tenant) {
	first := simpleChart("lively")
	first.More = files{"templates/NOTES.txt": "Visit {{ .Release.Name }}."}
	const spec = "chart: {releaseName: ours, values: {colour: %s, size: null}}"
	t.installChart(first, fmt.Sprintf(spec, "blue"))
	t.Expect("configmap/ours", rendering, "^1.0.0 blue  1 false$")
	statuses, err := t.commands().Status(t.Context(), t.Namespace, "")
	t.Check(err)
	expect(t, statuses[0].ChartNotes, "^Visit ours.$")

	t.Delete("configmap/ours")
	t.Await("configmap/ours", rendering, "^1.0.0 blue  1 false$")
	t.subscribe("lively", fmt.Sprintf(spec, "green"))
	t.Await("configmap/ours", rendering, "^1.0.0 green  2 true$")

	// Any version goes straight to the newest that the cluster can run.
	future := first.At("4.0.0")
	future.Metadata = `kubeVersion: ">=9.0.0-0"`
	t.publishCharts(first, first.At("2.0.0"), first.At("3.0.0"), future)
	t.AwaitReady("lively", "3.0.0")
	expect(t, t.history("lively"), `^\[1.0.0 1.0.0 3.0.0\]$`)
	t.Expect("subscription/lively", clustertest.Condition("UpgradeHeld"), "needs Kubernetes >=9.0.0-0")

	t.Check(t.rollback("lively"))
	t.Expect("configmap/ours", rendering, "^1.0.0 green  2 true$")
	t.Check(t.uninstall("lively", reconciler.Removal{}))
	t.AwaitGone("configmap/ours")
}

func keepsWhatAChartGenerates(t *tenant) {
	const stamped = `{apiVersion: v1, kind: ConfigMap, metadata: {name: stamped},
  data: {key: "{{ now | date "2006" }}"}}`
	first := simpleChart("generous", randomSecret, lookedUp, stamped)
	first.More = files{"templates/NOTES.txt": "Hello.\nYour token is {{ randAlpha 9 }}."}
	t.publishCharts(first)

	// The controller's rendering is another than the preview's, and is still the one that was approved.
	const manual = "installPlanApproval: Manual"
	shown := t.planAndApply(t.commands(), clustertest.Subscription("generous", t.catalog, manual))
	expect(t, shown, `key: \(generated\)`, "the chart looks up Secret stable in generated")
	t.Expect("subscription/generous", "{.status.notes}", `^Hello.\n\(generated\)$`)
	random, stable := t.Get("secret/random", key), t.Get("secret/stable", key)

	// Neither a repair nor a patch runs the templates.
	t.Delete("secret/random")
	t.Await("secret/random", key, "^"+regexp.QuoteMeta(random)+"$")
	const patched = manual + `, patches: [{patch: '{kind: ConfigMap, metadata: {name: generous}, data: {size: "9"}}'}]`
	t.subscribe("generous", patched)
	t.Await("configmap/generous", rendering, "^1.0.0 red 9 1 false$")
	t.Expect("secret/random", key, "^"+regexp.QuoteMeta(random)+"$")

	t.publishCharts(first, first.At("2.0.0"))
	waiting := t.waiting("generous")
	expect(t, inFull(reconciler.Preview{Plans: waiting.Plans}),
		"Secret generated/random\n\nthe chart generates another value for /data/key")
	t.Check(waiting.Approve(t.Context()))
	t.AwaitReady("generous", "2.0.0")
	t.Expect("secret/stable", key, "^"+regexp.QuoteMeta(stable)+"$")
	t.Check(t.rollback("generous"))
	t.Expect("secret/random", key, "^"+regexp.QuoteMeta(random)+"$")
}

func takesValuesFromSecrets(t *tenant) {
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: mine}, stringData: {values.yaml: %q}}`
	const spec = `chart: {values: {size: 3},
  valuesFrom: [{kind: ConfigMap, name: ours, key: base}, {kind: Secret, name: mine}]}`
	t.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ours}, data: {base: "{colour: grey, size: 2}"}}`)
	t.publishCharts(simpleChart("sourced"))
	t.subscribe("sourced", spec)
	t.Await("subscription/sourced", ready, `valuesFrom\[1\]: there is no Secret values/mine; create it`)
	t.Apply(secret, "colour: blue")
	t.AwaitReady("sourced", "1.0.0")
	t.Expect("configmap/sourced", rendering, "^1.0.0 blue 3 ")

	t.Apply(secret, "colour: green")
	t.Await("configmap/sourced", rendering, "^1.0.0 green 3 2 ")
	t.AwaitReady("sourced", "1.0.0")
	t.Check(t.rollback("sourced"))
	t.Expect("configmap/sourced", rendering, "^1.0.0 blue 3 1 ")

	t.Apply(secret, "colour: [hunter2")
	_, preview := t.plan(clustertest.Subscription("sourced", t.catalog, spec+", channel: stable"))
	if shown := inFull(preview); !strings.Contains(shown, "is no YAML mapping") || strings.Contains(shown, "hunter2") {
		t.Errorf("got %s", shown)
	}
}

func blocksOnWhatAChartCannotTake(t *tenant) {
	const optional = `{{ if .Values.odd }}{apiVersion: odd.example/v1, kind: Odd, metadata: {name: odd}}{{ end }}`
	c := simpleChart("strict", optional)
	c.More = files{"values.schema.json": `{"properties": {"size": {"type": "integer"}}}`}
	t.serve(build(t, catalogtest.ChartTree(t, c), catalogtest.Tree(t, operator{Package: "no-chart", Version: "1.0.0"})))
	t.subscribe("strict", "")
	t.AwaitReady("strict", "1.0.0")

	for spec, want := range map[string]string{
		"chart: {values: {size: big}}": "do not fit the schema of strict: at '/size': got string, want integer",
		"chart: {values: {odd: true}}": "the cluster does not serve odd.example/v1",
		"chart: {releaseName: other}":  "its release is named strict",
		"chart: {releaseName: A_b}":    "set spec.chart.releaseName",
	} {
		t.subscribe("strict", spec)
		t.Await("subscription/strict", ready, "^False Blocked .*"+want)
	}
	expect(t, t.history("strict"), `^\[1.0.0\]$`)
	t.subscribe("no-chart", "chart: {values: {size: 1}}")
	t.Await("subscription/no-chart", ready, "is no chart")
}

func honoursKeepAndKeepsCRDs(t *tenant) {
	const kept = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, annotations: {helm.sh/resource-policy: keep}}}`
	const elsewhere = `{apiVersion: v1, kind: ConfigMap, metadata: {name: keeper, namespace: kube-system}}`
	const own = `{{ if .Capabilities.APIVersions.Has "keeper.example.com/v1/Item" }}
{apiVersion: keeper.example.com/v1, kind: Item, metadata: {name: own}}{{ end }}`
	second := simpleChart("keeper", fmt.Sprintf(kept, "always"), elsewhere, own).At("2.0.0")
	first := second.At("1.0.0", fmt.Sprintf(kept, "at-first"))
	first.More = files{"crds/items.yaml": crd("keeper", "v1")}
	second.More = files{"crds/items.yaml": crd("keeper", "v1", "v2")}
	t.installChart(first, "")
	t.Expect("items.keeper.example.com/own", "{.metadata.name}", "own")

	t.publishCharts(first, second)
	t.AwaitReady("keeper", "2.0.0")
	t.Expect("customresourcedefinition/items.keeper.example.com", "{.spec.versions[*].name}", "v1 v2")
	t.Check(t.uninstall("keeper", reconciler.Removal{}))
	t.AwaitGone("kube-system/configmap/keeper")
	t.Expect("configmaps/?chandler.dev/managed", names, "^always at-first$")
	t.Expect("customresourcedefinition/items.keeper.example.com", "{.metadata.name}", "items")

	// What was kept is the install's again.
	t.subscribe("keeper", "")
	t.AwaitReady("keeper", "2.0.0")
}

func resolvesAnAPIToAChart(t *tenant) {
	t.FinishJobs()
	provider := simpleChart("issuer", "{{ if .Values.crds }}\n"+crd("issuer", "v1")+"\n{{ end }}",
		hook("check", "post-install", clustertest.StillStarting, ""))
	charts := files{"issuer.chandler.yaml": "values: {crds: true}"}.Write(t, catalogtest.ChartTree(t, provider))
	const needs = "dependencies: [{type: olm.gvk, value: {group: issuer.example.com, version: v1, kind: Item}}]"
	user := operator{Package: "needs-issuer", Version: "1.0.0"}.With("metadata/dependencies.yaml", needs)
	t.serve(build(t, charts, catalogtest.Tree(t, user)))

	t.subscribe("needs-issuer", "")
	t.Await("subscription/needs-issuer", ready, "its dependency provider/issuer is not ready")
	t.Await("job/check", "{.metadata.name}", "check")
	t.Expect("deployments/", names, "^$")
	t.FinishJob("check")
	t.AwaitReady("needs-issuer", "1.0.0")
}

func rendersAChartAsItsTenant(t *tenant) {
	const prying = `{{ if .Values.pry }}{{ lookup "v1" "Secret" "olm" "" | toJson | fail }}{{ end }}`
	const spreading = `{{ if .Values.spread }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: confined, namespace: kube-system}}{{ end }}`
	t.confine(allVerbs)
	t.installChart(simpleChart("tenants", lookedUp, prying, spreading), "")

	t.subscribe("tenants", "chart: {values: {pry: true}}")
	t.Await("subscription/tenants", ready, `Blocked the chart looks up every Secret in olm: .*cannot list`)
	t.subscribe("tenants", "chart: {values: {spread: true}}")
	t.Await("subscription/tenants", ready, `Blocked ConfigMap kube-system/confined is refused`)
}

func installsALocalChart(t *tenant) {
	c := simpleChart("handy", lookedUp, hook("first", "pre-install", "registry.example/hook", ""))
	source := t.local(build(t, catalogtest.ChartTree(t, c)))
	t.FinishJobs()
	for _, colour := range []string{"blue", "green"} {
		values := []byte("\uFEFFcolour: " + colour + "\r\n")
		t.Check(t.installWith(reconciler.Install{Namespace: t.Namespace, Source: source, Values: values}))
		t.Expect("configmap/handy", rendering, "^1.0.0 "+colour)
	}

	offline := reconciler.Offline{Catalogs: map[string]*client.Client{"ours": source}}
	declared := t.declare(clustertest.Subscription("handy", "olm/ours", "chart: {values: {colour: pink}}"))
	exported, err := offline.Export(t.Context(), declared)
	t.Check(err)
	var objects []string
	for _, o := range exported.Objects {
		objects = append(objects, fmt.Sprint(o.GetKind(), o.Object["data"]))
	}
	expect(t, objects, `^\[Secretmap\[key:\(generated\)\] ConfigMapmap\[colour:pink .* Job<nil>\]$`)
	expect(t, exported.Notes, "its hooks come last", "is masked", "finds none without a cluster")

	roles, err := offline.RBAC(t.Context(), declared, "installer")
	t.Check(err)
	expect(t, roles.Objects[0].Object["rules"], `resources:\[jobs\]`, `\[stable\] resources:\[secrets\] verbs:\[.*get`)
}

func installsAChartInTwoNamespaces(t *tenant) {
	neighbour := &tenant{Cluster: t.In("twice-too")}
	t.installChart(simpleChart("common"), "")
	neighbour.installChart(simpleChart("common"), "")
}

func plansNullsAsTheyAreApplied(t *tenant) {
	t.publishCharts(simpleChart("sparse"))
	for _, values := range []string{"{colour: null, other: 1}", "{colour: null, size: null}"} {
		subscription := clustertest.Subscription("sparse", t.catalog, "chart: {values: "+values+"}")
		t.planAndApply(t.commands(), subscription)
		if _, again := t.plan(subscription); len(again.Plans) > 0 {
			t.Errorf("after %s there is still this to do:\n%s", values, inFull(again))
		}
	}
	t.Expect("configmap/sparse", rendering, "^1.0.0   2 true$")
}

func keepsSecretsOutOfTheStatus(t *tenant) {
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: mine},
  stringData: {values.yaml: %q, other: hunter3}}`
	c := simpleChart("chatty")
	c.More = files{
		"values.schema.json":  `{"properties": {"token": {"pattern": "^[a-z]+$"}}}`,
		"templates/NOTES.txt": `{{ lookup "v1" "Secret" .Release.Namespace "mine" | dig "data" "other" "" | b64dec }}.`,
	}
	t.Apply(secret, "token: hunter2")
	t.publishCharts(c)
	t.subscribe("chatty", "chart: {valuesFrom: [{kind: Secret, name: mine}]}")
	t.Await("subscription/chatty", ready, `'\(hidden\)' does not match pattern`)
	t.Apply(secret, "token: hunter")
	t.AwaitReady("chatty", "1.0.0")
	t.Expect("subscription/chatty", "{.status.notes}", `^\(hidden\).$`)

	// A backup has the values, and the state has not.
	t.subscribe("chatty", "chart: {valuesFrom: [{kind: Secret, name: mine}], values: {pin: hunter4}}")
	t.AwaitReady("chatty", "1.0.0")
	var backup strings.Builder
	t.Eventually(func() error {
		// It is refused if another tenant's install goes at that moment.
		_, err := t.commands().Backup(t.Context(), &backup)
		return err
	})
	expect(t, strings.Contains(backup.String(), `"name": "mine",`+"\n"+`    "namespace": "`+t.Namespace), "true")
	state := must.Get(json.Marshal(must.Get(t.commands().State(t.Context()))))
	expect(t, strings.Contains(string(state), "hunter4"), "false")
}

func TestARunawayChartHoldsUpNoOtherInstall(t *testing.T) {
	t.Parallel()
	cluster, _ := clustertest.Start(t)
	cluster.ReportRollouts()
	cluster.RunController(reconciler.Options{}, nil)
	tenant := &tenant{Cluster: cluster.In("runaways")}

	const loop = "{{ if .Values.run }}{{ range 1000000000 }}{{ range 1000000000 }}{{ end }}{{ end }}{{ end }}"
	deep := simpleChart("deep", "{{ if .Values.run }}{{ tpl .Values.again . }}{{ end }}")
	deep.Values = "again: '{{ tpl .Values.again . }}'"
	charts := []chart{deep}
	// They are more than the controller has workers.
	for i := range 9 {
		charts = append(charts, simpleChart(fmt.Sprint("loop-", i), loop))
	}
	bystander := operator{Package: "bystander", Version: "1.0.0"}
	tenant.serve(build(t, catalogtest.ChartTree(t, charts...), catalogtest.Tree(t, bystander)))

	tenant.subscribe("deep", "chart: {values: {run: true}}")
	// Which limit it passes first depends on how busy the machine is.
	tenant.Await("subscription/deep", ready, "^False Blocked the chart deep 1.0.0 cannot be rendered: .*; look for a")
	for _, c := range charts[1:] {
		tenant.subscribe(c.Name, "chart: {values: {run: true}}")
	}
	tenant.Await("subscriptions/", "{.items[*].status.conditions[*].message}", "other charts are being rendered")
	tenant.subscribe("bystander", "")
	tenant.AwaitReady("bystander", "1.0.0")
}
