package reconciler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

const (
	arguments  = "{.spec.template.spec.containers[0].args}"
	addVerbose = `patches: [{target: {kind: Deployment},
  patch: '[{op: add, path: /spec/template/spec/containers/0/args, value: [--verbose]}]'}]`
)

func TestCustomising(t *testing.T) {
	t.Parallel()
	scenarios(t, reconciler.Options{}, map[string]func(*tenant){
		"patched":      keepsAPatchThroughItsLife,
		"stale":        blocksOnAPatchThatStopsApplying,
		"ignored":      leavesIgnoredFieldsAlone,
		"scaled":       leavesFieldsInListsAlone,
		"replaced":     keepsIgnoredFieldsOfAReplacedObject,
		"patch-up":     givesATenantNoMoreByAPatch,
		"from-kubectl": appliesAFileOverKubectls,
		"together":     takesAVersionAndAPatchInOneRevision,
		"no-crd":       keepsACRDThatAPatchDeletes,
		"shared-crd":   leavesASharedCRDToItsPatcher,
	})
}

// inFull returns all that a preview says, on lines.
func inFull(preview reconciler.Preview) string {
	var lines []string
	for _, p := range preview.Plans {
		lines = slices.Concat(lines, []string{p.Title(), p.Reason}, p.Notes, p.Blockers)
		for _, step := range p.Steps {
			lines = slices.Concat(lines, []string{step.String(), step.Diff}, step.Cautions, step.Details)
		}
	}
	return strings.Join(lines, "\n")
}

func keepsAPatchThroughItsLife(t *tenant) {
	first := operator{Package: "tuned", Version: "1.0.0"}
	t.install(first, "")

	_, preview := t.plan(clustertest.Subscription("tuned", t.catalog, addVerbose))
	expect(t, inFull(preview), "spec.patches changed", `\+ *- --verbose`)
	t.subscribe("tuned", addVerbose)
	t.Await("deployment/tuned", arguments, "--verbose")

	t.Delete("deployment/tuned")
	t.Await("deployment/tuned", arguments, "--verbose")
	t.publish(first, next(first, "2.0.0"))
	t.AwaitReady("tuned", "2.0.0")
	t.Expect("deployment/tuned", arguments, `^\["--verbose"\]$`)

	t.subscribe("tuned", "")
	t.Await("deployment/tuned", arguments, "^$")
	t.AwaitReady("tuned", "2.0.0")
	proposal, err := t.commands().PlanRollback(t.Context(), t.Namespace, "tuned", 0)
	t.Check(err)
	expect(t, *proposal.ForGit.Patches, "--verbose")
}

func blocksOnAPatchThatStopsApplying(t *tenant) {
	const manual = `installPlanApproval: Manual, patches: [{target: {kind: Deployment},
  patch: 'spec: {template: {spec: {containers: [{%s}]}}}'}]`
	const containers = "{.spec.template.spec.containers[*].name} " + image
	first := operator{Package: "renamed", Version: "1.0.0"}
	t.publish(first)
	t.subscribe("renamed", fmt.Sprintf(manual, "name: manager, image: registry.example/own"))
	t.Check(t.waiting("renamed").Approve(t.Context()))
	t.AwaitReady("renamed", "1.0.0")

	// A plain merge would now run the operator twice.
	t.publish(first, next(first, "2.0.0").Edited("name: manager", "name: controller"))
	t.Await("subscription/renamed", ready, `^False Blocked spec.patches\[0\].*renamed.v2.0.0.*none is called manager`)
	t.Expect("deployment/renamed", containers, "^manager registry.example/own$")

	// The corrected patch fits only the next version, which can still be approved.
	t.subscribe("renamed", fmt.Sprintf(manual, "name: controller, tty: true"))
	t.Check(t.waiting("renamed").Approve(t.Context()))
	t.AwaitReady("renamed", "2.0.0")
	t.Expect("deployment/renamed", containers, "^controller registry.example/renamed:2.0.0$")
}

func leavesIgnoredFieldsAlone(t *tenant) {
	const (
		settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {tier: shipped}}, data: {%s}}"
		ignore   = "ignore: [{target: {kind: ConfigMap, name: settings}, paths: [/data]}]"
		edited   = `^{"edited":"mine",%s"own":"mine","untouched":"1"}$`
	)
	version := func(number, replaces, data string) operator {
		manifest := fmt.Sprintf(settings, data)
		return operator{Package: "lenient", Version: number, Replaces: replaces, Files: shipping(manifest)}
	}
	first := version("1.0.0", "", `edited: "1", deleted: "1", untouched: "1"`)
	second := version("2.0.0", "1.0.0", `edited: "2", deleted: "2", untouched: "2", new: "2"`)
	t.install(first, ignore)
	t.Expect("configmap/settings", "{.data.edited}", "^1$")

	// The label shows that a repair has come after the edit.
	t.Patch("configmap/settings",
		`{"metadata": {"labels": {"tier": "mine"}}, "data": {"edited": "mine", "deleted": null, "own": "mine"}}`)
	t.Await("configmap/settings", "{.metadata.labels.tier}", "shipped")
	t.Expect("configmap/settings", "{.data}", fmt.Sprintf(edited, ""))

	t.subscribe("lenient", ignore+", version: 1.0.0")
	t.AwaitReady("lenient", "1.0.0")
	t.publish(first, second)
	t.Await("subscription/lenient", "{.status.versions.available}", "2.0.0")
	_, preview := t.plan(clustertest.Subscription("lenient", t.catalog, ignore))
	expect(t, inFull(preview), "leaves /data as it is", `\+ *new: "2"`)
	if strings.Contains(inFull(preview), `edited: "2"`) {
		t.Fatalf("the preview overwrites the edit: %s", inFull(preview))
	}

	t.subscribe("lenient", ignore)
	t.AwaitReady("lenient", "2.0.0")
	t.Expect("configmap/settings", "{.data}", fmt.Sprintf(edited, `"new":"2",`))

	t.Patch("configmap/settings", `{"metadata": {"labels": {"tier": "mine"}}, "data": {"new": null}}`)
	t.Await("configmap/settings", "{.metadata.labels.tier}", "shipped")
	t.Check(t.rollback("lenient"))
	t.Expect("configmap/settings", "{.data}", fmt.Sprintf(edited, ""))

	// Without the rule the bundle's keys come back, and the one that it never had stays.
	t.subscribe("lenient", "")
	t.AwaitReady("lenient", "2.0.0")
	t.Expect("configmap/settings", "{.data}", `^{"deleted":"2","edited":"2","new":"2","own":"mine","untouched":"2"}$`)
}

func leavesFieldsInListsAlone(t *tenant) {
	const ignore = "ignore: [{target: {kind: Deployment}, " +
		"paths: [/spec/replicas, /spec/template/spec/containers/0/args]}]"
	first := operator{Package: "elastic", Version: "1.0.0"}
	withDefaults := func(o operator) operator {
		return o.Edited("name: manager,", "name: manager, args: [--shipped],").
			Edited("            selector:", "            replicas: 1\n            selector:")
	}
	t.install(withDefaults(first), ignore)

	// The edit also moves the container, which the rule has named by its place in the bundle.
	t.Patch("deployment/elastic", `{"spec": {"replicas": 3, "template": {"spec": {"containers": [
  {"name": "sidecar", "image": "sidecar"}, {"name": "manager", "image": "wrong", "args": ["--mine"]}]}}}}`)
	const manager = `{.spec.replicas}{range .spec.template.spec.containers[?(@.name=="manager")]} {.args} {.image}{end}`
	t.Await("deployment/elastic", manager, `^3 \["--mine"\] registry.example/elastic:1.0.0$`)

	t.publish(withDefaults(first), withDefaults(next(first, "2.0.0")))
	t.AwaitReady("elastic", "2.0.0")
	t.Expect("deployment/elastic", manager, `^3 \["--mine"\] registry.example/elastic:2.0.0$`)
}

func keepsIgnoredFieldsOfAReplacedObject(t *tenant) {
	first := operator{Package: "reborn", Version: "1.0.0"}
	t.install(first, "ignore: [{target: {kind: Deployment}, paths: [/spec/replicas]}]")
	t.Patch("deployment/reborn", `{"spec": {"replicas": 3}}`)
	before := t.UID("deployment/reborn")

	t.publish(first, next(first, "2.0.0").Edited("{app: reborn}", "{application: reborn}"))
	t.AwaitReady("reborn", "2.0.0")
	t.Expect("deployment/reborn", "{.spec.replicas}", "^3$")
	if t.UID("deployment/reborn") == before {
		t.Fatal("the Deployment was not replaced")
	}
}

func appliesAFileOverKubectls(t *tenant) {
	first := operator{Package: "handed", Version: "1.0.0"}
	t.publish(first, next(first, "2.0.0"))
	t.subscribe("handed", "version: 1.0.0, "+addVerbose)
	t.AwaitReady("handed", "1.0.0")
	t.Patch("subscription/handed", `{"spec": {"config": {"replicas": 2}}}`)
	t.Await("deployment/handed", "{.spec.replicas}", "^2$")

	// What the last file had goes, and what was set by hand stays.
	plain := clustertest.Subscription("handed", t.catalog, "")
	expect(t, t.planAndApply(t.commands(), plain), "1.0.0 -> 2.0.0")
	t.Expect("deployment/handed", "{.spec.replicas} "+image+arguments, "^2 .*:2.0.0$")
	if _, again := t.plan(plain); len(again.Plans) > 0 {
		t.Errorf("there is still this to do: %s", inFull(again))
	}

	const slipped = "{kind: Subscription, metadata: {name: a}, ignore: [], spec: {name: a, source: b}}"
	expect(t, new(reconciler.Declared).Read("a.yaml", []byte(slipped), "").Err(), `unknown key "ignore"`, "under spec")
}

func takesAVersionAndAPatchInOneRevision(t *tenant) {
	for _, approval := range []string{"Automatic", "Manual"} {
		name := strings.ToLower(approval)
		apply := func(spec string) {
			text := clustertest.Subscription(name, t.catalog, "installPlanApproval: "+approval+", "+spec)
			t.planAndApply(t.commands(), text)
		}
		first := operator{Package: name, Version: "1.0.0"}
		t.publish(first, next(first, "2.0.0"))
		t.Await("packagemanifest/"+name, "{.kind}", "PackageManifest")

		apply("version: 1.0.0")
		apply("version: 2.0.0, " + addVerbose)
		expect(t, strings.Join(t.history(name), " "), "^1.0.0 2.0.0$")
	}
}

func keepsACRDThatAPatchDeletes(t *tenant) {
	t.install(operator{Package: "bare", Version: "1.0.0", Files: shipping(catalogtest.CRD("no-crd", "v1"))}, "")
	t.subscribe("bare", `patches: [{target: {kind: CustomResourceDefinition}, patch: "$patch: delete"}]`)
	t.Await("subscription/bare", "{.status.healthyRevision} "+ready, "^2 True")
	t.Expect("customresourcedefinition/items.no-crd.example.com", "{.kind}{.metadata.deletionTimestamp}", "Definition$")
}

func givesATenantNoMoreByAPatch(t *tenant) {
	owner := t.confine("get, list, watch, create, update, patch, delete")
	t.install(operator{Package: "modest", Version: "1.0.0"}, "")

	for patch, want := range map[string]string{
		`[{op: add, path: /rules/0/verbs/-, value: impersonate}]`:        "attempting to grant RBAC permissions",
		`[{op: replace, path: /metadata/namespace, value: kube-system}]`: "cannot change an object's",
		`[{op: replace, path: /kind, value: ClusterRole}]`:               "cannot change an object's",
	} {
		owner.Subscribe("modest", t.catalog, fmt.Sprintf("patches: [{target: {kind: Role}, patch: %q}]", patch))
		generation := t.Get("subscription/modest", "{.metadata.generation}")
		blocked := "(?s)^" + generation + " False Blocked.*" + want
		t.Await("subscription/modest", "{.status.observedGeneration} "+ready, blocked)
	}
	expect(t, t.history("modest"), `^\[1.0.0\]$`)
}

func leavesASharedCRDToItsPatcher(t *tenant) {
	const (
		definition = "customresourcedefinition/items.common.example.com"
		patch      = `patches: [{target: {kind: CustomResourceDefinition},
  patch: 'spec: {names: {shortNames: [cmn]}}'}]`
	)
	common := operator{Package: "common", Version: "1.0.0", Files: shipping(crd("common", "v1"))}
	t.Apply(group, "own", "targetNamespaces: [shared-crd]")
	t.install(common, patch)
	patched := t.Get(definition, "{.metadata.generation} {.spec.names.shortNames}")
	expect(t, patched, "cmn")

	other := &tenant{Cluster: t.In("shared-crd-2")}
	other.Apply(group, "own", "targetNamespaces: [shared-crd-2]")
	other.install(common, "")
	if now := t.Get(definition, "{.metadata.generation} {.spec.names.shortNames}"); now != patched {
		t.Fatalf("the CRD went from %s to %s", patched, now)
	}
}
