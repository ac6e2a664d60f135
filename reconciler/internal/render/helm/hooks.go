package helm

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
)

const (
	weightAnnotation       = "helm.sh/hook-weight"
	deletePolicyAnnotation = "helm.sh/hook-delete-policy"
)

func isHook(o *unstructured.Unstructured) bool {
	_, has := o.GetAnnotations()[kube.HookAnnotation]
	return has
}

func listIn(o *unstructured.Unstructured, annotation string) []string {
	var words []string
	for word := range strings.SplitSeq(o.GetAnnotations()[annotation], ",") {
		if word = strings.ToLower(strings.TrimSpace(word)); word != "" {
			words = append(words, word)
		}
	}
	return words
}

// phasesOf returns none for a test. As in Helm, one unknown event drops the whole hook.
func phasesOf(hook *unstructured.Unstructured) []install.Phase {
	var phases []install.Phase
	for _, word := range listIn(hook, kube.HookAnnotation) {
		switch phase := install.Phase(word); {
		case phase.IsKnown():
			phases = append(phases, phase)
		case word != "test" && word != "test-success":
			return nil
		}
	}
	return phases
}

// prepareHook makes a hook one that can be found again after a restart, so that it runs only once.
func prepareHook(set *objectset.Set, hook *unstructured.Unstructured) {
	unstructured.RemoveNestedField(hook.Object, "spec", "ttlSecondsAfterFinished")
	if prefix := hook.GetGenerateName(); hook.GetName() == "" && prefix != "" {
		hook.SetName(kube.Name(prefix, set.Owner.String(), hook.GetAnnotations()[kube.HookAnnotation]))
		hook.SetGenerateName("")
	}
}

// SeparateHooks takes a chart's hooks out of its objects, and puts them in the order in which they run.
func SeparateHooks(set *objectset.Set) {
	var objects []*unstructured.Unstructured
	for _, o := range slices.Clone(set.Objects()) {
		// A CRD has Chandler's rules, wherever a chart has it. A hook's could delete it, with all its data.
		if isHook(o) && o.GetKind() != kube.CRD {
			objects = append(objects, o)
			set.Remove(o)
		}
	}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(weightOf(a), weightOf(b)), cmp.Compare(a.GetName(), b.GetName()))
	})

	for _, o := range objects {
		policies := listIn(o, deletePolicyAnnotation)
		set.AddHook(o, install.Hook{
			Ref:             kube.RefOf(o),
			Phases:          phasesOf(o),
			DeleteBefore:    policies == nil || slices.Contains(policies, "before-hook-creation"),
			DeleteOnSuccess: slices.Contains(policies, "hook-succeeded"),
			DeleteOnFailure: slices.Contains(policies, "hook-failed"),
		})
	}
}

// weightOf takes one that is no number for zero, as Helm does.
func weightOf(hook *unstructured.Unstructured) int {
	weight, _ := strconv.Atoi(hook.GetAnnotations()[weightAnnotation])
	return weight
}
