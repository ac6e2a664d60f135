package clustertest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/chandler-dev/chandler/internal/must"
)

// A simulated node whose FaultLabel holds the name of a container has that crash.
// With the value NoHandler, it refuses every pod of a runtime class.
const (
	FaultLabel = "fault"
	NoHandler  = "no-handler"
)

// A Fleet stands in for the kubelets of some nodes, and for the controller of the namespace's DaemonSets.
// A pod with a DaemonSet stays running, and any other ends well. Tests that need real pods are in test/e2e.
type Fleet struct {
	cluster Cluster
	typed   kubernetes.Interface
	cached  informers.SharedInformerFactory

	mutex sync.Mutex
	runs  []Run
}

// A Run is one pod that a simulated node has been given.
type Run struct {
	Node, Image string
	Command     []string
	// Beside is how many pods had not started at the time, this one among them.
	Beside int
}

// SimulateNodes adds some that are named after the namespace, as in shop-07, and have the label pool with its name.
func (c Cluster) SimulateNodes(count int) *Fleet {
	f := &Fleet{cluster: c, typed: must.Get(kubernetes.NewForConfig(c.Config))}
	for i := range count {
		f.AddNode(fmt.Sprintf("%s-%02d", c.Namespace, i))
	}

	due := make(chan struct{}, 1)
	markDue := func(any) {
		select {
		case due <- struct{}{}:
		default:
		}
	}
	// A write that fails, because the cache was behind, is tried again at the next event or resync.
	f.cached = informers.NewSharedInformerFactoryWithOptions(f.typed, time.Second, informers.WithNamespace(c.Namespace))
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc:    markDue,
		UpdateFunc: func(_, object any) { markDue(object) },
		DeleteFunc: markDue,
	}
	must.Get(f.cached.Core().V1().Nodes().Informer().AddEventHandler(handler))
	must.Get(f.cached.Apps().V1().DaemonSets().Informer().AddEventHandler(handler))
	pods := f.cached.Core().V1().Pods().Informer()
	must.Get(pods.AddEventHandler(handler))
	must.Get(pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: f.noteRun}))

	ctx := c.Context()
	f.cached.Start(ctx.Done())
	f.cached.WaitForCacheSync(ctx.Done())
	var running sync.WaitGroup
	running.Go(func() {
		for {
			select {
			case <-due:
				f.sync(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	c.Cleanup(running.Wait)
	c.Cleanup(f.cached.Shutdown)
	return f
}

// AddNode has one more join the pool.
func (f *Fleet) AddNode(name string) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{
		Name:   name,
		Labels: map[string]string{"pool": f.cluster.Namespace},
	}}
	_, err := f.typed.CoreV1().Nodes().Create(f.cluster.ctx(), node, metav1.CreateOptions{})
	f.cluster.Check(err)
}

// SetFault sets a node's [FaultLabel]. An empty one mends it.
func (f *Fleet) SetFault(node, fault string) {
	f.cluster.Patch("node/"+node, `{"metadata": {"labels": {%q: %q}}}`, FaultLabel, fault)
	f.cluster.Eventually(func() error {
		seen, err := f.cached.Core().V1().Nodes().Lister().Get(node)
		if err == nil && seen.Labels[FaultLabel] != fault {
			return fmt.Errorf("node %s has yet to learn of its fault", node)
		}
		return err
	})
}

// Runs returns those of an image so far, in order.
func (f *Fleet) Runs(image string) []Run {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(f.runs), func(r Run) bool { return r.Image != image })
}

func (f *Fleet) noteRun(object any) {
	pod := object.(*corev1.Pod)
	container := pod.Spec.Containers[0]
	run := Run{Node: pod.Spec.NodeName, Image: container.Image, Command: container.Command}
	for _, other := range f.pods() {
		if other.Status.Phase == corev1.PodPending && other.Spec.Containers[0].Image == run.Image {
			run.Beside++
		}
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.runs = append(f.runs, run)
}

func (f *Fleet) pods() []*corev1.Pod {
	return must.Get(f.cached.Core().V1().Pods().Lister().List(labels.Everything()))
}

func (f *Fleet) sync(ctx context.Context) {
	pool := labels.SelectorFromSet(labels.Set{"pool": f.cluster.Namespace})
	nodes := map[string]*corev1.Node{}
	for _, node := range must.Get(f.cached.Core().V1().Nodes().Lister().List(pool)) {
		nodes[node.Name] = node
	}
	missing := f.daemonPods(nodes)

	pods := f.typed.CoreV1().Pods(f.cluster.Namespace)
	for _, pod := range f.pods() {
		isUnwanted := metav1.GetControllerOf(pod) != nil && missing[pod.Name] == nil
		delete(missing, pod.Name)
		if pod.DeletionTimestamp != nil || isUnwanted {
			atOnce := metav1.NewPreconditionDeleteOptions(string(pod.UID))
			atOnce.GracePeriodSeconds = new(int64(0))
			_ = pods.Delete(ctx, pod.Name, *atOnce)
		} else if node := nodes[pod.Spec.NodeName]; node != nil && pod.Status.Phase == corev1.PodPending {
			f.start(ctx, pod.DeepCopy(), node)
		}
	}
	for _, pod := range missing {
		_, _ = pods.Create(ctx, pod, metav1.CreateOptions{})
	}
}

// daemonPods returns those that should exist, by name.
func (f *Fleet) daemonPods(nodes map[string]*corev1.Node) map[string]*corev1.Pod {
	pods := map[string]*corev1.Pod{}
	for _, set := range must.Get(f.cached.Apps().V1().DaemonSets().Lister().List(labels.Everything())) {
		owner := metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))
		selector := labels.SelectorFromSet(set.Spec.Template.Spec.NodeSelector)
		for _, node := range nodes {
			if !selector.Matches(labels.Set(node.Labels)) {
				continue
			}
			pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
			pod.Name = set.Name + "-" + node.Name
			pod.OwnerReferences = []metav1.OwnerReference{*owner}
			pod.Spec.NodeName = node.Name
			pods[pod.Name] = pod
		}
	}
	return pods
}

func (f *Fleet) start(ctx context.Context, pod *corev1.Pod, node *corev1.Node) {
	container := pod.Spec.Containers[0]
	fault := node.Labels[FaultLabel]
	switch {
	case fault == NoHandler && pod.Spec.RuntimeClassName != nil:
		f.refuse(ctx, pod)
		return
	case fault == container.Name || container.Image == NeverStarts:
		if pod.Status.ContainerStatuses != nil {
			return
		}
		ended := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Message: "no room"}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: container.Name, LastTerminationState: ended}}
	case metav1.GetControllerOf(pod) == nil:
		pod.Status = corev1.PodStatus{Phase: corev1.PodSucceeded}
	default:
		ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}
		ready.LastTransitionTime = metav1.Now()
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{ready}}
	}
	_, _ = f.typed.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
}

// refuse says no more than a kubelet does, which is only an event.
func (f *Fleet) refuse(ctx context.Context, pod *corev1.Pod) {
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: string(pod.UID)},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Reason:         "FailedCreatePodSandBox",
		Message:        "no runtime for it is configured",
	}
	_, _ = f.typed.CoreV1().Events(pod.Namespace).Create(ctx, event, metav1.CreateOptions{})
}
