package olmv0

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// keptInstallPlans is how many of one package's are kept, the newest included.
const keptInstallPlans = 5

// Submit finds or makes the InstallPlans for a proposal, and says whether that may go ahead. Each namespace
// with a request that needs approval gets a copy, since nobody may approve for a namespace that is not theirs.
// It returns the first that still waits or, if none does, the first of all.
func (a *Adapter) Submit(ctx context.Context, proposal *change.Proposal) (corev1.ObjectReference, bool, error) {
	var all, waiting []corev1.ObjectReference
	for _, leader := range leadersOf(proposal) {
		installPlan, err := a.ensureInstallPlan(ctx, leader, proposal)
		if err != nil {
			return corev1.ObjectReference{}, false, err
		}
		reference := referenceTo(installPlan, olm.InstallPlanKind)
		all = append(all, reference)
		if installPlan.Spec.Approved || !proposal.Manual {
			continue
		}
		if err := a.setPhase(ctx, installPlan, olm.InstallPlanPhaseRequiresApproval); err != nil {
			return corev1.ObjectReference{}, false, err
		}
		waiting = append(waiting, reference)
	}
	if len(waiting) > 0 {
		return waiting[0], false, nil
	}
	return all[0], true, nil
}

// ensureInstallPlan finds or makes the one for a proposal in the leader's namespace.
func (a *Adapter) ensureInstallPlan(
	ctx context.Context, leader *install.Request, proposal *change.Proposal,
) (*olm.InstallPlan, error) {
	candidates, err := a.listInstallPlans(ctx, leader.Owner, proposal)
	if err != nil {
		return nil, fmt.Errorf("cannot list the InstallPlans: %w", err)
	}

	var current *olm.InstallPlan
	var others []*olm.InstallPlan
	for i := range candidates {
		existing := &candidates[i]
		if current == nil && covers(existing, proposal) {
			current = existing
		} else if existing.Labels[kube.PackageLabel] == leader.Owner.Package {
			others = append(others, existing)
		}
	}
	if err := a.deleteObsolete(ctx, others); err != nil {
		return nil, err
	}
	if current != nil {
		return current, nil
	}
	return a.createInstallPlan(ctx, leader, proposal)
}

// listInstallPlans returns, newest first, those of the leader's package and of any other that may cover a proposal.
func (a *Adapter) listInstallPlans(
	ctx context.Context, leader install.Owner, proposal *change.Proposal,
) ([]olm.InstallPlan, error) {
	inNamespace := client.InNamespace(leader.Namespace)
	var cached olm.InstallPlanList
	if err := a.Cache.List(ctx, &cached, inNamespace, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	// What is left of a group that was cut short may have another leader than its InstallPlan.
	packages := []string{leader.Package}
	for i := range cached.Items {
		if covers(&cached.Items[i], proposal) {
			packages = append(packages, cached.Items[i].Labels[kube.PackageLabel])
		}
	}
	ofPackages, err := labels.NewRequirement(kube.PackageLabel, selection.In, packages)
	if err != nil {
		return nil, err
	}

	// The cache may lack one that was made just before a failure, or an approval that has just been given.
	var live olm.InstallPlanList
	selector := client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*ofPackages)}
	if err := a.Cluster.List(ctx, &live, inNamespace, selector); err != nil {
		return nil, err
	}
	slices.SortFunc(live.Items, newestFirst)
	return live.Items, nil
}

// newestFirst goes by the last write where two plans were created within the same second.
func newestFirst(a, b olm.InstallPlan) int {
	// Versions that cannot be compared leave the tie.
	byWrite, _ := resourceversion.CompareResourceVersion(b.ResourceVersion, a.ResourceVersion)
	return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), byWrite)
}

// leadersOf returns one request for each namespace that gets an InstallPlan: those that have to approve, or else one.
func leadersOf(proposal *change.Proposal) []*install.Request {
	var leaders []*install.Request
	for _, request := range proposal.Requests {
		if !request.NeedsApproval() {
			continue
		}
		isElsewhere := func(other *install.Request) bool { return other.Owner.Namespace != request.Owner.Namespace }
		leader := leaderOf(slices.DeleteFunc(slices.Clone(proposal.Requests), isElsewhere))
		if !slices.Contains(leaders, leader) {
			leaders = append(leaders, leader)
		}
	}
	if len(leaders) == 0 {
		return []*install.Request{leaderOf(proposal.Requests)}
	}
	return leaders
}

// leaderOf returns the request that an InstallPlan is filed under: one that a person wrote, and manual if any is.
func leaderOf(requests []*install.Request) *install.Request {
	rank := func(request *install.Request) int {
		rank := 0
		if request.GeneratedBy == "" {
			rank += 2
		}
		if request.Manual {
			rank++
		}
		return rank
	}
	return slices.MaxFunc(requests, func(a, b *install.Request) int { return rank(a) - rank(b) })
}

// covers reports whether an open InstallPlan has every plan of a proposal. It may have
// more, since a restart can come between the recording of one plan and the next.
func covers(installPlan *olm.InstallPlan, proposal *change.Proposal) bool {
	isOwner := func(request *install.Request) bool {
		return slices.ContainsFunc(installPlan.OwnerReferences, func(owner metav1.OwnerReference) bool {
			return owner.UID == request.Object.UID
		})
	}
	if isComplete(installPlan) || !slices.ContainsFunc(proposal.Requests, isOwner) {
		return false
	}
	plans := PlansOf(installPlan)
	for _, wanted := range proposal.Changes {
		if !slices.ContainsFunc(plans, func(p plan.Plan) bool { return p.Digest == wanted.Digest }) {
			return false
		}
	}
	return true
}

// deleteObsolete deletes, of a package's InstallPlans from newest to oldest, those
// that never led to a revision, and those beyond the number that is kept.
func (a *Adapter) deleteObsolete(ctx context.Context, installPlans []*olm.InstallPlan) error {
	kept := 1
	for _, installPlan := range installPlans {
		if kept < keptInstallPlans && (isComplete(installPlan) || a.isRecorded(installPlan)) {
			kept++
			continue
		}
		if err := a.Cluster.Delete(ctx, installPlan); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("cannot delete InstallPlan %s: %w", NameOf(installPlan), err)
		}
	}
	return nil
}

// isRecorded reports whether any revision was made under an InstallPlan.
func (a *Adapter) isRecorded(installPlan *olm.InstallPlan) bool {
	madeUnderIt := func(r *revision.Revision) bool { return r.Approval != nil && r.Approval.UID == installPlan.UID }
	for _, p := range PlansOf(installPlan) {
		record := a.Store.Record(install.Owner{Namespace: p.Namespace, Package: p.Package})
		if slices.ContainsFunc(record.Revisions, madeUnderIt) {
			return true
		}
	}
	return false
}

func (a *Adapter) createInstallPlan(
	ctx context.Context, leader *install.Request, proposal *change.Proposal,
) (*olm.InstallPlan, error) {
	installPlan := &olm.InstallPlan{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:    leader.Owner.Namespace,
			GenerateName: "install-",
			Labels:       map[string]string{kube.PackageLabel: leader.Owner.Package},
		},
		Spec: olm.InstallPlanSpec{Approval: olm.ApprovalAutomatic, Approved: true},
	}
	if proposal.Manual {
		installPlan.Spec = olm.InstallPlanSpec{Approval: olm.ApprovalManual}
	}
	for _, request := range proposal.Requests {
		// An owner cannot be in another namespace.
		if object := request.Object; object.Namespace == installPlan.Namespace || request.IsExtension() {
			installPlan.OwnerReferences = append(installPlan.OwnerReferences, metav1.OwnerReference{
				APIVersion: object.APIVersion,
				Kind:       object.Kind,
				Name:       object.Name,
				UID:        object.UID,
			})
		}
	}

	var plans []plan.Plan
	for _, prepared := range proposal.Changes {
		plans = append(plans, prepared.Plan)
		names := &installPlan.Spec.ClusterServiceVersionNames
		*names = append(*names, prepared.Revision.Bundle.Name)
	}
	installPlan.Annotations = map[string]string{plansAnnotation: encodePlans(plans)}

	for _, p := range plans {
		if p.Namespace != installPlan.Namespace {
			continue
		}
		owner := install.Owner{Namespace: p.Namespace, Package: p.Package}
		installPlan.Labels[owner.ComponentLabel()] = ""
		if p.From == "" {
			continue
		}
		if err := a.unlabelInstallPlans(ctx, owner); err != nil {
			return nil, err
		}
	}
	if err := a.Cluster.Create(ctx, installPlan); err != nil {
		return nil, fmt.Errorf("cannot create an InstallPlan: %w", err)
	}
	return installPlan, nil
}
