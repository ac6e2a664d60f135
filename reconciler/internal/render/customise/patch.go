package customise

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/json"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
	"github.com/chandler-dev/chandler/reconciler/internal/render/plain"
)

// Patch applies the patches of a set's settings, in their order.
func Patch(set *objectset.Set) {
	for i, patch := range set.Settings.Patches {
		rule := fmt.Sprintf("spec.patches[%d]", i)
		if err := applyPatch(set, rule, patch); err != nil {
			set.Fail(fmt.Errorf("%s: %w", rule, err))
		}
	}
}

func applyPatch(set *objectset.Set, rule string, patch install.Patch) error {
	change, target, err := parsePatch(patch)
	if err != nil {
		return err
	}
	s, err := newSelector(target)
	if err != nil {
		return err
	}
	objects, err := s.find(set, rule)
	if err != nil {
		return err
	}

	for _, o := range objects {
		if err := patchObject(set, change, o); err != nil {
			return fmt.Errorf("it does not apply to %s of %s: %w", kube.RefOf(o), set.Bundle.Name, err)
		}
	}
	return nil
}

func patchObject(set *objectset.Set, change edit, o *unstructured.Unstructured) error {
	data, err := change.apply(set, o)
	if err != nil {
		return err
	}
	if data == nil && kube.IsRecord(o.GetKind()) {
		return errors.New("that records the install, and cannot be deleted")
	}
	if data == nil {
		set.Remove(o)
		return nil
	}

	patched, err := decodeStrictly(o, data)
	if err != nil {
		return err
	}
	if kube.RefOf(patched) != kube.RefOf(o) {
		return errors.New("a patch cannot change an object's apiVersion, kind, namespace or name")
	}
	if patched.GetKind() == kube.CRD {
		// Other installs of the package then leave the CRD to this one.
		patcher := map[string]string{kube.PatchedInAnnotation: set.Owner.Namespace}
		patched.SetAnnotations(objectset.Merge(patched.GetAnnotations(), patcher))
	}
	set.Replace(o, patched)
	return nil
}

// decodeStrictly reads what a patch has made of an object. In a kind that is known, a misspelt field is an error.
func decodeStrictly(original *unstructured.Unstructured, data []byte) (*unstructured.Unstructured, error) {
	patched := &unstructured.Unstructured{}
	if err := patched.UnmarshalJSON(data); err != nil {
		return nil, err
	}
	kind := original.GroupVersionKind()
	if !kube.Scheme().Recognizes(kind) || patched.GroupVersionKind() != kind {
		return patched, nil
	}

	typed, err := kube.Scheme().New(kind)
	if err != nil {
		return nil, err
	}
	unknownFields, err := json.UnmarshalStrict(data, typed, json.DisallowUnknownFields)
	if err != nil {
		return nil, err
	}
	if len(unknownFields) > 0 {
		return nil, unknownFields[0]
	}
	if secret, isSecret := typed.(*corev1.Secret); isSecret {
		plain.FoldStringData(secret)
	}
	return kube.Unstructured(typed)
}
