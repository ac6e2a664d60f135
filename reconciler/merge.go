package reconciler

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
)

// This file works out what a spec becomes when a file is applied, for the plan and for the write alike.
// A field that the file lacks goes if an earlier file brought it, and stays if somebody set it by other means.

// fileManagers are the field managers of the commands that apply a whole file.
var fileManagers = []string{applyManager, "kubectl", "kubectl-client-side-apply", "kubectl-create"}

// A jsonObject is part of a spec of any kind, or of the managed fields that describe one.
type jsonObject = map[string]any

// merged returns a live object as it is once a file's is applied, and whether it loses any field by that.
func merged(live, written *unstructured.Unstructured) (result *unstructured.Unstructured, losesFields bool) {
	result = live.DeepCopy()
	spec, _ := result.Object["spec"].(jsonObject)
	writtenSpec, _ := runtime.DeepCopyJSONValue(written.Object["spec"]).(jsonObject)
	if spec == nil {
		spec = jsonObject{}
	}

	managedSpec, _ := fieldsFromFiles(live)["f:spec"].(jsonObject)
	losesFields = dropOmitted(spec, managedSpec, writtenSpec)
	mergeInto(spec, writtenSpec, false)
	result.Object["spec"] = spec
	return result, losesFields
}

// fieldsFromFiles returns the managed fields of all [fileManagers] together.
func fieldsFromFiles(live *unstructured.Unstructured) jsonObject {
	all := jsonObject{}
	for _, entry := range live.GetManagedFields() {
		if !slices.Contains(fileManagers, entry.Manager) || entry.FieldsV1 == nil {
			continue
		}
		var fields jsonObject
		// The API server has written this JSON.
		_ = json.NewDecoder(entry.FieldsV1.GetRawReader()).Decode(&fields)
		mergeInto(all, fields, false)
	}
	return all
}

// dropOmitted removes the managed fields that written lacks, and reports whether there were any.
func dropOmitted(live, managed, written jsonObject) bool {
	dropped := false
	for element, below := range managed {
		key, isField := strings.CutPrefix(element, "f:")
		value, isLive := live[key]
		if !isField || !isLive {
			continue
		}
		_, isWritten := written[key]
		inner, isObject := value.(jsonObject)
		managedInner, _ := below.(jsonObject)
		writtenInner, _ := written[key].(jsonObject)

		// An object of which single fields are managed goes only with the last of them.
		hasManagedFields := isObject && len(managedInner) > 0
		if hasManagedFields {
			dropped = dropOmitted(inner, managedInner, writtenInner) || dropped
		}
		if !isWritten && (!hasManagedFields || len(inner) == 0) {
			delete(live, key)
			dropped = true
		}
	}
	return dropped
}

// mergeInto takes a null for a deletion, except in a chart's values, where it is one of them.
func mergeInto(live, written jsonObject, areValues bool) {
	for key, value := range written {
		inner, isObject := live[key].(jsonObject)
		writtenInner, isWrittenObject := value.(jsonObject)
		switch {
		case value == nil && !areValues:
			delete(live, key)
		case isObject && isWrittenObject:
			mergeInto(inner, writtenInner, areValues || key == "values")
		default:
			live[key] = value
		}
	}
}

// asApplied returns the files with each spec as applying them would leave it.
func (c *Cluster) asApplied(ctx context.Context, declared *Declared) (*Declared, error) {
	applied := *declared
	applied.Subscriptions = slices.Clone(declared.Subscriptions)
	applied.CatalogSources = slices.Clone(declared.CatalogSources)
	applied.ClusterExtensions = slices.Clone(declared.ClusterExtensions)
	applied.ClusterCatalogs = slices.Clone(declared.ClusterCatalogs)
	applied.groups = slices.Clone(declared.groups)

	for _, o := range declared.objects {
		live, err := c.liveWithSpec(ctx, o)
		if err != nil {
			return nil, err
		}
		if live == nil {
			continue
		}
		result, _ := merged(live, o)
		switch o.GetKind() {
		case olm.SubscriptionKind:
			named(applied.Subscriptions, o).Spec = kube.As[v1alpha1.Subscription](result).Spec
		case olm.CatalogSourceKind:
			named(applied.CatalogSources, o).Spec = kube.As[v1alpha1.CatalogSource](result).Spec
		case apiv1.ClusterExtensionKind:
			named(applied.ClusterExtensions, o).Spec = kube.As[apiv1.ClusterExtension](result).Spec
		case apiv1.ClusterCatalogKind:
			written := named(applied.ClusterCatalogs, o)
			written.Spec = kube.As[apiv1.ClusterCatalog](result).Spec
			written.Labels = labels.Merge(live.GetLabels(), written.Labels)
		case olmv1.OperatorGroupKind:
			named(applied.groups, o).Spec = kube.As[olmv1.OperatorGroup](result).Spec
		}
	}
	return &applied, nil
}

// named returns the item that stands for an object. If a program has taken that out of the list, it is a spare one.
func named[T any, P olmv0.Object[T]](list []T, o *unstructured.Unstructured) P {
	for i := range list {
		if client.ObjectKeyFromObject(P(&list[i])) == client.ObjectKeyFromObject(o) {
			return &list[i]
		}
	}
	return new(T)
}

// liveWithSpec returns nil for a namespace, and for an object that is new or that the user may not read.
func (c *Cluster) liveWithSpec(ctx context.Context, o *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if o.GetKind() == namespaceKind.Kind {
		return nil, nil
	}
	live, err := kube.Get(ctx, c.cluster, kube.RefOf(o))
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", kube.RefOf(o), err)
	}
	return live, nil
}

// applyObject writes one object of the files.
func (c *Cluster) applyObject(ctx context.Context, o *unstructured.Unstructured) error {
	// Server-side apply would leave what kubectl has written. The spec changes in one step, so it gives one revision.
	dropFields := func() error {
		live, err := c.liveWithSpec(ctx, o)
		if err != nil || live == nil {
			return err
		}
		result, losesFields := merged(live, o)
		if !losesFields {
			return nil
		}
		// A merge patch cannot write a null.
		patch, err := json.Marshal([]jsonObject{
			{"op": "replace", "path": "/metadata/resourceVersion", "value": live.GetResourceVersion()},
			{"op": "replace", "path": "/spec", "value": result.Object["spec"]},
		})
		if err != nil {
			return err
		}
		replacement := client.RawPatch(types.JSONPatchType, patch)
		return c.cluster.Patch(ctx, result, replacement, client.FieldOwner(applyManager))
	}
	if err := retry.RetryOnConflict(retry.DefaultBackoff, dropFields); err != nil {
		return err
	}
	_, err := kube.Apply(ctx, c.cluster, o, applyManager)
	return err
}
