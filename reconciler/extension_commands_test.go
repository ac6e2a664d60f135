package reconciler_test

import (
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

func worksWithEveryCommand(t *extender) {
	ctx := t.Context()
	first := operator{Package: "steered", Version: "1.0.0"}
	t.offer(first)
	declared, preview := t.plan(t.extension("steered", "", "installPlanApproval: Manual"))
	expect(t, clustertest.Planned(preview), "create Deployment commands/steered")
	t.Check(t.commands().Apply(ctx, declared, preview, quietly))

	t.offer(first, next(first, "2.0.0"))
	t.awaitCondition("steered", "Progressing", "False Blocked .*chandler approve clusterextension/steered")
	expect(t, must.Get(t.commands().Outdated(ctx, t.Namespace)), "steered 1.0.0 2.0.0 2.0.0 .*waits for approval")
	status := must.Get(t.commands().Status(ctx, t.Namespace, ""))[0]
	expect(t, status, "^{true commands steered steered.v1.0.0 true", "{approval InstallPlan")
	_, err := t.commands().Status(ctx, "default", "steered")
	expect(t, err, "installs in commands, and not in default")
	t.Check(must.Get(t.commands().Waiting(ctx, "default", "clusterextension/steered")).Approve(ctx))
	t.AwaitExtension("steered", "2.0.0")

	rollback := must.Get(t.commands().PlanRollback(ctx, t.Namespace, "steered", 0))
	t.Check(rollback.Run(ctx, quietly))
	t.AwaitExtension("steered", "1.0.0")
	expect(t, rollback.ExtensionForGit.Source.Catalog.Version, "^1.0.0$")
	expect(t, t.history("steered"), `^\[1.0.0 2.0.0 1.0.0\]$`)
	state := must.Get(t.commands().State(ctx))
	expect(t, string(must.Get(yaml.Marshal(state))), "clusterCatalogs:", "packageName: steered")

	running := t.UID("deployment/steered")
	detachment := must.Get(t.commands().PlanDetach(ctx, t.Namespace, "steered"))
	t.Check(detachment.Run(ctx, quietly))
	t.Expect("clusterextension/steered", "{.kind}", clustertest.Absent)
	again := must.Get(t.commands().PlanDetach(ctx, t.Namespace, "steered"))
	t.Apply(string(must.Get(yaml.Marshal(again.ClusterExtensions[0]))))
	t.AwaitExtension("steered", "1.0.0")
	t.Expect("deployment/steered", "{.metadata.uid}", running)

	t.Check(t.uninstall("steered", reconciler.Removal{}))
	t.Expect("clusterextension/steered", "{.kind}", clustertest.Absent)
	t.Expect("deployments/", names, "^$")
}

func isInstalledAndImportedByCommand(t *extender) {
	ctx := t.Context()
	first := operator{Package: "picked", Version: "1.0.0"}
	t.offer(first, next(first, "2.0.0"), operator{Package: "found", Version: "1.0.0"})
	for _, version := range []string{"1.0.0", "2.0.0"} {
		wanted := reconciler.Install{Namespace: t.Namespace, Package: "picked", Version: version}
		var declared *reconciler.Declared
		var preview reconciler.Preview
		// It passes over no catalog, and another scenario's may be unreadable just now.
		t.Eventually(func() (err error) {
			declared, preview, err = t.commands().PlanInstall(ctx, wanted)
			return err
		})
		t.Check(t.commands().Apply(ctx, declared, preview, quietly))
		t.AwaitExtension("picked", version)
	}
	t.Expect("clusterextension/picked", "{.spec.source.catalog.selector}", `name":"chosen"`)

	t.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: found}}`)
	declared, preview, err := t.commands().PlanImport(ctx, t.Namespace, "found", t.Namespace)
	t.Check(err)
	t.Check(t.commands().Apply(ctx, declared, preview, quietly))
	t.Expect("clusterextension/found", "{.spec.adopt} {.status.install.bundle.version}", "^true 1.0.0$")
	t.Expect("subscriptions/", names, "^$")

	moved := &reconciler.Declared{}
	text := strings.Replace(t.extension("found", "", ""), "namespace: chosen", "namespace: default", 1)
	t.Check(moved.Read("input.yaml", []byte(text), "").Err())
	_, err = t.commands().Plan(ctx, moved)
	expect(t, err, "neither its namespace nor its package can change")
}
