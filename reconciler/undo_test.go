package reconciler_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

func TestUndo(t *testing.T) {
	t.Parallel()
	scenarios(t, reconciler.Options{}, map[string]func(*tenant){
		"by-hand":   rollsBackWithoutTheCatalog,
		"by-itself": rollsBackAFailure,
		"needed":    keepsWhatOthersNeed,
		"weaned":    takesAFormerDependencyAlong,
		"policy":    deletesByPolicy,
		"doomed":    followsItsNamespace,
		"helm":      importsAHelmRelease,
		"rivals":    neverTakesAnotherOwnersObject,
		"bounded":   boundsItsHistory,
		"secrets":   showsNoSecret,
		"unserved":  keepsACRDWhoseObjectsCannotBeSeen,
		"forgotten": saysThatItCannotRollBack,
	})
}

func rollsBackWithoutTheCatalog(t *tenant) {
	first := operator{Package: "heavy", Version: "1.0.0"}.Heavy()
	t.install(first, "")
	content := t.Get("configmap/part-7", "{.data.key}")
	t.publish(first, operator{Package: "heavy", Version: "2.0.0", Replaces: "1.0.0"})
	t.AwaitReady("heavy", "2.0.0")
	t.AwaitGone("configmap/part-7")

	t.server.Stop()
	t.Check(t.rollback("heavy"))
	t.Expect("deployment/heavy", image, ":1.0.0")
	if t.Get("configmap/part-7", "{.data.key}") != content {
		t.Error("the content came back changed")
	}

	// The hold survives the catalog's return and the same spec, but not another spec.
	t.server.Start()
	t.subscribe("heavy", "")
	conditions := clustertest.Condition("CatalogSourcesUnhealthy") + clustertest.Condition("UpgradeHeld")
	t.Await("subscription/heavy", conditions, "(?s)^False.*True.*rolled back")
	t.AwaitReady("heavy", "1.0.0")
	t.subscribe("heavy", "channel: stable")
	t.AwaitReady("heavy", "2.0.0")
}

func rollsBackAFailure(t *tenant) {
	first := operator{Package: "careful", Version: "1.0.0", Files: shipping(configMap("settings", ""))}
	broken := operator{Package: "careful", Version: "2.0.0", Replaces: "1.0.0", Image: clustertest.NeverStarts}
	fixed := operator{Package: "careful", Version: "2.0.1", Replaces: "1.0.0", Spec: "  skips: [careful.v2.0.0]"}
	t.install(first, "onFailure: Rollback")

	t.publish(first, broken)
	t.Await("subscription/careful", "{.status.healthyRevision} "+clustertest.Condition("UpgradeHeld"),
		"(?s)^3 True.*2.0.0 failed, and was rolled back")
	t.Expect("deployment/careful", image, ":1.0.0")
	t.Await("clusterserviceversions/", names, "^careful.v1.0.0$")
	t.Expect("configmap/settings", "{.metadata.ownerReferences[0].uid}", t.UID("clusterserviceversion/careful.v1.0.0"))

	t.publish(first, broken, fixed)
	t.AwaitReady("careful", "2.0.1")
	expect(t, t.history("careful"), `^\[1.0.0 2.0.0 1.0.0 2.0.1\]$`)

	// It ends up ready, and yet the command that asked for the upgrade fails.
	t.subscribe("careful", "onFailure: Rollback, version: 2.0.1")
	t.AwaitReady("careful", "2.0.1")
	worse := operator{Package: "careful", Version: "3.0.0", Replaces: "2.0.1", Image: clustertest.NeverStarts}
	t.publish(first, broken, fixed, worse)
	t.Await("subscription/careful", "{.status.versions.available}", "^3.0.0$")
	declared, preview := t.plan(clustertest.Subscription("careful", t.catalog, "onFailure: Rollback, version: 3.0.0"))
	ctx, cancel := context.WithTimeout(t.Context(), clustertest.Patience)
	defer cancel()
	expect(t, t.commands().Apply(ctx, declared, preview, quietly), "has been rolled back")
}

func keepsWhatOthersNeed(t *tenant) {
	base := operator{Package: "base", Version: "1.0.0", Files: shipping(crd("base", "v1"))}
	t.install(base, "")
	t.publish(
		base,
		next(base, "2.0.0"),
		operator{Package: "top", Version: "1.0.0", Files: needing("base", ">=2.0.0")},
		operator{Package: "tools", Version: "1.0.0"},
		operator{Package: "side", Version: "1.0.0", Files: needing("tools", ">=1.0.0")},
	)
	for _, name := range []string{"top", "side"} {
		t.subscribe(name, "")
		t.AwaitReady(name, "1.0.0")
	}

	expect(t, t.rollback("base"), "needed/top 1.0.0 needs base >=2.0.0")
	expect(t, t.uninstall("base", reconciler.Removal{}), "needed/top 1.0.0 needs base >=2.0.0")

	// Only a dependency that nobody subscribed to goes along.
	t.Check(t.uninstall("top", reconciler.Removal{Dependencies: true}))
	t.Check(t.uninstall("side", reconciler.Removal{Dependencies: true}))
	t.Expect("deployments/", names, "^base$")

	t.Apply("{apiVersion: base.example.com/v1, kind: Item, metadata: {name: data}}")
	expect(t, t.uninstall("base", reconciler.Removal{CRDs: true}), "still has objects, such as needed/data")
	t.Check(t.uninstall("base", reconciler.Removal{CRDs: true, Resources: true}))
	t.AwaitGone("customresourcedefinition/items.base.example.com")
}

func takesAFormerDependencyAlong(t *tenant) {
	tools := operator{Package: "old-tools", Version: "1.0.0"}
	first := operator{Package: "weaned", Version: "1.0.0", Files: needing("old-tools", ">=1.0.0")}
	t.publish(tools, first)
	t.subscribe("weaned", "")
	t.AwaitReady("weaned", "1.0.0")
	t.publish(tools, first, operator{Package: "weaned", Version: "2.0.0", Replaces: "1.0.0"})
	t.AwaitReady("weaned", "2.0.0")

	t.Check(t.uninstall("weaned", reconciler.Removal{Dependencies: true}))
	t.Expect("deployments/", names, "^$")
}

func deletesByPolicy(t *tenant) {
	o := operator{Package: "tidy", Version: "1.0.0", Files: shipping(crd("tidy", "v1"))}
	t.install(o, "deletionPolicy: Delete")
	definition := t.UID("customresourcedefinition/items.tidy.example.com")

	t.Delete("subscription/tidy")
	t.Eventually(func() error {
		revisions := t.Get("olm/secrets/", names)
		if strings.Contains(revisions, "tidy-") {
			return fmt.Errorf("it is still among %s", revisions)
		}
		return nil
	})
	t.Expect("deployments/", names, "^$")
	t.Expect("clusterroles/?chandler.dev/package=tidy", names, "^$")

	t.install(o, "deletionPolicy: Delete")
	t.Expect("customresourcedefinition/items.tidy.example.com", "{.metadata.uid}", definition)

	// With a dependent it stays, and no Subscription is left to say so.
	t.publish(o, operator{Package: "messy", Version: "1.0.0", Files: needing("tidy", ">=1.0.0")})
	t.subscribe("messy", "")
	t.AwaitReady("messy", "1.0.0")
	t.Delete("subscription/tidy")
	expect(t, t.statuses(), "Uninstalling tidy .*policy/messy 1.0.0 needs tidy")
}

func followsItsNamespace(t *tenant) {
	t.install(operator{Package: "fleeting", Version: "1.0.0"}, "")
	t.Expect("subscription/fleeting", "{.metadata.finalizers}", "^$")
	t.Delete("namespace/doomed")
	t.Await("clusterrolebindings/?chandler.dev/package=fleeting", names, "^$")
}

const helmRelease = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: charted}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: charted, annotations: {meta.helm.sh/release-name: mine}}
spec:
  selector: {matchLabels: {app: charted}}
  template:
    metadata: {labels: {app: charted}}
    spec:
      serviceAccountName: charted
      containers: [{name: manager, image: "registry.example/charted:1.0.0", args: [--old]}]
`

func importsAHelmRelease(t *tenant) {
	first := operator{Package: "charted", Version: "1.0.0", Files: shipping(crd("charted", "v1"))}
	t.publish(first, next(first, "2.0.0"))
	t.Apply(crd("charted", "v1"))
	t.Apply(helmRelease)
	const identity = "{.metadata.uid} {.spec.template}"
	before := t.Get("deployment/charted", identity)

	t.subscribe("charted", "")
	t.Await("subscription/charted", ready,
		"(?s)^False Blocked.*belongs to the Helm release mine; to take it over, run chandler import charted")
	t.Expect("clusterserviceversions/", names, "^$")
	t.Delete("subscription/charted")

	commands := t.commands()
	declared, preview, err := commands.PlanImport(t.Context(), t.Namespace, "charted", "")
	t.Check(err)
	expect(t, clustertest.Planned(preview),
		"adopt CustomResourceDefinition", "adopt Deployment helm/charted", "adopt ServiceAccount")
	t.Check(commands.Apply(t.Context(), declared, preview, quietly))

	after := t.Get("deployment/charted", identity)
	version := declared.Subscriptions[0].Spec.Version
	if after != before || version != "1.0.0" {
		t.Errorf("imported as %s, and the Deployment went from %s to %s", version, before, after)
	}

	// The earlier installer's fields are ours to drop now.
	t.Patch("subscription/charted", `{"spec": {"version": null}}`)
	t.AwaitReady("charted", "2.0.0")
	uid := strings.Fields(before)[0]
	t.Expect("deployment/charted", "{.metadata.uid} {.spec.template.spec.containers[0].args}", "^"+uid+" $")
}

func neverTakesAnotherOwnersObject(t *tenant) {
	contested := shipping(configMap("contested", ""))
	incumbent := operator{Package: "incumbent", Version: "1.0.0", Files: contested}
	t.install(incumbent, "")

	t.publish(incumbent, operator{Package: "challenger", Version: "1.0.0", Files: contested})
	t.subscribe("challenger", "adopt: true")
	t.Await("subscription/challenger", ready,
		"^False Blocked ConfigMap rivals/contested belongs to the package incumbent")

	statuses, err := t.commands().Status(t.Context(), t.Namespace, "challenger")
	t.Check(err)
	expect(t, statuses[0].Stages, `^\[{catalog } {resolution } {pull } {approval } {apply ConfigMap [^}]*}\]$`)
}

func boundsItsHistory(t *tenant) {
	t.install(operator{Package: "restless", Version: "1.0.0"}, "")
	for replicas := range 11 {
		t.subscribe("restless", fmt.Sprintf("config: {replicas: %d}", replicas+2))
		t.AwaitReady("restless", "1.0.0")
	}
	expect(t, len(t.history("restless")), "^10$")

	t.Check(t.rollback("restless"))
	t.Expect("deployment/restless", "{.spec.replicas}", "^11$")
}

func showsNoSecret(t *tenant) {
	const value = "hunter2"
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: " + value + "}}"
	t.publish(operator{Package: "discreet", Version: "1.0.0", Files: shipping(secret)})
	declared, preview := t.plan(clustertest.Subscription("discreet", t.catalog, ""))
	t.Check(t.commands().Apply(t.Context(), declared, preview, quietly))

	state, err := t.commands().State(t.Context())
	t.Check(err)
	output, err := json.Marshal([]any{preview, state, t.Get("installplans/", "{.items}"), t.Get("events/", "{.items}")})
	t.Check(err)

	shown := string(output)
	expect(t, shown, `password: \(new value\)`)
	encoded := base64.StdEncoding.EncodeToString([]byte(value))
	if strings.Contains(shown, value) || strings.Contains(shown, encoded) {
		t.Errorf("the password is in %s", shown)
	}
}

func keepsACRDWhoseObjectsCannotBeSeen(t *tenant) {
	t.install(operator{Package: "shy", Version: "1.0.0", Files: shipping(crd("shy", "v1"))}, "")
	t.addItem("shy", "data")
	t.subscribe("shy", "paused: true")
	t.Await("subscription/shy", "{.status.observedGeneration}", "^2$")
	t.Apply(strings.Replace(crd("shy", "v1"), "served: true", "served: false", 1))

	expect(t, t.uninstall("shy", reconciler.Removal{CRDs: true}), "items.shy.example.com serves no version")
}

func saysThatItCannotRollBack(t *tenant) {
	first := operator{Package: "worn", Version: "1.0.0"}
	t.install(first, "")
	t.publish(first, operator{Package: "worn", Version: "2.0.0", Replaces: "1.0.0", Image: clustertest.NeverStarts})
	t.Await("subscription/worn", ready, "^False Failed")
	for attempt := 3; attempt <= 12; attempt++ {
		t.subscribe("worn", fmt.Sprintf("config: {replicas: %d}", attempt))
		t.Await("subscription/worn", "{.status.revision} "+ready, fmt.Sprintf("^%d False Failed", attempt))
	}

	t.subscribe("worn", "config: {replicas: 12}, onFailure: Rollback")
	t.Await("subscription/worn", "{.status.conditions[*].message}", "revision 1, the last .* is no longer stored")
}
