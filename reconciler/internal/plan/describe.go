package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// content returns an object without what the API server keeps for itself. A missing object has none.
func content(o *unstructured.Unstructured) *unstructured.Unstructured {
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
	return !equality.Semantic.DeepEqual(content(a).Object, content(b).Object)
}

func (m *making) describe(step *Step, live, result *unstructured.Unstructured) {
	if step.Action == Update && !Differs(live, result) {
		step.Action = Unchanged
		return
	}
	before, after := content(live), content(result)
	if step.Action == Update && differsOnlyInOwner(before, after) {
		step.Details = append(step.Details, "only its owner reference changes")
	}
	switch step.Kind {
	case "Role", "ClusterRole":
		step.Cautions = newAccess(kube.As[rbacv1.Role](before).Rules, kube.As[rbacv1.Role](after).Rules)
	case "RoleBinding", "ClusterRoleBinding":
		old, binding := kube.As[rbacv1.RoleBinding](before), kube.As[rbacv1.RoleBinding](after)
		ours := m.next.Claims(kube.Ref{APIVersion: step.APIVersion, Kind: binding.RoleRef.Kind, Name: binding.RoleRef.Name, Namespace: map[string]string{"Role": step.Namespace}[binding.RoleRef.Kind]})
		if live == nil && !ours || live != nil && (old.RoleRef != binding.RoleRef || !slices.Equal(old.Subjects, binding.Subjects)) {
			step.Cautions = []string{"new access: the role " + binding.RoleRef.Name}
		}
	case kube.CRD:
		if live != nil {
			step.Cautions = describeCRD(kube.As[crd](before), kube.As[crd](after))
		}
	case kube.Deployment:
		if live != nil {
			step.Details = append(step.Details, describePods(kube.As[appsv1.Deployment](before).Spec.Template, kube.As[appsv1.Deployment](after).Spec.Template)...)
		}
	}
	if m.Diffs {
		step.Diff = diff(before, after)
	}
}

func differsOnlyInOwner(before, after *unstructured.Unstructured) bool {
	moved := content(before)
	moved.SetOwnerReferences(after.GetOwnerReferences())
	return !Differs(moved, after)
}

func describePods(before, after corev1.PodTemplateSpec) (details []string) {
	for _, c := range after.Spec.Containers {
		if !slices.ContainsFunc(before.Spec.Containers, func(old corev1.Container) bool { return old.Image == c.Image }) {
			details = append(details, "new image "+c.Image)
		}
	}
	if !equality.Semantic.DeepEqual(before, after) {
		details = append(details, "restarts its pods")
	}
	return details
}

// newAccess lists what the new rules allow and the old did not, by their verbs.
func newAccess(before, after []rbacv1.PolicyRule) (cautions []string) {
	has := func(list []string, item string) bool {
		return slices.Contains(list, item) || slices.Contains(list, "*")
	}
	byVerbs := map[string][]string{}
	for _, rule := range after {
		// A ClusterServiceVersion's own condition changes its name with each version.
		if slices.Equal(rule.Resources, []string{"operatorconditions"}) && len(rule.ResourceNames) == 1 {
			continue
		}
		for _, group := range append(rule.APIGroups, make([]string, min(1, len(rule.NonResourceURLs)))...) {
			for _, resource := range slices.Concat(rule.Resources, rule.NonResourceURLs) {
				verbs := strings.Join(slices.DeleteFunc(slices.Clone(rule.Verbs), func(verb string) bool {
					return slices.ContainsFunc(before, func(old rbacv1.PolicyRule) bool {
						return has(old.Verbs, verb) && (has(old.APIGroups, group) && has(old.Resources, resource) || slices.Contains(old.NonResourceURLs, resource)) &&
							(len(old.ResourceNames) == 0 || slices.Equal(old.ResourceNames, rule.ResourceNames))
					})
				}), ", ")
				if name := strings.TrimSuffix(resource+"."+group, "."); verbs != "" && !slices.Contains(byVerbs[verbs], name) {
					byVerbs[verbs] = append(byVerbs[verbs], name)
				}
			}
		}
	}
	for _, verbs := range slices.Sorted(maps.Keys(byVerbs)) {
		cautions = append(cautions, fmt.Sprintf("new access: %s on %s", verbs, strings.Join(byVerbs[verbs], ", ")))
	}
	return cautions
}

func diff(before, after *unstructured.Unstructured) string {
	if cmp.Or(after.GetKind(), before.GetKind()) == "Secret" {
		old, current := kube.As[corev1.Secret](before), kube.As[corev1.Secret](after)
		mask(before, old, current, "(old value)")
		mask(after, current, old, "(new value)")
	}
	lines := func(o *unstructured.Unstructured) []string {
		if o.Object == nil {
			return nil
		}
		// What came from JSON marshals.
		text, _ := yaml.Marshal(o.Object)
		return slices.Collect(strings.Lines(string(text)))
	}
	text, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: lines(before), B: lines(after), Context: 2})
	return text
}

func mask(o *unstructured.Unstructured, own, other *corev1.Secret, changed string) {
	if o.Object == nil {
		return
	}
	masked := map[string]string{}
	for key, value := range own.Data {
		if masked[key] = changed; slices.Equal(value, other.Data[key]) {
			masked[key] = "(hidden)"
		}
	}
	o.Object["data"] = masked
	// kubectl keeps a copy of the values here.
	unstructured.RemoveNestedField(o.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
}
