//go:build corpus

package corpus

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/controlplane"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// A movedOperator is one that OLM has installed, at the version from.
type movedOperator struct {
	packageName, subscription, deployment string
	from, to                              string
}

var movedOperators = []movedOperator{
	{"kube-green", "kube-green", "kube-green-controller-manager", "0.7.0", "0.7.1"},
	{"prometheus", "prometheus", "prometheus-operator", "0.65.1", "0.70.0"},
	{
		"rabbitmq-cluster-operator", "rabbitmq-cluster-operator-stable-main-olm", "rabbitmq-cluster-operator",
		"2.16.0", "2.16.1",
	},
	{
		"rabbitmq-messaging-topology-operator", "rabbitmq-messaging-topology-operator", "messaging-topology-operator",
		"1.17.4", "1.17.5",
	},
}

func TestMovingFromARealOLM(t *testing.T) {
	t.Parallel()
	plane := must.Get(controlplane.Start(os.Stderr))
	t.Cleanup(func() { must.Do(plane.Stop()) })
	c := clustertest.Connect(t, plane.Config)
	reader := fixture.NewReader(t)
	reader.Env = []string{"KUBECONFIG=" + plane.Kubeconfig}
	reader.Adapt = strings.NewReplacer(
		"--image REF", "--image registry.example/chandler",
		// A control plane has no garbage collector to finish such a deletion.
		" --cascade=foreground", "",
	)

	bundles := t.TempDir()
	for _, o := range movedOperators {
		o.addBundle(t, bundles, o.from)
	}
	server := servertest.Serve(t, loadBundles(t, bundles))
	loadLeftByOLM(c, server.Address)
	c.ReportRollouts()
	c.Namespace = "operators"
	startOLM(c)
	const identities = "{.items[*].metadata.uid}"
	deployments := c.Get("deployments/", identities)
	podsWithNoWebhook := c.Get("deployment/prometheus-operator", "{.spec.template}")

	preview := reader.Follow("docs/migrating.md#from-olm")
	awaitOLM(c, 0)
	controller := fixture.Start(t, exec.Command(fixture.Chandler(t), "controller", "--kubeconfig", plane.Kubeconfig))

	for _, o := range movedOperators {
		c.AwaitReady(o.subscription, o.from)
	}
	status, _ := fixture.Run(t, fixture.Chandler(t), "status", "-A", "--kubeconfig", plane.Kubeconfig)
	for _, o := range movedOperators {
		expectText(t, preview, fmt.Sprintf("operators/%s %s: it is taken over from OLM", o.packageName, o.from))
		expectText(t, status, fmt.Sprintf("operators/%s: ready", o.subscription))
	}
	if c.Get("deployment/prometheus-operator", "{.spec.template}") != podsWithNoWebhook {
		t.Error("the takeover has restarted an operator that has no webhook")
	}
	expectOLMOutOfTheWay(c)
	c.Expect("namespace/olm", enforcedPodStandard, "^restricted$")
	c.Expect("namespace/operators", enforcedPodStandard, "^baseline$")

	for _, o := range movedOperators {
		o.addBundle(t, bundles, o.to)
	}
	server.Publish(loadBundles(t, bundles))
	for _, o := range movedOperators {
		c.AwaitReady(o.subscription, o.to)
		o.expectUpgraded(c)
	}
	c.Await("clusterserviceversions/", phasesOfAll, "^(Succeeded ?){4}$")
	c.Expect("deployments/", identities, "^"+deployments+"$")
	c.CheckStatuses()

	// No OLM runs here, so this shows only that the steps work and leave the operators in place.
	controller.Stop()
	reader.Follow("docs/migrating.md#going-back")
	c.Expect("deployments/", identities, "^"+deployments+"$")
	c.Expect("olm/secrets/?chandler.dev/stores", names, "^$")
}

const (
	phasesOfAll         = "{.items[*].status.phase}"
	enforcedPodStandard = `{.metadata.labels.pod-security\.kubernetes\.io/enforce}`
)

var olmDeployments = []string{"olm/deployment/olm-operator", "olm/deployment/catalog-operator"}

func startOLM(c clustertest.Cluster) {
	for _, name := range olmDeployments {
		c.Patch(name, `{"spec": {"replicas": 1}}`)
	}
	awaitOLM(c, 1)
}

func awaitOLM(c clustertest.Cluster, replicas int) {
	for _, name := range olmDeployments {
		want := fmt.Sprintf("^%d %s$", replicas, c.Get(name, "{.metadata.generation}"))
		c.Await(name, "{.spec.replicas} {.status.observedGeneration}", want)
	}
}

// expectOLMOutOfTheWay checks what the takeover itself removes and replaces.
func expectOLMOutOfTheWay(c clustertest.Cluster) {
	c.Expect("clusterserviceversions/", "{.items[*].metadata.finalizers}", "^$")
	for _, namespace := range []string{"default", "kube-system", "olm"} {
		c.Expect(namespace+"/clusterserviceversions/", names, "^$")
	}
	c.Expect("olm/pods/?olm.catalogSource", names, "^$")
	c.Expect("clusterrole/aggregate-olm-edit", "{.metadata.name}", "absent")
	c.Await("olm/packagemanifests/", names, "^kube-green prometheus rabbitmq")

	c.Expect("validatingwebhookconfigurations/?!chandler.dev/managed", names, "^$")
	c.Await("validatingwebhookconfigurations/", "{.items[*].webhooks[*].clientConfig.caBundle}", `^(\S+ ){13}\S+$`)
	for _, name := range []string{"kube-green-controller-manager", "messaging-topology-operator"} {
		c.Await("secret/"+name+"-service-cert", `{.data.tls\.crt}`, "^LS0t")
	}
}

func (o movedOperator) expectUpgraded(c clustertest.Cluster) {
	csv := c.Get("subscription/"+o.subscription, "{.status.installedCSV}")
	replaced := strings.TrimSuffix(csv, o.to) + o.from
	c.AwaitGone("clusterserviceversion/" + replaced)
	for _, resource := range []string{"clusterroles", "clusterrolebindings", "roles", "rolebindings"} {
		c.Await(resource+"/?olm.owner.namespace=operators,olm.owner="+replaced, names, "^$")
	}
	c.Expect("deployment/"+o.deployment,
		`{.metadata.labels.olm\.owner} {.metadata.ownerReferences[*].name}`, "^"+csv+" "+csv+"$")

	// A garbage collector would delete what only the replaced version owns.
	const ownersOfEach = `{range .items[*]}{.metadata.name}: {.metadata.ownerReferences[*].name}{"\n"}{end}`
	for _, resource := range []string{"serviceaccounts", "services"} {
		for line := range strings.Lines(c.Get(resource+"/", ownersOfEach)) {
			if strings.Contains(line, replaced) && !strings.Contains(line, csv) {
				c.Errorf("one of the %s has no owner left: %s", resource, line)
			}
		}
	}
}

// addBundle copies one version from the corpus to a tree. A version that
// has not been published is made from the one that OLM has installed.
func (o movedOperator) addBundle(t *testing.T, tree, version string) {
	source := filepath.Join(fixture.Operators(t), o.packageName, version)
	target := filepath.Join(tree, o.packageName, version)
	catalogtest.Files{"ci.yaml": "updateGraph: semver-mode"}.Write(t, filepath.Dir(target))
	if _, err := os.Stat(source); err == nil {
		must.Do(os.CopyFS(target, os.DirFS(source)))
		return
	}

	must.Do(os.CopyFS(target, os.DirFS(filepath.Join(tree, o.packageName, o.from))))
	csv := must.Get(filepath.Glob(filepath.Join(target, "manifests", "*clusterserviceversion*")))[0]
	text := bytes.ReplaceAll(must.Get(os.ReadFile(csv)), []byte(o.from), []byte(version))
	must.Do(os.WriteFile(csv, text, 0o600))
}

func loadBundles(t *testing.T, tree string) *catalog.Catalog {
	return must.Get(indexbuilder.Load(t.Context(), []string{tree}, indexbuilder.Options{})).Catalog
}

func expectText(t *testing.T, output, want string) {
	t.Helper()
	if !strings.Contains(output, want) {
		t.Errorf("want %q in:\n%s", want, output)
	}
}
