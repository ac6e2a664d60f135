package customise

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
)

// maxCopied bounds what the copy operations of a JSON patch may add. No object can be much larger.
const maxCopied = 1 << 20

// An edit is the text of a patch, once it has been read.
type edit interface {
	// apply returns the patched object's JSON, or nil if it is to be deleted.
	apply(*objectset.Set, *unstructured.Unstructured) ([]byte, error)
}

// parsePatch also returns the target, which a strategic merge patch may give by its own kind and name.
func parsePatch(patch install.Patch) (edit, install.Target, error) {
	documents, err := yamldoc.Parse("patch", []byte(patch.Patch))
	if err != nil {
		// A fault takes one line.
		return nil, install.Target{}, errors.New(strings.ReplaceAll(err.Error(), "\n  ", "; "))
	}
	if len(documents) == 0 {
		return nil, install.Target{}, errors.New("its patch is empty; write one, or remove the entry")
	}
	if len(documents) > 1 {
		const format = "its patch has %d documents; give each an entry of its own in spec.patches"
		return nil, install.Target{}, fmt.Errorf(format, len(documents))
	}
	data := documents[0].JSON

	switch data[0] {
	case '[':
		operations, err := jsonpatch.DecodePatch(data)
		return jsonPatch{operations}, patch.Target, err
	case '{':
		return parseMergePatch(data, patch.Target)
	default:
		return nil, install.Target{}, errors.New("its patch is neither an object nor a list of operations")
	}
}

// A jsonPatch is as in RFC 6902.
type jsonPatch struct{ operations jsonpatch.Patch }

func (p jsonPatch) apply(_ *objectset.Set, o *unstructured.Unstructured) ([]byte, error) {
	original, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return p.operations.ApplyWithOptions(original, &jsonpatch.ApplyOptions{AccumulatedCopySizeLimit: maxCopied})
}

// A mergePatch is a strategic one for Kubernetes's own kinds. For any other it is as in RFC 7386, as with kubectl.
type mergePatch struct{ fields *unstructured.Unstructured }

func parseMergePatch(data []byte, target install.Target) (edit, install.Target, error) {
	fields := &unstructured.Unstructured{}
	if err := json.Unmarshal(data, &fields.Object); err != nil {
		return nil, install.Target{}, err
	}
	if target == (install.Target{}) && fields.GetKind() != "" {
		target.Group = fields.GroupVersionKind().Group
		target.Kind = fields.GetKind()
		target.Name = regexp.QuoteMeta(fields.GetName())
	}

	// As in Kustomize, these only say what the patch is for.
	delete(fields.Object, "apiVersion")
	delete(fields.Object, "kind")
	fields.SetName("")
	fields.SetNamespace("")
	return mergePatch{fields}, target, nil
}

func (p mergePatch) apply(set *objectset.Set, o *unstructured.Unstructured) ([]byte, error) {
	if p.fields.Object["$patch"] == "delete" {
		return nil, nil
	}
	if err := p.checkContainers(set, o); err != nil {
		return nil, err
	}
	original, err := o.MarshalJSON()
	if err != nil {
		return nil, err
	}
	patch, err := json.Marshal(p.fields.Object)
	if err != nil {
		return nil, err
	}

	if !kube.Scheme().Recognizes(o.GroupVersionKind()) {
		return jsonpatch.MergePatch(original, patch)
	}
	typed, err := kube.Scheme().New(o.GroupVersionKind())
	if err != nil {
		return nil, err
	}
	return strategicpatch.StrategicMergePatch(original, patch, typed)
}

// checkContainers fails if the patch is for a container that a workload lacks, which a merge would take for a new one.
func (p mergePatch) checkContainers(set *objectset.Set, workload *unstructured.Unstructured) error {
	for _, field := range []string{"containers", "initContainers"} {
		pointer := kube.Pointer{"spec", "template", "spec", field}
		shipped, _ := pointer.In(workload.Object).([]any)
		names := sets.New[string]()
		for _, container := range shipped {
			names.Insert(kube.NameOf(container))
		}

		named, _ := pointer.In(p.fields.Object).([]any)
		for _, container := range named {
			name := kube.NameOf(container)
			id := workload.GetName() + "/" + name
			if names.Has(name) {
				set.NotePatched(id)
				continue
			}
			hasImage := kube.Pointer{"image"}.In(container) != nil
			if name != "" && (!hasImage || slices.Contains(set.PatchedBefore, id)) {
				return fmt.Errorf("its %s are [%s], and none is called %s; correct the name, or to add a container, "+
					"give it a new name and an image", field, list(names), name)
			}
		}
	}
	return nil
}
