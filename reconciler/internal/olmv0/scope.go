package olmv0

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	olmv2 "github.com/operator-framework/api/pkg/operators/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const localCatalogsAnnotation = "olm.operatorframework.io/exclude-global-namespace-resolution"

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

// scopeOf returns what one namespace's OperatorGroups and OperatorConditions say. c lists namespaces, for a selector.
func scopeOf(
	ctx context.Context, c client.Reader, groups []olmv1.OperatorGroup, conditions []olmv2.OperatorCondition,
) (install.Scope, error) {
	var scope install.Scope
	for i := range conditions {
		if why := whyNotUpgradeable(&conditions[i]); why != "" {
			if scope.NotUpgradeable == nil {
				scope.NotUpgradeable = map[string]string{}
			}
			scope.NotUpgradeable[conditions[i].Name] = why
		}
	}
	if len(groups) == 0 {
		return scope, nil
	}

	slices.SortFunc(groups, func(a, b olmv1.OperatorGroup) int { return cmp.Compare(a.Name, b.Name) })
	group := &groups[len(groups)-1]
	targets, fault, err := targetsOf(ctx, c, group)
	if err != nil {
		return install.Scope{}, err
	}
	if len(groups) > 1 {
		fault = fmt.Sprintf("namespace %s has the OperatorGroups %s and %s, and one of them has to be deleted",
			group.Namespace, groups[len(groups)-2].Name, group.Name)
	}
	scope.Group = group.Name
	scope.ServiceAccount = group.Spec.ServiceAccountName
	scope.LocalCatalogsOnly = group.Annotations[localCatalogsAnnotation] == "true"
	scope.Targets = targets
	scope.Fault = fault
	return scope, nil
}

// ScopesOf returns, by namespace, what some OperatorGroups say. With a nil c, a group's selector is an error.
func ScopesOf(ctx context.Context, c client.Reader, groups []olmv1.OperatorGroup) (map[string]install.Scope, error) {
	groupsIn := map[string][]olmv1.OperatorGroup{}
	for _, group := range groups {
		if c == nil && group.Spec.Selector != nil && len(group.Spec.TargetNamespaces) == 0 {
			const format = "only a cluster could tell what OperatorGroup %s selects; list its targetNamespaces"
			return nil, fmt.Errorf(format, NameOf(&group))
		}
		groupsIn[group.Namespace] = append(groupsIn[group.Namespace], group)
	}
	scopes := map[string]install.Scope{}
	for namespace, groups := range groupsIn {
		scope, err := scopeOf(ctx, c, groups, nil)
		if err != nil {
			return nil, err
		}
		scopes[namespace] = scope
	}
	return scopes, nil
}

// targetsOf returns a group's namespaces in order, or none for all. fault says why it has no usable ones.
func targetsOf(
	ctx context.Context, c client.Reader, group *olmv1.OperatorGroup,
) (targets []string, fault string, err error) {
	named := group.Spec.TargetNamespaces
	if slices.Contains(named, metav1.NamespaceAll) {
		return nil, "", nil
	}
	if len(named) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(named))), "", nil
	}
	if group.Spec.Selector == nil {
		return nil, "", nil
	}

	selector, err := metav1.LabelSelectorAsSelector(group.Spec.Selector)
	if err != nil {
		return nil, fmt.Sprintf("the selector of OperatorGroup %s is invalid (%v)", group.Name, err), nil
	}
	if selector.Empty() {
		return nil, "", nil
	}
	namespaces := kube.MetadataList(namespaceKind)
	if err := c.List(ctx, namespaces, client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, "", err
	}
	for _, namespace := range namespaces.Items {
		if namespace.DeletionTimestamp == nil {
			targets = append(targets, namespace.Name)
		}
	}
	if len(targets) == 0 {
		return nil, fmt.Sprintf("OperatorGroup %s selects no namespace", group.Name), nil
	}
	slices.Sort(targets)
	return targets, "", nil
}

// whyNotUpgradeable returns what an operator says against being upgraded, unless an administrator has overridden that.
func whyNotUpgradeable(c *olmv2.OperatorCondition) string {
	if c == nil {
		return ""
	}
	upgradeable := cmp.Or(
		meta.FindStatusCondition(c.Spec.Overrides, olmv2.Upgradeable),
		meta.FindStatusCondition(c.Spec.Conditions, olmv2.Upgradeable),
	)
	if upgradeable == nil || upgradeable.Status != metav1.ConditionFalse {
		return ""
	}
	return cmp.Or(upgradeable.Message, upgradeable.Reason, "it gives no reason")
}
