package olmv0

import (
	"context"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
)

// Label gives a request's object its install's component label and its [revisionMark],
// and returns it as it then is. After an error it returns the one that it was given.
func Label[T client.Object](ctx context.Context, c client.Client, status install.Status, o T) (T, error) {
	request := status.Decision.Request
	labelled := o.DeepCopyObject().(T)
	labelled.SetLabels(labels.Merge(o.GetLabels(), labels.Set{request.Owner.ComponentLabel(): ""}))
	if r := status.Revision; r != nil {
		mark := labels.Set{kube.RevisionAnnotation: revisionMark(request, r.Number)}
		labelled.SetAnnotations(labels.Merge(o.GetAnnotations(), mark))
	}
	sameLabels := maps.Equal(labelled.GetLabels(), o.GetLabels())
	if request.Paused || sameLabels && maps.Equal(labelled.GetAnnotations(), o.GetAnnotations()) {
		return o, nil
	}

	err := c.Patch(ctx, labelled, client.MergeFromWithOptions(o, client.MergeFromWithOptimisticLock{}))
	switch {
	case apierrors.IsConflict(err) || apierrors.IsNotFound(err):
		return o, ErrRequestChanged
	case plan.IsRefusal(err):
		// No install needs either, so a policy against them must not stop one.
		return o, nil
	case err != nil:
		return o, fmt.Errorf("cannot label %s %s: %w", request.Object.Kind, request.Name(), err)
	}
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
