package reconciler_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
)

func TestInPlaceOfOLM(t *testing.T) {
	t.Parallel()
	cluster, _ := clustertest.Start(t)
	cluster.ReportRollouts()

	// Each before runs while there is no controller yet.
	all := map[string]struct{ before, after func(*tenant) }{
		"condition":  {leaveAnOperatorCondition, takesOverTheOperatorCondition},
		"unfinished": {leaveInstallPlans, endsUnfinishedInstallPlans},
		"stray":      {leaveAStrayCSV, liftsTheFinalizer},
		"own-ca":     {leaveAnOperatorWithItsOwnCA, leavesTheOperatorsCAAlone},
		"guarded":    {leaveAnOperatorWithWebhooks, handsOverWebhooksWithNoGap},
		"copied":     {leaveASubscriptionToACopy, takesOverNoCopy},
		"lookalike":  {leaveALookalike, startsBesideTheLookalike},
		"lodger":     {leaveATenantsOperator, waitsForTheTenantsRights},
		"labels":     {after: setsOLMsLabels},
		"refused":    {after: reportsALastingRefusal},
		"wide":       {after: boundsTheInstallPlan},
		"joint":      {after: needsApprovalFromEachNamespace},
		"imported":   {after: importsTheConfig},
	}
	for name, scenario := range all {
		if scenario.before != nil {
			t.Run(name+"-before", func(t *testing.T) { scenario.before(&tenant{Cluster: cluster.For(t).In(name)}) })
		}
	}
	cluster.RunController(reconciler.Options{}, refuseAGapInAdmission(cluster))

	for name, scenario := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tenant := &tenant{Cluster: cluster.For(t).In(name)}
			scenario.after(tenant)
			tenant.CheckStatuses()
		})
	}
}

// asManager returns a view that applies as another field manager.
func (t *tenant) asManager(manager string) clustertest.Cluster {
	renamed := t.Cluster
	renamed.Client = renamedManager{Client: t.Client, name: manager}
	return renamed
}

// leaveCSV applies an operator's ClusterServiceVersion, with OLM's finalizer.
func (t *tenant) leaveCSV(o operator) {
	const finalizer = "\nmetadata:\n  finalizers: [operators.coreos.com/csv-cleanup]\n"
	t.asManager("olm").Apply(o.Edited("\nmetadata:\n", finalizer).Bundle()["manifests/csv.yaml"])
}

// leaveInstalled also adds the Subscription. Its catalog is the one that the tenant may publish later.
func (t *tenant) leaveInstalled(o operator) {
	t.leaveCSV(o)
	t.Subscribe(o.Package, t.Namespace+"/catalog", "")
	const status = `{"status": {"installedCSV": "%s.v%s", "lastUpdated": "2026-01-01T00:00:00Z"}}`
	t.Patch("subscription/"+o.Package, status, o.Package, o.Version)
}

var conditioned = operator{Package: "conditioned", Version: "1.0.0"}

func leaveAnOperatorCondition(t *tenant) {
	t.leaveInstalled(conditioned)
	t.asManager("olm").Apply(`{apiVersion: operators.coreos.com/v2, kind: OperatorCondition,
  metadata: {name: conditioned.v1.0.0}, spec: {deployments: [conditioned], serviceAccounts: [conditioned]}}`)
}

func takesOverTheOperatorCondition(t *tenant) {
	t.publish(conditioned)
	t.AwaitReady("conditioned", "1.0.0")

	t.publish(conditioned, next(conditioned, "2.0.0"))
	t.AwaitReady("conditioned", "2.0.0")
	t.Expect("operatorcondition/conditioned.v2.0.0", "{.spec.deployments[*]} {.spec.serviceAccounts[*]}",
		"^conditioned conditioned$")
	t.Await("clusterserviceversions/", names, "^conditioned.v2.0.0$")
}

func leaveInstallPlans(t *tenant) {
	const installPlan = `{apiVersion: operators.coreos.com/v1alpha1, kind: InstallPlan, metadata: {name: %s},
  spec: {approval: Automatic, approved: true, clusterServiceVersionNames: [old.v1.0.0]}}`
	for _, phase := range []string{"Installing", "RequiresApproval", "Complete"} {
		name := strings.ToLower(phase)
		t.asManager("catalog").Apply(installPlan, name)
		t.Patch("installplan/"+name,
			`{"status": {"phase": %q, "catalogSources": [], "attenuatedServiceAccountRef": {"name": "scoped"}}}`, phase)
	}
	t.asManager("catalog").Apply(installPlan, "unstarted")

	_, preview := t.plan("")
	expect(t, clustertest.Planned(preview), "update InstallPlan unfinished/installing",
		"update InstallPlan unfinished/requiresapproval", "update InstallPlan unfinished/unstarted")
}

func endsUnfinishedInstallPlans(t *tenant) {
	t.Await("installplans/", phases, "^Complete Failed Failed Failed$")
	t.Expect("installplan/installing", "{.status.attenuatedServiceAccountRef}", "^$")
}

func leaveAStrayCSV(t *tenant) {
	t.leaveCSV(operator{Package: "stray", Version: "1.0.0"})
	t.Patch("clusterserviceversion/stray.v1.0.0",
		`{"metadata": {"finalizers": ["operators.coreos.com/csv-cleanup", "example.com/other"]}}`)
	t.leaveInstalled(operator{Package: "subscribed", Version: "1.0.0"})

	_, preview := t.plan("")
	expect(t, clustertest.Planned(preview), "update ClusterServiceVersion stray/stray.v1.0.0")
	expect(t, preview.Plans[0].Notes, `^\[ClusterServiceVersion stray/stray.v1.0.0 has no Subscription[^/]*$`)
}

func liftsTheFinalizer(t *tenant) {
	t.Await("clusterserviceversions/", "{.items[*].metadata.finalizers[*]}", "^example.com/other$")
}

const (
	rotatingCRD = "customresourcedefinition/items.rotating.example.com"
	// ownConversion is what an operator applies to its own CRD.
	ownConversion = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: items.rotating.example.com, annotations: {example.com/ca: %s}},
  spec: {conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1],
    clientConfig: {caBundle: %s, service: {namespace: own-ca, name: rotating}}}}}}`
)

var rotating = operator{
	Package: "rotating",
	Version: "1.0.0",
	Spec:    "  customresourcedefinitions: {owned: [{name: items.rotating.example.com, version: v1, kind: Item}]}\n",
	Files:   shipping(crd("rotating", "v1")),
}

// rotateCA returns the new bundle, as the CRD has it.
func (t *tenant) rotateCA(name string) string {
	certificate, _, err := cert.GenerateSelfSignedCertKey(name, nil, nil)
	t.Check(err)
	encoded := base64.StdEncoding.EncodeToString(certificate)
	t.asManager("operator").Apply(ownConversion, name, encoded)
	return encoded
}

func leaveAnOperatorWithItsOwnCA(t *tenant) {
	t.asManager("catalog").Apply(crd("rotating", "v1"))
	t.rotateCA("first")
	t.leaveInstalled(rotating)
}

func leavesTheOperatorsCAAlone(t *tenant) {
	t.publish(rotating)
	t.AwaitReady("rotating", "1.0.0")
	rotated := t.rotateCA("second")

	// Once this is back, a repair has come after the rotation.
	t.Patch(rotatingCRD, `{"metadata": {"annotations": {"chandler.dev/source": null}}}`)
	t.Await(rotatingCRD, `{.metadata.annotations.chandler\.dev/source}`, "rotating 1.0.0")
	if t.Get(rotatingCRD, "{.spec.conversion.webhook.clientConfig.caBundle}") != rotated {
		t.Fatal("the CRD has lost the operator's new CA")
	}
	t.Expect(rotatingCRD, `{.metadata.annotations.example\.com/ca}`, "^second$")
}

func leaveASubscriptionToACopy(t *tenant) {
	t.leaveInstalled(operator{Package: "echoed", Version: "1.0.0"})
	t.Patch("clusterserviceversion/echoed.v1.0.0", `{"metadata": {"labels": {"olm.copiedFrom": "elsewhere"}}}`)

	_, preview := t.plan("")
	if planned := fmt.Sprint(clustertest.Planned(preview)); strings.Contains(planned, "Deployment copied/echoed") {
		t.Errorf("the copy is taken over: %s", planned)
	}
}

func takesOverNoCopy(t *tenant) {
	t.Await("subscription/echoed", ready, "^False ResolutionFailed")
	t.Expect("deployments/", names, "^$")
}

func leaveALookalike(t *tenant) {
	t.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: shelves, labels: {app: catalog-operator}},
  spec: {selector: {matchLabels: {app: shelves}}, template: {metadata: {labels: {app: shelves}},
    spec: {serviceAccountName: shelves, containers: [{name: shelves, image: shelves}]}}}}`)
	const binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {name: shelves},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, namespace: lookalike, name: shelves}]}`
	connection, err := kube.Connect(t.Config, olmv0.Scheme())
	t.Check(err)
	awaitCheck := func(want string) {
		t.Eventually(func() error {
			got := fmt.Sprint(olmv0.CheckCluster(t.Context(), connection))
			if !strings.Contains(got, want) {
				return fmt.Errorf("the check gives %q, want %q", got, want)
			}
			return nil
		})
	}

	// OLM may be installed in any namespace.
	t.Apply(binding, "ClusterRoleBinding")
	awaitCheck("OLM is running, as Deployment lookalike/shelves")

	// This is the most that the users of a namespace can grant.
	t.Apply(binding, "RoleBinding")
	t.Delete("clusterrolebinding/shelves")
	awaitCheck("<nil>")
}

func startsBesideTheLookalike(t *tenant) {
	t.install(operator{Package: "neighbour", Version: "1.0.0"}, "")
}
