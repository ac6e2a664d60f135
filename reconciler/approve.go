package reconciler

import (
	"context"
	"fmt"
	"slices"
	"time"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
)

// A Waiting plan needs approval.
type Waiting struct {
	Plans       []Plan
	client      client.Client
	installPlan olm.InstallPlan
}

// Waiting returns the plan that a Subscription waits for.
func (c *Cluster) Waiting(ctx context.Context, namespace, name string) (*Waiting, error) {
	sub, err := c.find(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	waiting, err := c.waiting(ctx, sub.Subscription)
	if err != nil {
		return nil, err
	}
	if waiting == nil {
		return nil, fmt.Errorf("no plan of %s waits for approval", sub)
	}
	noteClosedWindow(waiting.Plans, sub.request(), time.Now())
	return waiting, nil
}

// noteClosedWindow tells an approver that an upgrade will not start at once.
func noteClosedWindow(plans []Plan, request *install.Request, now time.Time) {
	opens := install.NextCommonStart([]install.UpgradePolicy{request.Upgrade}, now)
	for i, p := range plans {
		isOwnUpgrade := p.Namespace == request.Owner.Namespace && p.Package == request.Owner.Package && p.From != ""
		if isOwnUpgrade && opens.After(now) {
			note := "once approved, it waits for its window, which opens at " + opens.Format(time.RFC3339)
			plans[i].Notes = append(plans[i].Notes, note)
		}
	}
}

// waiting returns nil if no plan does.
func (c *Cluster) waiting(ctx context.Context, sub *v1alpha1.Subscription) (*Waiting, error) {
	ref := sub.Status.InstallPlanRef
	if ref == nil || !meta.IsStatusConditionTrue(sub.Status.Conditions, v1alpha1.InstallPlanPending) {
		return nil, nil
	}
	var installPlan olm.InstallPlan
	if err := c.cluster.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &installPlan); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if installPlan.Spec.Approved {
		return nil, nil
	}
	return &Waiting{Plans: olmv0.PlansOf(&installPlan), client: c.cluster, installPlan: installPlan}, nil
}

func (w *Waiting) isShownIn(preview Preview) bool {
	for _, p := range w.Plans {
		if !slices.ContainsFunc(preview.Plans, func(shown Plan) bool { return shown.Digest == p.Digest }) {
			return false
		}
	}
	return true
}

// Approve approves exactly these plans. It fails if others have taken their place.
func (w *Waiting) Approve(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"approved":true}}`, w.installPlan.UID)
	if err := w.client.Patch(ctx, &w.installPlan, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("cannot approve InstallPlan %s, which another may have replaced: %w", w.installPlan.Name, err)
	}
	return nil
}
