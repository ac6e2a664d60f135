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
)

func compareWebhooks(before, after Contents) []Impact {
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

// A Webhook is one of a ClusterServiceVersion, or of a configuration among a bundle's manifests.
type Webhook struct {
	Name string
	Type olm.WebhookAdmissionType
	// CRDs are those that it converts. A conversion webhook has none of the fields that follow.
	CRDs          []string
	Rules         []admissionv1.RuleWithOperations
	FailurePolicy admissionv1.FailurePolicyType
	// Namespaces and Objects are label selectors. Empty means all.
	Namespaces, Objects string
}

// Webhooks returns the bundle's, with the default failure policy filled in.
func (c Contents) Webhooks() []Webhook {
	webhooks := slices.Concat(
		c.configuredWebhooks("MutatingWebhookConfiguration", olm.MutatingAdmissionWebhook),
		c.configuredWebhooks("ValidatingWebhookConfiguration", olm.ValidatingAdmissionWebhook),
	)
	if c.csv == nil {
		return webhooks
	}
	for _, w := range c.csv.Spec.WebhookDefinitions {
		webhook := Webhook{Name: w.GenerateName, Type: w.Type}
		if w.Type == olm.ConversionWebhook {
			webhook.CRDs = w.ConversionCRDs
		} else {
			webhook.Rules = w.Rules
			webhook.FailurePolicy = ptr.Deref(w.FailurePolicy, admissionv1.Fail)
			webhook.Objects = selectorText(w.ObjectSelector)
		}
		webhooks = append(webhooks, webhook)
	}
	return webhooks
}

// configuredWebhooks reads them as a chart has them.
func (c Contents) configuredWebhooks(kind string, webhookType olm.WebhookAdmissionType) []Webhook {
	var webhooks []Webhook
	// Both kinds have all that is read here in common.
	for _, configuration := range decodeAll[admissionv1.ValidatingWebhookConfiguration](c.bundle, kind) {
		for _, w := range configuration.Webhooks {
			webhooks = append(webhooks, Webhook{
				Name:          w.Name,
				Type:          webhookType,
				Rules:         w.Rules,
				FailurePolicy: ptr.Deref(w.FailurePolicy, admissionv1.Fail),
				Namespaces:    selectorText(w.NamespaceSelector),
				Objects:       selectorText(w.ObjectSelector),
			})
		}
	}
	return webhooks
}

func selectorText(selector *metav1.LabelSelector) string {
	if selector.Size() == 0 {
		return ""
	}
	return metav1.FormatLabelSelector(selector)
}

// webhooksOf says, by each webhook's type and name, what it intercepts. Several may have one name.
func webhooksOf(c Contents) map[string]string {
	byTitle := map[string][]string{}
	for _, w := range c.Webhooks() {
		byTitle[w.title()] = append(byTitle[w.title()], w.intercepted())
	}
	webhooks := map[string]string{}
	for title, texts := range byTitle {
		slices.Sort(texts)
		webhooks[title] = strings.Join(slices.Compact(texts), " and for ")
	}
	return webhooks
}

func (w Webhook) title() string {
	switch w.Type {
	case olm.ConversionWebhook:
		return "the conversion webhook " + w.Name
	case olm.MutatingAdmissionWebhook:
		return "the mutating webhook " + w.Name
	default:
		return "the validating webhook " + w.Name
	}
}

func (w Webhook) intercepted() string {
	if w.Type == olm.ConversionWebhook {
		return strings.Join(w.CRDs, ", ")
	}
	var parts []string
	for _, rule := range w.Rules {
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
	if w.Namespaces != "" {
		parts = append(parts, "in namespaces with "+w.Namespaces)
	}
	if w.Objects != "" {
		parts = append(parts, "on objects with "+w.Objects)
	}
	return fmt.Sprintf("%s (failure policy %s)", strings.Join(parts, "; "), w.FailurePolicy)
}
