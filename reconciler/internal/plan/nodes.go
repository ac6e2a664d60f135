package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

var nodeKind = corev1.SchemeGroupVersion.WithKind("Node")

// reviewNodeSetup adds to the steps of a set-up what it does to which nodes.
func (c comparison) reviewNodeSetup(ctx context.Context, plan *Plan) error {
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if step.Action == Delete && c.Previous.IsSetup(step.Ref) && c.Next.NodeSetup == nil {
			step.Cautions = append(step.Cautions, "its nodes stay set up, and no uninstall will undo that")
		}
		if step.Action == Unchanged || !c.Next.IsSetup(step.Ref) {
			continue
		}

		isSetup := func(o *unstructured.Unstructured) bool { return c.Next.IsSetup(kube.RefOf(o)) }
		setup := kube.As[appsv1.DaemonSet](c.Objects[slices.IndexFunc(c.Objects, isSetup)])
		if err := c.countNodes(ctx, step, setup); err != nil {
			return err
		}
		plan.Blockers = append(plan.Blockers, c.checkPodStandard(ctx, setup)...)
	}
	return nil
}

func (c comparison) countNodes(ctx context.Context, step *Step, setup *appsv1.DaemonSet) error {
	nodes := kube.MetadataList(nodeKind)
	if err := c.Cluster.List(ctx, nodes); err != nil {
		return fmt.Errorf("cannot list the nodes: %w", err)
	}
	owner := c.Next.Owner
	selects := kube.NodeSelector(setup.Spec.Template.Spec, owner.SetupLabel())
	var selected, lost int
	for _, node := range nodes.Items {
		if selects(&corev1.Node{ObjectMeta: node.ObjectMeta}) {
			selected++
		} else if node.Labels[owner.ReadyLabel()] != "" {
			lost++
		}
	}

	step.Details = append(step.Details, fmt.Sprintf("sets up nodes, a few at a time; it selects %d", selected))
	if lost > 0 {
		const format = "no longer selects %d of its nodes, which take no new pods and stay set up until an uninstall"
		step.Cautions = append(step.Cautions, fmt.Sprintf(format, lost))
	}
	return nil
}

// checkPodStandard tries one of a DaemonSet's pods, since the API server accepts a DaemonSet whose pods it will refuse.
func (c comparison) checkPodStandard(ctx context.Context, setup *appsv1.DaemonSet) []string {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: setup.Namespace, GenerateName: "trial-"},
		Spec:       setup.Spec.Template.Spec,
	}
	// These may come with the package.
	pod.Spec.ServiceAccountName = ""
	pod.Spec.PriorityClassName = ""

	// Any other refusal may be for something that is still to be made, and the rollout reports it if not.
	err := c.Cluster.Create(ctx, pod, client.DryRunAll)
	if err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		return nil
	}
	const format = "namespace %s does not admit the pods of DaemonSet %s; to give them their host access, " +
		"run kubectl label --overwrite namespace %[1]s pod-security.kubernetes.io/enforce=privileged"
	return []string{fmt.Sprintf(format, setup.Namespace, setup.Name)}
}

// addUndo begins an uninstall with the runtime classes, so that no pod can start under one while its nodes are undone.
func (p Planner) addUndo(ctx context.Context, r *revision.Revision, removal Removal, plan *Plan) error {
	nodes := kube.MetadataList(nodeKind)
	if err := p.Cluster.List(ctx, nodes, client.HasLabels{r.Owner.SetupLabel()}); err != nil {
		return fmt.Errorf("cannot list the nodes: %w", err)
	}
	if removal.NoHooks || r.NodeSetup == nil {
		const format = "nodes that stay set up, and keep the label %s: %d"
		plan.Notes = append(plan.Notes, fmt.Sprintf(format, r.Owner.SetupLabel(), len(nodes.Items)))
		return nil
	}

	var classes, others []Step
	for _, step := range plan.Steps {
		if step.Kind == kube.RuntimeClass {
			classes = append(classes, step)
		} else {
			others = append(others, step)
		}
	}
	detail := fmt.Sprintf("undoes its set-up, a few nodes at a time; nodes: %d", len(nodes.Items))
	undo := Step{Action: Run, Ref: *r.NodeSetup, Details: []string{detail}}
	plan.Steps = slices.Concat(classes, []Step{undo}, others)
	return nil
}
