package reconciler_test

import (
	"fmt"
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/reconciler"
)

func TestOtherPeoplesEdits(t *testing.T) {
	t.Parallel()
	scenarios(t, reconciler.Options{Registry: reconciler.Registry{PlainHTTP: true}}, map[string]func(*tenant){
		"mistyped":  takesAnUnknownApprovalForManual,
		"paused":    func(t *tenant) { recordsTheDeletionPolicy(t, "paused: true") },
		"blocked":   func(t *tenant) { recordsTheDeletionPolicy(t, "config: {priorityClassName: NOT_A_NAME}") },
		"reused":    sparesAPrunedNameThatIsReused,
		"successor": letsAnotherPackageHaveAPrunedName,
		"retried":   retriesAFailedVersionThatIsPinned,
		"secretive": passesOverMissingPullSecrets,
	})
}

func takesAnUnknownApprovalForManual(t *tenant) {
	const mistyped = "installPlanApproval: manual"
	t.publish(operator{Package: "cautious", Version: "1.0.0"})
	t.subscribe("cautious", mistyped)
	t.Await("subscription/cautious", ready, "^False RequiresApproval")
	t.Expect("deployments/", names, "^$")

	// Older scripts find the plan to approve in this field.
	name := t.Get("installplans/", names)
	t.Expect("subscription/cautious", "{.status.installplan.name}", "^"+name+"$")

	text := clustertest.Subscription("cautious", t.catalog, mistyped)
	findings := new(reconciler.Declared).Read("input.yaml", []byte(text), t.Namespace)
	expect(t, findings, `input.yaml:1.*"manual".*Manual`)
}

// recordsTheDeletionPolicy changes the policy in the same edit as something that stops every other change.
func recordsTheDeletionPolicy(t *tenant, obstacle string) {
	name := t.Namespace
	t.install(operator{Package: name, Version: "1.0.0"}, "deletionPolicy: Delete")
	expectUnchanged := t.noteWhatRuns(name)

	t.subscribe(name, "deletionPolicy: Orphan, "+obstacle)
	t.Await("subscription/"+name, "{.status.observedGeneration} {.status.revision}", "^2 2$")
	t.Delete("subscription/" + name)

	// An uninstall would have come before this install is over.
	t.publish(operator{Package: name + "-later", Version: "1.0.0"})
	t.subscribe(name+"-later", "")
	t.AwaitReady(name+"-later", "1.0.0")
	expectUnchanged()
	expect(t, t.orphans(), `^\[`+name+`\]$`)
	t.Check(t.uninstall(name, reconciler.Removal{}))
	expect(t, t.orphans(), `^\[\]$`)
}

// pruneAConfigMap upgrades a package to a version without its ConfigMap "dropped".
func (t *tenant) pruneAConfigMap(packageName string) []operator {
	first := operator{Package: packageName, Version: "1.0.0", Files: shipping(configMap("dropped", "first"))}
	second := operator{Package: packageName, Version: "2.0.0", Replaces: "1.0.0"}
	t.install(first, "")
	t.publish(first, second)
	t.AwaitReady(packageName, "2.0.0")
	t.AwaitGone("configmap/dropped")
	return []operator{first, second}
}

func sparesAPrunedNameThatIsReused(t *tenant) {
	t.pruneAConfigMap("pruner")
	t.Apply(configMap("dropped", "theirs"))

	expect(t, t.rollback("pruner"), "ConfigMap reused/dropped exists")
	t.Check(t.uninstall("pruner", reconciler.Removal{}))
	t.Expect("configmap/dropped", "{.data.key}", "^theirs$")
}

func letsAnotherPackageHaveAPrunedName(t *tenant) {
	published := t.pruneAConfigMap("former")
	heir := operator{Package: "heir", Version: "1.0.0", Files: shipping(configMap("dropped", "heir's"))}
	t.publish(append(published, heir)...)
	t.subscribe("heir", "")
	t.AwaitReady("heir", "1.0.0")

	uid := t.UID("configmap/dropped")
	t.Check(t.uninstall("former", reconciler.Removal{}))
	t.Expect("configmap/dropped", "{.metadata.uid}", "^"+uid+"$")
}

func retriesAFailedVersionThatIsPinned(t *tenant) {
	first := operator{Package: "hopeful", Version: "1.0.0"}
	second := next(first, "2.0.0")
	broken := second
	broken.Image = clustertest.NeverStarts
	t.install(first, "onFailure: Rollback")
	t.publish(first, broken)
	t.Await("subscription/hopeful", "{.status.healthyRevision}", "^3$")

	// A pinned version that fails again is rolled back again, and then left alone.
	t.subscribe("hopeful", "onFailure: Rollback, version: 2.0.0")
	t.Await("subscription/hopeful", "{.status.healthyRevision}", "^5$")

	t.publish(first, second, operator{Package: "marker", Version: "1.0.0"})
	t.Await("packagemanifests/", names, "marker")
	t.subscribe("hopeful", "version: 2.0.0")
	t.AwaitReady("hopeful", "2.0.0")
	expect(t, t.history("hopeful"), `^\[1.0.0 2.0.0 1.0.0 2.0.0 1.0.0 2.0.0\]$`)
}

// operator-sdk writes the empty name by default.
func passesOverMissingPullSecrets(t *tenant) {
	registry := registrytest.Start(t, registrytest.Options{})
	address := servertest.Serve(t, buildWithImages(t, registry, operator{Package: "public", Version: "1.0.0"})).Address
	t.Subscribe("public", t.AddCatalog("sdk", fmt.Sprintf(`address: %q, secrets: ["", absent]`, address)), "")
	t.AwaitReady("public", "1.0.0")

	t.AddCatalog("unpushed", "secrets: [absent], image: "+registry.Host+"/catalog")
	t.Await("catalogsource/unpushed", ready, "^False ImageUnusable .*pull Secret secretive/absent does not exist")
}
