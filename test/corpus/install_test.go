//go:build corpus

package corpus

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

const (
	operatorHub = "olm/operatorhubio-catalog"
	names       = "{.items[*].metadata.name}"
)

func TestInstalling(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	c.subtest(t, "operators", installsPrometheus)
	c.subtest(t, "rabbitmq", bringsExactlyItsDependency)
	c.subtest(t, "previews", plansAreWhatHappens)
	c.subtest(t, "heads", installsEveryHead)
	c.subtest(t, "pages", installsWhatThePagesOffer)
	c.subtest(t, "extensions", installsEveryHeadAsAnExtension)
}

// A cluster is a control plane whose controller, the real program, has the whole corpus.
type cluster struct {
	clustertest.Cluster
	catalogAddress string
}

func startCluster(t *testing.T) cluster {
	c, plane := clustertest.Start(t)
	c.ReportRollouts()
	c.AnswerWebhooks()
	_, address := fixture.Serve(t, fixture.InlineDB(t))
	fixture.Start(t, exec.Command(fixture.Chandler(t), "controller", "--use-http", "--kubeconfig", plane.Kubeconfig))

	// A control plane cannot run the catalog's image.
	catalogSource, _ := operatorInput(t)
	c.Apply(regexp.MustCompile(`image: .*`).ReplaceAllString(catalogSource, "address: "+address))
	c.Await("olm/packagemanifests/", names, "zookeeper-operator")
	return cluster{c, address}
}

// operatorInput returns the two documents of operator.yaml.
func operatorInput(tb testing.TB) (catalogSource, subscription string) {
	text := string(must.Get(os.ReadFile(fixture.Input(tb, "operator.yaml"))))
	catalogSource, subscription, _ = strings.Cut(text, "\n---\n")
	return catalogSource, subscription
}

// subtest runs a scenario in a namespace of the same name.
func (c cluster) subtest(t *testing.T, name string, scenario func(cluster)) {
	t.Run(name, func(t *testing.T) {
		scenario(cluster{c.For(t).In(name), c.catalogAddress})
	})
}

// commands returns a fresh view of the cluster, as each of Chandler's commands has.
func (c cluster) commands() *reconciler.Cluster {
	open := func(context.Context, v1alpha1.CatalogSourceSpec) (*client.Client, error) {
		catalogClient, err := client.Dial(c.catalogAddress)
		if err != nil {
			return nil, err
		}
		c.Cleanup(func() { catalogClient.Close() })
		return catalogClient, nil
	}
	return must.Get(reconciler.Connect(c.Context(), c.Config, reconciler.ClusterOptions{Open: open}))
}

func ignoreProgress(string, string) {}

func (c cluster) uninstall(packageName string, removal reconciler.Removal) reconciler.Preview {
	proposal := must.Get(c.commands().PlanUninstall(c.Context(), c.Namespace, packageName, removal))
	c.Check(proposal.Run(c.Context(), ignoreProgress))
	return proposal.Preview
}

// purge removes a package with its dependencies, and waits until their CRDs have gone.
func (c cluster) purge(packageName string) {
	preview := c.uninstall(packageName, reconciler.Removal{Resources: true, CRDs: true, Dependencies: true})
	for _, change := range clustertest.Planned(preview) {
		if name, ok := strings.CutPrefix(change, "delete CustomResourceDefinition "); ok {
			c.AwaitGone("customresourcedefinition/" + name)
		}
	}
}

func installsPrometheus(c cluster) {
	_, subscription := operatorInput(c)
	c.Apply(subscription)
	c.AwaitReady("my-prometheus", "0.70.0")

	c.Expect("clusterserviceversion/prometheusoperator.v0.70.0", "{.status.phase}", "Succeeded")
	c.Expect("customresourcedefinitions/?chandler.dev/managed",
		`{.items[*].status.conditions[?(@.type=="Established")].status}`, "^(True ?){10}$")
	c.Expect("deployments/", names, "^prometheus-operator$")
	c.Expect("clusterrolebindings/?chandler.dev/package=prometheus",
		"{.items[*].subjects[*].name}", "prometheus-operator")
	c.purge("prometheus")
}

func bringsExactlyItsDependency(c cluster) {
	const name = "rabbitmq-messaging-topology-operator"
	c.Subscribe(name, operatorHub, "")
	c.AwaitReady(name, "1.17.4")
	c.Expect("clusterserviceversions/", names, "^rabbitmq-cluster-operator.v2.16.1 "+name+".v1.17.4$")
	c.purge(name)
}

// plansAreWhatHappens previews an install, an upgrade and an uninstall, and compares each with its outcome.
func plansAreWhatHappens(c cluster) {
	for name, versions := range map[string][]string{
		"prometheus":     {"0.65.1", "0.70.0"},
		"cloudnative-pg": {"1.26.0", "1.26.1"},
	} {
		pristine := c.inventory()
		for _, version := range versions {
			c.planAndApply(clustertest.Subscription(name, operatorHub, "version: "+version))
		}

		installed := c.inventory()
		preview := c.uninstall(name, reconciler.Removal{})
		c.expectChanges(installed, preview)

		// Only CRDs outlast an uninstall.
		for _, change := range pristine.Changes(c.inventory()) {
			crd, isCRD := strings.CutPrefix(change, "create CustomResourceDefinition ")
			if !isCRD {
				c.Fatalf("%s left this behind: %s", name, change)
			}
			c.Delete("customresourcedefinition/" + crd)
			c.AwaitGone("customresourcedefinition/" + crd)
		}
	}
}

func (c cluster) planAndApply(subscription string) {
	declared := &reconciler.Declared{}
	c.Check(declared.Read("input", []byte(subscription), c.Namespace).Err())

	// Planning changes nothing.
	before := c.inventory()
	preview := must.Get(c.commands().Plan(c.Context(), declared))
	c.expectChanges(before, reconciler.Preview{})

	c.Check(c.commands().Apply(c.Context(), declared, preview, ignoreProgress))
	c.expectChanges(before, preview)

	planned := clustertest.Planned(preview)
	again := must.Get(c.commands().Plan(c.Context(), declared))
	if len(again.Plans) > 0 || len(planned) < 5 {
		c.Fatalf("planned %v, and then %v", planned, again)
	}
}

// inventory leaves out the records of what was asked and done, which no plan holds.
func (c cluster) inventory() clustertest.Inventory {
	inventory := c.Inventory("Subscription", "InstallPlan", "PackageManifest", "CatalogSource")
	for name := range inventory {
		if strings.HasPrefix(name, "Secret olm/") {
			delete(inventory, name)
		}
	}
	return inventory
}

// expectChanges waits until just what a preview named has changed, and returns the inventory then.
func (c cluster) expectChanges(before clustertest.Inventory, preview reconciler.Preview) clustertest.Inventory {
	c.Helper()
	var after clustertest.Inventory
	c.Eventually(func() error {
		after = c.inventory()
		seen := before.Changes(after)
		if difference := cmp.Diff(clustertest.Planned(preview), seen); difference != "" {
			return fmt.Errorf("-planned +seen:\n%s", difference)
		}
		return nil
	})
	return after
}

// installsEveryHead takes each package in turn, since some share the names of CRDs.
func installsEveryHead(c cluster) {
	t := c.TB.(*testing.T)
	var tried, failures []string
	for i, p := range corpus(c).Packages {
		inSample := fixture.Full() || i%80 == 0 || p.Name == "argocd-operator" || p.Name == "stackgres"
		if !inSample || hasV1beta1CRDs(p.Head()) {
			continue
		}
		c.subtest(t, p.Name, func(c cluster) {
			tried = append(tried, p.Name)
			cause := c.subscribeToHead(p)
			c.purge(p.Name)
			if cause != "" {
				c.Log(cause)
				failures = append(failures, p.Name+": "+cause)
			}
		})
	}
	c.Logf("%d of %d heads applied fully", len(tried)-len(failures), len(tried))
	expectPinnedFor(c, "install.txt", tried, failures)
}

func hasV1beta1CRDs(b *catalog.Bundle) bool {
	for _, manifest := range b.Manifests {
		if manifest.APIVersion == "apiextensions.k8s.io/v1beta1" {
			return true
		}
	}
	return false
}

func headSubscription(p *catalog.Package) string {
	spec := fmt.Sprintf("channel: %q, startingCSV: %q", p.DefaultChannel, p.Head().Name)
	return clustertest.Subscription(p.Name, operatorHub, spec)
}

// subscribeToHead installs a package's head. If that is not applied fully, it returns the start of the Ready condition.
func (c cluster) subscribeToHead(p *catalog.Package) string {
	c.Apply(headSubscription(p))
	return c.awaitHead(p, "subscription/"+p.Name, "{.status.installedCSV} ")
}

// awaitHead takes the template of the bundle that an object has installed.
func (c cluster) awaitHead(p *catalog.Package, name, installed string) string {
	// An APIService never becomes available where no pod runs.
	const settled = `^\S* (True|False (Blocked|ResolutionFailed|ApplyFailed|BundleUnpackFailed|Progressing APIService))`
	c.Await(name, installed+clustertest.Ready, settled)
	status := c.Get(name, installed+clustertest.Ready)

	if strings.HasPrefix(status, p.Head().Name+" ") {
		return ""
	}
	_, cause, _ := strings.Cut(strings.TrimSpace(status), " ")
	return shorten(cause)
}

// shorten returns as much of a cause as is pinned, on one line.
func shorten(cause string) string {
	const maxCause = 260
	line := strings.Join(strings.Fields(cause), " ")
	return strings.TrimSpace(line[:min(len(line), maxCause)])
}
