package reconciler_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

const (
	hadAnAccount = "(?s)has had the installing account installer"
	lift         = `{"metadata": {"annotations": {"chandler.dev/confined": "false"}}}`
)

// overreaching returns an operator that would make itself cluster-admin, by a binding of its package's name.
func overreaching(packageName string) operator {
	const binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: %s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: User, name: %[1]s}]}`
	return operator{Package: packageName, Version: "1.0.0", Files: shipping(fmt.Sprintf(binding, packageName))}
}

// feignOLM makes a Subscription look as if OLM had installed an operator for it.
func feignOLM(person clustertest.Cluster, o operator) {
	person.Apply(o.Bundle()["manifests/csv.yaml"])
	person.Patch("subscription/"+o.Package, `{"status": {"installedCSV": "%s.v%s"}}`, o.Package, o.Version)
}

func holdsOnceTheAccountIsGone(t *tenant) {
	person := t.confine(allVerbs)
	t.publish(overreaching("grasping"), overreaching("pushy"))
	person.Subscribe("grasping", t.catalog, "")
	t.Await("subscription/grasping", ready, "(?s)^False Blocked .*"+t.account())

	person.Delete("operatorgroup/tenant")
	t.Await("subscription/grasping", ready, hadAnAccount)
	_, preview := t.plan(clustertest.Subscription("grasping", t.catalog, ""))
	expect(t, preview.Failures, hadAnAccount)

	// Neither a group with no account, nor a record of the tenant's own making, is a way out.
	const record = `{apiVersion: v1, kind: ConfigMap, metadata: {name: chandler-tenant-%s, namespace: %s,
  labels: {chandler.dev/tenant: %[1]s}, annotations: {chandler.dev/confined: "false"}}}`
	expectForbidden(person, fmt.Sprintf(record, t.Namespace, "olm"))
	person.Apply(record, t.Namespace, t.Namespace)
	person.Apply(group, "open", "targetNamespaces: ["+t.Namespace+"]")
	t.Await("operatorgroup/open", "{.status.namespaces}", t.Namespace)
	person.Subscribe("pushy", t.catalog, "")
	t.Await("subscription/pushy", ready, hadAnAccount)
	t.Expect("clusterrolebinding/grasping", "{.kind}", clustertest.Absent)
	t.Expect("clusterrolebinding/pushy", "{.kind}", clustertest.Absent)

	t.Patch("olm/configmap/chandler-tenant-"+t.Namespace, lift)
	t.AwaitReady("grasping", "1.0.0")
}

func holdsAFeignedTakeover(t *tenant) {
	person := t.confine(allVerbs)
	impostor := operator{Package: "impostor", Version: "1.0.0"}
	t.publish(impostor)
	person.Delete("operatorgroup/tenant")
	person.Subscribe("impostor", t.catalog, "installPlanApproval: Manual")
	t.Await("subscription/impostor", ready, hadAnAccount)

	feignOLM(person, impostor)
	t.Await("subscription/impostor", ready, "(?s)^False Blocked .*"+hadAnAccount)
	t.Expect("deployments/", names, "^$")
}

// confinesAnEarlierInstall has a rollback hold the install, so that no revision ever names the account.
func confinesAnEarlierInstall(t *tenant) {
	first := operator{Package: "veteran", Version: "1.0.0"}
	t.install(first, "")
	t.publish(first, next(first, "2.0.0"))
	t.AwaitReady("veteran", "2.0.0")
	t.Check(t.rollback("veteran"))
	t.AwaitGone("clusterserviceversion/veteran.v2.0.0")
	const roles = "clusterroles/?chandler.dev/package=veteran"
	before := t.Get(roles, names)
	expect(t, before, "veteran")

	person := t.confine(onlyReading)
	proposal, err := t.commands().PlanRollback(t.Context(), t.Namespace, "veteran", 0)
	t.Check(err)
	expect(t, proposal.Plans[0].Blockers, t.account())

	person.Delete("deployment/veteran")
	t.Await("subscription/veteran", ready, "^False ApplyFailed .*"+t.account())
	t.Expect("deployments/", names, "^$")

	person.Subscribe("veteran", t.catalog, "paused: true, deletionPolicy: Delete")
	t.Eventually(func() error {
		if history := t.history("veteran"); len(history) != 4 {
			return fmt.Errorf("the history is %v", history)
		}
		return nil
	})
	person.Delete("subscription/veteran")
	t.Await("events/", `{.items[?(@.reason=="UninstallRefused")].message}`, t.account())
	expect(t, t.uninstall("veteran", reconciler.Removal{}), t.account())
	t.Expect(roles, names, "^"+before+"$")
}

func adoptsAsTheAccount(t *tenant) {
	const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: coveted},
  rules: [{apiGroups: [""], resources: [%s], verbs: [get]}]}`
	t.Apply(role, "pods")
	person := t.confine(allVerbs)
	t.publish(operator{Package: "covetous", Version: "1.0.0", Files: shipping(fmt.Sprintf(role, "secrets"))})

	person.Subscribe("covetous", t.catalog, "adopt: true")
	t.Await("subscription/covetous", ready, "^False Blocked .*coveted.*"+t.account())
	t.Expect("clusterrole/coveted", "{.rules[*].resources}", `^\["pods"\]$`)
}

func prunesAsTheAccount(t *tenant) {
	person := t.confine(allButDelete)
	first := operator{Package: "hoarder", Version: "1.0.0", Files: shipping(configMap("dropped", "kept"))}
	t.publish(first)
	person.Subscribe("hoarder", t.catalog, "")
	t.AwaitReady("hoarder", "1.0.0")

	t.publish(first, operator{Package: "hoarder", Version: "2.0.0", Replaces: "1.0.0"})
	t.Await("subscription/hoarder", ready, "^False ApplyFailed .*"+t.account()+". cannot delete")
	expect(t, t.uninstall("hoarder", reconciler.Removal{}), t.account()+". cannot delete")
	t.Expect("configmap/dropped", "{.data.key}", "^kept$")
	t.Expect("subscription/hoarder", "{.kind}", "Subscription")
}

// removesOnlyWhatItAppliedWithTheNamespace is the one case in which the controller deletes for a tenant.
func removesOnlyWhatItAppliedWithTheNamespace(t *tenant) {
	person := t.confine(allVerbs)
	departing := operator{Package: "departing", Version: "1.0.0"}
	t.publish(departing)
	person.Subscribe("departing", t.catalog, "installPlanApproval: Manual")
	t.Await("subscription/departing", ready, "^False RequiresApproval")
	feignOLM(person, departing)
	t.AwaitReady("departing", "1.0.0")

	t.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
  metadata: {name: bystander, labels: {olm.owner: departing.v1.0.0, olm.owner.namespace: %s}}}`, t.Namespace)
	t.grant(t.account(), onlyReading)
	person.Patch("serviceaccount/departing", `{"metadata": {"labels":
  {"chandler.dev/managed": null, "chandler.dev/package": null, "olm.managed": "true"}}}`)

	// Its last sweep comes after the revisions have gone, and so the test waits for another install too.
	record := regexp.MustCompile(`\S*departing\S*`).FindString(t.Get("olm/secrets/?chandler.dev/stores", names))
	expect(t, record, "departing")
	person.Delete("namespace/" + t.Namespace)
	t.AwaitGone("deployment/departing")
	t.AwaitGone("olm/secret/" + record)
	later := &tenant{Cluster: t.In("doomed-later")}
	later.install(operator{Package: "later", Version: "1.0.0"}, "")
	t.Expect("serviceaccount/departing", "{.kind}", "ServiceAccount")
	t.Expect("clusterrole/bystander", "{.kind}", "ClusterRole")
}

func TestTenancyOutlastsTheController(t *testing.T) {
	t.Parallel()
	cluster, _ := clustertest.Start(t)
	cluster.ReportRollouts()
	stop := cluster.RunController(reconciler.Options{}, nil)

	// Only its record tells of one tenant, and only its revision of the other.
	recorded := &tenant{Cluster: cluster.In("recorded")}
	recorded.confine(allVerbs)
	const record = "olm/configmap/chandler-tenant-recorded"
	cluster.Delete(record)
	cluster.Await(record, "{.data.serviceAccount}", "^installer$")

	unrecorded := &tenant{Cluster: cluster.In("unrecorded")}
	unrecorded.confine(allVerbs)
	unrecorded.install(operator{Package: "modest", Version: "1.0.0"}, "")

	stop()
	cluster.Delete("olm/configmap/chandler-tenant-unrecorded")
	tenants := []*tenant{recorded, unrecorded}
	for _, tenant := range tenants {
		tenant.Delete("operatorgroup/tenant")
		tenant.publish(overreaching(tenant.Namespace))
		tenant.subscribe(tenant.Namespace, "")
	}
	cluster.RunController(reconciler.Options{RequireOperatorGroup: true}, nil)
	for _, tenant := range tenants {
		tenant.Await("subscription/"+tenant.Namespace, ready, hadAnAccount)
		tenant.Expect("clusterrolebinding/"+tenant.Namespace, "{.kind}", clustertest.Absent)
	}
	unrecorded.Await("subscription/modest", ready, "^True .*"+hadAnAccount)

	t.Run("a group is required", func(t *testing.T) { requiresAGroup(cluster.For(t)) })
}

func requiresAGroup(cluster clustertest.Cluster) {
	const required = "(?s)namespace hasty has no OperatorGroup.*--require-operator-group"
	hasty := &tenant{Cluster: cluster.In("hasty")}
	hasty.publish(overreaching("hasty"))
	hasty.subscribe("hasty", "")
	hasty.Await("subscription/hasty", ready, required)
	_, preview := hasty.plan(clustertest.Subscription("hasty", hasty.catalog, ""))
	expect(hasty, preview.Failures, required)

	for _, namespace := range []string{"olm", "operators"} {
		exempt := &tenant{Cluster: cluster.In(namespace)}
		exempt.install(operator{Package: "in-" + namespace, Version: "1.0.0"}, "")
	}

	hasty.confine(allVerbs)
	hasty.Await("subscription/hasty", ready, "(?s)^False Blocked .*"+hasty.account())
	hasty.Expect("clusterrolebinding/hasty", "{.kind}", clustertest.Absent)
}
