package olmv0

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/roster"
)

// ourInstallPlans selects those that Chandler has made.
var ourInstallPlans = must.Get(labels.Parse(kube.PackageLabel))

func isComplete(installPlan *olm.InstallPlan) bool {
	return installPlan.Status.Phase == olm.InstallPlanPhaseComplete
}

// shrinkInstallPlan keeps little of one that is complete, since those add up and are never read again.
func shrinkInstallPlan(object any) (any, error) {
	installPlan, ok := object.(*olm.InstallPlan)
	if !ok {
		return object, nil
	}
	installPlan.ManagedFields = nil
	installPlan.Status = olm.InstallPlanStatus{Phase: installPlan.Status.Phase}
	if isComplete(installPlan) {
		installPlan.Annotations = nil
		installPlan.Labels = nil
		installPlan.OwnerReferences = nil
	}
	return installPlan, nil
}

// observeInstallPlan wakes the installs of a plan that waited for approval, when it is approved or deleted.
func (a *Adapter) observeInstallPlan(before, after *olm.InstallPlan) {
	var waited *olm.InstallPlan
	switch {
	case before == nil:
		// It may have been approved before the watch first told of it.
		if after.Spec.Approved && after.Spec.Approval == olm.ApprovalManual {
			waited = after
		}
	case after == nil || after.Generation != before.Generation:
		waited = before
	}
	if waited == nil || isComplete(waited) {
		return
	}

	for _, p := range PlansOf(waited) {
		a.Wake(install.Owner{Namespace: p.Namespace, Package: p.Package})
	}
	// The Subscription that asked for a lost dependency is in none of the plans.
	a.Wake(install.Owner{Namespace: waited.Namespace, Package: waited.Labels[kube.PackageLabel]})
}

// reportOnInstallPlans moves each approved InstallPlan on, to Installing and then to Complete.
func (a *Adapter) reportOnInstallPlans(ctx context.Context, status install.Status, written *roster.Written) error {
	for _, approval := range status.Approvals {
		if approval.Object.UID == written.Approval {
			continue
		}
		installPlan, err := a.findInstallPlan(ctx, approval, status.Revision)
		if err != nil {
			return err
		}
		if installPlan == nil || isComplete(installPlan) {
			continue
		}

		phase := olm.InstallPlanPhaseInstalling
		if approval.Done {
			phase = olm.InstallPlanPhaseComplete
		}
		copies, err := a.copiesOf(ctx, installPlan)
		if err != nil {
			return err
		}
		// The copies go first, since nothing leads to them once this one is complete.
		for _, each := range append(copies, installPlan) {
			if err := a.setPhase(ctx, each, phase); err != nil {
				return err
			}
		}
		if approval.Done {
			written.Approval = installPlan.UID
		}
	}
	return nil
}

// copiesOf returns the open InstallPlans with which other namespaces have approved the same plans.
func (a *Adapter) copiesOf(ctx context.Context, installPlan *olm.InstallPlan) ([]*olm.InstallPlan, error) {
	plans := PlansOf(installPlan)
	namespaces := sets.New[string]()
	for _, p := range plans {
		namespaces.Insert(p.Namespace)
	}
	namespaces.Delete(installPlan.Namespace)

	var copies []*olm.InstallPlan
	for namespace := range namespaces {
		var list olm.InstallPlanList
		if err := a.Cache.List(ctx, &list, client.InNamespace(namespace)); err != nil {
			return nil, fmt.Errorf("cannot list the InstallPlans: %w", err)
		}
		for i := range list.Items {
			other := &list.Items[i]
			if slices.EqualFunc(plans, PlansOf(other), func(a, b plan.Plan) bool { return a.Digest == b.Digest }) {
				copies = append(copies, other)
			}
		}
	}
	return copies, nil
}

// findInstallPlan returns nil for one that has been deleted. It trusts the cache, unless that may not have it yet.
func (a *Adapter) findInstallPlan(
	ctx context.Context, approval install.Approval, current *install.RevisionStatus,
) (*olm.InstallPlan, error) {
	readers := []client.Reader{a.Cache}
	isCurrent := current.Approval != nil && current.Approval.UID == approval.Object.UID
	if isCurrent {
		readers = append(readers, a.Cluster)
	}
	key := client.ObjectKey{Namespace: approval.Object.Namespace, Name: approval.Object.Name}
	for _, reader := range readers {
		installPlan := &olm.InstallPlan{}
		err := reader.Get(ctx, key, installPlan)
		if err == nil {
			return installPlan, nil
		}
		if !kube.IsAbsent(err) {
			return nil, fmt.Errorf("cannot read InstallPlan %s: %w", key, err)
		}
	}
	return nil, nil
}

// setPhase never takes a plan back from Complete, since the installs of one plan each report on it.
func (a *Adapter) setPhase(ctx context.Context, installPlan *olm.InstallPlan, phase olm.InstallPlanPhase) error {
	if installPlan.Status.Phase == phase {
		return nil
	}
	patch := struct {
		Metadata metav1.ObjectMeta     `json:"metadata"`
		Status   olm.InstallPlanStatus `json:"status"`
	}{Status: installPlanStatus(installPlan, phase)}
	if phase != olm.InstallPlanPhaseComplete {
		patch.Metadata.ResourceVersion = installPlan.ResourceVersion
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}

	ref := kube.NewRef(installPlanKind, installPlan.Namespace, installPlan.Name)
	err = a.Cluster.Status().Patch(ctx, ref.Object(), client.RawPatch(types.MergePatchType, data))
	if apierrors.IsConflict(err) && phase == olm.InstallPlanPhaseInstalling {
		// Another install has moved it on.
		return nil
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot write the status of %s: %w", ref, err)
	}
	return nil
}

func installPlanStatus(installPlan *olm.InstallPlan, phase olm.InstallPlanPhase) olm.InstallPlanStatus {
	status := olm.InstallPlanStatus{Phase: phase, CatalogSources: []string{}}
	bundles := installPlan.Spec.ClusterServiceVersionNames
	var summaries []string
	for i, p := range storedPlansOf(installPlan) {
		summaries = append(summaries, fmt.Sprintf("%s: %s", p.Title(), p.totals()))
		// Whoever approves may have edited the names.
		var resolving string
		if i < len(bundles) {
			resolving = bundles[i]
		}
		leavesNoObject := func(s plan.Step) bool {
			return s.Action == plan.Delete || s.Action == plan.Migrate || s.Action == plan.Run
		}
		for _, step := range slices.DeleteFunc(p.Steps, leavesNoObject) {
			gvk := step.GVK()
			status.Plan = append(status.Plan, &olm.Step{
				Resolving: resolving,
				Resource:  olm.StepResource{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Name: step.Name},
				Status:    stepStatus(step, phase),
			})
		}
	}
	status.Message = strings.Join(summaries, "; ")
	return status
}

func stepStatus(step plan.Step, phase olm.InstallPlanPhase) olm.StepStatus {
	switch {
	case step.Action != plan.Create:
		return olm.StepStatusPresent
	case phase == olm.InstallPlanPhaseComplete:
		return olm.StepStatusCreated
	default:
		return olm.StepStatusNotPresent
	}
}
