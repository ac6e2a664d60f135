package nodes

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// An install is woken this long after a change, so that many changes share a step. A step's cost grows
// with the number of nodes, and so does the delay, which keeps the work to a fixed share of the time.
const (
	wakeDelay        = 20 * time.Millisecond
	wakeDelayPerNode = 200 * time.Microsecond
)

// A Watcher keeps the nodes and the task pods in memory, from when the first job needs them.
// It is safe for concurrent use.
type Watcher struct {
	cluster *kube.Connection
	cache   cache.Cache
	wake    func(install.Owner, time.Duration)
	nodes   atomic.Int64

	starting sync.Mutex
	started  bool

	mutex sync.Mutex
	// owners are the installs that a change of any node may concern.
	owners sets.Set[install.Owner]
}

// NewWatcher returns one that watches nothing yet. wake must not block.
func NewWatcher(cluster *kube.Connection, wake func(install.Owner, time.Duration)) (*Watcher, error) {
	informers, err := cluster.NewCache(cache.Options{ByObject: map[client.Object]cache.ByObject{
		&corev1.Node{}: {Transform: shrink},
		&corev1.Pod{}:  {Transform: shrink, Label: must.Get(labels.Parse(kube.TaskLabel))},
	}})
	if err != nil {
		return nil, err
	}
	return &Watcher{cluster: cluster, cache: informers, wake: wake, owners: sets.New[install.Owner]()}, nil
}

// Run watches until ctx is done.
func (w *Watcher) Run(ctx context.Context) error { return w.cache.Start(ctx) }

// Read returns a snapshot for a job, whose owner is woken from now on when that may have changed.
// It sends a request only while one of the job's pods has not started.
func (w *Watcher) Read(ctx context.Context, job Job) (Snapshot, error) {
	if len(job.Classes) > 0 {
		w.mutex.Lock()
		w.owners.Insert(job.Owner)
		w.mutex.Unlock()
	}
	if err := w.start(ctx); err != nil {
		return Snapshot{}, err
	}
	snapshot, err := read(ctx, w.cache, job.Owner)
	if err != nil {
		return Snapshot{}, err
	}

	snapshot.Refusals = map[types.UID]string{}
	for _, reason := range refusalsToRead(job, snapshot) {
		refusals, err := Refusals(ctx, w.cluster, job.Owner.Namespace, reason)
		if err != nil {
			return Snapshot{}, err
		}
		maps.Copy(snapshot.Refusals, refusals)
	}
	return snapshot, nil
}

// refusalsToRead returns the reasons of the events that could explain a wait.
func refusalsToRead(job Job, s Snapshot) []string {
	var reasons []string
	isHeldUp := func(pod corev1.Pod) bool {
		isSlow := pod.Status.Phase == corev1.PodPending && s.Now.Sub(pod.CreationTimestamp.Time) > time.Second
		return isSlow && kube.TaskOf(pod.Labels) == kube.ClassProbeTask && pod.DeletionTimestamp == nil
	}
	if slices.ContainsFunc(s.Pods, isHeldUp) {
		reasons = append(reasons, SandboxRefused)
	}
	if job.Setup == nil {
		return reasons
	}

	// Once it has made any pod of this version, an earlier refusal of the DaemonSet's no longer counts.
	isCurrent := func(pod corev1.Pod) bool { return pod.Annotations[kube.TaskHashAnnotation] == job.setupHash() }
	pods := s.podsByNode(kube.SetupTask)
	lacksPod := func(node corev1.Node) bool {
		return node.Labels[job.Owner.SetupLabel()] == job.admission() && len(pods[node.Name]) == 0
	}
	if !slices.ContainsFunc(s.Pods, isCurrent) && slices.ContainsFunc(s.Nodes, lacksPod) {
		reasons = append(reasons, creationRefused)
	}
	return reasons
}

// Forget stops waking an install.
func (w *Watcher) Forget(owner install.Owner) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.owners.Delete(owner)
}

func (w *Watcher) start(ctx context.Context) error {
	w.starting.Lock()
	defer w.starting.Unlock()
	if w.started {
		return nil
	}
	if err := kube.OnChange(ctx, w.cache, &corev1.Pod{}, w.observePod); err != nil {
		return err
	}
	if err := kube.OnChange(ctx, w.cache, &corev1.Node{}, w.observeNode); err != nil {
		return err
	}
	w.started = true
	return nil
}

func (w *Watcher) delay() time.Duration {
	return wakeDelay + time.Duration(w.nodes.Load())*wakeDelayPerNode
}

func (w *Watcher) observePod(before, after *corev1.Pod) {
	for _, pod := range []*corev1.Pod{before, after} {
		if pod != nil {
			w.wake(install.LabelledOwner(pod), w.delay())
		}
	}
}

func (w *Watcher) observeNode(before, after *corev1.Node) {
	switch {
	case before == nil:
		w.nodes.Add(1)
	case after == nil:
		w.nodes.Add(-1)
	case isSameNode(*before, *after):
		return
	}

	w.mutex.Lock()
	defer w.mutex.Unlock()
	for owner := range w.owners {
		w.wake(owner, w.delay())
	}
}

func isSameNode(before, after corev1.Node) bool {
	before.ResourceVersion = after.ResourceVersion
	return equality.Semantic.DeepEqual(before, after)
}

// shrink keeps only what a step reads. What is left of a node does not change with its heartbeat.
func shrink(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		o.ManagedFields = nil
		o.Spec = corev1.PodSpec{NodeName: nodeOf(o), SchedulerName: o.Spec.SchedulerName}
	case *corev1.Node:
		isOthers := func(key, _ string) bool { return !strings.Contains(key, kube.Prefix) }
		maps.DeleteFunc(o.Annotations, isOthers)
		o.ObjectMeta = metav1.ObjectMeta{
			Name:            o.Name,
			ResourceVersion: o.ResourceVersion,
			Labels:          o.Labels,
			Annotations:     o.Annotations,
		}
		o.Spec = corev1.NodeSpec{Unschedulable: o.Spec.Unschedulable, Taints: o.Spec.Taints}

		status := corev1.NodeStatus{RuntimeHandlers: o.Status.RuntimeHandlers}
		status.NodeInfo.ContainerRuntimeVersion = o.Status.NodeInfo.ContainerRuntimeVersion
		status.NodeInfo.KernelVersion = o.Status.NodeInfo.KernelVersion
		if isDown(o) {
			status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
		}
		o.Status = status
	}
	return object, nil
}
