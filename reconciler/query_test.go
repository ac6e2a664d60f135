package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/query"
)

func TestCommandsThroughTheController(t *testing.T) {
	t.Parallel()
	scenarios(t, reconciler.Options{Registry: reconciler.Registry{PlainHTTP: true}}, map[string]func(*tenant){
		"laptop":    plansWithOnlyTheAPIServer,
		"from-opm":  relaysOpmsCatalog,
		"as-tenant": servesATenant,
		"prying":    tellsATenantNothingOfOthers,
		"by-name":   installsAPackageByName,
		"by-bundle": installsABundleAndItsNextVersion,
		"held":      refusesAnInstallThatWouldNotHappen,
		"unreached": detachesAnInstallShortOfItsPin,
		"replacing": installsABundleOverAPinnedPackage,
		"dev":       storesALocalCatalog,
		"homeless":  warnsOfAMissingNamespace,
	})
}

// connect returns the commands of a user who can reach no catalog.
func connect(user clustertest.Cluster, local map[string]*client.Client) *reconciler.Cluster {
	commands, err := reconciler.Connect(user.Context(), user.Config, reconciler.ClusterOptions{
		Diffs:    true,
		Catalogs: local,
		Open: func(context.Context, v1alpha1.CatalogSourceSpec) (*client.Client, error) {
			return nil, errors.New("it is out of reach")
		},
	})
	user.Check(err)
	return commands
}

func (t *tenant) declare(text string) *reconciler.Declared {
	declared := &reconciler.Declared{}
	t.Check(declared.Read("input.yaml", []byte(text), t.Namespace).Err())
	return declared
}

// planAndApply returns the preview.
func (t *tenant) planAndApply(commands *reconciler.Cluster, text string) string {
	t.Helper()
	declared := t.declare(text)
	preview, err := commands.Plan(t.Context(), declared)
	t.Check(err)
	t.applyShown(commands, declared, preview)
	return inFull(preview)
}

func (t *tenant) applyShown(commands *reconciler.Cluster, declared *reconciler.Declared, preview reconciler.Preview) {
	t.Helper()
	if preview.Blocked() {
		t.Fatalf("it is blocked: %s %v", inFull(preview), preview.Failures)
	}
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Patience)
	defer cancel()
	t.Check(commands.Apply(ctx, declared, preview, quietly))
}

func plansWithOnlyTheAPIServer(t *tenant) {
	registry := registrytest.Start(t, registrytest.Options{})
	t.serve(buildWithImages(t, registry, operator{Package: "remote", Version: "1.0.0"}))
	t.Await("catalogsource/catalog", ready, "^True")

	// The command has no leave to use plain HTTP, so only the controller can pull the bundle.
	commands := connect(t.Cluster, nil)
	shown := t.planAndApply(commands, clustertest.Subscription("remote", t.catalog, "installPlanApproval: Manual"))
	expect(t, shown, "install laptop/remote 1.0.0")
	// Another scenario's plan may be reading this catalog just now.
	t.Await("queries/", names, "^$")

	catalogs, err := commands.Catalogs(t.Context(), t.Namespace)
	t.Check(err)
	service := catalogs[0].Client.Service()
	found, err := service.ListPackages(t.Context(), &catalogv1.ListPackagesRequest{Query: "remote"})
	t.Check(err)
	expect(t, found, "An operator for tests")
	_, err = service.GetPackage(t.Context(), &catalogv1.GetPackageRequest{Package: "other"})
	expect(t, err, "not found")
}

func warnsOfAMissingNamespace(t *tenant) {
	t.publish(operator{Package: "wanderer", Version: "1.0.0"})
	subscription := clustertest.Subscription("wanderer", t.catalog, "")
	_, preview := t.plan(subscription)
	expect(t, preview.Warnings, `^\[\]$`)

	elsewhere := strings.Replace(subscription, "metadata: {", "metadata: {namespace: nowhere, ", 1)
	_, preview = t.plan(elsewhere)
	expect(t, preview.Warnings, "the namespace of nowhere/wanderer does not exist")
	_, preview = t.plan("{apiVersion: v1, kind: Namespace, metadata: {name: nowhere}}\n---\n" + elsewhere)
	expect(t, preview.Warnings, `^\[\]$`)
}

func relaysOpmsCatalog(t *tenant) {
	opm := servertest.Upstream(t, build(t, catalogtest.Tree(t, operator{Package: "upstream", Version: "1.0.0"})))
	source := t.AddCatalog("catalog", "address: "+opm.Address)
	t.Await("catalogsource/catalog", ready, "^True")
	expect(t, t.planAndApply(connect(t.Cluster, nil), clustertest.Subscription("upstream", source, "")), "Deployment")
}

func servesATenant(t *tenant) {
	commands := connect(t.confine(allVerbs), nil)
	first := operator{Package: "rented", Version: "1.0.0"}
	t.publish(first)
	t.Await("catalogsource/catalog", ready, "^True")
	declared, preview, err := commands.PlanInstall(t.Context(), reconciler.Install{
		Namespace: t.Namespace,
		Package:   "rented",
		Version:   "1.0.0",
	})
	t.Check(err)
	t.applyShown(commands, declared, preview)

	t.publish(first, next(first, "2.0.0"))
	shown := t.planAndApply(commands, clustertest.Subscription("rented", t.catalog, "installPlanApproval: Manual"))
	expect(t, shown, "as-tenant/rented 1.0.0 -> 2.0.0", `\+ .*rented:2.0.0`)

	statuses, err := commands.Status(t.Context(), t.Namespace, "")
	t.Check(err)
	expect(t, fmt.Sprint(statuses[0].Ready, statuses[0].Versions), "^true {2.0.0  }$")
	history, err := commands.History(t.Context(), t.Namespace, "rented")
	t.Check(err)
	expect(t, history, "rented.v1.0.0.*rented.v2.0.0")
	_, err = commands.PlanRollback(t.Context(), t.Namespace, "rented", 0)
	expect(t, err, "needs an administrator's rights")
}

func tellsATenantNothingOfOthers(t *tenant) {
	neighbour := &tenant{Cluster: t.In("prying-neighbour")}
	neighbour.install(operator{Package: "hidden", Version: "1.0.0"}, "")
	const person = "someone-prying"
	t.grant(person, allVerbs)
	user := t.as(person)
	ask := func(q query.Question) string {
		reply, err := query.Ask(t.Context(), user.Client, t.Namespace, q, clustertest.Patience)
		return fmt.Sprint(string(reply), err)
	}

	expect(t, ask(query.Question{Method: "catalogs"}), "^null<nil>$")
	expect(t, ask(query.Question{Method: "history", Request: []byte("hidden")}), `^\[\]<nil>$`)
	const snapshot = catalogv1.CatalogService_StreamSnapshot_FullMethodName
	expect(t, ask(query.Question{Method: snapshot, Catalog: neighbour.catalog}), "sees no catalog")

	// With no account, the dry runs would be an administrator's.
	const theirs = `{"subscriptions": [{"metadata": {"namespace": "prying-neighbour", "name": "hidden"},
  "spec": {"name": "hidden", "source": "catalog", "sourceNamespace": "prying-neighbour", "config": {"replicas": 2}}}]}`
	expect(t, ask(query.Question{Method: "plan", Request: []byte(theirs)}), "only an administrator may plan there")
	t.confine(allVerbs)
	answer := ask(query.Question{Method: "plan", Request: []byte(theirs)})
	expect(t, answer, `^{"plans":\[\],"failures"`)
	if strings.Contains(answer, "1.0.0") {
		t.Errorf("the answer tells of the neighbour's install: %s", answer)
	}
}

func (t *tenant) installWith(wanted reconciler.Install) error {
	t.Helper()
	wanted.Namespace = t.Namespace
	commands := connect(t.Cluster, nil)
	declared, preview, err := commands.PlanInstall(t.Context(), wanted)
	if err == nil {
		t.applyShown(commands, declared, preview)
	}
	return err
}

func installsAPackageByName(t *tenant) {
	first := operator{Package: "named", Version: "1.0.0"}
	t.publish(first, next(first, "2.0.0"))
	t.Await("catalogsource/catalog", ready, "^True")
	expect(t, t.installWith(reconciler.Install{Package: "nmaed"}), `"nmaed".*"named"`)
	t.Check(t.installWith(reconciler.Install{Package: "named", Version: "1.0.0"}))

	// What the Subscription has besides stays.
	t.Patch("subscription/named", `{"spec": {"config": {"replicas": 2}}}`)
	t.Check(t.installWith(reconciler.Install{Package: "named", Version: "2.0.0"}))
	t.Expect("deployment/named", "{.spec.replicas} "+image, "^2 .*:2.0.0$")

	// It has not become a file's by that, as the version has.
	t.planAndApply(connect(t.Cluster, nil), clustertest.Subscription("named", t.catalog, ""))
	t.Expect("subscription/named", "{.spec.config.replicas} {.spec.version}", "^2 $")
}

func refusesAnInstallThatWouldNotHappen(t *tenant) {
	first := operator{Package: "stuck", Version: "1.0.0"}
	t.install(first, "")
	t.publish(first, next(first, "2.0.0"))
	t.subscribe("stuck", `version: 2.0.0, ignore: [{target: {kind: Deployment}, paths: [/spec/replicas]}]`)
	t.Await("subscription/stuck", "{.status.observedGeneration} {.status.versions.installed} "+ready, "^2 2.0.0 True")
	t.Await("deployment/stuck", image, ":2.0.0$")

	rollback, err := t.commands().PlanRollback(t.Context(), t.Namespace, "stuck", 1)
	t.Check(err)
	expect(t, inFull(rollback.Preview), "another spec.ignore")
	t.Check(rollback.Run(t.Context(), quietly))
	err = t.installWith(reconciler.Install{Package: "stuck", Version: "2.0.0"})
	expect(t, err, "rolled back to 1.0.0, and stays there")

	t.Patch("subscription/stuck", `{"spec": {"paused": true}}`)
	expect(t, t.installWith(reconciler.Install{Package: "stuck", Version: "2.x"}), "is paused")
	_, preview := t.plan(clustertest.Subscription("stuck", t.catalog, ""))
	expect(t, preview.Warnings, "held/stuck is paused")
}

func detachesAnInstallShortOfItsPin(t *tenant) {
	first := operator{Package: "halfway", Version: "1.0.0"}
	t.install(first, "")
	t.subscribe("halfway", "version: 2.x, installPlanApproval: Manual")
	t.Await("subscription/halfway", "{.status.observedGeneration}", "^2$")
	t.publish(first, next(first, "2.0.0"))
	t.waiting("halfway")

	detachment, err := t.commands().PlanDetach(t.Context(), t.Namespace, "halfway")
	t.Check(err)
	t.Check(detachment.Run(t.Context(), quietly))
	printed := detachment.Subscriptions[0].Spec
	expect(t, printed.StartingCSV+" "+printed.Version, `^halfway.v1.0.0 2.x \|\| 1.0.0$`)
}

// local returns a catalog that only the command can read.
func (t *tenant) local(c *catalog.Catalog) *client.Client {
	local, err := client.Dial(servertest.Serve(t, c).Address)
	t.Check(err)
	t.Cleanup(func() { local.Close() })
	return local
}

func installsABundleOverAPinnedPackage(t *tenant) {
	first := operator{Package: "forked", Version: "1.0.0"}
	t.install(first, "version: 1.0.0, channel: stable")

	fork := t.local(build(t, catalogtest.Tree(t, next(first, "2.0.0"))))
	t.Check(t.installWith(reconciler.Install{Source: fork}))
	t.Expect("subscription/forked", "{.spec.version}{.spec.channel}", "^$")
	t.Expect("deployment/forked", image, ":2.0.0$")
}

func installsABundleAndItsNextVersion(t *tenant) {
	installBundle := func(o operator) error {
		return t.installWith(reconciler.Install{Source: t.local(build(t, catalogtest.Tree(t, o)))})
	}
	first := operator{Package: "homemade", Version: "1.0.0"}.Heavy()
	t.Check(installBundle(first))
	t.Expect("secrets/?chandler.dev/catalog", "{.items[*].metadata.ownerReferences[0].kind}", "^(CatalogSource ?){2,}$")

	t.Check(installBundle(first))
	expect(t, installBundle(first.With("manifests/more.yaml", configMap("more", ""))), "installed with other content")

	// It names no version that it replaces.
	t.Check(installBundle(operator{Package: "homemade", Version: "1.1.0"}))
	t.Expect("deployment/homemade", image, ":1.1.0$")
	t.Expect("secrets/?chandler.dev/catalog", names, `^\S+$`)
	expect(t, installBundle(first), "nothing is downgraded")
	expect(t, t.history("homemade"), `^\[1.0.0 1.1.0\]$`)
}

func storesALocalCatalog(t *tenant) {
	base := operator{Package: "plinth", Version: "1.0.0"}
	first := operator{Package: "statue", Version: "1.0.0", Files: needing("plinth", ">=1.0.0")}
	other := operator{Package: "urn", Version: "1.0.0"}
	apply := func(packageName string, operators ...operator) string {
		sketch := t.local(build(t, catalogtest.Tree(t, operators...)))
		commands := connect(t.Cluster, map[string]*client.Client{"sketch": sketch})
		return t.planAndApply(commands, clustertest.Subscription(packageName, "dev/sketch", ""))
	}

	expect(t, apply("statue", base, first, other), "in the cluster, as CatalogSource dev/sketch")
	t.Await("packagemanifests/", names, "^plinth statue$")
	apply("urn", other)
	apply("statue", base, next(first, "2.0.0"))
	t.Expect("deployment/statue", image, ":2.0.0$")
	t.Await("packagemanifests/", names, "^plinth statue urn$")
}
