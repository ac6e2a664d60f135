package olmv0

import (
	"context"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
)

// labelSubscription gives a Subscription its install's component label and its [revisionMark],
// and returns it as it then is. After an error it returns the one that it was given.
func (a *Adapter) labelSubscription(
	ctx context.Context, status install.Status, sub *v1alpha1.Subscription,
) (*v1alpha1.Subscription, error) {
	request := status.Decision.Request
	labelled := sub.DeepCopy()
	metav1.SetMetaDataLabel(&labelled.ObjectMeta, request.Owner.ComponentLabel(), "")
	if r := status.Revision; r != nil {
		metav1.SetMetaDataAnnotation(&labelled.ObjectMeta, kube.RevisionAnnotation, revisionMark(request, r.Number))
	}
	if request.Paused || maps.Equal(labelled.Labels, sub.Labels) && maps.Equal(labelled.Annotations, sub.Annotations) {
		return sub, nil
	}

	err := a.Cluster.Patch(ctx, labelled, client.MergeFromWithOptions(sub, client.MergeFromWithOptimisticLock{}))
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return sub, errSubscriptionChanged
	case plan.IsRefusal(err):
		// No install needs either, so a policy against them must not stop one.
		return sub, nil
	case err != nil:
		return sub, fmt.Errorf("cannot label Subscription %s: %w", NameOf(sub), err)
	}
	a.noteWritten(request, labelled)
	return labelled, nil
}

// unlabelInstallPlans takes an install's component label off its InstallPlans, since only the newest has it.
func (a *Adapter) unlabelInstallPlans(ctx context.Context, owner install.Owner) error {
	label := owner.ComponentLabel()
	labelled := kube.MetadataList(installPlanKind)
	if err := a.Cluster.List(ctx, labelled, client.InNamespace(owner.Namespace), client.HasLabels{label}); err != nil {
		return fmt.Errorf("cannot list the InstallPlans: %w", err)
	}
	for i := range labelled.Items {
		installPlan := &labelled.Items[i]
		installPlan.SetGroupVersionKind(installPlanKind)
		patch := client.MergeFrom(installPlan.DeepCopy())
		delete(installPlan.Labels, label)
		if err := a.Cluster.Patch(ctx, installPlan, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("cannot take a label off InstallPlan %s: %w", NameOf(installPlan), err)
		}
	}
	return nil
}
