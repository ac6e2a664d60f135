package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/utils/ptr"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
)

func compareWebhooks(before, after *catalog.Bundle) []Impact {
	found := impacts{topic: Webhooks}
	old := webhooksOf(before)
	current := webhooksOf(after)
	for _, name := range slices.Sorted(maps.Keys(current)) {
		previous, existed := old[name]
		if !existed {
			found.cautionf("adds %s, for %s", name, current[name])
		} else if previous != current[name] {
			found.cautionf("%s is now for %s, and was for %s", name, current[name], previous)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if _, stays := current[name]; !stays {
			found.notef("drops %s", name)
		}
	}
	return found.list
}

// webhooksOf says, by each webhook's type and name, what it intercepts.
func webhooksOf(b *catalog.Bundle) map[string]string {
	webhooks := map[string]string{}
	csv, _ := bundle.DecodeCSV(b)
	if csv == nil {
		return webhooks
	}
	for _, w := range csv.Spec.WebhookDefinitions {
		switch w.Type {
		case olm.ConversionWebhook:
			webhooks["the conversion webhook "+w.GenerateName] = strings.Join(w.ConversionCRDs, ", ")
		case olm.MutatingAdmissionWebhook:
			webhooks["the mutating webhook "+w.GenerateName] = intercepted(w.Rules, w.FailurePolicy)
		default:
			webhooks["the validating webhook "+w.GenerateName] = intercepted(w.Rules, w.FailurePolicy)
		}
	}
	return webhooks
}

func intercepted(rules []admissionv1.RuleWithOperations, policy *admissionv1.FailurePolicyType) string {
	var parts []string
	for _, rule := range rules {
		var operations []string
		for _, operation := range rule.Operations {
			operations = append(operations, string(operation))
		}
		targets := Targets(rbacv1.PolicyRule{APIGroups: rule.APIGroups, Resources: rule.Resources})
		parts = append(parts, strings.Join(operations, ", ")+" of "+strings.Join(targets, ", "))
	}
	return fmt.Sprintf("%s (failure policy %s)", strings.Join(parts, "; "), ptr.Deref(policy, admissionv1.Fail))
}
