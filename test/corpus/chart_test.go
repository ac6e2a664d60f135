//go:build corpus

package corpus

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

func buildCharts(t *testing.T, sources ...string) *catalog.Catalog {
	result, err := indexbuilder.Load(t.Context(), sources, indexbuilder.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return result.Catalog
}

func TestExportsOfChartsAreHelms(t *testing.T) {
	t.Parallel()
	charts := buildCharts(t, fixture.Charts(t))
	if len(charts.Packages) != 53 {
		t.Errorf("%d charts were built", len(charts.Packages))
	}
	dir := t.TempDir()
	must.Get(indexbuilder.Write(t.Context(), indexbuilder.Result{Catalog: charts}, indexbuilder.Outputs{FBC: dir},
		indexbuilder.Options{}))
	fixture.Run(t, fixture.Opm(t), "validate", dir)

	server := must.Get(client.Dial(servertest.Serve(t, charts).Address))
	defer server.Close()
	offline := reconciler.Offline{Catalogs: map[string]*client.Client{"charts": server}, KubeVersion: "1.34.3"}
	for _, p := range charts.Packages {
		for _, b := range p.Bundles {
			t.Run(b.Name, func(t *testing.T) { compareWithHelm(t, offline, b) })
		}
	}
}

func TestChartsProvideTheirClassesAndSchedulers(t *testing.T) {
	t.Parallel()
	server := must.Get(client.Dial(servertest.Serve(t, buildCharts(t, fixture.Charts(t))).Address))
	defer server.Close()
	index := must.Get(server.Snapshot(t.Context())).Index()

	for want, needs := range map[string]resolver.Subscription{
		"kata-deploy":       {RuntimeClass: "kata-clh"},
		"scheduler-plugins": {Scheduler: "scheduler-plugins-scheduler"},
		"volcano":           {Scheduler: "volcano"},
	} {
		needs.Name = resolver.Name{Namespace: "shop", Name: "alertmanager"}
		needs.Package = "alertmanager"
		needs.Catalog = resolver.Name{Namespace: "shop", Name: "charts"}
		result := must.Get(resolver.Resolve(t.Context(), resolver.Request{
			Catalogs:      []resolver.Catalog{{Name: needs.Catalog, Index: index}},
			Subscriptions: []resolver.Subscription{needs},
		}))
		must.Do(result.Err())
		if first := slices.Collect(result.Choices())[0]; first.Bundle.Package != want {
			t.Errorf("%s comes first, want %s", first.Bundle.Name, want)
		}
	}
}

func compareWithHelm(t *testing.T, offline reconciler.Offline, b *catalog.Bundle) {
	declared := &reconciler.Declared{}
	subscription := clustertest.Subscription(b.Package, "olm/charts", "version: "+b.Version.String())
	must.Do(declared.Read("input", []byte(subscription), "shop").Err())
	exported, errOurs := offline.Export(t.Context(), declared)

	printed, errHelm := exec.Command("helm", "template", b.Package, b.Origin.File, "--namespace=shop",
		"--include-crds", "--skip-tests", "--kube-version="+offline.KubeVersion).Output()
	if errOurs != nil || errHelm != nil {
		if errOurs == nil || errHelm == nil {
			t.Errorf("Chandler gives %v, and Helm %v", errOurs, errHelm)
		}
		return
	}
	if difference := cmp.Diff(essenceOf(objectsIn(printed)), essenceOf(exported.Objects)); difference != "" {
		t.Errorf("-Helm +Chandler:\n%s", difference)
	}
}

func objectsIn(text []byte) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text))
	for {
		var data json.RawMessage
		err := documents.Decode(&data)
		if errors.Is(err, io.EOF) {
			return objects
		}
		must.Do(err)
		if len(data) > 0 && string(data) != "null" {
			o := &unstructured.Unstructured{}
			must.Do(o.UnmarshalJSON(data))
			objects = append(objects, o)
		}
	}
}

// essenceOf returns objects by their names, without the differences that docs/charts.md lists.
func essenceOf(objects []*unstructured.Unstructured) map[string]map[string]any {
	essence := map[string]map[string]any{}
	for _, o := range objects {
		o = throughItsType(o)
		unstructured.RemoveNestedField(o.Object, "status")
		unstructured.RemoveNestedField(o.Object, "spec", "ttlSecondsAfterFinished")
		if o.GetNamespace() == "shop" || strings.HasPrefix(o.GetKind(), "Cluster") {
			o.SetNamespace("")
		}
		o.SetLabels(withoutChandlers(o.GetLabels()))
		o.SetAnnotations(withoutChandlers(o.GetAnnotations()))
		essence[fmt.Sprint(o.GetKind(), o.GetNamespace(), o.GetName(), o.GetAnnotations()["helm.sh/hook"])] = o.Object
	}
	return essence
}

// throughItsType writes an object of a built-in kind as the API server reads it.
func throughItsType(o *unstructured.Unstructured) *unstructured.Unstructured {
	typed, err := scheme.Scheme.New(o.GroupVersionKind())
	if o.GetKind() == "CustomResourceDefinition" {
		typed, err = &apiextensionsv1.CustomResourceDefinition{}, nil
	}
	if err != nil {
		return o
	}
	must.Do(json.Unmarshal(must.Get(o.MarshalJSON()), typed))
	switch typed := typed.(type) {
	case *corev1.Secret:
		for key, value := range typed.StringData {
			typed.Data = maps.Collect(maps.All(typed.Data))
			typed.Data[key] = []byte(value)
		}
		typed.StringData = nil
	case *rbacv1.RoleBinding:
		for i, subject := range typed.Subjects {
			if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == "" {
				typed.Subjects[i].Namespace = "shop"
			}
		}
	case *rbacv1.ClusterRole:
		if typed.AggregationRule != nil {
			typed.Rules = nil
		}
	}
	return &unstructured.Unstructured{Object: must.Get(runtime.DefaultUnstructuredConverter.ToUnstructured(typed))}
}

func withoutChandlers(entries map[string]string) map[string]string {
	maps.DeleteFunc(entries, func(key, _ string) bool { return strings.HasPrefix(key, "chandler.dev/") })
	if len(entries) == 0 {
		return nil
	}
	return entries
}

// chartSample has hooks, lookups, CRDs and objects in kube-system among them.
var chartSample = []string{"ingress-nginx", "kata-deploy", "metrics-server"}

func TestInstallingCharts(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	// By default this chart leaves its CRDs to somebody else.
	declaration := catalogtest.Files{"cert-manager.chandler.yaml": "values: {crds: {enabled: true}}"}
	charts := buildCharts(t, fixture.Charts(t), declaration.Write(t, t.TempDir()))
	c.catalogAddress = servertest.Serve(t, charts).Address
	source := c.In("olm").AddCatalog("charts", fmt.Sprintf("address: %q, priority: 1", c.catalogAddress))

	var tried, failures []string
	for _, p := range charts.Packages {
		if !fixture.Full() && !slices.Contains(chartSample, p.Name) {
			continue
		}
		c.subtest(t, p.Name, func(c cluster) {
			tried = append(tried, p.Name)
			if cause := c.installEveryVersion(source, p); cause != "" {
				failures = append(failures, p.Name+": "+cause)
			}
		})
	}
	t.Logf("%d of %d charts were installed", len(tried)-len(failures), len(tried))
	expectPinnedFor(t, "charts.txt", tried, failures)
	c.subtest(t, "needs-certificates", resolvesCertManagerToItsChart)
}

// installEveryVersion upgrades through a chart's versions, rolls back, and uninstalls. It returns why it cannot.
func (c cluster) installEveryVersion(source string, p *catalog.Package) string {
	c.FinishJobs()
	defer c.expectNothingLeft(p.Name)
	bundles := slices.SortedFunc(slices.Values(p.Bundles), catalog.Compare)
	for _, b := range bundles {
		c.Subscribe(p.Name, source, "version: "+b.Version.String())
		if cause := c.awaitApplied(b); cause != "" {
			return cause
		}
	}
	if len(bundles) == 1 {
		return ""
	}

	proposal := must.Get(c.commands().PlanRollback(c.Context(), c.Namespace, p.Name, 0))
	if proposal.Blocked() {
		return shorten("the rollback: " + proposal.Plans[0].Blockers[0])
	}
	// It waits for pods, and only a Deployment's are reported here.
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	go func() { _ = proposal.Run(ctx, ignoreProgress) }()
	return c.awaitApplied(bundles[len(bundles)-2])
}

// awaitApplied waits until a version's objects are in place, and its hooks have run. It returns why they are not.
func (c cluster) awaitApplied(b *catalog.Bundle) string {
	const template = "{.metadata.generation} {.status.observedGeneration} {.status.installedCSV} " + clustertest.Ready
	var cause string
	c.Eventually(func() error {
		status := c.Get("subscription/"+b.Package, template)
		words := append(strings.Split(status, " "), "", "", "", "")
		isObserved := words[0] == words[1]
		switch reason := words[4]; {
		case isObserved && slices.Contains([]string{"Blocked", "ResolutionFailed", "ApplyFailed", "Failed"}, reason):
			cause = shorten(b.Version.String() + " " + strings.Join(words[4:], " "))
		case !isObserved || words[2] != b.Name || reason == "Waiting":
			return fmt.Errorf("it is not yet at %s: %s", b.Name, status)
		}
		return nil
	})
	return cause
}

// expectNothingLeft uninstalls a chart. Only what it says to keep may stay, and what its hooks have left.
func (c cluster) expectNothingLeft(packageName string) {
	c.purge(packageName)
	const notKept = `{range .items[*]}{.metadata.name} {.metadata.annotations.helm\.sh/resource-policy}` +
		`{.metadata.annotations.helm\.sh/hook}{"\n"}{end}`
	for _, kind := range []string{"deployments", "daemonsets", "jobs", "secrets", "serviceaccounts", "clusterroles"} {
		c.Expect(kind+"/?chandler.dev/package="+packageName, notKept, `^(\S+ \S+\n)*$`)
	}
}

func resolvesCertManagerToItsChart(c cluster) {
	c.FinishJobs()
	const name = "kernel-module-management-hub"
	// A dependency comes from its dependent's catalog if it can, so that one must lack the operator.
	alone := catalog.New([]*catalog.Package{corpus(c).Package(name)})
	source := c.AddCatalog("one", fmt.Sprintf("address: %q", servertest.Serve(c, alone).Address))
	jobs := c.WatchJobs()
	c.Subscribe(name, source, "version: 2.0.2")
	c.AwaitReady(name, "2.0.2")

	c.Expect("subscriptions/", "{.items[*].spec.source}/{.items[*].status.installedCSV}", "charts.*cert-manager.v0.0.0")
	if ran := fmt.Sprint(jobs()); ran != "[cert-manager-startupapicheck]" {
		c.Errorf("the operator is ready after the hooks %s", ran)
	}
}
