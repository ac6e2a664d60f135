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

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const progressInterval = 200 * time.Millisecond

// applyOrder has Subscriptions last, so that none is resolved without its group or its catalog.
var applyOrder = []string{"Namespace", olmv1.OperatorGroupKind, olm.CatalogSourceKind, olm.SubscriptionKind}

// Apply applies the files, and waits until their Subscriptions are ready or ctx is
// done. It approves a waiting plan only if the preview showed that very one.
func (c *Cluster) Apply(
	ctx context.Context, declared *Declared, shown Preview, progress func(subscription, message string),
) error {
	for _, kind := range applyOrder {
		for _, o := range declared.objects {
			if o.GetKind() != kind {
				continue
			}
			_, err := kube.Apply(ctx, c.cluster, o, "chandler-apply")
			if meta.IsNoMatchError(err) {
				return errNoChandler
			}
			if err != nil {
				return fmt.Errorf("%s: %w", kube.RefOf(o), err)
			}
		}
	}
	for i := range declared.Subscriptions {
		key := client.ObjectKeyFromObject(&declared.Subscriptions[i])
		f := follower{Cluster: c, key: key, shown: shown, progress: progress}
		if err := f.awaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// A follower waits for one Subscription, and tells of its progress.
type follower struct {
	*Cluster
	key client.ObjectKey
	// shown has the plans that it may approve.
	shown Preview
	// leavesApproval makes a plan that waits for approval the end of the wait, where nothing else is unready.
	leavesApproval bool
	// revision is the oldest that counts.
	revision int64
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
	var sub v1alpha1.Subscription
	if err := f.cluster.Get(ctx, f.key, &sub); err != nil {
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

	waiting, err := f.waiting(ctx, &sub)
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
	return ready.Status == metav1.ConditionTrue && !isPending, nil
}
