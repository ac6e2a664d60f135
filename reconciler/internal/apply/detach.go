package apply

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Detach lets a revision's objects outlast its anchor, and marks them with the bundle that they are from.
// It changes only metadata, so what somebody has edited stays edited.
func (a *Applier) Detach(ctx context.Context, r *revision.Revision, refs []kube.Ref) error {
	for _, ref := range refs {
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return a.detachObject(ctx, r, ref) })
		if err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
	}
	return nil
}

func (a *Applier) detachObject(ctx context.Context, r *revision.Revision, ref kube.Ref) error {
	live, err := kube.GetMetadata(ctx, a.cluster, ref)
	if err != nil {
		return err
	}
	if live == nil || install.LabelledOwner(live) != r.Owner {
		return nil
	}

	patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
	metav1.SetMetaDataAnnotation(&live.ObjectMeta, kube.DetachedAnnotation, r.Bundle.Name)
	live.OwnerReferences = slices.DeleteFunc(live.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return owner.Kind == revision.AnchorKind.Kind
	})
	if revision.IsAnchor(ref) {
		// The anchor may own more than the revision lists, such as what OLM made. With
		// this finalizer, Kubernetes keeps all of that when the anchor's CRD is deleted.
		controllerutil.AddFinalizer(live, metav1.FinalizerOrphanDependents)
	}
	return a.cluster.Patch(ctx, live, patch, client.FieldOwner("chandler-detach"))
}

// reattach takes the marks of [Applier.Detach] off an object that has been applied again.
func reattach(ctx context.Context, actor client.Client, applied *unstructured.Unstructured) error {
	annotations := applied.GetAnnotations()
	if annotations[kube.DetachedAnnotation] == "" {
		return nil
	}
	patch := client.MergeFromWithOptions(applied.DeepCopy(), client.MergeFromWithOptimisticLock{})
	delete(annotations, kube.DetachedAnnotation)
	applied.SetAnnotations(annotations)
	controllerutil.RemoveFinalizer(applied, metav1.FinalizerOrphanDependents)
	return actor.Patch(ctx, applied, patch)
}
