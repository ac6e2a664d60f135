package plan

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/internal/format/yamlout"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// withoutBookkeeping returns an object without what the API server keeps for itself. For nil it returns an empty one.
func withoutBookkeeping(o *unstructured.Unstructured) *unstructured.Unstructured {
	if o == nil {
		return &unstructured.Unstructured{}
	}
	stripped := &unstructured.Unstructured{Object: maps.Clone(o.Object)}
	delete(stripped.Object, "status")
	delete(stripped.Object, "metadata")
	stripped.SetName(o.GetName())
	stripped.SetLabels(o.GetLabels())
	stripped.SetAnnotations(o.GetAnnotations())
	stripped.SetOwnerReferences(o.GetOwnerReferences())
	return stripped
}

// Differs reports whether two states of an object differ in more than the API server's bookkeeping.
func Differs(a, b *unstructured.Unstructured) bool {
	return !equality.Semantic.DeepEqual(withoutBookkeeping(a).Object, withoutBookkeeping(b).Object)
}

// diff returns a unified diff of two objects' YAML. It masks a Secret's values, in the objects too.
func diff(before, after *unstructured.Unstructured) string {
	if after.GetKind() == "Secret" {
		oldData := kube.As[corev1.Secret](before).Data
		newData := kube.As[corev1.Secret](after).Data
		mask(before, oldData, newData, "(old value)")
		mask(after, newData, oldData, "(new value)")
	}
	return must.Get(difflib.GetUnifiedDiffString(difflib.UnifiedDiff{
		A:       yamlLines(before),
		B:       yamlLines(after),
		Context: 2,
	}))
}

func yamlLines(o *unstructured.Unstructured) []string {
	if o.Object == nil {
		return nil
	}
	// What came from JSON marshals.
	text, _ := yamlout.Marshal(o.Object)
	return slices.Collect(strings.Lines(string(text)))
}

// mask hides a Secret's values, and marks those that the other side of the diff does not share.
func mask(secret *unstructured.Unstructured, data, otherData map[string][]byte, changed string) {
	if secret.Object == nil {
		return
	}
	masked := map[string]string{}
	for key, value := range data {
		if bytes.Equal(value, otherData[key]) {
			masked[key] = "(hidden)"
		} else {
			masked[key] = changed
		}
	}
	secret.Object["data"] = masked
	// kubectl keeps a copy of the values here.
	unstructured.RemoveNestedField(secret.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
}
