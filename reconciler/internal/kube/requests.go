package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// IsAbsent reports whether an error says that an object, or its whole kind, does not exist.
func IsAbsent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }

// Get returns an object, or nil if there is none or the cluster lacks its kind.
func Get(ctx context.Context, c client.Reader, ref Ref) (*unstructured.Unstructured, error) {
	o := ref.Object()
	err := c.Get(ctx, ref.Key(), o)
	if IsAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return o, nil
}

// GetMetadata is [Get] for the metadata alone.
func GetMetadata(ctx context.Context, c client.Reader, ref Ref) (*metav1.PartialObjectMetadata, error) {
	o := Metadata(ref.GVK())
	err := c.Get(ctx, ref.Key(), o)
	if IsAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return o, nil
}

// List reads a list, which is empty if the cluster lacks the kind.
func List(ctx context.Context, c client.Reader, list client.ObjectList, options ...client.ListOption) error {
	err := c.List(ctx, list, options...)
	if meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

// EachPod visits the pods that some options select, and holds only a page of them at a time.
func EachPod(ctx context.Context, c client.Reader, visit func(*corev1.Pod), options ...client.ListOption) error {
	const pageSize = 500
	page := &client.ListOptions{Limit: pageSize}
	page.ApplyOptions(options)
	for {
		var pods corev1.PodList
		if err := c.List(ctx, &pods, page); err != nil {
			return fmt.Errorf("cannot list the pods: %w", err)
		}
		for i := range pods.Items {
			visit(&pods.Items[i])
		}
		page.Continue = pods.Continue
		if page.Continue == "" {
			return nil
		}
	}
}

// Apply applies an object on the server's side, and returns the result.
func Apply(
	ctx context.Context, c client.Client, o *unstructured.Unstructured, manager string, options ...client.PatchOption,
) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(o.Object)
	if err != nil {
		return nil, err
	}
	result := RefOf(o).Object()
	options = append(options, client.FieldOwner(manager), client.ForceOwnership)
	if err := c.Patch(ctx, result, client.RawPatch(types.ApplyPatchType, data), options...); err != nil {
		return nil, err
	}
	return result, nil
}

// Delete deletes an object, if it exists, and leaves its dependents to the garbage collector.
func Delete(ctx context.Context, c client.Client, ref Ref) error {
	err := c.Delete(ctx, ref.Object(), client.PropagationPolicy(metav1.DeletePropagationBackground))
	if IsAbsent(err) {
		return nil
	}
	return err
}

// PatchStatus writes what has changed in an object's status, if anything has, and leaves the result in after.
// It fails with a conflict if before is out of date, since such a patch could leave newer fields behind.
func PatchStatus(ctx context.Context, c client.Client, before, after client.Object) error {
	changes, err := client.MergeFrom(before).Data(after)
	if err != nil {
		return err
	}
	if string(changes) == "{}" {
		return nil
	}
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	return client.IgnoreNotFound(c.Status().Patch(ctx, after, patch))
}

// WasRemovedSince reports whether a CRD has been deleted since a time, which takes all its objects along.
func WasRemovedSince(ctx context.Context, c client.Reader, crdName string, since time.Time) (bool, error) {
	definition, err := GetMetadata(ctx, c, CRDRef(crdName))
	if err != nil {
		return false, err
	}
	return definition == nil || definition.DeletionTimestamp != nil || definition.CreationTimestamp.After(since), nil
}
