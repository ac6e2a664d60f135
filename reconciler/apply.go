package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/controller"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const progressInterval = 200 * time.Millisecond

// Apply applies the files, and waits until their Subscriptions are ready or ctx is
// done. It approves a waiting plan only if the preview showed that very one.
func (c *Cluster) Apply(ctx context.Context, declared *Declared, shown Preview, progress func(subscription, message string)) error {
	// Subscriptions go last, so that none is resolved without its group or its catalog.
	order := []string{"Namespace", "OperatorGroup", olm.CatalogSourceKind, olm.SubscriptionKind}
	for _, kind := range order {
		for _, o := range declared.objects {
			if o.GetKind() != kind {
				continue
			}
			if _, err := kube.Apply(ctx, c.engine.Client, o, "chandler-apply"); meta.IsNoMatchError(err) {
				return errors.New("the cluster does not have Chandler; install it with chandler manifests")
			} else if err != nil {
				return fmt.Errorf("%s: %w", kube.RefOf(o), err)
			}
		}
	}
	for i := range declared.Subscriptions {
		if err := c.await(ctx, client.ObjectKeyFromObject(&declared.Subscriptions[i]), shown, 0, progress); err != nil {
			return err
		}
	}
	return nil
}

// await follows a Subscription until it is ready, at a revision no older than the given one.
func (c *Cluster) await(ctx context.Context, key client.ObjectKey, shown Preview, revision int64, progress func(subscription, message string)) error {
	last := "the controller has not looked at it yet"
	err := wait.PollUntilContextCancel(ctx, progressInterval, true, func(ctx context.Context) (bool, error) {
		var sub v1alpha1.Subscription
		if err := c.engine.Client.Get(ctx, key, &sub); err != nil {
			return false, err
		}
		ready := meta.FindStatusCondition(sub.Status.Conditions, v1alpha1.Ready)
		if ready == nil || sub.Status.ObservedGeneration != sub.Generation || sub.Status.Revision < revision {
			return false, nil
		}
		if ready.Message != last {
			last = ready.Message
			progress(key.String(), last)
		}
		if waiting, err := c.waiting(ctx, &sub); err != nil || waiting != nil {
			if err != nil || !waiting.shownIn(shown) {
				return true, errors.Join(err, fmt.Errorf("%s waits for approval of a plan other than the one shown; see it with chandler approve", key))
			}
			return false, waiting.Approve(ctx)
		}
		if ready.Reason == "Failed" {
			return false, fmt.Errorf("%s has failed: %s", key, last)
		}
		return ready.Status == metav1.ConditionTrue, nil
	})
	if ctx.Err() != nil {
		return fmt.Errorf("%s is not ready: %s", key, last)
	}
	return err
}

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
	waiting, err := c.waiting(ctx, sub)
	if err == nil && waiting == nil {
		err = fmt.Errorf("no plan of Subscription %s/%s waits for approval", sub.Namespace, sub.Name)
	}
	return waiting, err
}

func (c *Cluster) waiting(ctx context.Context, sub *v1alpha1.Subscription) (*Waiting, error) {
	ref, w := sub.Status.InstallPlanRef, &Waiting{client: c.engine.Client}
	if ref == nil || !meta.IsStatusConditionTrue(sub.Status.Conditions, v1alpha1.InstallPlanPending) {
		return nil, nil
	}
	if err := c.engine.Client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &w.installPlan); err != nil || w.installPlan.Spec.Approved {
		return nil, client.IgnoreNotFound(err)
	}
	w.Plans = controller.PlansOf(&w.installPlan)
	return w, nil
}

func (w *Waiting) shownIn(preview Preview) bool {
	return !slices.ContainsFunc(w.Plans, func(p Plan) bool {
		return !slices.ContainsFunc(preview.Plans, func(shown Plan) bool { return shown.Digest == p.Digest })
	})
}

// Approve approves exactly these plans. It fails if others have taken their place.
func (w *Waiting) Approve(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"approved":true}}`, w.installPlan.UID)
	if err := w.client.Patch(ctx, &w.installPlan, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("cannot approve InstallPlan %s, which another may have replaced: %w", w.installPlan.Name, err)
	}
	return nil
}
