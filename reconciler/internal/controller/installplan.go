package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/engine"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

const (
	// plansAnnotation holds an InstallPlan's plans as JSON: digests and references, never manifests.
	plansAnnotation = "chandler.dev/plans"
	keptPlans       = 5
)

// PlansOf returns what an InstallPlan stands for. One that Chandler did not make has none.
func PlansOf(installPlan *olm.InstallPlan) (plans []plan.Plan) {
	if json.Unmarshal([]byte(installPlan.Annotations[plansAnnotation]), &plans) != nil {
		return nil
	}
	return plans
}

// covers is true of a part too, since a restart may have come between the recording of one plan and the next.
func covers(installPlan *olm.InstallPlan, change *engine.Change) bool {
	plans := PlansOf(installPlan)
	return slices.ContainsFunc(change.Subscriptions, func(s *v1alpha1.Subscription) bool {
		return slices.ContainsFunc(installPlan.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == s.UID })
	}) && !slices.ContainsFunc(change.Plans, func(p *plan.Prepared) bool {
		return !slices.ContainsFunc(plans, func(known plan.Plan) bool { return known.Digest == p.Digest })
	})
}

// leaderOf returns the Subscription whose namespace holds the InstallPlan: one that a person wrote, and Manual if any is.
func leaderOf(change *engine.Change) *v1alpha1.Subscription {
	rank := func(s *v1alpha1.Subscription) (rank int) {
		if s.Annotations[engine.GeneratedAnnotation] == "" {
			rank += 2
		}
		if s.Spec.InstallPlanApproval == olm.ApprovalManual {
			rank++
		}
		return rank
	}
	return slices.MaxFunc(change.Subscriptions, func(a, b *v1alpha1.Subscription) int { return rank(a) - rank(b) })
}

// submit finds or makes the InstallPlan for a change, and says whether the change may go ahead.
func (c *Controller) submit(ctx context.Context, change *engine.Change) (_ *corev1.ObjectReference, approved bool, err error) {
	leader := leaderOf(change)
	var list olm.InstallPlanList
	if err := c.Client.List(ctx, &list, client.InNamespace(leader.Namespace), client.HasLabels{kube.PackageLabel}); err != nil {
		return nil, false, err
	}
	var current *olm.InstallPlan
	slices.SortFunc(list.Items, func(a, b olm.InstallPlan) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for i, kept := 0, 0; i < len(list.Items); i++ {
		existing := &list.Items[i]
		switch open := existing.Status.Phase != olm.InstallPlanPhaseComplete; {
		case open && current == nil && covers(existing, change):
			current = existing
		case existing.Labels[kube.PackageLabel] != leader.Spec.Package:
		case open && !existing.Spec.Approved, kept == keptPlans-1:
			err = cmp.Or(err, client.IgnoreNotFound(c.Client.Delete(ctx, existing)))
		default:
			kept++
		}
	}
	if current == nil && err == nil {
		current, err = c.createInstallPlan(ctx, leader, change)
	}
	if err != nil {
		return nil, false, err
	}
	phase := olm.InstallPlanPhaseRequiresApproval
	if approved = current.Spec.Approved || !change.Manual; approved {
		phase = olm.InstallPlanPhaseInstalling
	}
	reference := &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: olm.InstallPlanKind, Namespace: current.Namespace, Name: current.Name, UID: current.UID}
	return reference, approved, c.setPhase(ctx, current, phase)
}

func (c *Controller) createInstallPlan(ctx context.Context, leader *v1alpha1.Subscription, change *engine.Change) (*olm.InstallPlan, error) {
	installPlan := &olm.InstallPlan{
		ObjectMeta: metav1.ObjectMeta{Namespace: leader.Namespace, GenerateName: "install-", Labels: map[string]string{kube.PackageLabel: leader.Spec.Package}},
		Spec:       olm.InstallPlanSpec{Approval: olm.ApprovalAutomatic, Approved: !change.Manual},
	}
	if change.Manual {
		installPlan.Spec.Approval = olm.ApprovalManual
	}
	for _, sub := range change.Subscriptions {
		if sub.Namespace == leader.Namespace {
			installPlan.OwnerReferences = append(installPlan.OwnerReferences,
				metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: olm.SubscriptionKind, Name: sub.Name, UID: sub.UID})
		}
	}
	var plans []plan.Plan
	for _, p := range change.Plans {
		plans, installPlan.Spec.ClusterServiceVersionNames = append(plans, p.Plan), append(installPlan.Spec.ClusterServiceVersionNames, p.Revision.Bundle.Name)
	}
	text, err := json.Marshal(plans)
	if installPlan.Annotations = map[string]string{plansAnnotation: string(text)}; err == nil {
		err = c.Client.Create(ctx, installPlan)
	}
	return installPlan, err
}

func (c *Controller) setPhase(ctx context.Context, installPlan *olm.InstallPlan, phase olm.InstallPlanPhase) error {
	if installPlan.Status.Phase == phase {
		return nil
	}
	status := olm.InstallPlanStatus{Phase: phase, CatalogSources: []string{}}
	var summaries []string
	for i, p := range PlansOf(installPlan) {
		summaries = append(summaries, fmt.Sprintf("%s: %s", p.Title(), plan.Totals(p.Steps)))
		for _, step := range slices.DeleteFunc(p.Steps, func(s plan.Step) bool { return s.Action == plan.Delete }) {
			gvk, state := step.GVK(), olm.StepStatusPresent
			if step.Action == plan.Create {
				state = map[bool]olm.StepStatus{false: olm.StepStatusNotPresent, true: olm.StepStatusCreated}[phase == olm.InstallPlanPhaseComplete]
			}
			status.Plan = append(status.Plan, &olm.Step{
				Resolving: installPlan.Spec.ClusterServiceVersionNames[min(i, len(installPlan.Spec.ClusterServiceVersionNames)-1)], Status: state,
				Resource: olm.StepResource{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Name: step.Name},
			})
		}
	}
	status.Message = strings.Join(summaries, "; ")
	return client.IgnoreNotFound(patchStatus(ctx, c.Client, installPlan, status))
}

// complete marks a revision's InstallPlan, once every plan in it is applied.
func (c *Controller) complete(ctx context.Context, r *revision.Revision) error {
	var installPlan olm.InstallPlan
	if r.InstallPlan == nil {
		return nil
	}
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: r.InstallPlan.Namespace, Name: r.InstallPlan.Name}, &installPlan); err != nil {
		return client.IgnoreNotFound(err)
	}
	for _, p := range PlansOf(&installPlan) {
		// After a restart, one plan may have been applied before the next is even recorded.
		owner := kube.Owner{Namespace: p.Namespace, Package: p.Package}
		if !c.isApplied(owner) || !slices.ContainsFunc(c.Store.All(owner), func(other *revision.Revision) bool {
			return other.InstallPlan != nil && other.InstallPlan.UID == installPlan.UID
		}) {
			return nil
		}
	}
	return c.setPhase(ctx, &installPlan, olm.InstallPlanPhaseComplete)
}
