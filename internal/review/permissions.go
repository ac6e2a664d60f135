package review

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/describe"
)

// A grant is all that a bundle allows in one scope, whichever of its accounts gets it.
type grant struct {
	rules []rbacv1.PolicyRule
	// roles are the cluster's own, whose rules the bundle does not have.
	roles []string
}

func grantsOf(b *catalog.Bundle) (clusterWide, namespaced grant) {
	for _, permission := range describe.Permissions(b) {
		g := &namespaced
		if permission.GetClusterWide() {
			g = &clusterWide
		}
		isShipped := slices.ContainsFunc(b.Manifests, func(m catalog.Manifest) bool {
			return m.Name == permission.GetRole() && strings.HasSuffix(m.Kind, "Role")
		})
		if permission.GetRole() != "" && !isShipped {
			g.roles = append(g.roles, permission.GetRole())
		}
		for _, rule := range permission.GetRules() {
			g.rules = append(g.rules, rbacv1.PolicyRule{
				Verbs:           rule.GetVerbs(),
				APIGroups:       rule.GetApiGroups(),
				Resources:       rule.GetResources(),
				ResourceNames:   rule.GetResourceNames(),
				NonResourceURLs: rule.GetNonResourceUrls(),
			})
		}
	}
	return clusterWide, namespaced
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

func comparePermissions(before, after *catalog.Bundle) []Impact {
	found := impacts{topic: Permissions}
	oldClusterWide, oldNamespaced := grantsOf(before)
	clusterWide, namespaced := grantsOf(after)

	for _, access := range clusterWide.beyond(oldClusterWide) {
		found.cautionf("gains, in the whole cluster: %s", access)
	}
	for _, access := range namespaced.beyond(oldNamespaced.with(oldClusterWide).with(clusterWide)) {
		found.cautionf("gains, in the namespaces that it watches: %s", access)
	}
	for _, access := range oldClusterWide.beyond(clusterWide) {
		found.notef("loses, in the whole cluster: %s", access)
	}
	for _, access := range oldNamespaced.beyond(namespaced.with(clusterWide)) {
		found.notef("loses, in the namespaces that it watches: %s", access)
	}
	return found.list
}
