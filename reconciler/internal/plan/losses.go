package plan

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// losses holds the paths of the fields that an object loses. It holds no values, since those may be secret.
type losses struct{ overwritten, removed []string }

// describeLosses names each field of an object that does not outlast its adoption.
func describeLosses(before, after *unstructured.Unstructured) []string {
	var found losses
	found.compareMaps("", before.Object, after.Object)

	isBookkeeping := func(path string) bool {
		isDescribedElsewhere := before.GetKind() == kube.CRD && strings.HasPrefix(path, "spec.versions")
		return isDescribedElsewhere || path == "metadata.ownerReferences"
	}
	var cautions []string
	if paths := slices.DeleteFunc(found.overwritten, isBookkeeping); len(paths) > 0 {
		cautions = append(cautions, "overwrites "+strings.Join(paths, ", "))
	}
	if paths := slices.DeleteFunc(found.removed, isBookkeeping); len(paths) > 0 {
		cautions = append(cautions, "removes "+strings.Join(paths, ", "))
	}
	return cautions
}

func (l *losses) compareMaps(path string, before, after map[string]any) {
	for _, key := range slices.Sorted(maps.Keys(before)) {
		l.compare(strings.TrimPrefix(path+"."+key, "."), before[key], after[key])
	}
}

func (l *losses) compare(path string, before, after any) {
	if equality.Semantic.DeepEqual(before, after) {
		return
	}
	if after == nil {
		l.removed = append(l.removed, path)
		return
	}

	oldFields, wasObject := before.(map[string]any)
	newFields, isObject := after.(map[string]any)
	if wasObject && isObject {
		l.compareMaps(path, oldFields, newFields)
		return
	}
	oldItems, wasList := before.([]any)
	newItems, isList := after.([]any)
	if wasList && isList {
		l.compareLists(path, oldItems, newItems)
		return
	}
	l.overwritten = append(l.overwritten, path)
}

// compareLists goes into the items that have names, such as containers. Any other item is kept whole or not at all.
func (l *losses) compareLists(path string, before, after []any) {
	isOverwritten := false
	for _, item := range before {
		if slices.ContainsFunc(after, func(other any) bool { return equality.Semantic.DeepEqual(item, other) }) {
			continue
		}
		name := kube.NameOf(item)
		if name == "" || path == "metadata.ownerReferences" {
			isOverwritten = true
			continue
		}
		var successor any
		if i := slices.IndexFunc(after, func(other any) bool { return kube.NameOf(other) == name }); i >= 0 {
			successor = after[i]
		}
		l.compare(path+"["+name+"]", item, successor)
	}
	if isOverwritten {
		l.overwritten = append(l.overwritten, path)
	}
}
