package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

type (
	operator = catalogtest.Operator
	files    = catalogtest.Files
)

var crd = catalogtest.CRD

const (
	ready = clustertest.Ready
	names = "{.items[*].metadata.name}"
	image = "{.spec.template.spec.containers[0].image}"
	// phases suits lists of InstallPlans and of ClusterServiceVersions.
	phases = "{.items[*].status.phase}"
)

// A tenant has a namespace and a catalog of its own. Tenants share a cluster, so
// no two use the same name for a package or a CRD.
type tenant struct {
	clustertest.Cluster
	server  *servertest.Chandler
	catalog string
	// stopController is set if the controller is the tenant's own.
	stopController func()
}

// scenarios runs each in a namespace of its name, beside the others, under one controller.
func scenarios(t *testing.T, options reconciler.Options, all map[string]func(*tenant)) {
	cluster, _ := clustertest.Start(t)
	cluster.ReportRollouts()
	cluster.AnswerWebhooks()
	cluster.RunController(options, nil)

	for name, scenario := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tenant := &tenant{Cluster: cluster.For(t).In(name)}
			scenario(tenant)
			tenant.CheckStatuses()
		})
	}
}

func build(tb testing.TB, sources ...string) *catalog.Catalog {
	tb.Helper()
	result, err := indexbuilder.Load(tb.Context(), sources, indexbuilder.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	return result.Catalog
}

// publish makes the tenant's catalog one of these operators.
func (t *tenant) publish(operators ...operator) {
	t.serve(build(t, catalogtest.Tree(t, operators...)))
}

func (t *tenant) serve(c *catalog.Catalog) {
	if t.server != nil {
		t.server.Publish(c)
		return
	}

	t.server = new(servertest.Serve(t, c))
	t.catalog = t.AddCatalog("catalog", polled(t.server.Address, "1h"))
}

// polled is the spec of a CatalogSource that follows a server.
func polled(address, interval string) string {
	return fmt.Sprintf("address: %q, updateStrategy: {registryPoll: {interval: %s}}", address, interval)
}

// buildWithImages pushes the operators to a registry, and returns a catalog that names their images.
func buildWithImages(tb testing.TB, registry *registrytest.Registry, operators ...operator) *catalog.Catalog {
	tb.Helper()
	result, err := indexbuilder.Load(tb.Context(), []string{catalogtest.Tree(tb, operators...)}, indexbuilder.Options{
		Registry:    indexbuilder.Registry{PlainHTTP: true},
		BundleImage: registry.Host + "/{{.Package}}:{{.Version}}",
		PushBundles: true,
	})
	if err != nil {
		tb.Fatal(err)
	}
	return result.Catalog
}

func (t *tenant) subscribe(packageName, spec string) { t.Subscribe(packageName, t.catalog, spec) }

// install publishes an operator, subscribes, and waits.
func (t *tenant) install(o operator, spec string) {
	t.Helper()
	t.publish(o)
	t.subscribe(o.Package, spec)
	t.AwaitReady(o.Package, o.Version)
}

// numbered returns some unrelated operators, at version 1.0.0.
func numbered(prefix string, count int) []operator {
	var operators []operator
	for i := range count {
		operators = append(operators, operator{Package: fmt.Sprintf("%s-%02d", prefix, i), Version: "1.0.0"})
	}
	return operators
}

func (t *tenant) subscribeToAll(operators []operator) {
	for _, o := range operators {
		t.subscribe(o.Package, "")
	}
}

// installAll is [tenant.install] for several operators at once.
func (t *tenant) installAll(operators []operator) {
	t.Helper()
	t.publish(operators...)
	t.subscribeToAll(operators)
	for _, o := range operators {
		t.AwaitReady(o.Package, o.Version)
	}
}

// awaitImages waits until a watch has seen a package's Deployment run exactly these versions, in order.
func (t *tenant) awaitImages(watch func(deployment string) []string, packageName string, versions ...string) {
	t.Helper()
	t.Eventually(func() error {
		var seen []string
		for _, reference := range watch(packageName) {
			seen = append(seen, strings.TrimPrefix(reference, "registry.example/"+packageName+":"))
		}
		if !slices.Equal(seen, versions) {
			return fmt.Errorf("the Deployment %s has run %v, want %v", packageName, seen, versions)
		}
		return nil
	})
}

// commands returns what the command line works with.
func (t *tenant) commands() *reconciler.Cluster {
	commands, err := reconciler.Connect(t.Context(), t.Config, reconciler.ClusterOptions{
		Diffs: true,
		Open: func(_ context.Context, spec v1alpha1.CatalogSourceSpec) (*client.Client, error) {
			if spec.Address == "" {
				return nil, errors.New("only the controller reads an image")
			}
			c, err := client.Dial(spec.Address)
			if err != nil {
				return nil, err
			}
			t.Cleanup(func() { c.Close() })
			return c, nil
		},
	})
	t.Check(err)
	return commands
}

func (t *tenant) plan(text string) (*reconciler.Declared, reconciler.Preview) {
	declared := &reconciler.Declared{}
	t.Check(declared.Read("input.yaml", []byte(text), t.Namespace).Err())
	preview, err := t.commands().Plan(t.Context(), declared)
	t.Check(err)
	return declared, preview
}

func (t *tenant) statuses() []reconciler.Status {
	statuses, err := t.commands().Status(t.Context(), t.Namespace, "")
	t.Check(err)
	return statuses
}

// orphans returns the packages that were left running.
func (t *tenant) orphans() []string {
	orphans, err := t.commands().Orphans(t.Context(), t.Namespace)
	t.Check(err)

	var packages []string
	for _, r := range orphans {
		packages = append(packages, r.Package)
	}
	return packages
}

// history returns the version of each revision, oldest first.
func (t *tenant) history(packageName string) []string {
	history, err := t.commands().History(t.Context(), t.Namespace, packageName)
	t.Check(err)

	var versions []string
	for _, r := range history {
		versions = append(versions, r.Version)
	}
	return versions
}

func (t *tenant) rollback(packageName string) error {
	proposal, err := t.commands().PlanRollback(t.Context(), t.Namespace, packageName, 0)
	t.Check(err)
	return proposal.Run(t.Context(), quietly)
}

func (t *tenant) uninstall(packageName string, removal reconciler.Removal) error {
	proposal, err := t.commands().PlanUninstall(t.Context(), t.Namespace, packageName, removal)
	t.Check(err)
	return proposal.Run(t.Context(), quietly)
}

// waiting returns the plan that a Subscription needs approval of, once there is one.
func (t *tenant) waiting(packageName string) *reconciler.Waiting {
	t.Helper()
	t.Await("subscription/"+packageName, clustertest.Condition("InstallPlanPending"), "^True")
	waiting, err := t.commands().Waiting(t.Context(), t.Namespace, packageName)
	t.Check(err)
	return waiting
}

// quietly discards a command's progress.
func quietly(string, string) {}

// expect ends the test unless a value, as it is printed, matches every regular expression.
func expect[T any](tb testing.TB, got T, patterns ...string) {
	tb.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(fmt.Sprint(got)) {
			tb.Fatalf("want %q in %v", pattern, got)
		}
	}
}

// next returns the version that replaces an operator.
func next(o operator, version string) operator {
	o.Replaces = o.Version
	o.Version = version
	return o
}

// needing returns the file that declares a dependency on a package.
func needing(packageName, versions string) files {
	const format = "dependencies: [{type: olm.package, value: {packageName: %s, version: %q}}]"
	return files{"metadata/dependencies.yaml": fmt.Sprintf(format, packageName, versions)}
}

// shipping returns the files of a bundle that has some more manifests.
func shipping(manifests ...string) files {
	shipped := files{}
	for i, manifest := range manifests {
		shipped[fmt.Sprintf("manifests/extra-%d.yaml", i)] = manifest
	}
	return shipped
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %q}}", name, value)
}
