package review

import (
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

// A grant is what is allowed in one scope.
type grant struct {
	rules []rbacv1.PolicyRule
	// borrowed words the rules that come from the cluster, and that the bundle does not have, as in "the role view".
	borrowed []string
}

func (g grant) with(other grant) grant {
	return grant{rules: slices.Concat(g.rules, other.rules), borrowed: slices.Concat(g.borrowed, other.borrowed)}
}

// beyond lists what the grant has, and another lacks.
func (g grant) beyond(other grant) []string {
	var more []string
	for _, text := range g.borrowed {
		if !slices.Contains(other.borrowed, text) && !slices.Contains(more, text) {
			more = append(more, text)
		}
	}
	return append(more, newAccess(other.rules, g.rules)...)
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
	// namespace is the one that a binding gives an account, unless name has it. Empty means the install's.
	namespace string
}

func (h holder) String() string {
	if h.namespace == "" {
		return h.name
	}
	return h.name + " of the namespace " + h.namespace
}

func holderOf(subject rbacv1.Subject) holder {
	if subject.Kind != rbacv1.ServiceAccountKind {
		return holder{name: "the " + strings.ToLower(subject.Kind) + " " + subject.Name}
	}
	if strings.HasPrefix(subject.Namespace, "kube-") {
		return holder{name: "the account " + subject.Namespace + "/" + subject.Name}
	}
	return holder{name: "the account " + subject.Name, isOwn: subject.Name != "default", namespace: subject.Namespace}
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
	return slices.SortedFunc(maps.Keys(h), func(a, b holder) int { return strings.Compare(a.String(), b.String()) })
}

// of returns what some holders get together.
func (h holdings) of(holders ...holder) access {
	var all access
	for _, who := range holders {
		all = all.with(h[who])
	}
	return all
}

func holdingsOf(c Contents) holdings {
	h := holdings{}
	for _, binding := range c.Bindings() {
		h.add(binding.holder, binding.ClusterWide, c.grantOf(binding))
	}
	return h
}

func (c Contents) grantOf(binding Binding) grant {
	if binding.IsForeign {
		return grant{borrowed: []string{"the role " + binding.Role}}
	}
	granted := grant{rules: withoutOwnCondition(binding.Rules, c.bundle.Name)}
	for _, selector := range binding.Aggregates {
		granted.borrowed = append(granted.borrowed, "the rules of every ClusterRole labelled "+selector)
	}
	return granted
}
