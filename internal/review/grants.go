package review

import (
	"maps"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
)

// A grant is what is allowed in one scope.
type grant struct {
	rules []rbacv1.PolicyRule
	// roles are the cluster's own, whose rules the bundle does not have.
	roles []string
}

func (g grant) with(other grant) grant {
	return grant{rules: slices.Concat(g.rules, other.rules), roles: slices.Concat(g.roles, other.roles)}
}

// beyond lists what the grant has, and another lacks.
func (g grant) beyond(other grant) []string {
	var more []string
	for _, role := range g.roles {
		if name := "the role " + role; !slices.Contains(other.roles, role) && !slices.Contains(more, name) {
			more = append(more, name)
		}
	}
	return append(more, NewAccess(other.rules, g.rules)...)
}

// access is all that somebody is allowed.
type access struct{ clusterWide, namespaced grant }

func (a access) with(other access) access {
	return access{a.clusterWide.with(other.clusterWide), a.namespaced.with(other.namespaced)}
}

// beyond lists what it has and another lacks, each with its scope.
func (a access) beyond(other access) []string {
	var more []string
	for _, text := range a.clusterWide.beyond(other.clusterWide) {
		more = append(more, "in the whole cluster: "+text)
	}
	for _, text := range a.namespaced.beyond(other.namespaced.with(other.clusterWide).with(a.clusterWide)) {
		more = append(more, "in the namespaces that it watches: "+text)
	}
	return more
}

// A holder is who gets some access. The zero value stands for a role that nothing binds.
type holder struct {
	// name is as in "the group system:authenticated".
	name string
	// isOwn is set for an account that only the package uses.
	isOwn bool
}

func holderOf(subject rbacv1.Subject) holder {
	if subject.Kind != rbacv1.ServiceAccountKind {
		return holder{name: "the " + strings.ToLower(subject.Kind) + " " + subject.Name}
	}
	if strings.HasPrefix(subject.Namespace, "kube-") {
		return holder{name: "the account " + subject.Namespace + "/" + subject.Name}
	}
	return holder{name: "the account " + subject.Name, isOwn: subject.Name != "default"}
}

// holdings has a bundle's grants, by who gets them.
type holdings map[holder]access

func (h holdings) add(who holder, isClusterWide bool, g grant) {
	if isClusterWide {
		h[who] = h[who].with(access{clusterWide: g})
	} else {
		h[who] = h[who].with(access{namespaced: g})
	}
}

// holders returns them in order.
func (h holdings) holders() []holder {
	return slices.SortedFunc(maps.Keys(h), func(a, b holder) int { return strings.Compare(a.name, b.name) })
}

// of returns what some holders get together.
func (h holdings) of(holders ...holder) access {
	var all access
	for _, who := range holders {
		all = all.with(h[who])
	}
	return all
}

func holdingsOf(b *catalog.Bundle) holdings {
	h := holdings{}
	// Validation reports a ClusterServiceVersion that cannot be read.
	if csv, _ := bundle.DecodeCSV(b); csv != nil {
		strategy := csv.Spec.InstallStrategy.StrategySpec
		h.addPermissions(strategy.ClusterPermissions, true)
		h.addPermissions(strategy.Permissions, false)
	}
	h.addRoles(b)
	return h
}

func (h holdings) addPermissions(permissions []olm.StrategyDeploymentPermissions, isClusterWide bool) {
	for _, p := range permissions {
		account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: p.ServiceAccountName}
		h.add(holderOf(account), isClusterWide, grant{rules: p.Rules})
	}
}

const aggregationPrefix = "rbac.authorization.k8s.io/aggregate-to-"

// addRoles adds what a bundle's own RBAC objects grant.
func (h holdings) addRoles(b *catalog.Bundle) {
	type roleName struct{ kind, name string }
	rulesOf := map[roleName][]rbacv1.PolicyRule{}
	for _, kind := range []string{"ClusterRole", "Role"} {
		for _, role := range decodeAll[rbacv1.Role](b, kind) {
			rulesOf[roleName{kind, role.Name}] = role.Rules
			for label, value := range role.Labels {
				if target, ok := strings.CutPrefix(label, aggregationPrefix); ok && value == "true" {
					h.add(holder{name: "whoever has the role " + target}, true, grant{rules: role.Rules})
				}
			}
		}
	}

	unbound := maps.Clone(rulesOf)
	for _, kind := range []string{"ClusterRoleBinding", "RoleBinding"} {
		for _, binding := range decodeAll[rbacv1.RoleBinding](b, kind) {
			role := roleName{binding.RoleRef.Kind, binding.RoleRef.Name}
			delete(unbound, role)
			granted := grant{roles: []string{role.name}}
			if rules, isShipped := rulesOf[role]; isShipped {
				granted = grant{rules: rules}
			}
			for _, subject := range binding.Subjects {
				h.add(holderOf(subject), kind == "ClusterRoleBinding", granted)
			}
		}
	}
	byName := func(a, b roleName) int { return strings.Compare(a.kind+a.name, b.kind+b.name) }
	for _, role := range slices.SortedFunc(maps.Keys(unbound), byName) {
		h.add(holder{}, role.kind == "ClusterRole", grant{rules: unbound[role]})
	}
}
