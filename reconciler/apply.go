package reconciler

import (
	"context"
	"fmt"
	"time"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/client/resolver"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const progressInterval = 200 * time.Millisecond

const applyManager = "chandler-apply"

// Apply applies the files, and waits until their Subscriptions are ready or ctx is done. It approves a waiting
// plan only if the preview showed that very one. It stores each local catalog that has no CatalogSource.
func (c *Cluster) Apply(
	ctx context.Context, declared *Declared, shown Preview, progress func(subscription, message string),
) error {
	if err := c.checkHasChandler(); err != nil {
		return err
	}
	var followers []*follower
	for _, sub := range declared.requesters() {
		live, err := c.getRequester(ctx, sub.name())
		if client.IgnoreNotFound(err) != nil && !meta.IsNoMatchError(err) {
			return err
		}
		f := &follower{Cluster: c, key: sub.name(), shown: shown, progress: progress}
		f.leaving = shown.upgradeOf(sub.owner())
		f.failsOnRollback = true
		if err == nil {
			f.earlierRollbacks = &live.Status.Rollbacks
		}
		followers = append(followers, f)
	}
	if err := c.write(ctx, declared); err != nil {
		return err
	}
	for _, f := range followers {
		if err := f.awaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// write applies the files, with the Subscriptions last, so that none is resolved without its group or its catalog.
func (c *Cluster) write(ctx context.Context, declared *Declared) error {
	if err := c.checkExtensionsCanRun(ctx, declared); err != nil {
		return err
	}
	catalogs, err := c.catalogsToStore(ctx, declared)
	if err != nil {
		return err
	}
	kinds := []string{"Namespace", olmv1.OperatorGroupKind, olm.CatalogSourceKind, apiv1.ClusterCatalogKind}
	for _, kind := range kinds {
		if err := c.writeKind(ctx, declared, kind); err != nil {
			return err
		}
	}
	for _, stored := range catalogs {
		if err := stored.Write(ctx, c.cluster, applyManager); err != nil {
			return err
		}
		if err := c.awaitRead(ctx, stored); err != nil {
			return err
		}
	}
	for _, written := range declared.ClusterCatalogs {
		if err := c.awaitUnpacked(ctx, written.Name); err != nil {
			return err
		}
	}
	if err := c.writeKind(ctx, declared, apiv1.ClusterExtensionKind); err != nil {
		return err
	}
	return c.writeKind(ctx, declared, olm.SubscriptionKind)
}

func (c *Cluster) writeKind(ctx context.Context, declared *Declared, kind string) error {
	for _, o := range declared.objects {
		if o.GetKind() != kind {
			continue
		}
		if err := c.applyObject(ctx, o); err != nil {
			return fmt.Errorf("%s: %w", kube.RefOf(o), err)
		}
	}
	return nil
}

// A follower waits for one Subscription, and tells of its progress.
type follower struct {
	*Cluster
	key resolver.Name
	// shown has the plans that it may approve.
	shown Preview
	// leaving is a version that it is about to leave, or empty.
	leaving string
	// leavesApproval makes a plan that waits for approval the end of the wait, where nothing else is unready.
	leavesApproval bool
	// revision is the oldest that counts.
	revision int64
	// failsOnRollback makes any a failure that is not among earlierRollbacks.
	failsOnRollback bool
	// earlierRollbacks is nil until it has had a status. A new Subscription may take over an install that has some.
	earlierRollbacks *v1alpha1.Rollbacks

	progress func(subscription, message string)

	lastMessage string
}

func (f *follower) awaitReady(ctx context.Context) error {
	f.lastMessage = "the controller has not looked at it yet"
	err := wait.PollUntilContextCancel(ctx, progressInterval, true, f.isReady)
	if ctx.Err() != nil {
		return fmt.Errorf("%s is not ready: %s", f.key, f.lastMessage)
	}
	return err
}

func (f *follower) isReady(ctx context.Context) (bool, error) {
	sub, err := f.getRequester(ctx, f.key)
	if err != nil {
		return false, err
	}
	ready := meta.FindStatusCondition(sub.Status.Conditions, v1alpha1.Ready)
	if ready == nil || sub.Status.ObservedGeneration != sub.Generation || sub.Status.Revision < f.revision {
		return false, nil
	}
	if ready.Message != f.lastMessage {
		f.lastMessage = ready.Message
		f.progress(f.key.String(), ready.Message)
	}

	if f.failsOnRollback && f.hasBeenRolledBack(sub.Status.Rollbacks) {
		return false, fmt.Errorf("%s has been rolled back; see why with chandler history", f.key)
	}

	waiting, err := f.waiting(ctx, sub.Subscription)
	if err != nil {
		return false, err
	}
	if waiting != nil && f.leavesApproval {
		return ready.Status == metav1.ConditionTrue || ready.Reason == string(install.RequiresApproval), nil
	}
	if waiting != nil && !waiting.isShownIn(f.shown) {
		const format = "%s waits for approval of a plan other than the one shown; see it with chandler approve"
		return false, fmt.Errorf(format, f.key)
	}
	if waiting != nil {
		return false, waiting.Approve(ctx)
	}
	if ready.Reason == string(install.Failed) {
		return false, fmt.Errorf("%s has failed: %s", f.key, ready.Message)
	}
	// A plan that has just been approved is still to be carried out.
	isPending := meta.IsStatusConditionTrue(sub.Status.Conditions, v1alpha1.InstallPlanPending)
	// An upgrade that only a new catalog brings leaves the spec as it was, so the status may be from before that.
	isHeld := meta.IsStatusConditionTrue(sub.Status.Conditions, v1alpha1.UpgradeHeld)
	isScheduled := sub.Status.NextUpgradeTime != nil
	isStale := f.leaving != "" && sub.Status.Versions.Installed == f.leaving && !isHeld && !isScheduled
	return ready.Status == metav1.ConditionTrue && !isPending && !isStale, nil
}

// hasBeenRolledBack is needed because an install that has gone back is ready, but is not what was asked for.
func (f *follower) hasBeenRolledBack(now v1alpha1.Rollbacks) bool {
	earlier := f.earlierRollbacks
	if earlier == nil {
		f.earlierRollbacks = &now
		return false
	}
	isNewlyHeld := now.HeldFor != "" && now.HeldFor != earlier.HeldFor
	isNewlyAvoided := now.AvoidedFor != "" && now.AvoidedFor != earlier.AvoidedFor
	return isNewlyHeld || isNewlyAvoided || len(now.Avoid) > len(earlier.Avoid)
}
