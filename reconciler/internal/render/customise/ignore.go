package customise

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
)

// Ignore notes in a set which fields of which objects its settings want left alone.
func Ignore(set *objectset.Set) {
	for i, ignore := range set.Settings.Ignore {
		rule := fmt.Sprintf("spec.ignore[%d]", i)
		if err := addIgnored(set, rule, ignore); err != nil {
			set.Fail(fmt.Errorf("%s: %w", rule, err))
		}
	}
}

func addIgnored(set *objectset.Set, rule string, ignore install.Ignore) error {
	if len(ignore.Paths) == 0 {
		return errors.New("it has no paths; list some, such as /data/key")
	}
	s, err := newSelector(ignore.Target)
	if err != nil {
		return err
	}
	objects, err := s.find(set, rule)
	if err != nil {
		return err
	}

	for _, path := range ignore.Paths {
		pointer, err := parseIgnorable(path)
		if err != nil {
			return fmt.Errorf("the path %q is refused: %w", path, err)
		}
		for _, o := range objects {
			set.Ignore(kube.RefOf(o), pointer.ByName(o.Object))
		}

		// That is no fault, since a later version may bring it. But it may be misspelt.
		hasField := func(o *unstructured.Unstructured) bool { return pointer.In(o.Object) != nil }
		if objects != nil && !slices.ContainsFunc(objects, hasField) {
			set.Notef("%s names %s, which %s does not set", rule, path, set.Bundle.Name)
		}
	}
	return nil
}

// parseIgnorable refuses the fields by which Chandler knows an object.
func parseIgnorable(path string) (kube.Pointer, error) {
	pointer, err := kube.ParsePointer(path)
	if err != nil {
		return nil, err
	}
	switch pointer[0] {
	case "", "apiVersion", "kind", "status":
		return nil, errors.New("name a field of the object's content, such as /spec/replicas")
	case "stringData":
		return nil, errors.New("the API server keeps a Secret's values in /data; name them there")
	case "metadata":
		isEntry := len(pointer) == 3 && (pointer[1] == "labels" || pointer[1] == "annotations")
		if !isEntry || strings.HasPrefix(pointer[2], kube.Prefix) {
			return nil, errors.New("in the metadata, name one label or annotation that is not Chandler's, " +
				"and write a slash in its key as ~1")
		}
	}
	return pointer, nil
}
