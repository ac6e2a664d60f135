package change_test

import (
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
)

var planScenarios = scenarios{
	"install":   plansAnInstall,
	"kinds":     plansKindsThatAreStillToCome,
	"upgrade":   plansAnUpgrade,
	"settings":  plansNewSettings,
	"replace":   plansAReplacement,
	"recreate":  plansANewStrategy,
	"latest":    followsTheDefaultPullPolicy,
	"migration": plansAMigration,
	"adoption":  plansAnAdoption,
	"rollback":  plansARollback,
	"uninstall": plansAnUninstall,
}

func plansAnInstall(f *fixture) {
	const (
		binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: viewer},
  roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: ServiceAccount, name: ledger}]}`
		monitor = "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: ledger}}"
	)
	o := ledger("1.0.0", f.crd("v1"), configMap("settings"), binding, monitor)
	prepared := f.prepare(o)
	f.show("An operator with a CRD, a binding to a role of the cluster's, and a kind that is not served", prepared.Plan)

	f.Expect("deployments/", "{.items}", `^\[\]$`)
	f.Expect("customresourcedefinition/items.install.example.com", "{.kind}", clustertest.Absent)
	if again := f.prepare(o); again.Digest != prepared.Digest {
		f.Errorf("the digest went from %s to %s", prepared.Digest, again.Digest)
	}

	f.carryOut(prepared)
	f.show("The same again, once it is applied", f.prepare(o).Plan)

	f.Delete("configmap/settings")
	f.Patch("deployment/ledger", `{"spec": {"template": {"spec": {"serviceAccountName": "other"}}}}`)
	f.show("The same again, after drift", f.prepare(o).Plan)
}

func plansKindsThatAreStillToCome(f *fixture) {
	const (
		definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: podmonitors.monitoring.coreos.com},
  spec: {group: monitoring.coreos.com, scope: Namespaced, names: {kind: PodMonitor, plural: podmonitors},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
		monitor = "{apiVersion: monitoring.coreos.com/v1, kind: PodMonitor, metadata: {name: ledger}}"
	)
	own := f.prepare(ledger("1.0.0", definition, monitor))
	f.show("The bundle brings the kind", onlyKind(own.Plan, "PodMonitor"))

	group := f.propose(operator("watcher", "1.0.0", definition).Bundle(), ledger("1.0.0", monitor).Bundle())
	f.show("A dependency brings it", onlyKind(group.Changes[1].Plan, "PodMonitor"))
}

func plansAnUpgrade(f *fixture) {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {user: clerk, password: %s}}"
	f.install(ledger("1.0.0", f.crd("v1"), configMap("dropped"), fmt.Sprintf(secret, "first")))

	next := ledger("2.0.0", f.crd("v1 required: [colour]", "v2"), configMap("added"), fmt.Sprintf(secret, "second"))
	next = next.Edited("resources: [configmaps]", "resources: [configmaps, secrets]")
	f.show("A new image, new access, a changed CRD, and an object to prune", f.prepare(next).Plan)

	f.planner.Diffs = true
	f.show("The diff of its Secret", onlyKind(f.prepare(next).Plan, "Secret"))
}

func plansNewSettings(f *fixture) {
	r := f.install(ledger("1.0.0"))
	same, err := f.planner.Update(f.Context(), &install.Decision{Basis: f.basis("ledger")}, r)
	f.Check(err)
	if same != nil {
		f.Errorf("with the same settings there is a change, because %s", same.Reason)
	}

	f.config = &install.Config{NodeSelector: map[string]string{"tier": "back"}}
	f.planner.Diffs = true
	prepared, err := f.planner.Update(f.Context(), &install.Decision{Basis: f.basis("ledger")}, r)
	f.Check(err)
	f.show("A node selector", prepared.Plan)
}

func plansAReplacement(f *fixture) {
	f.install(ledger("1.0.0"))
	prepared := f.prepare(ledger("2.0.0").Edited("{app: ledger}", "{app: books}"))
	f.show("A Deployment's selector changes", prepared.Plan)

	f.carryOut(prepared)
	f.Expect("deployment/ledger", "{.spec.selector.matchLabels.app}", "^books$")
}

// The API server has filled in rollingUpdate, which is not allowed beside Recreate.
func plansANewStrategy(f *fixture) {
	first := f.install(ledger("1.0.0"))
	uid := f.UID("deployment/ledger")

	f.planner.Diffs = true
	prepared := f.prepare(ledger("2.0.0").Edited("selector:", "strategy: {type: Recreate}\n            selector:"))
	f.show("A Deployment changes to Recreate", onlyKind(prepared.Plan, "Deployment"))
	f.carryOut(prepared)
	f.Expect("deployment/ledger", "{.metadata.uid} {.spec.strategy}", "^"+uid+` {"type":"Recreate"}$`)

	back, err := f.rollback(first)
	f.Check(err)
	f.carryOut(back)
	f.Expect("deployment/ledger", "{.spec.strategy.type}", "^RollingUpdate$")
}

// The API server fills in the policy once, from the image that a container has then.
func followsTheDefaultPullPolicy(f *fixture) {
	const policy = "{.spec.template.spec.containers[0].imagePullPolicy}"
	f.install(ledger("1.0.0"))
	f.install(ledger("2.0.0").Edited("ledger:2.0.0", "ledger:latest"))
	f.Expect("deployment/ledger", policy, "^Always$")
	f.install(ledger("3.0.0"))
	f.Expect("deployment/ledger", policy, "^IfNotPresent$")
}

func plansAMigration(f *fixture) {
	const definition = "customresourcedefinition/items.migration.example.com"
	f.install(ledger("1.0.0", f.crd("v0")))
	prepared := f.prepare(ledger("2.0.0", f.crd("v2", "v1")))
	f.show("The definitions share no version, and there is no object", onlyKind(prepared.Plan, kube.CRD))
	f.carryOut(prepared)
	f.Expect(definition, "{.spec.versions[*].name} {.status.storedVersions[*]}", "^v2 v1 v1$")

	f.addItem("pen")
	prepared = f.prepare(ledger("3.0.0", f.crd("v2")))
	f.show("The stored version is dropped", onlyKind(prepared.Plan, kube.CRD))
	f.carryOut(prepared)
	f.Expect(definition, "{.spec.versions[*].name} {.status.storedVersions[*]}", "^v2 v2$")
	f.Await("items.v2.migration.example.com/", "{.items[*].metadata.name}", "^pen$")
}

// onlyKind returns a plan with its steps for one kind.
func onlyKind(p plan.Plan, kind string) plan.Plan {
	p.Steps = slices.DeleteFunc(slices.Clone(p.Steps), func(step plan.Step) bool { return step.Kind != kind })
	return p
}

func plansAnAdoption(f *fixture) {
	f.Apply(`{apiVersion: apps/v1, kind: Deployment,
  metadata: {name: ledger, annotations: {meta.helm.sh/release-name: books}},
  spec: {selector: {matchLabels: {app: ledger}}, template: {metadata: {labels: {app: ledger}},
    spec: {serviceAccountName: ledger, containers: [{name: manager, image: "registry.example/ledger:1.0.0"}]}}}}`)
	f.show("Unasked", f.prepare(ledger("1.0.0")).Plan)

	f.adopt = true
	f.show("At another version, its pods restart", f.prepare(ledger("2.0.0")).Plan)
	prepared := f.prepare(ledger("1.0.0"))
	f.show("At the version that runs, they do not", prepared.Plan)

	const whatRuns = "{.metadata.uid} {.spec.template}"
	before := f.Get("deployment/ledger", whatRuns)
	f.carryOut(prepared)
	if after := f.Get("deployment/ledger", whatRuns); after != before {
		f.Errorf("the Deployment went from\n%s to\n%s", before, after)
	}
}

func plansARollback(f *fixture) {
	first := f.install(ledger("1.0.0", f.crd("v1"), configMap("old")))
	f.install(ledger("2.0.0", f.crd("v2", "v1"), configMap("new")))

	// A rollback applies what was stored, whatever would be rendered now.
	f.config = &install.Config{NodeSelector: map[string]string{"tier": "back"}}
	prepared, err := f.rollback(first)
	f.Check(err)
	f.show("The objects go back, and the CRD does not", prepared.Plan)

	if r := f.carryOut(prepared); r.Number != 3 || r.Rendered.Digest != first.Rendered.Digest {
		f.Errorf("revision %d has the objects %s, want 3 with %s", r.Number, r.Rendered.Digest, first.Rendered.Digest)
	}
	f.Expect("customresourcedefinition/items.rollback.example.com", "{.spec.versions[*].name}", "^v2 v1$")
	f.Expect("configmaps/", "{.items[*].metadata.name}", "^old$")
}

func plansAnUninstall(f *fixture) {
	everything := plan.Removal{CRDs: true, Resources: true}
	r := f.install(ledger("1.0.0", f.crd("v1")))
	f.addItem("pen")
	f.show("By default", f.planUninstall("ledger", plan.Removal{}))
	f.show("With CRDs", f.planUninstall("ledger", plan.Removal{CRDs: true}))
	f.show("With CRDs and their objects", f.planUninstall("ledger", everything))

	f.install(operator("queue", "1.0.0", f.crd("v1")))
	shared := f.planUninstall("ledger", everything)
	f.show("The same, where another package has the CRD too", shared)

	f.Check(f.applier.Uninstall(f.Context(), f.planner.Cluster, r, shared))
	f.Expect("deployments/", "{.items[*].metadata.name}", "^queue$")
	f.Expect("items.uninstall.example.com/", "{.items[*].metadata.name}", "^pen$")
	if f.latest("ledger") != nil {
		f.Error("its revision is still recorded")
	}
}
