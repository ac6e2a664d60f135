package change

import (
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A KindScope reports whether a cluster serves a kind, and whether that is namespaced.
type KindScope func(schema.GroupVersionKind) (served, namespaced bool, err error)

// After returns the scope as it will be once some objects are applied, with the kinds that their CRDs define.
func (s KindScope) After(objects []*unstructured.Unstructured) KindScope {
	return func(kind schema.GroupVersionKind) (served, namespaced bool, err error) {
		for _, o := range objects {
			if !definesKind(o, kind.GroupKind()) {
				continue
			}
			crd := kube.As[apiextensionsv1.CustomResourceDefinition](o)
			if apihelpers.HasServedCRDVersion(crd, kind.Version) {
				return true, crd.Spec.Scope == apiextensionsv1.NamespaceScoped, nil
			}
		}
		return s(kind)
	}
}

// definesKind reads two fields only, since a whole CRD is slow to convert.
func definesKind(o *unstructured.Unstructured, kind schema.GroupKind) bool {
	if o.GetKind() != kube.CRD {
		return false
	}
	group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
	name, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
	return group == kind.Group && name == kind.Kind
}
