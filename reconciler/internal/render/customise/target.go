// Package customise applies a request's patches to the rendered objects of any format, and finds the fields that
// it wants left alone. What does not fit the bundle is a fault, so that nothing the user wrote is dropped in silence.
package customise

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
)

// maxListed is how many names a message offers.
const maxListed = 12

// A selector is a target that has been parsed.
type selector struct {
	install.Target
	name   *regexp.Regexp
	labels labels.Selector
}

func newSelector(target install.Target) (selector, error) {
	if target == (install.Target{}) {
		return selector{}, errors.New("it has no target; set target.kind, target.name or target.labelSelector")
	}
	s := selector{Target: target}
	var err error
	s.name, err = regexp.Compile("^(?:" + target.Name + ")$")
	if err != nil {
		return selector{}, fmt.Errorf("target.name is no regular expression: %w", err)
	}
	s.labels, err = labels.Parse(target.LabelSelector)
	if err != nil {
		return selector{}, fmt.Errorf("target.labelSelector cannot be read: %w", err)
	}
	return s, nil
}

func (s selector) matchesKind(kind schema.GroupVersionKind) bool {
	return (s.Group == "" || s.Group == kind.Group) && (s.Kind == "" || s.Kind == kind.Kind)
}

func (s selector) matches(o *unstructured.Unstructured) bool {
	// These only record the install, and have the labels of all the rest.
	if s.Kind == "" && kube.IsRecord(o.GetKind()) {
		return false
	}
	return s.matchesKind(o.GroupVersionKind()) &&
		(s.Name == "" || s.name.MatchString(o.GetName())) &&
		s.labels.Matches(labels.Set(o.GetLabels()))
}

// find returns the objects that match. To find none is an error, unless the object may only be still to come.
func (s selector) find(set *objectset.Set, rule string) ([]*unstructured.Unstructured, error) {
	var found []*unstructured.Unstructured
	for _, o := range set.Objects() {
		if s.matches(o) {
			found = append(found, o)
		}
	}

	switch {
	case found != nil:
		return found, nil
	case s.Kind != "" && slices.ContainsFunc(set.Skipped(), s.matchesKind):
		return nil, nil
	case set.Partial:
		set.Notef("%s matches nothing that was taken over, so it counts from the first upgrade", rule)
		return nil, nil
	default:
		return nil, fmt.Errorf("it matches no object of %s, which has %s; correct its target, or remove it",
			set.Bundle.Name, s.alternatives(set.Objects()))
	}
}

// alternatives names the objects of the selector's kind or, if there are none, the kinds that there are.
func (s selector) alternatives(objects []*unstructured.Unstructured) string {
	names := sets.New[string]()
	kinds := sets.New[string]()
	for _, o := range objects {
		kinds.Insert(o.GetKind())
		if o.GetKind() == s.Kind {
			names.Insert(o.GetName())
		}
	}
	if names.Len() > 0 {
		return "the " + s.Kind + " " + list(names)
	}
	return "the kinds " + list(kinds)
}

func list(names sets.Set[string]) string {
	sorted := sets.List(names)
	if len(sorted) > maxListed {
		sorted = append(sorted[:maxListed], "and more")
	}
	return strings.Join(sorted, ", ")
}
