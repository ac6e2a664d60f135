package nodes

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Actions are the writes of one step. Each of its methods adds one only if that would change something.
type Actions struct {
	// marks are by node.
	marks   map[string]*marks
	deleted []*corev1.Pod
	created []*corev1.Pod
}

// marks is the metadata of a merge patch, in which nil removes a key.
type marks struct {
	Labels      map[string]*string `json:"labels,omitempty"`
	Annotations map[string]*string `json:"annotations,omitempty"`
}

func (m *marks) patch() client.Patch {
	return client.RawPatch(types.MergePatchType, must.Get(json.Marshal(map[string]*marks{"metadata": m})))
}

// IsEmpty reports whether there is nothing to do.
func (a *Actions) IsEmpty() bool { return len(a.marks)+len(a.deleted)+len(a.created) == 0 }

func (a *Actions) marksOf(node *corev1.Node) *marks {
	if a.marks == nil {
		a.marks = map[string]*marks{}
	}
	if a.marks[node.Name] == nil {
		a.marks[node.Name] = &marks{Labels: map[string]*string{}, Annotations: map[string]*string{}}
	}
	return a.marks[node.Name]
}

func (a *Actions) label(node *corev1.Node, key, value string) {
	if node.Labels[key] != value {
		a.marksOf(node).Labels[key] = &value
	}
}

func (a *Actions) unlabel(node *corev1.Node, key string) {
	if metav1.HasLabel(node.ObjectMeta, key) {
		a.marksOf(node).Labels[key] = nil
	}
}

func (a *Actions) annotate(node *corev1.Node, key, value string) {
	if node.Annotations[key] != value {
		a.marksOf(node).Annotations[key] = &value
	}
}

func (a *Actions) unannotate(node *corev1.Node, key string) {
	if metav1.HasAnnotation(node.ObjectMeta, key) {
		a.marksOf(node).Annotations[key] = nil
	}
}

func (a *Actions) create(pod *corev1.Pod) { a.created = append(a.created, pod) }

func (a *Actions) delete(pod *corev1.Pod) {
	if pod.DeletionTimestamp == nil {
		a.deleted = append(a.deleted, pod)
	}
}

// newTaskPod returns the one pod that does a task for a subject, which is a node or a scheduler. No taint keeps it off.
func newTaskPod(owner install.Owner, task kube.Task, subject string, spec corev1.PodSpec) *corev1.Pod {
	labels := owner.Labels()
	labels[kube.TaskLabel] = string(task)
	spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: owner.Namespace,
			Name:      kube.Name(owner.Package+"-"+string(task), subject),
			Labels:    labels,
		},
		Spec: spec,
	}
}

// A Client works on nodes for one install.
type Client struct {
	// Cluster reads, and writes Chandler's own labels and annotations. Actor creates and deletes the pods.
	Cluster client.Client
	Actor   client.Client
	Owner   install.Owner
}

// Do carries out a step. What has been done or overtaken since the step's snapshot is no error.
func (c Client) Do(ctx context.Context, actions Actions) error {
	for _, name := range slices.Sorted(maps.Keys(actions.marks)) {
		node := kube.Metadata(corev1.SchemeGroupVersion.WithKind("Node"))
		node.Name = name
		if err := c.mark(ctx, node, actions.marks[name]); err != nil {
			return fmt.Errorf("cannot label node %s: %w", name, err)
		}
	}
	for _, pod := range actions.deleted {
		err := c.Actor.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return fmt.Errorf("cannot delete the %s pod %s: %w", kube.TaskOf(pod.Labels), pod.Name, err)
		}
	}
	for _, pod := range actions.created {
		if err := c.Actor.Create(ctx, pod); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("cannot create the %s pod %s: %w", kube.TaskOf(pod.Labels), pod.Name, err)
		}
	}
	return nil
}

func (c Client) mark(ctx context.Context, o client.Object, m *marks) error {
	return client.IgnoreNotFound(c.Cluster.Patch(ctx, o, m.patch(), client.FieldOwner("chandler")))
}
