// Package pending says why a pod that asks for a runtime class or a scheduler has not started. It writes nothing.
package pending

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/health"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A Pod is one that has not started. It is public, as reconciler.PendingPod.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Reason is NoSuchScheduler, NoLeader, NoNodeWithHandler, OverheadDoesNotFit or Other. Message has the fix.
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Alike counts the other pending pods of its workload, which are not listed.
	Alike int `json:"alike,omitempty"`
}

// A cause is the reason and the message of a [Pod]. The zero value means that none was found.
type cause struct{ reason, message string }

func causef(reason, format string, args ...any) cause {
	return cause{reason: reason, message: fmt.Sprintf(format, args...)}
}

const (
	noSuchScheduler    = "NoSuchScheduler"
	noLeader           = "NoLeader"
	noNodeWithHandler  = "NoNodeWithHandler"
	overheadDoesNotFit = "OverheadDoesNotFit"
	other              = "Other"
)

// An Explainer is for one command. It reads each thing that it needs once, and only when it does.
type Explainer struct {
	Cluster client.Reader
	// Store is nil for a user who may not read it.
	Store *revision.Store
	// Schedulers run in the cluster by other means.
	Schedulers []string

	pending  memo[[]corev1.Pod]
	nodes    memo[[]corev1.Node]
	leases   memo[[]lease]
	used     memo[map[string]corev1.ResourceList]
	refusals map[string]map[types.UID]string
}

// A memo holds the first result of a function.
type memo[T any] struct {
	isSet bool
	value T
	err   error
}

func (m *memo[T]) get(read func() (T, error)) (T, error) {
	if !m.isSet {
		m.value, m.err = read()
		m.isSet = true
	}
	return m.value, m.err
}

// Named explains one pod, if it is pending.
func (e *Explainer) Named(ctx context.Context, namespace, name string) ([]Pod, error) {
	var pod corev1.Pod
	if err := e.Cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &pod); err != nil {
		return nil, fmt.Errorf("in namespace %s: %w", namespace, err)
	}
	if pod.Status.Phase != corev1.PodPending {
		return []Pod{}, nil
	}
	return e.explainAll(ctx, []corev1.Pod{pod})
}

// In explains the pods that ask for a class or a scheduler, in one namespace or, if that is empty, in all.
func (e *Explainer) In(ctx context.Context, namespace string) ([]Pod, error) {
	pods, err := e.listPending(ctx, namespace)
	if err != nil {
		return nil, err
	}
	return e.explainAll(ctx, pods)
}

// UsersOf explains the pods that ask for one of a revision's classes or schedulers. The revision may be nil.
func (e *Explainer) UsersOf(ctx context.Context, r *revision.Revision) ([]Pod, error) {
	if r == nil || !r.ConcernsNodes() {
		return nil, nil
	}
	pods, err := e.pending.get(func() ([]corev1.Pod, error) { return e.listPending(ctx, "") })
	if err != nil {
		return nil, err
	}
	var users []corev1.Pod
	for _, pod := range pods {
		isItsClass := func(ref kube.Ref) bool { return ref.Name == ptr.Deref(pod.Spec.RuntimeClassName, "") }
		usesClass := slices.ContainsFunc(r.OfKind(kube.RuntimeClass), isItsClass)
		if usesClass || providesScheduler(r, pod.Spec.SchedulerName) {
			users = append(users, pod)
		}
	}
	return e.explainAll(ctx, users)
}

func providesScheduler(r *revision.Revision, name string) bool {
	return slices.Contains(r.Light().ProvidedSchedulers(), catalog.Scheduler{Name: name})
}

// listPending leaves out Chandler's own probes, which a Subscription's status tells of.
func (e *Explainer) listPending(ctx context.Context, namespace string) ([]corev1.Pod, error) {
	var pods []corev1.Pod
	err := kube.EachPod(ctx, e.Cluster, func(pod *corev1.Pod) {
		asks := pod.Spec.RuntimeClassName != nil || pod.Spec.SchedulerName != corev1.DefaultSchedulerName
		if asks && pod.DeletionTimestamp == nil && kube.TaskOf(pod.Labels) == "" {
			pods = append(pods, *pod)
		}
	}, client.InNamespace(namespace), client.MatchingFields{"status.phase": string(corev1.PodPending)})
	return pods, err
}

// explainAll takes one pod of each workload, of those that have a node and of those that have not.
func (e *Explainer) explainAll(ctx context.Context, pods []corev1.Pod) ([]Pod, error) {
	type kindOfPod struct {
		workload types.UID
		isBound  bool
	}
	explained := []Pod{}
	indexes := map[kindOfPod]int{}
	for i := range pods {
		pod := &pods[i]
		kind := kindOfPod{workload: pod.UID, isBound: pod.Spec.NodeName != ""}
		if owner := metav1.GetControllerOf(pod); owner != nil {
			kind.workload = owner.UID
		}
		if index, ok := indexes[kind]; ok {
			explained[index].Alike++
			continue
		}

		found, err := e.explain(ctx, pod)
		if err != nil {
			return nil, err
		}
		indexes[kind] = len(explained)
		explained = append(explained,
			Pod{Namespace: pod.Namespace, Name: pod.Name, Reason: found.reason, Message: found.message})
	}
	return explained, nil
}

// explain passes over each check that the user lacks the rights for.
func (e *Explainer) explain(ctx context.Context, pod *corev1.Pod) (cause, error) {
	checks := []func(context.Context, *corev1.Pod) (cause, error){e.checkScheduler, e.checkClass}
	switch {
	case pod.Spec.NodeName != "":
		checks = []func(context.Context, *corev1.Pod) (cause, error){e.checkSandbox}
	case len(pod.Spec.SchedulingGates) > 0:
		return causef(other, "it waits for its scheduling gate %s to be removed", pod.Spec.SchedulingGates[0].Name), nil
	}
	for _, check := range checks {
		found, err := check(ctx, pod)
		if err != nil && !apierrors.IsForbidden(err) {
			return cause{}, err
		}
		if found != (cause{}) {
			return found, nil
		}
	}

	if pod.Spec.NodeName != "" {
		return cause{other, cmp.Or(health.OfPod(pod), "it is starting on node "+pod.Spec.NodeName)}, nil
	}
	if words := schedulersWords(pod); words != "" {
		return causef(other, "the scheduler %s says: %s", pod.Spec.SchedulerName, words), nil
	}
	return causef(other, "no scheduler named %s has looked at it; check that one runs, and read its log",
		pod.Spec.SchedulerName), nil
}

// schedulersWords is empty until some scheduler has tried to place the pod.
func schedulersWords(pod *corev1.Pod) string {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			return cmp.Or(condition.Message, condition.Reason)
		}
	}
	return ""
}
