package nodes

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// claimLead lets Kubernetes's controller see the nodes' labels before it sees the DaemonSet ask for them.
const claimLead = time.Second

// Claim labels the nodes and the pods of a DaemonSet that runs without the set-up label, as one does that is being
// adopted. Otherwise applying it would end all its pods at once, and leave its classes with no node.
func (c Client) Claim(ctx context.Context, ref kube.Ref) error {
	live := &appsv1.DaemonSet{}
	if err := c.Cluster.Get(ctx, ref.Key(), live); err != nil {
		return client.IgnoreNotFound(err)
	}
	if live.Spec.Template.Spec.NodeSelector[c.Owner.SetupLabel()] != "" {
		return nil
	}

	var pods []*corev1.Pod
	err := kube.EachPod(ctx, c.Cluster, func(pod *corev1.Pod) {
		if metav1.IsControlledBy(pod, live) && pod.Spec.NodeName != "" {
			pods = append(pods, pod)
		}
	}, client.InNamespace(ref.Namespace))
	if err != nil {
		return err
	}

	asTask := &marks{Labels: map[string]*string{
		kube.NamespaceLabel: &c.Owner.Namespace,
		kube.PackageLabel:   &c.Owner.Package,
		kube.TaskLabel:      new(string(kube.SetupTask)),
	}}
	var actions Actions
	for _, pod := range pods {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: pod.Spec.NodeName}}
		actions.label(node, c.Owner.SetupLabel(), kube.Name(ref.Name))
		if isReady, _ := readiness(pod); isReady {
			actions.label(node, c.Owner.ReadyLabel(), "true")
		}
		if err := c.mark(ctx, pod, asTask); err != nil {
			return fmt.Errorf("cannot label pod %s: %w", pod.Name, err)
		}
	}
	if err := c.Do(ctx, actions); err != nil {
		return err
	}
	select {
	case <-time.After(claimLead):
	case <-ctx.Done():
	}
	return ctx.Err()
}
