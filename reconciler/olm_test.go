package reconciler_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/controlplane"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/reconciler"
)

const olmOperator = `{apiVersion: apps/v1, kind: Deployment,
  metadata: {name: olm-operator, namespace: olm, labels: {app: olm-operator}},
  spec: {replicas: %d, selector: {matchLabels: {app: olm}},
    template: {metadata: {labels: {app: olm}}, spec: {containers: [{name: olm, image: olm}]}}}}`

// installAsOLM leaves the package legacy as a running OLM would have installed it.
func (t *tenant) installAsOLM() {
	left, err := os.ReadFile("testdata/left-by-olm.yaml")
	t.Check(err)
	asOLM := t.Cluster
	asOLM.Client = renamedManager{Client: t.Client, name: "olm"}
	asOLM.Apply(crd("legacy", "v1") + "\n---\n" + string(left))

	t.Apply(olmOperator, 1)
	t.subscribe("legacy", "installPlanApproval: Manual")
	t.Patch("subscription/legacy", `{"status": {"installedCSV": "legacy.v1.0.0", "lastUpdated": "2026-01-01T00:00:00Z",
  "conditions": [{"type": "BundleUnpacking", "status": "False"}]}}`)
}

func TestMovingFromOLM(t *testing.T) {
	t.Parallel()
	cluster, _ := clustertest.Start(t)
	cluster.ReportRollouts()
	tenant := &tenant{Cluster: cluster.In("shop")}
	cluster.In("elsewhere")

	// The catalog no longer has the version that runs.
	tenant.publish(operator{
		Package:  "legacy",
		Version:  "2.0.0",
		Replaces: "1.0.0",
		Files:    shipping(configMap("settings", "new"), crd("legacy", "v1")),
	})
	tenant.installAsOLM()
	const identity = "{.metadata.uid} {.spec.template}"
	before := tenant.Get("deployment/legacy", identity)

	err := reconciler.Run(t.Context(), cluster.Config, reconciler.Options{})
	expect(t, err, "OLM is running, as Deployment olm/olm-operator")
	_, preview := tenant.plan(clustertest.Subscription("legacy", tenant.catalog, "installPlanApproval: Manual"))
	expect(t, clustertest.Planned(preview),
		"adopt Deployment shop/legacy",
		"delete APIService v1.packages",
		"delete ClusterRole aggregate-olm-edit",
		"delete ClusterServiceVersion elsewhere/legacy.v1.0.0",
		"delete ClusterServiceVersion olm/packageserver",
	)
	for _, p := range preview.Plans {
		for _, step := range p.Steps {
			if len(step.Cautions) > 0 && strings.Contains(step.Kind, "Role") && p.From == "" {
				t.Errorf("OLM has granted all that %s does, and yet the takeover warns: %s", step, step.Cautions)
			}
		}
	}

	_, err = tenant.commands().PlanUninstall(t.Context(), "shop", "legacy", reconciler.Removal{})
	expect(t, err, "legacy.v1.0.0 has not been taken over")

	tenant.Apply(olmOperator, 0)
	tenant.Await("olm/deployment/olm-operator", "{.status.observedGeneration}", "2")
	cluster.RunController(reconciler.Options{}, nil)
	tenant.AwaitReady("legacy", "1.0.0")
	after := tenant.Get("deployment/legacy", identity)
	if after != before {
		t.Errorf("the Deployment went from %s to %s", before, after)
	}
	tenant.AwaitGone("clusterrole/aggregate-olm-edit")
	tenant.AwaitGone("olm/clusterserviceversion/packageserver")
	tenant.AwaitGone("elsewhere/clusterserviceversion/legacy.v1.0.0")
	tenant.Await("packagemanifests/", names, "legacy")
	tenant.Expect("clusterrole/legacy.v1.0.0-generated", "{.rules}", "configmaps")

	tenant.Check(tenant.waiting("legacy").Approve(t.Context()))
	tenant.AwaitReady("legacy", "2.0.0")
	tenant.Expect("configmap/settings", "{.data.key}", "new")
	tenant.AwaitGone("clusterrole/legacy.v1.0.0-generated")
	tenant.AwaitGone("clusterserviceversion/legacy.v1.0.0")
	tenant.Expect("clusterrole/unrelated", "{.kind}", "ClusterRole")
	tenant.Expect("elsewhere/clusterserviceversion/packageserver", "{.kind}", "ClusterServiceVersion")

	// The takeover could not record the ConfigMap, which the old version needs all the same.
	tenant.Check(tenant.rollback("legacy"))
	tenant.AwaitGone("clusterserviceversion/legacy.v2.0.0")
	tenant.Expect("configmap/settings", "{.metadata.ownerReferences[*].name}", "^legacy.v1.0.0$")
}

// Going back to OLM leaves revisions behind, which must not be applied over what OLM has done since.
func TestMovingFromOLMASecondTime(t *testing.T) {
	t.Parallel()
	tenant := ownController(t, "shop")
	first := operator{Package: "shuttle", Version: "1.0.0", Files: shipping(configMap("settings", "shipped"))}
	second := next(first, "2.0.0")
	tenant.install(first, "")
	tenant.stopController()

	tenant.publish(first, second)
	tenant.leaveCSV(second)
	tenant.Delete("clusterserviceversion/shuttle.v1.0.0")
	tenant.Patch("deployment/shuttle", `{"spec": {"template": {"spec": {"containers": [
  {"name": "manager", "image": "registry.example/shuttle:2.0.0"}]}}}}`)
	tenant.Patch("subscription/shuttle", `{"status": {"installedCSV": "shuttle.v2.0.0", "revision": null,
  "healthyRevision": null, "observedGeneration": null, "installedPackage": null, "conditions": null}}`)
	images := tenant.WatchImages()

	tenant.restartController()
	tenant.AwaitReady("shuttle", "2.0.0")
	tenant.restartController()
	tenant.publish(first, second, next(second, "3.0.0"))
	tenant.AwaitReady("shuttle", "3.0.0")
	tenant.awaitImages(images, "shuttle", "2.0.0", "3.0.0")
	expect(t, tenant.fullHistory("shuttle")[1].Reason, "taken over from OLM")
	tenant.Expect("configmap/settings", "{.metadata.ownerReferences[*].name}", "^shuttle.v3.0.0$")
}

func TestPlanBeforeChandlerIsInstalled(t *testing.T) {
	t.Parallel()
	plane, err := controlplane.Start(os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	cluster := clustertest.Connect(t, plane.Config)
	defer func() { cluster.Check(plane.Stop()) }()

	server := servertest.Serve(t, build(t, "../examples/bundles"))
	examples, err := catalogclient.Dial(server.Address)
	cluster.Check(err)
	defer examples.Close()
	commands, err := reconciler.Connect(t.Context(), plane.Config, reconciler.ClusterOptions{
		Catalogs: map[string]*catalogclient.Client{"examples": examples},
	})
	cluster.Check(err)

	declared := &reconciler.Declared{}
	subscription := clustertest.Subscription("greeter", "olm/examples", "")
	cluster.Check(declared.Read("input.yaml", []byte(subscription), "operators").Err())

	preview, err := commands.Plan(t.Context(), declared)
	cluster.Check(err)
	expect(t, preview.Blocked(), "false")
	expect(t, strings.Join(clustertest.Planned(preview), "\n"),
		"create Deployment operators/greeter", "create CustomResourceDefinition phrases")
	cluster.Expect("customresourcedefinitions/", names, "^$")
	expect(t, commands.Apply(t.Context(), declared, preview, quietly), "install it with chandler manifests")
}

// A renamedManager applies under another field manager's name.
type renamedManager struct {
	client.Client
	name string
}

func (r renamedManager) Apply(ctx context.Context, o runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	return r.Client.Apply(ctx, o, append(opts, client.FieldOwner(r.name))...)
}
