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
	definitions := map[schema.GroupKind][]*unstructured.Unstructured{}
	for _, o := range objects {
		if o.GetKind() == kube.CRD {
			kind := kindDefinedBy(o)
			definitions[kind] = append(definitions[kind], o)
		}
	}
	if len(definitions) == 0 {
		return s
	}

	return func(kind schema.GroupVersionKind) (served, namespaced bool, err error) {
		for _, o := range definitions[kind.GroupKind()] {
			crd := kube.As[apiextensionsv1.CustomResourceDefinition](o)
			if apihelpers.HasServedCRDVersion(crd, kind.Version) {
				return true, crd.Spec.Scope == apiextensionsv1.NamespaceScoped, nil
			}
		}
		return s(kind)
	}
}

// kindDefinedBy reads two fields only, since a whole CRD is slow to convert.
func kindDefinedBy(o *unstructured.Unstructured) schema.GroupKind {
	group, _, _ := unstructured.NestedString(o.Object, "spec", "group")
	name, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
	return schema.GroupKind{Group: group, Kind: name}
}
