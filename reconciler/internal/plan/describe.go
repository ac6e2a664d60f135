package plan

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/internal/review"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// describe adds to a step what a reader has to know of it. live is nil for an object that is created.
func (c comparison) describe(step *Step, live, result *unstructured.Unstructured) {
	if step.Action == Update && !Differs(live, result) {
		step.Action = Unchanged
		return
	}
	before := withoutBookkeeping(live)
	after := withoutBookkeeping(result)
	if step.Action == Update && differsOnlyInOwner(before, after) {
		step.Details = append(step.Details, "only its owner reference changes")
	}

	exists := live != nil
	switch {
	case step.Kind == "Role" || step.Kind == "ClusterRole":
		oldRules := kube.As[rbacv1.Role](before).Rules
		newRules := kube.As[rbacv1.Role](after).Rules
		for _, access := range review.NewAccess(oldRules, newRules, c.Next.Bundle.Name) {
			step.Cautions = append(step.Cautions, "new access: "+access)
		}
	case step.Kind == "RoleBinding" || step.Kind == "ClusterRoleBinding":
		binding := kube.As[rbacv1.RoleBinding](after)
		if c.grantsNewRole(step.Ref, live, binding) {
			step.Cautions = []string{"new access: the role " + binding.RoleRef.Name}
		}
	case step.Kind == kube.CRD && exists:
		step.Cautions = describeCRD(kube.As[crd](before), kube.As[crd](after))
	case step.Kind == kube.Deployment && exists:
		oldPods := kube.As[appsv1.Deployment](before).Spec.Template
		newPods := kube.As[appsv1.Deployment](after).Spec.Template
		step.Details = append(step.Details, describePods(oldPods, newPods)...)
	}
	c.describeHostAccess(step, before, after)
	if c.isTakeover() && strings.Contains(step.Kind, "Role") {
		demoteAccess(step)
	}
	if step.Action == Adopt {
		step.Cautions = append(step.Cautions, describeLosses(before, after)...)
	}
	if step.Action == Adopt && isOfImportedRelease(c.Next, live) {
		step.Details = append(step.Details, "loses Helm's annotations")
	}
	before, after = c.maskGenerated(step, before, after)
	if c.Diffs {
		step.Diff = diff(before, after)
	}
}

// demoteAccess makes details of a role's cautions, for an operator that already runs with the same under another name.
func demoteAccess(step *Step) {
	for _, caution := range step.Cautions {
		step.Details = append(step.Details, strings.TrimPrefix(caution, "new "))
	}
	step.Cautions = nil
}

// describeReplacement is [comparison.describe] for an object that has to be deleted and made again.
func (c comparison) describeReplacement(step *Step, live, desired *unstructured.Unstructured) {
	wasOthers := step.Action == Adopt
	step.Action = Replace
	step.Details = []string{"an immutable field changes"}
	c.describe(step, live, desired)
	if wasOthers {
		step.Cautions = append(step.Cautions, "loses every field that the bundle does not set")
	}
}

// grantsNewRole reports whether a binding gives access that no other step of the plan shows.
func (c comparison) grantsNewRole(ref kube.Ref, live *unstructured.Unstructured, binding *rbacv1.RoleBinding) bool {
	if live != nil {
		old := kube.As[rbacv1.RoleBinding](live)
		return old.RoleRef != binding.RoleRef || !slices.Equal(old.Subjects, binding.Subjects)
	}
	role := kube.Ref{APIVersion: ref.APIVersion, Kind: binding.RoleRef.Kind, Name: binding.RoleRef.Name}
	if role.Kind == "Role" {
		role.Namespace = ref.Namespace
	}
	// The rules of the package's own roles are shown on those roles.
	return !c.Next.Claims(role)
}

func differsOnlyInOwner(before, after *unstructured.Unstructured) bool {
	moved := withoutBookkeeping(before)
	moved.SetOwnerReferences(after.GetOwnerReferences())
	return !Differs(moved, after)
}

func describePods(before, after corev1.PodTemplateSpec) []string {
	var details []string
	for _, container := range after.Spec.Containers {
		hasImage := func(old corev1.Container) bool { return old.Image == container.Image }
		if !slices.ContainsFunc(before.Spec.Containers, hasImage) {
			details = append(details, "new image "+container.Image)
		}
	}
	if !equality.Semantic.DeepEqual(before, after) {
		details = append(details, "restarts its pods")
	}
	return details
}
