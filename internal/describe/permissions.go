package describe

import (
	"cmp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/review"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// access is what a bundle grants, and what stands out in that.
type access struct {
	// permissions has the worst first.
	permissions []*catalogv1.Permission
	risks       []*catalogv1.Risk
}

func readAccess(contents review.Contents, modes []catalog.InstallMode) access {
	var a access
	// Of the same access in several scopes, only the widest is told.
	type key struct{ outsider, caution string }
	widest := map[key]*catalogv1.Risk{}
	for _, binding := range contents.Bindings() {
		g := newGrant(binding, modes)
		permission, cautions := g.describe()
		a.permissions = append(a.permissions, permission)
		for _, c := range cautions {
			risk := g.risk(c)
			k := key{outsider: g.outsider(), caution: c.text}
			told := widest[k]
			if told == nil {
				widest[k] = risk
				a.risks = append(a.risks, risk)
			} else if risk.GetSeverity() > told.GetSeverity() {
				told.Severity = risk.GetSeverity()
				told.Text = risk.GetText()
			}
		}
	}

	// Beside unlimited access, lesser access for the package's own accounts is no news.
	if unlimited := widest[key{caution: doesAnything.text}]; unlimited.GetSeverity() == critical {
		for k, risk := range widest {
			if k.outsider == "" && risk != unlimited {
				risk.Severity = harmless
			}
		}
	}
	worstFirst(a.permissions)
	return a
}

// worstFirst keeps the author's order among equals.
func worstFirst[T interface{ GetSeverity() catalogv1.Severity }](items []T) {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(b.GetSeverity(), a.GetSeverity()) })
}

// A grant is a binding, and how far it reaches.
type grant struct {
	review.Binding
	scope string
	// isConfined is set if it does not hold in every namespace.
	isConfined bool
}

func newGrant(binding review.Binding, modes []catalog.InstallMode) grant {
	switch {
	case binding.AggregatesTo != "":
		return grant{Binding: binding, scope: "wherever they have that", isConfined: true}
	case binding.Holder() == "":
		return grant{Binding: binding, scope: "wherever it is bound later"}
	case binding.ClusterWide:
		return grant{Binding: binding, scope: "across the cluster"}
	case binding.Role != "":
		return grant{Binding: binding, scope: "in its own namespace", isConfined: true}
	case slices.Contains(modes, catalog.AllNamespaces):
		// A ClusterServiceVersion's permissions are given in each namespace that the operator watches.
		return grant{Binding: binding, scope: "in the namespaces that it watches (by default, all)"}
	default:
		return grant{Binding: binding, scope: "in the namespaces that it watches", isConfined: true}
	}
}

// severity is one step lower for access that is confined, and none for access that nobody gets.
func (g grant) severity(c caution) catalogv1.Severity {
	switch {
	case g.Holder() == "":
		return harmless
	case g.isConfined:
		return max(c.severity-1, harmless)
	default:
		return c.severity
	}
}

// outsider words the holder, unless that is one of the package's own accounts.
func (g grant) outsider() string {
	if g.IsForPackage() {
		return ""
	}
	return cmp.Or(g.Holder(), "nobody")
}

func (g grant) risk(c caution) *catalogv1.Risk {
	text := strings.TrimSpace(g.outsider() + " " + c.text + ", " + g.scope)
	if _, isBuiltIn := builtInRoles[g.Role]; g.IsForeign && isBuiltIn {
		text += ", by the role " + g.Role
	}
	return &catalogv1.Risk{Severity: g.severity(c), Text: text}
}

func (g grant) describe() (*catalogv1.Permission, []caution) {
	permission := &catalogv1.Permission{
		ServiceAccount: g.Subject,
		Role:           g.Role,
		ClusterWide:    g.ClusterWide,
		Holder:         g.Holder(),
		Scope:          g.scope,
	}
	cautions, explanations := g.explain()
	permission.Explanation = strings.Join(explanations, " ")

	for _, r := range g.Rules {
		ofRule := cautionsOf(r)
		permission.Rules = append(permission.Rules, g.rule(r, ofRule))
		cautions = append(cautions, ofRule...)
	}
	worstFirst(permission.Rules)
	for _, c := range cautions {
		permission.Severity = max(permission.Severity, g.severity(c))
	}
	return permission, cautions
}

// explain tells of the access that the rules do not show.
func (g grant) explain() (cautions []caution, explanations []string) {
	if g.IsForeign {
		c, explanation := foreignRole(g.Role)
		cautions = append(cautions, c)
		explanations = append(explanations, explanation)
	}
	if g.AggregatesTo != "" {
		explanations = append(explanations, "Kubernetes adds these rules to the role "+g.AggregatesTo+".")
	}
	if len(g.Aggregates) > 0 {
		cautions = append(cautions, caution{medium, "has the role " + g.Role + ", which other roles can add to"})
		explanations = append(explanations, "Kubernetes fills this role with the rules of every ClusterRole labelled "+
			strings.Join(g.Aggregates, " or ")+", from this bundle or any other.")
	}
	return cautions, explanations
}

func (g grant) rule(r rbacv1.PolicyRule, cautions []caution) *catalogv1.Rule {
	described := &catalogv1.Rule{
		Verbs:           r.Verbs,
		ApiGroups:       r.APIGroups,
		Resources:       r.Resources,
		ResourceNames:   r.ResourceNames,
		NonResourceUrls: r.NonResourceURLs,
		Caution:         strings.Join(wire.Map(cautions, func(c caution) string { return c.text }), "; "),
	}
	if len(cautions) > 0 {
		described.Severity = g.severity(cautions[0])
	}
	return described
}

// Resources words what a rule is about, without its groups.
func Resources(r *catalogv1.Rule) string {
	resources := strings.Join(slices.Concat(r.GetResources(), r.GetNonResourceUrls()), ", ")
	if names := r.GetResourceNames(); len(names) > 0 {
		resources += " named " + strings.Join(names, ", ")
	}
	return resources
}

// Groups words a list of API groups.
func Groups(groups []string) string {
	return strings.Join(wire.Map(groups, func(group string) string {
		if group == "*" {
			return "every group"
		}
		return cmp.Or(group, "core")
	}), ", ")
}
