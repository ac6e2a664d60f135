package plan

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// KeepIgnored returns what to apply so that an object's ignored fields stay as they are live. Leaving
// them out would not do, since the API server removes a field that its only owner no longer applies.
func KeepIgnored(ignored install.Ignored, desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	kept := desired.DeepCopy()
	edited := live.DeepCopy()
	for _, pointer := range ignored.Paths {
		pointer.Copy(kept.Object, edited.Object)
	}
	for _, pointer := range ignored.New {
		if pointer.In(live.Object) == nil {
			pointer.Copy(kept.Object, desired.Object)
		}
	}
	return kept
}

// describeIgnored names the ignored fields that are not as the bundle has them.
func describeIgnored(ignored install.Ignored, desired, kept *unstructured.Unstructured) []string {
	var details []string
	for _, pointer := range ignored.Paths {
		if !equality.Semantic.DeepEqual(pointer.In(desired.Object), pointer.In(kept.Object)) {
			details = append(details, "leaves "+pointer.String()+" as it is")
		}
	}
	return details
}

// WithNewFields returns the ignored fields of some objects, marked where the objects before did not have them.
func WithNewFields(all []install.Ignored, objects, before []*unstructured.Unstructured) []install.Ignored {
	marked := slices.Clone(all)
	for i, ignored := range all {
		now := contentOf(objects, ignored.Ref)
		then := contentOf(before, ignored.Ref)
		marked[i].New = nil
		for _, pointer := range ignored.Paths {
			marked[i].New = append(marked[i].New, newFields(pointer, pointer.In(then), pointer.In(now))...)
		}
	}
	return marked
}

// contentOf returns nil if the object is not among them.
func contentOf(objects []*unstructured.Unstructured, ref kube.Ref) map[string]any {
	for _, o := range objects {
		if kube.IsSame(ref, kube.RefOf(o)) {
			return o.Object
		}
	}
	return nil
}

// newFields returns those that a value has gained. It does not go into lists, which are left as a whole.
func newFields(at kube.Pointer, then, now any) []kube.Pointer {
	fields, isObject := now.(map[string]any)
	if !isObject {
		if then == nil && now != nil {
			return []kube.Pointer{at}
		}
		return nil
	}

	oldFields, _ := then.(map[string]any)
	var found []kube.Pointer
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		found = append(found, newFields(slices.Concat(at, kube.Pointer{key}), oldFields[key], fields[key])...)
	}
	return found
}
