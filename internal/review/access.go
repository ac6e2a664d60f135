package review

import (
	"maps"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// A target is a resource in an API group, or a URL that is no resource.
type target struct {
	group, resource string
	isURL           bool
}

func (t target) String() string {
	if t.isURL && t.resource == "*" {
		return "every URL that is no resource"
	}
	return strings.TrimSuffix(t.resource+"."+t.group, ".")
}

// NewAccess lists what the new rules allow and the old did not, grouped by verbs, as in "get, list on secrets".
// The new rules are those of one of a bundle's rendered roles.
func NewAccess(before, after []rbacv1.PolicyRule, bundleName string) []string {
	return newAccess(before, withoutOwnCondition(after, bundleName))
}

// withoutOwnCondition leaves out the rule that lets an operator write its own OperatorCondition.
// Every operator is given that, under a name that changes with each version.
func withoutOwnCondition(rules []rbacv1.PolicyRule, bundleName string) []rbacv1.PolicyRule {
	return slices.DeleteFunc(slices.Clone(rules), func(rule rbacv1.PolicyRule) bool {
		return slices.Equal(rule.APIGroups, []string{olm.GroupName}) &&
			slices.Equal(rule.Resources, []string{"operatorconditions"}) &&
			slices.Equal(rule.ResourceNames, []string{bundleName}) &&
			sets.New("get", "update", "patch").HasAll(rule.Verbs...)
	})
}

func newAccess(before, after []rbacv1.PolicyRule) []string {
	targetsByVerbs := map[string][]string{}
	for _, rule := range after {
		for _, t := range targetsOf(rule) {
			verbs := strings.Join(newVerbs(before, rule, t), ", ")
			name := t.String()
			if len(rule.ResourceNames) > 0 {
				name += " (only " + strings.Join(rule.ResourceNames, ", ") + ")"
			}
			if verbs != "" && !slices.Contains(targetsByVerbs[verbs], name) {
				targetsByVerbs[verbs] = append(targetsByVerbs[verbs], name)
			}
		}
	}

	var access []string
	for _, verbs := range slices.Sorted(maps.Keys(targetsByVerbs)) {
		targets := strings.Join(targetsByVerbs[verbs], ", ")
		access = append(access, verbs+" on "+targets)
	}
	return access
}

// Targets names what a rule is about, as in "deployments.apps".
func Targets(rule rbacv1.PolicyRule) []string {
	var names []string
	for _, t := range targetsOf(rule) {
		names = append(names, t.String())
	}
	return names
}

func targetsOf(rule rbacv1.PolicyRule) []target {
	var targets []target
	for _, group := range rule.APIGroups {
		for _, resource := range rule.Resources {
			targets = append(targets, target{group: group, resource: resource})
		}
	}
	for _, url := range rule.NonResourceURLs {
		targets = append(targets, target{resource: url, isURL: true})
	}
	return targets
}

// newVerbs returns those of a rule's verbs that no old rule allowed on the target.
func newVerbs(before []rbacv1.PolicyRule, rule rbacv1.PolicyRule, t target) []string {
	var verbs []string
	for _, verb := range rule.Verbs {
		allowed := slices.ContainsFunc(before, func(old rbacv1.PolicyRule) bool {
			coversResource := covers(old.APIGroups, t.group) && covers(old.Resources, t.resource)
			coversTarget := !t.isURL && coversResource || t.isURL && covers(old.NonResourceURLs, t.resource)
			coversNames := len(old.ResourceNames) == 0 || slices.Equal(old.ResourceNames, rule.ResourceNames)
			return covers(old.Verbs, verb) && coversTarget && coversNames
		})
		if !allowed {
			verbs = append(verbs, verb)
		}
	}
	return verbs
}

func covers(list []string, item string) bool {
	return slices.Contains(list, item) || slices.Contains(list, "*")
}
