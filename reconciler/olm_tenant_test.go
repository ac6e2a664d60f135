package reconciler_test

import (
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/reconciler"
)

var lodger = operator{
	Package: "lodger",
	Version: "1.0.0",
	Spec:    "  customresourcedefinitions: {owned: [{name: items.lodger.example.com, version: v1, kind: Item}]}\n",
	Files:   shipping(crd("lodger", "v1")),
}

// grantClusterWide lets the tenant's account do anything to some resources that are in no namespace.
func (t *tenant) grantClusterWide(resources string) {
	t.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s},
  rules: [{apiGroups: ["*"], resources: [%[2]s], verbs: [%[3]s]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %[1]s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s},
  subjects: [{kind: User, name: %[4]q}]}`,
		t.Namespace, resources, allVerbs, t.account())
}

// leaveATenantsOperator gives the account what OLM needs of it, which is nothing on ClusterRoles.
func leaveATenantsOperator(t *tenant) {
	t.grantClusterWide("customresourcedefinitions")
	t.grant(t.account(), allVerbs)
	t.Apply(group, "tenant", "targetNamespaces: [lodger], serviceAccountName: installer")
	t.asManager("catalog").Apply(crd("lodger", "v1"))
	t.leaveInstalled(lodger)

	_, preview := t.plan("")
	i := slices.IndexFunc(preview.Plans, func(p reconciler.Plan) bool { return p.Package == "lodger" })
	if i < 0 {
		t.Fatalf("the preview has no takeover: %v", preview)
	}
	expect(t, strings.Join(preview.Plans[i].Blockers, "\n"), "clusterroles")
}

func waitsForTheTenantsRights(t *tenant) {
	const csv = "clusterserviceversion/lodger.v1.0.0"
	t.publish(lodger)
	t.Await("subscription/lodger", "{.status.installedCSV} "+ready, "(?s)^lodger.v1.0.0 False Blocked .*clusterroles")
	t.Expect(csv, "{.metadata.generation} {.metadata.labels}", "^1 $")

	t.grantClusterWide("customresourcedefinitions, clusterroles")
	t.AwaitReady("lodger", "1.0.0")
	t.Expect(csv, `{.metadata.labels.chandler\.dev/package}`, "^lodger$")
}
