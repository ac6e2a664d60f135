package reconciler_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

func TestNodes(t *testing.T) {
	t.Parallel()
	scenarios(t, reconciler.Options{}, map[string]func(*tenant){
		"staged":    stopsAtTheFirstFailureAndResumes,
		"undone":    undoesItsSetup,
		"returned":  rollsASetupBack,
		"narrowed":  warnsOfNodesThatAreLeftBehind,
		"adopted":   claimsARunningSetup,
		"unproved":  keepsDependentsBackUntilProved,
		"scheduled": provesASchedulerByABoundPod,
		"confined":  setsUpNodesAsATenant,
		"stuck":     explainsPendingPods,
	})
}

var nodesAvailable = clustertest.Condition("NodesAvailable")

const (
	probeImage = "registry.example/probe"
	probed     = "probe: {image: " + probeImage + "}"

	runtimeClassFormat = `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: %[1]s}, handler: box,
  overhead: {podFixed: {memory: 512Mi}}, scheduling: {nodeSelector: {pool: %[1]s}}}`
	daemonSetFormat = `{apiVersion: apps/v1, kind: DaemonSet,
  metadata: {name: setup, annotations: {chandler.dev/undo-command: '["undo"]'}},
  spec: {selector: {matchLabels: {app: setup}}, template: {metadata: {labels: {app: setup}}, spec: {
    nodeSelector: {pool: %s}, hostPID: true, volumes: [{name: etc, hostPath: {path: /etc}}],
    containers: [{name: installer, image: %q, startupProbe: {exec: {command: [check]}},
      volumeMounts: [{name: etc, mountPath: /host}]}]}}}}`
)

// runtimePackage writes a bundle whose package, class and pool of nodes are named as the namespace is.
// Its DaemonSet has the image given. With none, it sets nothing up.
func (t *tenant) runtimePackage(version, installer string) string {
	const properties = "properties: [{type: olm.package, value: {packageName: %s, version: %s}}]"
	bundle := files{
		"manifests/class.yaml":      fmt.Sprintf(runtimeClassFormat, t.Namespace),
		"metadata/annotations.yaml": operator{Package: t.Namespace}.Bundle()["metadata/annotations.yaml"],
		"metadata/properties.yaml":  fmt.Sprintf(properties, t.Namespace, version),
	}
	if installer != "" {
		bundle["manifests/setup.yaml"] = fmt.Sprintf(daemonSetFormat, t.Namespace, installer)
	}
	return bundle.Write(t, t.TempDir())
}

// countNodes returns how many of the pool match a selector.
func (t *tenant) countNodes(selector string) int {
	return len(strings.Fields(t.Get("nodes/?pool="+t.Namespace+","+selector, names)))
}

func (t *tenant) expectRuns(fleet *clustertest.Fleet, image string, count, mostAtOnce int) {
	t.Helper()
	runs := fleet.Runs(image)
	isCrowded := func(run clustertest.Run) bool { return run.Beside > mostAtOnce }
	if len(runs) != count || slices.ContainsFunc(runs, isCrowded) {
		t.Fatalf("want %d pods of %s, at most %d at once; got %d: %v", count, image, mostAtOnce, len(runs), runs)
	}
}

func stopsAtTheFirstFailureAndResumes(t *tenant) {
	count := 50
	if os.Getenv("CHANDLER_FULL") != "" {
		count = 1000
	}
	fleet := t.SimulateNodes(count)
	fleet.SetFault("staged-00", "installer")
	first := t.runtimePackage("1.0.0", "installer:1")
	t.serve(build(t, first))
	t.subscribe("staged", "")

	t.Await("subscription/staged", ready,
		"^False .*stopped at node staged-00, .*installer of pod .* has exited with 1: no room")
	t.expectRuns(fleet, "installer:1", 1, 1)
	t.Expect("runtimeclass/staged", "{.scheduling.nodeSelector}", `"ready.chandler.dev/staged":"true"`)
	expect(t, t.countNodes("ready.chandler.dev/staged"), "^0$")

	fleet.SetFault("staged-00", "")
	t.AwaitReady("staged", "1.0.0")
	t.expectRuns(fleet, "installer:1", count, 5)
	expect(t, t.countNodes("!ready.chandler.dev/staged"), "^0$")

	// In an upgrade, the nodes that it has not reached go on taking pods.
	fleet.SetFault("staged-01", "installer")
	t.serve(build(t, first, t.runtimePackage("2.0.0", "installer:2")))
	t.Await("subscription/staged", ready+nodesAvailable, "stopped at node staged-01.*True SomeNodesFail")
	t.Await("nodes/?pool=staged,!ready.chandler.dev/staged", names, "^staged-01$")
	t.expectRuns(fleet, "installer:2", 2, 1)

	t.Patch("node/staged-01", `{"spec": {"unschedulable": true}}`)
	t.AwaitReady("staged", "2.0.0")
	t.expectRuns(fleet, "installer:2", count, 5+1)

	// Once the version has been healthy, one node's failure holds up no other.
	t.Patch("node/staged-01", `{"spec": {"unschedulable": false}}`)
	fleet.AddNode("staged-new")
	t.Await("node/staged-new", "{.metadata.labels}", "ready.chandler.dev/staged")
	t.Expect("subscription/staged", ready+nodesAvailable, `(?s)^True.*fails on staged-01 \(container installer`)
}

func undoesItsSetup(t *tenant) {
	fleet := t.SimulateNodes(7)
	t.serve(build(t, t.runtimePackage("1.0.0", "installer:1")))
	t.Await("catalogsource/catalog", ready, "^True")
	const marks = "{.items[*].metadata.labels}{.items[*].metadata.annotations}"
	pristine := t.Get("nodes/?pool=undone", marks)

	_, preview := t.plan(clustertest.Subscription("undone", t.catalog, ""))
	setup := preview.Plans[0].Steps[1]
	expect(t, append(setup.Cautions, setup.Details...), "host access: the path /etc; hostPID .*it selects 7")
	t.subscribe("undone", probed)
	t.AwaitReady("undone", "1.0.0")
	t.Expect("subscription/undone", nodesAvailable, "^True NodesMatch undone: works on undone-00, .* undone-06$")

	// A second install would undo the first one's work.
	elsewhere := t.In("undone-twice")
	elsewhere.Subscribe("undone", elsewhere.AddCatalog("catalog", polled(t.server.Address, "1h")), "")
	elsewhere.Await("subscription/undone", ready, "(?s)^False .*cannot run in both")
	elsewhere.Delete("subscription/undone")

	// No kubelet is simulated for this pod, so it is slow to end.
	elsewhere.Apply(podFormat, "user", "runtimeClassName: undone, nodeName: undone-00")
	expect(t, t.uninstall("undone", reconciler.Removal{}), "pods still use it: undone-twice/user")
	elsewhere.Delete("pod/user")
	removal, err := t.commands().PlanUninstall(t.Context(), t.Namespace, "undone", reconciler.Removal{})
	t.Check(err)
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- removal.Run(ctx, quietly) }()
	t.Await("nodes/?setup.chandler.dev/undone", names, "^undone-00$")
	cancel()
	expect(t, <-ended, "waits for pod undone-twice/user to end|context canceled")
	t.Expect("node/undone-00", "{.metadata.labels}", `"setup.chandler.dev/undone":"setup-`)
	user := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "undone-twice", Name: "user"}}
	t.Check(t.Client.Delete(t.Context(), user, client.GracePeriodSeconds(0)))

	fleet.SetFault("undone-00", "installer")
	expect(t, t.uninstall("undone", reconciler.Removal{}), "undoing has stopped at node undone-00: .*no room")
	t.Expect("runtimeclass/undone", "{.handler}", "absent")
	expect(t, t.statuses(), "Uninstalling undone .*still set up: .*chandler uninstall undone")
	fleet.SetFault("undone-00", "")
	t.Check(t.uninstall("undone", reconciler.Removal{}))
	t.Patch("node/undone-00", `{"metadata": {"labels": {"fault": null}}}`)

	var undone []string
	for _, run := range fleet.Runs("installer:1") {
		if slices.Equal(run.Command, []string{"undo"}) {
			undone = append(undone, run.Node)
		}
	}
	slices.Sort(undone)
	expect(t, len(slices.Compact(undone)), "^7$")
	if now := t.Get("nodes/?pool=undone", marks); now != pristine {
		t.Errorf("the nodes have %s, want %s", now, pristine)
	}
	t.Await("pods/", names, "^$")
}

func rollsASetupBack(t *tenant) {
	fleet := t.SimulateNodes(4)
	first := t.runtimePackage("1.0.0", "installer:1")
	t.serve(build(t, first))
	t.subscribe("returned", "")
	t.AwaitReady("returned", "1.0.0")

	t.serve(build(t, first, t.runtimePackage("2.0.0", clustertest.NeverStarts)))
	t.Await("subscription/returned", ready, "stopped at node returned-00")
	t.Check(t.rollback("returned"))
	t.expectRuns(fleet, clustertest.NeverStarts, 1, 1)
	t.expectRuns(fleet, "installer:1", 4+1, 4)

	t.Check(t.uninstall("returned", reconciler.Removal{NoHooks: true}))
	expect(t, t.countNodes("setup.chandler.dev/returned=left,!ready.chandler.dev/returned"), "^4$")
	t.expectRuns(fleet, "installer:1", 4+1, 4)
}

func warnsOfNodesThatAreLeftBehind(t *tenant) {
	const standard = `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": %q}}}`
	t.SimulateNodes(3)
	t.Patch("namespace/narrowed", standard, "baseline")
	first := t.runtimePackage("1.0.0", "installer:1")
	t.serve(build(t, first, t.runtimePackage("2.0.0", "")))
	t.subscribe("narrowed", "version: 1.0.0")
	t.Await("subscription/narrowed", ready, "^False Blocked namespace narrowed does not admit .*enforce=privileged")
	t.Patch("namespace/narrowed", standard, "privileged")
	t.AwaitReady("narrowed", "1.0.0")

	cautions := func(spec string) []string {
		_, preview := t.plan(clustertest.Subscription("narrowed", t.catalog, spec))
		return slices.Concat(preview.Plans[0].Steps[1].Cautions, preview.Plans[0].Blockers)
	}
	expect(t, cautions("version: 1.0.0, config: {nodeSelector: {pool: typo}}"), "no longer selects 3 of its nodes")
	expect(t, cautions(""), "its nodes stay set up")

	t.subscribe("narrowed", "")
	t.AwaitReady("narrowed", "2.0.0")
	t.Check(t.uninstall("narrowed", reconciler.Removal{}))
	expect(t, t.countNodes("setup.chandler.dev/narrowed=left,!ready.chandler.dev/narrowed"), "^3$")
}

func claimsARunningSetup(t *tenant) {
	fleet := t.SimulateNodes(4)
	t.Apply(runtimeClassFormat, t.Namespace)
	t.Apply(daemonSetFormat, t.Namespace, "installer:0")
	t.Await("pods/", "{.items[*].status.phase}", "^(Running ?){4}$")

	t.serve(build(t, t.runtimePackage("1.0.0", clustertest.NeverStarts)))
	t.subscribe("adopted", "adopt: true")
	t.Await("subscription/adopted", ready, "stopped at node adopted-00")
	t.Await("nodes/?ready.chandler.dev/adopted", names, "^adopted-01 adopted-02 adopted-03$")
	t.Expect("pods/", "{.items[*].spec.containers[0].image}", "never-starts( installer:0){3}$")
	t.expectRuns(fleet, "installer:0", 4, 4)
}

func keepsDependentsBackUntilProved(t *tenant) {
	fleet := t.SimulateNodes(2)
	fleet.SetFault("unproved-00", clustertest.NoHandler)
	fleet.SetFault("unproved-01", clustertest.NoHandler)
	user := operator{Package: "boxed", Version: "1.0.0"}.Bundle().Write(t, t.TempDir())
	t.serve(build(t, t.runtimePackage("1.0.0", ""), user))
	t.subscribe("boxed", probed+", config: {runtimeClassName: unproved}")

	const class = "subscription/unproved-stable-catalog-unproved"
	t.Await(class, nodesAvailable,
		`^False NoNodeCanRunIt unproved: fails on unproved-00 \(no runtime for it is configured\), unproved-01 \(`)
	t.Await("subscription/boxed", ready, "^False Waiting its dependency unproved/unproved has not been shown to work")
	t.Expect("deployments/", names, "^$")

	fleet.SetFault("unproved-01", "")
	t.AwaitReady("boxed", "1.0.0")
	fleet.AddNode("unproved-new")
	t.Await(class, nodesAvailable, "^True SomeNodesFail unproved: works on unproved-01, unproved-new; fails on")

	t.Patch(class, `{"spec": {"probe": {"names": ["unprovd"]}}}`)
	t.Await(class, ready, `^False .*did you mean "unproved"`)
	t.Patch(class, `{"spec": {"probe": null}}`)
	t.Await(class, ready, "^True")
	t.Await("nodes/?pool=unproved", "{.items[*].metadata.annotations}", "^$")
	t.Await("pods/", names, "^$")
}

func provesASchedulerByABoundPod(t *tenant) {
	const name = "bin-packing-scheduler"
	t.SimulateNodes(1)
	t.serve(build(t, "../examples/bundles/"+name))
	t.subscribe(name, probed)
	t.Await("pods/", "{.items[*].spec.schedulerName}", "^bin-packing$")
	t.Await("subscription/"+name, ready, "^False Progressing the scheduler bin-packing has not bound its probe pod")

	// No scheduler runs here, so a pod of anyone else's waits too.
	t.Apply(podFormat, "patient", "schedulerName: bin-packing")
	t.expectPending("patient", "NoLeader", "kubectl get pods -n scheduled")
	t.Apply(podFormat, "misspelt", "schedulerName: binpacking")
	t.expectPending("misspelt", "NoSuchScheduler", `did you mean "bin-packing"`)
	statuses, err := t.commands().Status(t.Context(), t.Namespace, name)
	t.Check(err)
	expect(t, statuses[0].PendingPods, `^\[{scheduled patient NoLeader [^{]*\]$`)

	probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace}}
	probe.Name = t.Get("pods/?chandler.dev/node-task", names)
	binding := &corev1.Binding{Target: corev1.ObjectReference{Name: "scheduled-00"}}
	t.Check(t.Client.SubResource("binding").Create(t.Context(), probe, binding))
	t.AwaitReady(name, "1.0.0")
	t.AwaitGone("pod/" + probe.Name)
}

func setsUpNodesAsATenant(t *tenant) {
	t.SimulateNodes(2)
	t.serve(build(t, t.runtimePackage("1.0.0", "installer:1")))
	t.Await("catalogsource/catalog", ready, "^True")
	t.Apply(group, "confined", "serviceAccountName: installer")
	t.Await("operatorgroup/confined", "{.status.lastUpdated}", "Z")
	t.subscribe("confined", probed)
	t.Await("subscription/confined", ready, "(?s)^False Blocked .*create, delete on pods in confined")

	declared := &reconciler.Declared{}
	subscription := clustertest.Subscription("confined", t.catalog, probed)
	t.Check(declared.Read("input.yaml", []byte(subscription), t.Namespace).Err())
	roles, err := t.commands().RBAC(t.Context(), declared, "installer")
	t.Check(err)
	for _, o := range roles.Objects {
		t.Check(t.Client.Create(t.Context(), o))
	}
	t.AwaitReady("confined", "1.0.0")
	t.Check(t.uninstall("confined", reconciler.Removal{}))
}

const podFormat = `{apiVersion: v1, kind: Pod, metadata: {name: %s},
  spec: {%s, containers: [{name: a, image: a, resources: {requests: {memory: 400Mi}}}]}}`

func (t *tenant) expectPending(pod, reason, pattern string) {
	t.Helper()
	pods, err := t.commands().PendingPods(t.Context(), t.Namespace, pod)
	t.Check(err)
	expect(t, pods, fmt.Sprintf(`^\[{%s %s %s .*%s`, t.Namespace, pod, reason, pattern))
}

func explainsPendingPods(t *tenant) {
	t.Apply(runtimeClassFormat, t.Namespace)
	t.Apply(podFormat, "boxed", "runtimeClassName: stuck")
	t.expectPending("boxed", "NoNodeWithHandler", "no node has the labels pool=stuck")

	fleet := t.SimulateNodes(1)
	t.Patch("node/stuck-00", `{"status": {"runtimeHandlers": [{"name": "runc"}]}}`)
	t.expectPending("boxed", "NoNodeWithHandler", `none has the handler "box"`)

	t.Patch("node/stuck-00", `{"status": {"runtimeHandlers": null, "allocatable": {"memory": "1536Mi"}}}`)
	t.expectPending("boxed", "Other", "no scheduler named default-scheduler has looked at it")

	fleet.SetFault("stuck-00", clustertest.NoHandler)
	t.Apply(podFormat, "placed", "runtimeClassName: stuck, nodeName: stuck-00")
	t.Await("events/", "{.items[*].reason}", "SandBox")
	t.expectPending("placed", "NoNodeWithHandler", "node stuck-00 lacks the handler .*no runtime for it")
	t.expectPending("boxed", "OverheadDoesNotFit", "400Mi of memory, .* adds 512Mi, but node stuck-00 has only 624Mi")
	t.Apply(podFormat, "gated", "schedulingGates: [{name: quota}]")
	t.expectPending("gated", "Other", "scheduling gate quota")

	pods, err := t.commands().PendingPods(t.Context(), t.Namespace, "")
	t.Check(err)
	expect(t, pods, `^\[{stuck boxed [^{]*{stuck placed [^{]*$`)
}
