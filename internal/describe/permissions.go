package describe

import (
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// A grant is one of a ClusterServiceVersion's permissions.
type grant struct {
	ServiceAccountName string
	Rules              []policyRule
}

type policyRule struct{ Verbs, APIGroups, Resources, ResourceNames, NonResourceURLs []string }

type role struct{ Rules []policyRule }

type roleRef struct{ Kind, Name string }

type roleBinding struct {
	RoleRef  roleRef
	Subjects []struct{ Name string }
}

// permissions lists what the ClusterServiceVersion grants, and then what the bundle's own RBAC objects do.
func permissions(b *catalog.Bundle, csv csvFields) []*catalogv1.Permission {
	var found []*catalogv1.Permission
	for _, g := range csv.Install.Spec.ClusterPermissions {
		found = append(found, &catalogv1.Permission{
			ServiceAccount: g.ServiceAccountName,
			ClusterWide:    true,
			Rules:          wire.Map(g.Rules, rule),
		})
	}
	for _, g := range csv.Install.Spec.Permissions {
		found = append(found, &catalogv1.Permission{
			ServiceAccount: g.ServiceAccountName,
			Rules:          wire.Map(g.Rules, rule),
		})
	}
	return append(found, rolePermissions(b.Manifests)...)
}

// rolePermissions lists each subject of each binding, and then the roles that nothing binds.
func rolePermissions(manifests []catalog.Manifest) []*catalogv1.Permission {
	rulesOf := map[roleRef][]policyRule{}
	for _, m := range manifests {
		if m.Kind == "Role" || m.Kind == "ClusterRole" {
			rulesOf[roleRef{m.Kind, m.Name}] = decodeManifest[role](m).Rules
		}
	}

	var found []*catalogv1.Permission
	bound := map[roleRef]bool{}
	for _, m := range manifests {
		if m.Kind != "RoleBinding" && m.Kind != "ClusterRoleBinding" {
			continue
		}
		binding := decodeManifest[roleBinding](m)
		for _, subject := range binding.Subjects {
			bound[binding.RoleRef] = true
			found = append(found, &catalogv1.Permission{
				ServiceAccount: subject.Name,
				Role:           binding.RoleRef.Name,
				ClusterWide:    m.Kind == "ClusterRoleBinding",
				Rules:          wire.Map(rulesOf[binding.RoleRef], rule),
			})
		}
	}

	for _, m := range manifests {
		ref := roleRef{m.Kind, m.Name}
		rules, isRole := rulesOf[ref]
		if isRole && !bound[ref] {
			found = append(found, &catalogv1.Permission{
				Role:        m.Name,
				ClusterWide: m.Kind == "ClusterRole",
				Rules:       wire.Map(rules, rule),
			})
		}
	}
	return found
}

func rule(r policyRule) *catalogv1.Rule {
	return &catalogv1.Rule{
		Verbs:           r.Verbs,
		ApiGroups:       r.APIGroups,
		Resources:       r.Resources,
		ResourceNames:   r.ResourceNames,
		NonResourceUrls: r.NonResourceURLs,
		Caution:         r.caution(),
	}
}

// caution says why a rule deserves a look. One that is limited to named objects gets none.
func (r policyRule) caution() string {
	if len(r.ResourceNames) > 0 {
		return ""
	}

	inCore := coversAny(r.APIGroups, "")
	inRBAC := coversAny(r.APIGroups, "rbac.authorization.k8s.io")
	onIdentities := coversAny(r.Resources, "users", "groups", "serviceaccounts")
	switch {
	case slices.Contains(r.APIGroups, "*") && slices.Contains(r.Resources, "*"):
		return "covers every resource"
	case inCore && coversAny(r.Resources, "secrets") && coversAny(r.Verbs, "get", "list", "watch"):
		return "reads Secrets"
	case inRBAC && coversAny(r.Verbs, "bind", "escalate"):
		return "can grant itself more"
	case inCore && onIdentities && coversAny(r.Verbs, "impersonate"):
		return "can act as others"
	case inCore && coversAny(r.Resources, "pods/exec", "nodes/proxy"):
		return "runs commands in pods"
	default:
		return ""
	}
}

// coversAny reports whether a rule's list has the wildcard, or one of the values.
func coversAny(list []string, values ...string) bool {
	return slices.ContainsFunc(list, func(item string) bool { return item == "*" || slices.Contains(values, item) })
}
