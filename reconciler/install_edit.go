package reconciler

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// This file turns an edited copy of a Subscription or an extension into an object that applies only the edit.

// spellOutCleared gives an edited object an empty value for each field that it has lost.
// To leave the field out would not remove it, if somebody else has written it.
func spellOutCleared(edited *unstructured.Unstructured, before, after v1alpha1.SubscriptionSpec) {
	isCleared := map[string]bool{
		"channel":     before.Channel != "" && after.Channel == "",
		"startingCSV": before.StartingCSV != "" && after.StartingCSV == "",
		"version":     before.Version != "" && after.Version == "",
	}
	for field, cleared := range isCleared {
		if cleared {
			// It cannot fail, since the object has passed through its Go type.
			_ = unstructured.SetNestedField(edited.Object, "", "spec", field)
		}
	}
}

// omitOthersFields takes out of an edited object what somebody has set by other means than a file.
// Applying such a field would make it a file's, and the next file that lacks it would remove it.
func (c *Cluster) omitOthersFields(ctx context.Context, edited *unstructured.Unstructured, original requester) error {
	live, err := c.liveWithSpec(ctx, edited)
	if err != nil || live == nil {
		return err
	}
	before, err := kube.Unstructured(original.object())
	if err != nil {
		return err
	}

	ref := kube.RefOf(edited)
	omitUnmanaged(edited.Object, before.Object, fieldsFromFiles(live))
	edited.SetGroupVersionKind(ref.GVK())
	edited.SetNamespace(ref.Namespace)
	edited.SetName(ref.Name)
	return nil
}

// omitUnmanaged removes the fields that are as they were before, and are not among the managed ones.
func omitUnmanaged(edited, before, managed jsonObject) {
	for key, value := range edited {
		valueBefore, wasThere := before[key]
		managedInner, isManaged := managed["f:"+key].(jsonObject)
		if !isManaged && wasThere && reflect.DeepEqual(value, valueBefore) {
			delete(edited, key)
			continue
		}

		inner, isObject := value.(jsonObject)
		isManagedWhole := isManaged && len(managedInner) == 0
		if isObject && !isManagedWhole {
			innerBefore, _ := valueBefore.(jsonObject)
			omitUnmanaged(inner, innerBefore, managedInner)
		}
	}
}
