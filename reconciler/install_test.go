package reconciler_test

import (
	"fmt"
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

func TestInstall(t *testing.T) {
	t.Parallel()
	options := reconciler.Options{
		Proxy:        map[string]string{"HTTPS_PROXY": "http://proxy.example"},
		AllowedKinds: []string{"Job.batch"},
	}
	scenarios(t, options, map[string]func(*tenant){
		"examples":    installsTheExamples,
		"any-order":   convergesInAnyOrder,
		"groups":      followsOperatorGroups,
		"config":      appliesConfig,
		"kinds":       admitsOnlyKnownKinds,
		"scoped":      actsAsTheGroupsAccount,
		"drift":       repairsDrift,
		"resubscribe": bindsToWhatRuns,
		"serving":     servesConversionAndAPIServices,
		"platform":    bringsRuntimeClassAndScheduler,
		"overlap":     keepsTargetsApart,
		"native":      awaitsNativeAPIs,
		"lease":       countsOnlyALiveLease,
		"job":         prunesOnceAJobHasCompleted,
	})
}

func installsTheExamples(t *tenant) {
	t.serve(build(t, "../examples/bundles/greeter", "../examples/bundles/phrasebook"))
	t.subscribe("greeter", "")
	t.AwaitReady("greeter", "1.0.0")

	t.Await("clusterserviceversions/", phases, "^Succeeded Succeeded$")
	t.Await("installplans/", phases+" {.items[*].spec.clusterServiceVersionNames}",
		`^Complete \["phrasebook.v1.0.0","greeter.v1.0.0"\]$`)
	t.Expect("subscription/greeter", "{.status.state} {.status.currentCSV} {.status.installPlanRef.name}",
		"^AtLatestKnown greeter.v1.0.0 install-")

	t.Expect("deployment/greeter", "{.metadata.ownerReferences[0].uid}", t.UID("clusterserviceversion/greeter.v1.0.0"))
	t.Expect("clusterroles/?rbac.authorization.k8s.io/aggregate-to-edit,chandler.dev/package=greeter",
		"{.items[*].rules[*].resources}", "greetings")
	t.Await("secret/greeter-service-cert", "{.type}", "kubernetes.io/tls")
	t.Await("validatingwebhookconfigurations/?chandler.dev/package=greeter",
		"{.items[0].webhooks[0].clientConfig.caBundle}", "^LS0t")
	t.Await("packagemanifest/greeter", "{.status.catalogSource} {.status.channels[0].currentCSV}",
		"^catalog greeter.v1.0.0$")
}

func convergesInAnyOrder(t *tenant) {
	t.Subscribe("early", t.Namespace+"/catalog", "")
	t.Await("subscription/early", ready, "^False ResolutionFailed")

	t.publish(operator{Package: "earl", Version: "1.0.0"})
	t.Await("subscription/early", ready, `(?s)^False.*set spec.name to "earl"`)

	t.publish(operator{Package: "early", Version: "1.0.0", Replaces: "1.0.0"})
	t.AwaitReady("early", "1.0.0")
	t.Expect("subscription/early", ready, "replaces itself")
	t.AwaitGone("packagemanifest/earl")
}

const group = "{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: %s}, spec: {%s}}"

func followsOperatorGroups(t *tenant) {
	const targets = `<{.spec.template.metadata.annotations.olm\.targetNamespaces}>`
	homebody := operator{Package: "homebody", Version: "1.0.0"}.
		Edited("{type: AllNamespaces, supported: true}", "{type: AllNamespaces, supported: false}")
	roamer := operator{Package: "roamer", Version: "1.0.0"}

	t.publish(homebody, roamer)
	t.subscribe("homebody", "")
	t.subscribe("roamer", "")
	t.Await("deployment/homebody", targets, "<groups>")
	t.Await("deployment/roamer", targets, "<>")
	t.Expect("clusterroles/?chandler.dev/package=roamer", "{.items[*].rules[*].resources}", "configmaps")

	t.In("groups-a")
	t.In("groups-b").Patch("namespace/groups-b", `{"metadata": {"labels": {"watched": "yes"}}}`)
	t.Apply(group, "first", "targetNamespaces: [groups, groups-a]")
	t.Await("deployment/roamer", targets, "<groups,groups-a>")
	t.Await("groups-a/rolebindings/", names, "roamer")
	t.Await("clusterroles/?chandler.dev/package=roamer", names, "^$")
	t.Await("operatorgroup/first", "{.status.namespaces}", `\["groups","groups-a"\]`)

	t.Apply(group, "first", `selector: {matchLabels: {watched: "yes"}}`)
	t.Await("deployment/roamer", targets, "<groups-b>")
	t.Await("groups-a/rolebindings/", names, "^$")

	t.Apply(group, "second", "")
	t.publish(homebody, roamer, operator{Package: "latecomer", Version: "1.0.0"})
	t.subscribe("latecomer", "")
	t.Await("subscription/latecomer", ready, "(?s)^False.*OperatorGroups first and second")
}

func appliesConfig(t *tenant) {
	const pod = "{.spec.replicas} {.spec.template.spec}"
	t.install(operator{Package: "tunable", Version: "1.0.0"}, "")
	t.Expect("deployment/tunable", pod, "^1 .*proxy.example")

	t.subscribe("tunable", `config: {replicas: 3, priorityClassName: high, imagePullSecrets: [{name: pull}],
  nodeSelector: {disk: ssd}, env: [{name: NO_PROXY, value: "*"}], tolerations: [{key: spot, operator: Exists}],
  resources: {limits: {memory: 1Gi}}}`)
	t.AwaitReady("tunable", "1.0.0")
	expect(t, t.Get("deployment/tunable", pod), "^3 ", `"high"`, `"pull"`, `"ssd"`, `"spot"`, `"1Gi"`)
	t.Expect("deployment/tunable", "{.spec.template.spec.containers[0].env[*].name}",
		"^OPERATOR_CONDITION_NAME NO_PROXY$")
}

func admitsOnlyKnownKinds(t *tenant) {
	const (
		monitor   = "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, metadata: {name: a}}"
		daemonSet = "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}}"
		service   = `{apiVersion: v1, kind: Service, metadata: {name: b, namespace: system},
  spec: {ports: [{port: 80}], colour: red}}`
	)
	t.publish(
		operator{Package: "monitored", Version: "1.0.0", Files: shipping(monitor, service)},
		operator{Package: "greedy", Version: "1.0.0", Files: shipping(daemonSet)},
	)
	t.subscribe("monitored", "")
	t.subscribe("greedy", "")

	t.AwaitReady("monitored", "1.0.0")
	expect(t, t.Get("subscription/monitored", ready),
		"ServiceMonitor a is skipped", `dropping the unknown field "spec.colour"`)
	t.Expect("service/b", "{.spec.ports[0].port}", "80")

	t.Await("subscription/greedy", ready, "^False Blocked .*--allow-kind DaemonSet.apps")
	t.Expect("deployments/", names, "^monitored$")
}

func actsAsTheGroupsAccount(t *tenant) {
	t.Apply(group, "scoped", "targetNamespaces: [scoped], serviceAccountName: installer")
	t.Await("operatorgroup/scoped", "{.status.namespaces}", "scoped")

	t.publish(operator{Package: "modest", Version: "1.0.0"})
	t.subscribe("modest", "")
	t.Await("subscription/modest", ready, "^False Blocked .*system:serviceaccount:scoped:installer")
	t.Expect("deployments/", names, "^$")

	t.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: installer},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, name: installer}]}`)
	t.AwaitReady("modest", "1.0.0")
}

func repairsDrift(t *tenant) {
	t.install(operator{Package: "steady", Version: "1.0.0", Files: shipping(configMap("settings", "ours"))}, "")

	// Repair needs no catalog.
	t.server.Stop()
	role := "role/" + t.Get("roles/", names)
	t.Delete(role)
	t.Patch("configmap/settings", `{"data": {"key": "theirs", "extra": "kept"}}`)
	t.Patch("deployment/steady", `{"spec": {"replicas": 4, "template": {"spec": {"serviceAccountName": "other"}}}}`)

	t.Await(role, "{.rules}", "configmaps")
	t.Await("configmap/settings", "{.data.key} {.data.extra}", "^ours kept$")
	t.Await("deployment/steady", "{.spec.replicas} {.spec.template.spec.serviceAccountName}", "^4 steady$")
	t.Await("events/", "{.items[*].message}", "Role drift/steady-.* was deleted, and has been restored")
	t.Await("subscription/steady", clustertest.Condition("CatalogSourcesUnhealthy")+ready,
		"(?s)^True Stale.*True Installed")

	t.subscribe("steady", "paused: true")
	t.AwaitReady("steady", "1.0.0")
	t.Delete("configmap/settings")
	// A pass over a later spec has certainly seen the deletion.
	t.subscribe("steady", "paused: true, channel: stable")
	t.AwaitReady("steady", "1.0.0")
	t.Expect("configmap/settings", "{.data}", "absent")

	t.subscribe("steady", "")
	t.Await("configmap/settings", "{.data.key}", "ours")
}

func bindsToWhatRuns(t *tenant) {
	const identity = "{.metadata.uid} {.metadata.generation}"
	t.install(operator{Package: "lasting", Version: "1.0.0"}, "")
	before := t.Get("deployment/lasting", identity)

	t.Delete("subscription/lasting")
	t.subscribe("lasting", "")
	t.AwaitReady("lasting", "1.0.0")
	t.Expect("deployment/lasting", identity, "^"+before+"$")
	expect(t, t.history("lasting"), `^\[1.0.0\]$`)
}

const converterSpec = `
  apiservicedefinitions:
    owned:
      - {name: gauges, group: metrics.example.com, version: v1, kind: Gauge,
         deploymentName: converter, containerPort: 8443}
  webhookdefinitions:
    - {type: ConversionWebhook, generateName: c.example.com, deploymentName: converter,
       admissionReviewVersions: [v1], sideEffects: None, conversionCRDs: [items.converter.example.com]}
    - {type: MutatingAdmissionWebhook, generateName: m.example.com, deploymentName: converter,
       admissionReviewVersions: [v1], sideEffects: None,
       rules: [{apiGroups: [converter.example.com], apiVersions: [v1], resources: [items], operations: [CREATE]}]}
`

func servesConversionAndAPIServices(t *tenant) {
	t.publish(operator{
		Package: "converter",
		Version: "1.0.0",
		Spec:    converterSpec,
		Files:   shipping(crd("converter", "v1", "v2")),
	})
	t.subscribe("converter", "")

	t.Await("customresourcedefinition/items.converter.example.com",
		"{.spec.conversion.webhook.clientConfig}", `"caBundle":"LS0t.*"converter-service"`)
	t.Await("mutatingwebhookconfigurations/?chandler.dev/package=converter",
		"{.items[*].webhooks[0].clientConfig.caBundle}", "^LS0t")
	t.Await("apiservice/v1.metrics.example.com", "{.spec.service.port} {.spec.caBundle}", "^8443 LS0t")
	t.Await("subscription/converter", ready, "^False Progressing APIService v1.metrics.example.com is not available")

	// What stays must not depend on a pod that has gone.
	t.Check(t.uninstall("converter", reconciler.Removal{}))
	t.Expect("customresourcedefinition/items.converter.example.com", "{.spec.conversion.strategy}", "None")
	t.AwaitGone("apiservice/v1.metrics.example.com")
}

// runtimeClassBundle writes a bundle of the RuntimeClass crun, and returns its directory.
func runtimeClassBundle(tb testing.TB, version, handler string) string {
	const (
		properties = "properties: [{type: olm.package, value: {packageName: crun, version: %s}}]"
		class      = `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: crun},
  handler: %s, scheduling: {nodeSelector: {crun: here}}}`
	)
	bundle := files{
		"manifests/class.yaml":      fmt.Sprintf(class, handler),
		"metadata/annotations.yaml": operator{Package: "crun"}.Bundle()["metadata/annotations.yaml"],
		"metadata/properties.yaml":  fmt.Sprintf(properties, version),
	}
	return bundle.Write(tb, tb.TempDir())
}

func bringsRuntimeClassAndScheduler(t *tenant) {
	const (
		runner    = "../examples/bundles/task-runner"
		scheduler = "../examples/bundles/bin-packing-scheduler"
	)
	firstClass := runtimeClassBundle(t, "1.0.0", "crun")
	t.serve(build(t, runner, scheduler, firstClass))
	t.subscribe("task-runner", "")
	t.AwaitReady("task-runner", "1.0.0")
	t.Expect("deployment/bin-packing-scheduler", image, `^registry.k8s.io/kube-scheduler:v1\.\d+\.\d+$`)
	expect(t, t.Get("configmaps/", `{.items[0].data.config\.yaml}`),
		"leaderElect: true", "resourceNamespace: platform", "MostAllocated")

	const classSubscription = "subscription/crun-stable-catalog-platform"
	t.Await(classSubscription, nodesAvailable, "^False .*no node has the labels crun=here")
	t.Expect(classSubscription, ready, "^False Waiting .*no pod can use it")
	t.Patch("node/node", `{"metadata": {"labels": {"crun": "here"}}}`)
	t.Await(classSubscription, nodesAvailable+ready, "^True .*not reporting their handlers: 1True")

	before := t.UID("runtimeclass/crun")
	t.serve(build(t, runner, scheduler, firstClass, runtimeClassBundle(t, "2.0.0", "crun-wasm")))
	t.Await("runtimeclass/crun", "{.handler}", "crun-wasm")
	if t.UID("runtimeclass/crun") == before {
		t.Error("a handler changed in place")
	}

	t.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: user},
  spec: {runtimeClassName: crun, containers: [{name: a, image: a}]}}`)
	expect(t, t.uninstall("crun", reconciler.Removal{}), "task-runner 1.0.0 needs", "pods still use it: platform/user")
}
