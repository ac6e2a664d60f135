package review

import (
	"maps"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/catalog"
)

// A Binding is one role, and who gets it.
type Binding struct {
	holder holder
	// Subject is the name of the account, user or group. It is empty unless one is bound.
	Subject string
	// Role is empty for a ClusterServiceVersion's permissions.
	Role        string
	ClusterWide bool
	Rules       []rbacv1.PolicyRule
	// IsForeign is set if the role is the cluster's own, so that the bundle does not have its rules.
	IsForeign bool
	// AggregatesTo names the role that Kubernetes adds this one's rules to.
	AggregatesTo string
	// Aggregates has the label selectors of the roles whose rules Kubernetes adds to this one.
	Aggregates []string
}

// Holder words who gets the role, as in "the group system:authenticated". It is empty if nobody does.
func (b Binding) Holder() string { return b.holder.name }

// IsForPackage reports whether the holder is an account that only the package uses.
func (b Binding) IsForPackage() bool { return b.holder.isOwn }

// Bindings lists what the ClusterServiceVersion grants, and then what the bundle's own RBAC objects do.
func (c Contents) Bindings() []Binding {
	var bindings []Binding
	if c.csv != nil {
		strategy := c.csv.Spec.InstallStrategy.StrategySpec
		bindings = slices.Concat(
			permissionBindings(strategy.ClusterPermissions, true),
			permissionBindings(strategy.Permissions, false),
		)
	}
	return append(bindings, c.roleBindings()...)
}

func permissionBindings(permissions []olm.StrategyDeploymentPermissions, isClusterWide bool) []Binding {
	var bindings []Binding
	for _, p := range permissions {
		bindings = append(bindings, Binding{
			holder:      holderOf(rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: p.ServiceAccountName}),
			Subject:     p.ServiceAccountName,
			ClusterWide: isClusterWide,
			Rules:       p.Rules,
		})
	}
	return bindings
}

type roleName struct{ kind, name string }

// roleBindings lists the roles that join others, each subject of each binding, and then the roles that nobody gets.
func (c Contents) roleBindings() []Binding {
	var bindings []Binding
	shipped := map[roleName]Binding{}
	isHeld := map[roleName]bool{}
	// parts has the rules that Kubernetes adds to a role, by its name.
	parts := map[string][]rbacv1.PolicyRule{}
	// Some bundles define a role twice. Either may be the one that counts, so the rules of both are listed.
	for _, role := range decodeRBAC[rbacv1.Role](c.bundle, "Role") {
		name := roleName{"Role", role.Name}
		shipped[name] = Binding{Role: role.Name, Rules: slices.Concat(shipped[name].Rules, role.Rules)}
	}
	clusterRoles := decodeRBAC[rbacv1.ClusterRole](c.bundle, "ClusterRole")
	for _, role := range clusterRoles {
		name := roleName{"ClusterRole", role.Name}
		role.Rules = slices.Concat(shipped[name].Rules, role.Rules)
		shipped[name] = unbound(role)
		for _, target := range aggregationTargets(role, clusterRoles) {
			isHeld[name] = true
			parts[target] = append(parts[target], role.Rules...)
			binding := shipped[name]
			binding.holder = holder{name: "whoever has the role " + target}
			binding.AggregatesTo = target
			bindings = append(bindings, binding)
		}
	}

	for _, kind := range []string{"ClusterRoleBinding", "RoleBinding"} {
		for _, object := range decodeRBAC[rbacv1.RoleBinding](c.bundle, kind) {
			name := roleName{object.RoleRef.Kind, object.RoleRef.Name}
			binding, isShipped := shipped[name]
			binding.Role = name.name
			binding.IsForeign = !isShipped
			if binding.Aggregates != nil {
				binding.Rules = slices.Concat(binding.Rules, parts[name.name])
			}
			binding.ClusterWide = kind == "ClusterRoleBinding"
			for _, subject := range object.Subjects {
				isHeld[name] = true
				binding.holder = holderOf(subject)
				binding.Subject = subject.Name
				bindings = append(bindings, binding)
			}
		}
	}

	byName := func(a, b roleName) int { return strings.Compare(a.kind+a.name, b.kind+b.name) }
	for _, name := range slices.SortedFunc(maps.Keys(shipped), byName) {
		if !isHeld[name] {
			bindings = append(bindings, shipped[name])
		}
	}
	return bindings
}

// decodeRBAC passes over custom resources whose kinds are named like those of RBAC.
func decodeRBAC[T any](b *catalog.Bundle, kind string) []T {
	isCustom := func(m catalog.Manifest) bool {
		group, _, hasGroup := strings.Cut(m.APIVersion, "/")
		return hasGroup && group != rbacv1.GroupName
	}
	return decodeAll[T](&catalog.Bundle{Manifests: slices.DeleteFunc(slices.Clone(b.Manifests), isCustom)}, kind)
}

func unbound(role rbacv1.ClusterRole) Binding {
	binding := Binding{Role: role.Name, ClusterWide: true, Rules: role.Rules}
	for _, selector := range selectorsOf(role) {
		binding.Aggregates = append(binding.Aggregates, metav1.FormatLabelSelector(&selector))
	}
	return binding
}

func selectorsOf(role rbacv1.ClusterRole) []metav1.LabelSelector {
	if role.AggregationRule == nil {
		return nil
	}
	return role.AggregationRule.ClusterRoleSelectors
}

const aggregationPrefix = "rbac.authorization.k8s.io/aggregate-to-"

// aggregationTargets names the roles that a role's labels make it a part of: the cluster's own, and those shipped.
func aggregationTargets(role rbacv1.ClusterRole, shipped []rbacv1.ClusterRole) []string {
	targets := sets.New[string]()
	for label, value := range role.Labels {
		target, ok := strings.CutPrefix(label, aggregationPrefix)
		if ok && value == "true" {
			targets.Insert(target)
		}
	}

	selects := func(written metav1.LabelSelector) bool {
		selector, err := metav1.LabelSelectorAsSelector(&written)
		return err == nil && selector.Matches(labels.Set(role.Labels))
	}
	for _, other := range shipped {
		if other.Name != role.Name && slices.ContainsFunc(selectorsOf(other), selects) {
			targets.Insert(other.Name)
		}
	}
	return sets.List(targets)
}
