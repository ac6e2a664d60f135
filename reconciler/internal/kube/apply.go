package kube

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// Unstructured returns a typed object as something to apply: with its kind, and
// without the status and the nulls that its Go type adds.
func Unstructured(typed runtime.Object) (*unstructured.Unstructured, error) {
	gvk, err := apiutil.GVKForObject(typed, Scheme())
	if err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	o := &unstructured.Unstructured{Object: content}
	o.SetGroupVersionKind(gvk)
	delete(o.Object, "status")
	// In a CRD's schema, a null may be a default or one of an enum.
	if gvk.Kind != CRD {
		dropNulls(o.Object)
	}
	return o, err
}

func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			if dropNulls(member); member == nil {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			dropNulls(item)
		}
	}
}

// Apply applies an object on the server's side, and returns the result.
func Apply(ctx context.Context, c client.Client, o *unstructured.Unstructured, manager string, options ...client.PatchOption) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(o.Object)
	if err != nil {
		return nil, err
	}
	applied := RefOf(o).Object()
	return applied, c.Patch(ctx, applied, client.RawPatch(types.ApplyPatchType, data), append(options, client.FieldOwner(manager), client.ForceOwnership)...)
}

// Get returns an object, or nil if there is none.
func Get(ctx context.Context, c client.Reader, ref Ref) (*unstructured.Unstructured, error) {
	o := ref.Object()
	if err := c.Get(ctx, ref.Key(), o); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return o, nil
}

// As converts an object that the API server has accepted to its Go type.
func As[T any](o *unstructured.Unstructured) *T {
	typed := new(T)
	// The server has checked it against the same type.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed)
	return typed
}

// PatchStatus writes what has changed in an object's status, if anything has.
func PatchStatus(ctx context.Context, c client.Client, before, after client.Object) error {
	data, err := client.MergeFrom(before).Data(after)
	if err != nil || string(data) == "{}" {
		return err
	}
	// A patch made against a stale copy could leave fields of the newer one behind.
	return client.IgnoreNotFound(c.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}
