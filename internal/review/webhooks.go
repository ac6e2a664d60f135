package review

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// configurationKinds are how a chart has its webhooks.
var configurationKinds = map[string]string{
	"MutatingWebhookConfiguration":   "the mutating webhook ",
	"ValidatingWebhookConfiguration": "the validating webhook ",
}

// webhooksOf says, by each webhook's type and name, what it intercepts.
func webhooksOf(b *catalog.Bundle) map[string]string {
	webhooks := map[string]string{}
	for kind, phrase := range configurationKinds {
		// Both kinds have all that is read here in common.
		for _, configuration := range decodeAll[admissionv1.ValidatingWebhookConfiguration](b, kind) {
			for _, w := range configuration.Webhooks {
				webhooks[phrase+w.Name] = intercepted(w.Rules, w.FailurePolicy, w.NamespaceSelector, w.ObjectSelector)
			}
		}
	}
	csv, _ := bundle.DecodeCSV(b)
	if csv == nil {
		return webhooks
	}
	for _, w := range csv.Spec.WebhookDefinitions {
		admitted := intercepted(w.Rules, w.FailurePolicy, nil, w.ObjectSelector)
		switch w.Type {
		case olm.ConversionWebhook:
			webhooks["the conversion webhook "+w.GenerateName] = strings.Join(w.ConversionCRDs, ", ")
		case olm.MutatingAdmissionWebhook:
			webhooks["the mutating webhook "+w.GenerateName] = admitted
		default:
			webhooks["the validating webhook "+w.GenerateName] = admitted
		}
	}
	return webhooks
}

func intercepted(
	rules []admissionv1.RuleWithOperations, policy *admissionv1.FailurePolicyType,
	namespaces, objects *metav1.LabelSelector,
) string {
	var parts []string
	for _, rule := range rules {
		var operations []string
		for _, operation := range rule.Operations {
			operations = append(operations, string(operation))
		}
		targets := Targets(rbacv1.PolicyRule{APIGroups: rule.APIGroups, Resources: rule.Resources})
		part := strings.Join(operations, ", ") + " of " + strings.Join(targets, ", ")
		if len(rule.APIVersions) > 0 {
			part += " at " + strings.Join(rule.APIVersions, ", ")
		}
		parts = append(parts, part)
	}
	if namespaces.Size() > 0 {
		parts = append(parts, "in namespaces with "+metav1.FormatLabelSelector(namespaces))
	}
	if objects.Size() > 0 {
		parts = append(parts, "on objects with "+metav1.FormatLabelSelector(objects))
	}
	return fmt.Sprintf("%s (failure policy %s)", strings.Join(parts, "; "), ptr.Deref(policy, admissionv1.Fail))
}
