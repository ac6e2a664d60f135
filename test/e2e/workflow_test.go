//go:build e2e

package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"

	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// operator returns a bundle whose pod really starts.
func operator(name, version, replaces string) catalogtest.Operator {
	return catalogtest.Operator{
		Package:  name,
		Version:  version,
		Replaces: replaces,
		Image:    standIn,
	}
}

// survivesTheReportedFaults meets several faults that users of OLM have reported, all in one namespace.
func survivesTheReportedFaults(c cluster) {
	strict := func(version, replaces, schema string) catalogtest.Operator {
		return operator("strict", version, replaces).With("manifests/crd.yaml", catalogtest.CRD("strict", "v1 "+schema))
	}

	// One bundle replaces itself, and another catalog is down.
	operators := []catalogtest.Operator{
		operator("widget", "1.0.0", "1.0.0"),
		operator("picky", "1.0.0", ""),
		strict("1.0.0", "", ""),
	}
	catalog := c.pollCatalog(c.publish("reported", catalogtest.Tree(c, operators...)))
	c.AddCatalog("down", "address: '127.0.0.1:1', updateStrategy: {}")
	for _, o := range operators {
		c.Subscribe(o.Package, catalog, "")
	}
	for _, o := range operators {
		c.AwaitReady(o.Package, "1.0.0")
	}
	c.Expect("subscription/widget", ready, "replaces itself")
	c.Apply("{apiVersion: strict.example.com/v1, kind: Item, metadata: {name: plain}}")

	// A Subscription is deleted and made again.
	const widgetPods = "pods/?app=widget"
	pod := c.Get(widgetPods, uids)
	c.Delete("subscription/widget")
	c.expectMatch(c.inNamespace("status"), "/widget: left running with no Subscription, at 1.0.0")
	c.Subscribe("widget", catalog, "installPlanApproval: Manual")
	c.AwaitReady("widget", "1.0.0")

	// One upgrade waits for approval, one changes an immutable selector, and one would invalidate an Item.
	operators = append(operators,
		operator("widget", "2.0.0", "1.0.0"),
		operator("gadget", "1.0.0", ""),
		operator("picky", "2.0.0", "1.0.0").Edited("{app: picky}", "{app: picky, tier: control}"),
		strict("2.0.0", "1.0.0", "required: [colour]"),
	)
	c.publish("reported", catalogtest.Tree(c, operators...))
	c.Await("subscription/widget", clustertest.Condition("InstallPlanPending"), "^True")
	c.Subscribe("gadget", catalog, "")
	c.AwaitReady("gadget", "1.0.0")
	c.Expect(widgetPods, uids, "^"+pod+"$")
	c.AwaitReady("picky", "2.0.0")
	c.Await("subscription/strict", ready, "^False Blocked Item reported/plain .*colour")
	c.expectMatch(c.inNamespace("status"),
		"reported/strict: not ready.*\n  apply +Item", "approval +InstallPlan", "service CA: ")

	c.Patch("items.strict.example.com/plain", `{"colour": "red"}`)
	c.expectMatch(c.inNamespace("approve", "widget", "--yes"), "reported/widget 1.0.0 -> 2.0.0", "update +Deployment")
	c.AwaitReady("strict", "2.0.0")
	c.AwaitReady("widget", "2.0.0")
}

func importsRollsBackAndUninstalls(c cluster) {
	first := operator("heavy", "1.0.0", "").With("manifests/crd.yaml", catalogtest.CRD("heavy", "v1")).Heavy()
	second := first
	second.Version = "2.0.0"
	second.Replaces = "1.0.0"
	second.Image = "registry.example/chandler/operator:1.1.0"
	// Its image is not in the mirror, and its rollout gives up soon.
	broken := catalogtest.Operator{Package: "heavy", Version: "3.0.0", Replaces: "2.0.0"}.
		Edited("            selector:", "            progressDeadlineSeconds: 35\n            selector:")

	tree := catalogtest.Tree(c, first, second)
	catalog := c.pollCatalog(c.publish("commands", tree))
	c.Await("catalogsource/catalog", ready, "^True")
	footprint := func() string {
		return c.Get("clusterroles/?chandler.dev/package=heavy", names) + c.Get("configmaps/", names)
	}
	pristine := footprint()

	c.importsWithoutRestarting(tree)
	c.plansAndAppliesAnUpgrade(catalog, tree)

	c.publish("commands", catalogtest.Tree(c, first, second, broken))
	c.Await("subscription/heavy", ready, "cannot be pulled")
	c.Await("subscription/heavy", ready+clustertest.Condition("UpgradeHeld"),
		"(?s)^True.*3.0.0 failed, and was rolled back")

	c.rollsBackWithoutACatalog()

	c.inNamespace("uninstall", "heavy", "--yes")
	c.Await("pods/", names, "^$")
	c.expectMatch(footprint(), "^"+pristine+"$")
	c.Expect("customresourcedefinition/items.heavy.example.com", "{.kind}", "Custom")
}

const installedByHand = `
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: heavy}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: heavy}
spec:
  selector: {matchLabels: {app: heavy}}
  template:
    metadata: {labels: {app: heavy}}
    spec:
      serviceAccountName: heavy
      containers: [{name: manager, image: "%s/chandler/operator:1.0.0"}]
`

func (c cluster) importsWithoutRestarting(tree string) {
	c.Apply(catalogtest.CRD("heavy", "v1")+installedByHand, c.mirror)
	c.Await("deployment/heavy", "{.status.availableReplicas}", "1")

	identities := func() string {
		return c.Get("pods/?app=heavy", uids) +
			c.UID("deployment/heavy") +
			c.UID("serviceaccount/heavy") +
			c.UID("customresourcedefinition/items.heavy.example.com")
	}
	before := identities()
	imported := c.inNamespace("import", "heavy", "--yes", "--catalog", "catalog="+tree)
	c.expectMatch(imported, "adopt: true", "version: 1.0.0", "sourceNamespace: commands")
	c.expectMatch(identities(), "^"+before+"$")
}

func (c cluster) plansAndAppliesAnUpgrade(catalog, tree string) {
	subscription := clustertest.Subscription("heavy", catalog, "onFailure: Rollback, version: '>=2'")
	dir := catalogtest.Files{"heavy.yaml": subscription}.Write(c, c.TempDir())
	file := filepath.Join(dir, "heavy.yaml")

	plan := []string{"plan", "-f", file, "--catalog", "catalog=" + tree, "--exit-code", "-n", c.Namespace}
	shown, err := exec.Command(fixture.Chandler(c), plan...).Output()
	c.expectMatch(string(shown), "commands/heavy 1.0.0 -> 2.0.0", "restarts its pods")
	c.expectMatch(fmt.Sprint(err), "exit status 1")

	c.inNamespace("apply", "-f", file, "--yes", "--catalog", "catalog="+tree)
	c.expectMatch(c.chandler(plan...), "^nothing to do")
}

func (c cluster) rollsBackWithoutACatalog() {
	c.Delete("catalogsource/catalog")
	c.Await(catalogPods, names, "^$")

	rolledBack := c.inNamespace("rollback", "heavy", "--to", "1", "--yes")
	c.expectMatch(rolledBack, "To say the same in Git", "version: 1.0.0")
	c.Expect("deployment/heavy", "{.spec.template.spec.containers[0].image}", ":1.0.0")
	c.Expect("configmaps/", names, "part-11")
	c.expectMatch(c.inNamespace("state", "export"), `"bundle": "heavy.v3.0.0"`)
}
