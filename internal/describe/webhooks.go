package describe

import (
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/review"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

const mutating = string(olm.MutatingAdmissionWebhook)

func webhook(w review.Webhook) *catalogv1.Webhook {
	resources := w.CRDs
	for _, rule := range w.Rules {
		resources = append(resources, rule.Resources...)
	}
	return &catalogv1.Webhook{
		Name:              w.Name,
		Type:              string(w.Type),
		Resources:         distinct(resources),
		Rules:             wire.Map(w.Rules, webhookRule),
		FailurePolicy:     string(w.FailurePolicy),
		NamespaceSelector: w.Namespaces,
		ObjectSelector:    w.Objects,
	}
}

func webhookRule(r admissionv1.RuleWithOperations) *catalogv1.WebhookRule {
	return &catalogv1.WebhookRule{
		Operations:  wire.Map(r.Operations, func(o admissionv1.OperationType) string { return string(o) }),
		ApiGroups:   r.APIGroups,
		ApiVersions: r.APIVersions,
		Resources:   r.Resources,
	}
}

// WebhookType words the type of a webhook, as in "validating".
func WebhookType(w *catalogv1.Webhook) string {
	return strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(w.GetType(), "Webhook"), "Admission"))
}

// WebhookFacts says, in a few phrases, what a webhook is called for and what happens while it is down.
func WebhookFacts(w *catalogv1.Webhook) []string {
	if len(w.GetRules()) == 0 && len(w.GetResources()) > 0 {
		return []string{"for " + strings.Join(w.GetResources(), ", ")}
	}

	var facts []string
	for _, rule := range w.GetRules() {
		operations := strings.ReplaceAll(strings.Join(rule.GetOperations(), ", "), "*", "every operation")
		facts = append(facts, operations+" on "+webhookResources(rule))
	}
	if selector := w.GetNamespaceSelector(); selector != "" {
		facts = append(facts, "only in namespaces with "+selector)
	}
	if selector := w.GetObjectSelector(); selector != "" {
		facts = append(facts, "only for objects with "+selector)
	}
	switch policy := w.GetFailurePolicy(); policy {
	case "":
	case "Ignore":
		facts = append(facts, "failure policy Ignore: while it is down, these requests go unchecked")
	default:
		facts = append(facts, "failure policy "+policy+": while it is down, these requests are refused")
	}
	return facts
}

// webhookResources is as in "pods (core)".
func webhookResources(rule *catalogv1.WebhookRule) string {
	resources := wire.Map(rule.GetResources(), func(resource string) string {
		switch resource {
		case "*":
			return "every resource"
		case "*/*":
			return "every resource and subresource"
		default:
			return resource
		}
	})
	return strings.Join(resources, ", ") + " (" + Groups(rule.GetApiGroups()) + ")"
}
