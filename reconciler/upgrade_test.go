package reconciler_test

import (
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

func TestUpgrade(t *testing.T) {
	t.Parallel()
	scenarios(t, reconciler.Options{}, map[string]func(*tenant){
		"hops":       upgradesHopByHopToItsPin,
		"manual":     waitsForApprovalAlone,
		"inherited":  dependencyInheritsManual,
		"selector":   replacesWhatIsImmutable,
		"crds":       protectsStoredObjects,
		"conversion": dropsItsConversionWebhook,
		"unserved":   skipsAKindThatIsRemoved,
		"superseded": supersedesAFailedVersion,
		"refusing":   respectsTheOperatorsRefusal,
	})
}

func upgradesHopByHopToItsPin(t *tenant) {
	first := operator{
		Package: "hopper",
		Version: "1.0.0",
		Files:   shipping(configMap("dropped", ""), crd("hopper", "v1")),
	}
	second := operator{Package: "hopper", Version: "1.1.0", Replaces: "1.0.0"}
	third := next(second, "1.2.0")
	t.install(first, "")
	account := t.UID("serviceaccount/hopper")

	// An exact version counts as approval.
	t.subscribe("hopper", "version: 1.2.0, installPlanApproval: Manual")
	t.Await("subscription/hopper", ready, "^False ResolutionFailed")
	t.publish(first, second, third, next(third, "2.0.0"))
	t.AwaitReady("hopper", "1.2.0")

	expect(t, t.history("hopper"), `^\[1.0.0 1.1.0 1.2.0\]$`)
	t.Expect("subscription/hopper", clustertest.Condition("UpgradeHeld"), "2.0.0 is available")
	t.Await("clusterserviceversions/", names, "^hopper.v1.2.0$")
	t.Expect("configmaps/", names, "^$")
	t.Expect("customresourcedefinition/items.hopper.example.com", "{.spec.group}", "hopper")
	t.Expect("serviceaccount/hopper", "{.metadata.uid} {.metadata.ownerReferences[*].name}",
		"^"+account+" hopper.v1.2.0$")
}

func waitsForApprovalAlone(t *tenant) {
	widget := operator{Package: "widget", Version: "1.0.0"}
	gadget := operator{Package: "gadget", Version: "1.0.0"}
	t.publish(widget)
	t.subscribe("widget", "installPlanApproval: Manual")
	t.Check(t.waiting("widget").Approve(t.Context()))
	t.AwaitReady("widget", "1.0.0")

	t.publish(widget, next(widget, "2.0.0").Edited("configmaps", "pods"), gadget)
	shown := t.waiting("widget")
	expect(t, shown.Plans[0].Steps[0].Kind, "ClusterServiceVersion")
	t.subscribe("gadget", "")
	t.AwaitReady("gadget", "1.0.0")
	t.AwaitReady("widget", "1.0.0")

	// An approval is for the content that was shown, not for a version's name.
	t.publish(widget, next(widget, "2.0.0").Edited("configmaps", "secrets"), gadget)
	t.Await("installplans/", `{.items[*].metadata.annotations}`, "new access: get on secrets")
	expect(t, shown.Approve(t.Context()), "another may have replaced")
	t.Eventually(func() error {
		waiting, err := t.commands().Waiting(t.Context(), t.Namespace, "widget")
		if err != nil {
			return err
		}
		return waiting.Approve(t.Context())
	})
	t.AwaitReady("widget", "2.0.0")
}

func dependencyInheritsManual(t *tenant) {
	t.publish(
		operator{Package: "ledger", Version: "1.0.0", Files: needing("queue", ">=1.0.0")},
		operator{Package: "queue", Version: "1.0.0"},
	)
	t.subscribe("ledger", "installPlanApproval: Manual")
	waiting := t.waiting("ledger")
	t.Expect("deployments/", names, "^$")

	t.Check(waiting.Approve(t.Context()))
	t.AwaitReady("ledger", "1.0.0")
	t.Expect("subscription/queue-stable-catalog-inherited", "{.spec.installPlanApproval} {.status.installedCSV}",
		"^Manual")
	t.Await("installplans/", phases, "^Complete$")
}

func replacesWhatIsImmutable(t *tenant) {
	first := operator{Package: "picky", Version: "1.0.0"}
	t.install(first, "")
	t.subscribe("picky", "installPlanApproval: Manual")
	t.AwaitReady("picky", "1.0.0")

	t.publish(first, next(first, "2.0.0").Edited("{app: picky}", "{app: picky, tier: control}"))
	waiting := t.waiting("picky")
	expect(t, clustertest.Planned(reconciler.Preview{Plans: waiting.Plans}), "replace Deployment selector/picky")
	t.Check(waiting.Approve(t.Context()))
	t.AwaitReady("picky", "2.0.0")
	t.Expect("deployment/picky", "{.spec.selector.matchLabels.tier}", "control")
}

func protectsStoredObjects(t *tenant) {
	const definition = "customresourcedefinition/items.strict.example.com"
	version := func(number, replaces string, versions ...string) operator {
		return operator{
			Package:  "strict",
			Version:  number,
			Replaces: replaces,
			Files:    shipping(crd("strict", versions...)),
		}
	}
	first := version("1.0.0", "", "v1")
	t.install(first, "")
	t.Apply("{apiVersion: strict.example.com/v1, kind: Item, metadata: {name: plain}}")

	second := version("2.0.0", "1.0.0", "v1 required: [colour]", "v2")
	third := version("3.0.0", "2.0.0", "v2")
	t.publish(first, second)
	t.Await("subscription/strict", ready, "^False Blocked Item crds/plain does not fit .*colour")
	t.Expect("deployment/strict", image, ":1.0.0")
	t.Expect(definition, "{.spec.versions[*].name}", "^v1$")

	t.Apply(`{apiVersion: strict.example.com/v1, kind: Item,
  metadata: {name: later, annotations: {chandler.dev/skip-schema-check: "true"}}}`)
	t.Patch("items.strict.example.com/plain", `{"colour": "red"}`)
	t.AwaitReady("strict", "2.0.0")
	t.Patch("items.v1.strict.example.com/later", `{"colour": "blue"}`)
	expect(t, t.rollback("strict"), "stored as v2, which strict.v1.0.0 does not know")

	t.publish(first, second, third)
	t.AwaitReady("strict", "3.0.0")
	t.Expect(definition, "{.status.storedVersions[*]}", "^v2$")
	proposal, err := t.commands().PlanRollback(t.Context(), t.Namespace, "strict", 0)
	t.Check(err)
	expect(t, inFull(proposal.Preview), "does not serve v1, which this version")
}

func skipsAKindThatIsRemoved(t *tenant) {
	const (
		definition = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: servicemonitors.monitoring.coreos.com},
  spec: {group: monitoring.coreos.com, scope: Namespaced, names: {kind: ServiceMonitor, plural: servicemonitors},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
		monitor = "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: watched}}"
	)
	t.Apply(definition)
	t.Await("servicemonitors/", "{.items}", `^\[`)
	t.install(operator{Package: "watched", Version: "1.0.0", Files: shipping(monitor)}, "")
	t.Expect("servicemonitors/", names, "^watched$")

	t.Delete("customresourcedefinition/servicemonitors.monitoring.coreos.com")
	t.Await("subscription/watched", "{.status.healthyRevision} "+ready, "^2 True")
	t.Delete("deployment/watched")
	t.Await("deployment/watched", image, ":1.0.0")

	t.Apply(definition)
	t.Await("servicemonitors/", names, "^watched$")
}

func supersedesAFailedVersion(t *tenant) {
	broken := operator{Package: "unlucky", Version: "1.0.0", Image: clustertest.NeverStarts}
	t.publish(broken)
	t.subscribe("unlucky", "")
	t.Await("subscription/unlucky", ready, "^False Failed")
	t.Await("clusterserviceversion/unlucky.v1.0.0", "{.status.phase}", "Failed")

	t.publish(broken, operator{Package: "unlucky", Version: "1.0.1", Replaces: "1.0.0"})
	t.AwaitReady("unlucky", "1.0.1")
}

func respectsTheOperatorsRefusal(t *tenant) {
	const condition = `[{"type": "Upgradeable", "status": %q, "reason": "Migrating", "message": "half done",
  "lastTransitionTime": "2026-01-01T00:00:00Z"}]`
	first := operator{Package: "busy", Version: "1.0.0"}
	t.install(first, "")
	t.Patch("operatorcondition/busy.v1.0.0", `{"spec": {"conditions": `+condition+`}}`, "False")
	t.Await("subscription/busy", clustertest.Condition("UpgradeHeld"), "^True.*half done")

	t.publish(first, next(first, "2.0.0"), operator{Package: "idle", Version: "1.0.0"})
	t.subscribe("idle", "")
	t.AwaitReady("idle", "1.0.0")
	t.Expect("deployment/busy", image, ":1.0.0")

	t.Patch("operatorcondition/busy.v1.0.0", `{"spec": {"overrides": `+condition+`}}`, "True")
	t.AwaitReady("busy", "2.0.0")
}
