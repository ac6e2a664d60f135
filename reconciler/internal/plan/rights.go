package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/chandler-dev/chandler/internal/review"
	"github.com/chandler-dev/chandler/reconciler/internal/rights"
)

// noNamespace is a name that none can have, so only the rights for the whole cluster hold there.
const noNamespace = "-"

// summarizeRefusals puts all that an account lacks in one blocker. The API server names only the first thing that it
// lacks for each object, so a person would have to grant that, and wait for the next. Its first refusal stays.
func (c comparison) summarizeRefusals(ctx context.Context, plan *Plan, refusals []string) error {
	account := c.Next.Settings.ServiceAccount
	if account == "" || len(refusals) == 0 {
		return nil
	}
	missing, err := c.missingRights(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the rights of the account %s: %w", account, err)
	}
	if missing == "" {
		return nil
	}

	isRepeat := func(blocker string) bool { return slices.Contains(refusals[1:], blocker) }
	const format = "the account %s lacks these rights, which chandler rbac prints as roles: %s"
	summary := fmt.Sprintf(format, account, missing)
	plan.Blockers = append(slices.DeleteFunc(plan.Blockers, isRepeat), summary)
	return nil
}

func (c comparison) missingRights(ctx context.Context) (string, error) {
	held := map[string][]rbacv1.PolicyRule{}
	var errRead error
	needs := rights.Needs{Mapper: c.Cluster.RESTMapper(), Has: func(right rights.Right) bool {
		if _, known := held[right.Namespace]; !known && errRead == nil {
			held[right.Namespace], errRead = c.rulesIn(ctx, right.Namespace)
		}
		return right.IsIn(held[right.Namespace])
	}}
	needs.AddObjects(slices.Concat(c.Objects, c.Hooks))
	if c.Next.NodeSetup != nil || c.Next.Settings.Probe != nil {
		needs.AddPods(c.Next.Owner.Namespace)
	}
	for _, crd := range c.Next.Migrated {
		needs.AddMigration(crd)
	}
	if errRead != nil {
		return "", errRead
	}

	var phrases []string
	missing := needs.Rules()
	for _, namespace := range slices.Sorted(maps.Keys(missing)) {
		for _, rule := range missing[namespace] {
			phrases = append(phrases, describeRule(namespace, rule))
		}
	}
	return strings.Join(phrases, "; "), nil
}

// rulesIn asks what the account may do in a namespace or, if that is empty, in all.
func (c comparison) rulesIn(ctx context.Context, namespace string) ([]rbacv1.PolicyRule, error) {
	review := &authorizationv1.SelfSubjectRulesReview{}
	review.Spec.Namespace = namespace
	if namespace == "" {
		review.Spec.Namespace = noNamespace
	}
	if err := c.actor.Create(ctx, review); err != nil {
		return nil, err
	}

	var rules []rbacv1.PolicyRule
	for _, r := range review.Status.ResourceRules {
		rules = append(rules, rbacv1.PolicyRule{
			Verbs:         r.Verbs,
			APIGroups:     r.APIGroups,
			Resources:     r.Resources,
			ResourceNames: r.ResourceNames,
		})
	}
	for _, r := range review.Status.NonResourceRules {
		rules = append(rules, rbacv1.PolicyRule{Verbs: r.Verbs, NonResourceURLs: r.NonResourceURLs})
	}
	return rules, nil
}

// describeRule gives one as in "create, patch on deployments.apps ledger in shop".
func describeRule(namespace string, rule rbacv1.PolicyRule) string {
	text := strings.Join(rule.Verbs, ", ") + " on " + strings.Join(review.Targets(rule), ", ")
	if len(rule.ResourceNames) > 0 {
		text += " " + strings.Join(rule.ResourceNames, ", ")
	}
	if namespace == "" {
		return text + " cluster-wide"
	}
	return text + " in " + namespace
}
