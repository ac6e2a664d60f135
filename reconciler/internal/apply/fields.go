package apply

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// installers are the field managers of the tools that install things. Others, such as an autoscaler, keep their fields.
var installers = []string{
	"kubectl", "kubectl-client-side-apply", "kubectl-create", "before-first-apply", "helm", "olm", "catalog",
	"operator-controller",
}

// podSpec is released whole. An installer also owns the defaults in it,
// such as a probe's scheme, which would outlast the probe and be invalid alone.
var podSpec = fieldpath.NewSet(fieldpath.MakePathOrDie("spec", "template", "spec"))

// takeOverFields makes a manager the only owner of the fields that it has just applied, where some former managers own
// them too, so that a later version can remove them. It changes no value, so a plan need not foresee it, and every
// field that the manager does not set stays. It sends no request unless there is something to take.
func takeOverFields(
	ctx context.Context, actor client.Client, applied *unstructured.Unstructured, manager string, former []string,
) error {
	entries := applied.GetManagedFields()
	isOurs := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply
	}
	isFormer := func(entry metav1.ManagedFieldsEntry) bool {
		return slices.Contains(former, entry.Manager) && entry.Subresource == "" && !isOurs(entry)
	}
	own := slices.IndexFunc(entries, isOurs)
	if own < 0 || !slices.ContainsFunc(entries, isFormer) {
		return nil
	}
	ours, err := fieldsOf(entries[own])
	if err != nil {
		return err
	}

	tookAny := false
	for i, entry := range entries {
		if !isFormer(entry) {
			continue
		}
		theirs, err := fieldsOf(entry)
		if err != nil {
			return err
		}
		left := theirs.Difference(ours).RecursiveDifference(podSpec)
		text, err := left.ToJSON()
		if err != nil {
			return err
		}
		// The API server drops an entry that has no fields left.
		entries[i].FieldsV1 = metav1.NewFieldsV1(string(text))
		tookAny = tookAny || left.Size() < theirs.Size()
	}
	if !tookAny {
		return nil
	}

	patch := client.MergeFromWithOptions(applied.DeepCopy(), client.MergeFromWithOptimisticLock{})
	applied.SetManagedFields(entries)
	return actor.Patch(ctx, applied, patch, client.FieldOwner(manager))
}

func fieldsOf(entry metav1.ManagedFieldsEntry) (*fieldpath.Set, error) {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 == nil {
		return fields, nil
	}
	if err := fields.FromJSON(entry.FieldsV1.GetRawReader()); err != nil {
		return nil, fmt.Errorf("cannot read the fields of the manager %s: %w", entry.Manager, err)
	}
	return fields, nil
}
