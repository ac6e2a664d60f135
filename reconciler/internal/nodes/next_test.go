package nodes

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

func parse[T any](text string) *T {
	value := new(T)
	must.Do(yaml.UnmarshalStrict([]byte(text), value))
	return value
}

var owner = install.Owner{Namespace: "system", Package: "box"}

const setupDaemonSet = `
metadata: {name: setup, uid: setup}
spec:
  template:
    metadata: {annotations: {chandler.dev/task-hash: one}}
    spec:
      nodeSelector: {setup.chandler.dev/box: setup}
      containers: [{name: installer, startupProbe: {}}]`

// A world is a cluster in memory. Each of its rounds takes a second.
type world struct {
	Job
	Snapshot
	// broken has the nodes on which every pod crashes.
	broken map[string]bool
	writes int
}

func newWorld(nodes int, setsUp bool) *world {
	w := &world{broken: map[string]bool{}}
	w.Now = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	w.Job = Job{
		Owner:   owner,
		Classes: []*nodev1.RuntimeClass{parse[nodev1.RuntimeClass]("{metadata: {name: box}, handler: box}")},
		Probe:   &install.Probe{Image: "probe"},
		Timeout: time.Minute,
	}
	if setsUp {
		w.Setup = parse[appsv1.DaemonSet](setupDaemonSet)
	}
	for i := range nodes {
		w.addNode(fmt.Sprintf("node-%04d", i))
	}
	return w
}

func (w *world) addNode(name string) {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{}, Annotations: map[string]string{}}
	w.Nodes = append(w.Nodes, corev1.Node{ObjectMeta: meta})
}

// round takes one step, and then lets each pod for which advances is true start or crash.
func (w *world) round(advances func() bool) Report {
	actions, report := Next(w.Job, w.Snapshot)
	w.do(actions)
	w.Now = w.Now.Add(time.Second)

	for i := range w.Pods {
		if pod := &w.Pods[i]; pod.Status.Phase == "" && advances() {
			w.start(pod)
		}
	}
	daemons := w.podsByNode(kube.SetupTask)
	for _, node := range w.Nodes {
		if node.Labels[owner.SetupLabel()] != "" && daemons[node.Name] == nil {
			pod := newTaskPod(owner, kube.SetupTask, node.Name, corev1.PodSpec{NodeName: node.Name})
			pod.Annotations = map[string]string{kube.TaskHashAnnotation: w.setupHash()}
			pod.OwnerReferences = []metav1.OwnerReference{{UID: w.Setup.UID, Controller: new(true)}}
			w.add(pod)
		}
	}
	return report
}

func always() bool { return true }

func (w *world) start(pod *corev1.Pod) {
	if w.broken[pod.Spec.NodeName] {
		pod.Status = *parse[corev1.PodStatus]("containerStatuses: [{name: a, state: {terminated: {exitCode: 3}}}]")
		return
	}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}
	ready.LastTransitionTime = metav1.NewTime(w.Now)
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{ready}}
}

func (w *world) add(pod *corev1.Pod) {
	pod.UID = types.UID(pod.Name)
	pod.CreationTimestamp = metav1.NewTime(w.Now)
	w.Pods = append(w.Pods, *pod)
}

func (w *world) do(actions Actions) {
	w.writes += len(actions.marks) + len(actions.deleted) + len(actions.created)
	merge := func(into map[string]string, patch map[string]*string) {
		for key, value := range patch {
			delete(into, key)
			if value != nil {
				into[key] = *value
			}
		}
	}
	for _, node := range w.Nodes {
		if m := actions.marks[node.Name]; m != nil {
			merge(node.Labels, m.Labels)
			merge(node.Annotations, m.Annotations)
		}
	}
	var deleted []string
	for _, pod := range actions.deleted {
		deleted = append(deleted, pod.Name)
	}
	w.Pods = slices.DeleteFunc(w.Pods, func(pod corev1.Pod) bool { return slices.Contains(deleted, pod.Name) })
	for _, pod := range actions.created {
		w.add(pod)
	}
}

func (w *world) countPods(task kube.Task, matches func(corev1.Pod) bool) int {
	count := 0
	for _, pod := range w.Pods {
		if kube.TaskOf(pod.Labels) == task && matches(pod) {
			count++
		}
	}
	return count
}

func anyPod(corev1.Pod) bool { return true }

func (w *world) settle(t *testing.T) Report {
	t.Helper()
	for range 2000 {
		report := w.round(always)
		if probes := w.countPods(kube.ClassProbeTask, anyPod); probes > maxProbes {
			t.Fatalf("%d probes run at once", probes)
		} else if probes == 0 && report.Unready == "" {
			return report
		}
	}
	t.Fatal("it never settles")
	return Report{}
}

func TestProbingAThousandNodesIsBounded(t *testing.T) {
	const nodes = 1000
	w := newWorld(nodes, false)
	for i := range 20 {
		w.broken[w.Nodes[i*50].Name] = true
	}
	report := w.settle(t)
	message := report.Nodes.Message
	if !strings.Contains(message, "and 970 more") || !strings.Contains(message, "and 15 more") || len(message) > 1000 {
		t.Errorf("the message is %q", message)
	}
	// A pod is created, its result is written, and it is deleted. Some that have failed are tried again meanwhile.
	if w.writes > 3*nodes+100 {
		t.Errorf("it took %d writes", w.writes)
	}

	clear(w.broken)
	for !strings.Contains(w.round(always).Nodes.Message, "and 990 more") {
		if probes := w.countPods(kube.ClassProbeTask, anyPod); probes > 2 {
			t.Fatalf("%d nodes are tried again at once", probes)
		}
	}
	w.settle(t)

	w.writes = 0
	if report := w.round(always); w.writes != 0 || report.Recheck != 0 {
		t.Errorf("at rest it made %d writes, and looks again after %s", w.writes, report.Recheck)
	}
	w.addNode("node-new")
	w.Nodes[7].Status.NodeInfo.ContainerRuntimeVersion = "containerd://2.0.0"
	w.settle(t)
	if w.writes != 2*3 {
		t.Errorf("a new node and a changed one took %d writes", w.writes)
	}
}

// Pods start in any order, and one node is broken.
func TestNoSetupBeginsAfterAFailure(t *testing.T) {
	isStarting := func(pod corev1.Pod) bool { return pod.Status.Phase == "" }
	hasCrashed := func(pod corev1.Pod) bool { return pod.Status.ContainerStatuses != nil }
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(20, true)
		w.broken[w.Nodes[random.IntN(len(w.Nodes))].Name] = true

		var report Report
		for range 120 {
			before := w.countPods(kube.SetupTask, anyPod)
			hadFailed := w.countPods(kube.SetupTask, hasCrashed) > 0
			report = w.round(func() bool { return random.IntN(2) == 0 })
			if hadFailed && w.countPods(kube.SetupTask, anyPod) > before {
				t.Fatalf("seed %d: a node was begun after a failure", seed)
			}
			if starting := w.countPods(kube.SetupTask, isStarting); starting > defaultBatch {
				t.Fatalf("seed %d: %d nodes are under way", seed, starting)
			}
		}
		if !strings.Contains(report.Unready, "has stopped") {
			t.Fatalf("seed %d: %q", seed, report.Unready)
		}

		clear(w.broken)
		if report := w.settle(t); report.Settled != len(w.Nodes) {
			t.Fatalf("seed %d: %s", seed, report.Nodes.Message)
		}
	}
}

// failProbes takes some rounds in which each probe gets a status. It returns the fewest and the most ready nodes.
func (w *world) failProbes(status string) (report Report, fewest, most int) {
	fewest = len(w.Nodes)
	for range 50 {
		for i := range w.Pods {
			if pod := &w.Pods[i]; kube.TaskOf(pod.Labels) == kube.ClassProbeTask {
				pod.Status = *parse[corev1.PodStatus](status)
			} else {
				w.start(pod)
			}
		}
		report = w.round(func() bool { return false })
		isUnready := func(node corev1.Node) bool { return node.Labels[owner.ReadyLabel()] == "" }
		ready := len(slices.DeleteFunc(slices.Clone(w.Nodes), isUnready))
		fewest, most = min(fewest, ready), max(most, ready)
	}
	return report, fewest, most
}

const (
	exited  = "{phase: Failed, containerStatuses: [{state: {terminated: {exitCode: 1}}}]}"
	noImage = "containerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]"
)

func TestANodeTakesNoPodUntilItsProbeHasPassed(t *testing.T) {
	w := newWorld(3, true)
	report, _, most := w.failProbes(exited)
	if !strings.Contains(report.Unready, "stopped at node node-0000, with 2 more to go") || report.Usable || most > 0 {
		t.Errorf("got %+v, and at one time %d ready nodes", report, most)
	}
	w.settle(t)
}

func TestABadProbeCostsAtMostOneNode(t *testing.T) {
	for status, want := range map[string]int{exited: 19, noImage: 20} {
		w := newWorld(20, true)
		w.settle(t)
		w.Probe = &install.Probe{Image: "mistaken"}
		report, fewest, _ := w.failProbes(status)
		if fewest != want || !strings.Contains(report.Unready, "stopped at node node-0000") || !report.Usable {
			t.Errorf("%s: got %+v, and at one time only %d ready nodes", status, report, fewest)
		}
	}
}

func TestStatesOfOneNode(t *testing.T) {
	const (
		down     = "{status: {conditions: [{type: Ready, status: Unknown}]}}"
		notReady = "{phase: Running, conditions: [{type: Ready, status: 'False', lastTransitionTime: '%s'}]}"
		longAgo  = "2026-01-01T00:00:00Z"
		justNow  = "2027-01-01T00:00:00Z"
	)
	for name, c := range map[string]struct {
		// node and pod are how a node that was done is now. outdated is set if there is another version to set up.
		node, pod  string
		outdated   bool
		want       string
		keepsLabel bool
	}{
		"cordoned":         {"{spec: {unschedulable: true}}", "", true, "passes over node-0000 (cordoned)", true},
		"tainted":          {"{spec: {taints: [{key: a, effect: NoSchedule}]}}", "", true, "(tainted)", true},
		"down before":      {down, "", true, "passes over node-0000 (not ready)", true},
		"down since":       {down, fmt.Sprintf(notReady, longAgo), false, "not become ready within 1m", true},
		"starting again":   {"{}", fmt.Sprintf(notReady, justNow), false, "waits for node-0000", true},
		"no longer ready":  {"{}", fmt.Sprintf(notReady, longAgo), false, "fails on node-0000", false},
		"without an image": {"{}", noImage, false, "cannot be pulled", false},
	} {
		w := newWorld(1, true)
		w.settle(t)
		node := parse[corev1.Node](c.node)
		w.Nodes[0].Spec, w.Nodes[0].Status = node.Spec, node.Status
		if c.pod != "" {
			w.Pods[0].Status = *parse[corev1.PodStatus](c.pod)
		}
		if c.outdated {
			w.Setup.Spec.Template.Annotations[kube.TaskHashAnnotation] = "two"
		}

		message := w.round(always).Nodes.Message
		hasLabel := w.Nodes[0].Labels[owner.ReadyLabel()] != ""
		if !strings.Contains(message, c.want) || hasLabel != c.keepsLabel || len(w.Pods) != 1 {
			t.Errorf("%s: got %q, the label %t and %d pods", name, message, hasLabel, len(w.Pods))
		}
	}
}

func TestAPodWithNoProbeSignalsByTheClassesLabels(t *testing.T) {
	w := newWorld(2, true)
	w.Probe = nil
	w.Setup.Spec.Template.Spec.Containers[0].StartupProbe = nil
	w.Classes[0].Scheduling = parse[nodev1.Scheduling]("nodeSelector: {installed: here}")
	for range 5 {
		w.round(always)
	}
	if len(w.Pods) != 1 || w.Nodes[0].Labels[owner.ReadyLabel()] != "" {
		t.Fatalf("it went on to %d pods, and the labels %v", len(w.Pods), w.Nodes[0].Labels)
	}
	w.Nodes[0].Labels["installed"] = "here"
	w.Nodes[1].Labels["installed"] = "here"
	w.settle(t)
}

func TestCandidates(t *testing.T) {
	class := parse[nodev1.RuntimeClass](
		"{handler: crun, scheduling: {nodeSelector: {crun: here}, tolerations: [{key: ours, operator: Exists}]}}")
	for _, c := range []struct {
		nodes string
		exist bool
		words string
	}{
		{"[]", false, "no node has the labels crun=here"},
		{"[{status: {runtimeHandlers: [{name: crun}]}}, {}]", true, `"crun": 1; not reporting their handlers: 1`},
		{"[{status: {runtimeHandlers: [{name: runc}]}}]", false, `none has the handler "crun"`},
		{"[{spec: {taints: [{key: theirs, effect: NoSchedule}]}}]", false, "a taint that it does not tolerate"},
		{"[{spec: {taints: [{key: theirs, effect: PreferNoSchedule}]}}]", true, "matching nodes: 1"},
		{"[{spec: {taints: [{key: ours, effect: NoSchedule}]}}]", true, "matching nodes: 1"},
	} {
		nodes := *parse[[]corev1.Node](c.nodes)
		for i := range nodes {
			nodes[i].Labels = class.Scheduling.NodeSelector
		}
		exist, message := Candidates(class, nodes)
		if exist != c.exist || !strings.Contains(message, c.words) {
			t.Errorf("%s: got %t and %q, want %t and %q", c.nodes, exist, message, c.exist, c.words)
		}
	}
}
