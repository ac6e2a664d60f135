package describe

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/internal/review"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// risks joins those of a bundle's access with those of its pods and webhooks. The worst comes first.
func risks(ofAccess []*catalogv1.Risk, contents review.Contents, b *catalogv1.Bundle) []*catalogv1.Risk {
	all := slices.Clone(ofAccess)
	if taken := sets.List(contents.HostAccess()); len(taken) > 0 {
		all = append(all, &catalogv1.Risk{Severity: high, Text: "has, on its nodes: " + strings.Join(taken, ", ")})
	}
	all = append(all, webhookRisks(b)...)
	if b.GetScheduler() != nil {
		all = append(all, &catalogv1.Risk{Severity: medium, Text: "runs a scheduler, which places and evicts pods"})
	}
	worstFirst(all)
	return slices.DeleteFunc(all, func(risk *catalogv1.Risk) bool { return risk.GetSeverity() == harmless })
}

// webhookRisks tells of the webhooks that are called for other resources than the bundle's own.
func webhookRisks(b *catalogv1.Bundle) []*catalogv1.Risk {
	own := ownResources(b)
	changed := sets.New[string]()
	blocked := sets.New[string]()
	for _, w := range b.GetWebhooks() {
		for _, rule := range w.GetRules() {
			if own.HasAll(resourcesOf(rule)...) {
				continue
			}
			resources := webhookResources(rule)
			if w.GetType() == mutating {
				changed.Insert(resources)
			}
			if w.GetFailurePolicy() != "Ignore" {
				blocked.Insert(resources)
			}
		}
	}

	var found []*catalogv1.Risk
	if len(changed) > 0 {
		text := "has a webhook that can change " + firstFew(sets.List(changed))
		found = append(found, &catalogv1.Risk{Severity: high, Text: text})
	}
	if len(blocked) > 0 {
		text := "has a webhook that, while it is down, blocks requests for " + firstFew(sets.List(blocked))
		found = append(found, &catalogv1.Risk{Severity: medium, Text: text})
	}
	return found
}

// ownResources has those that a bundle provides, and the wildcard of each of their groups.
func ownResources(b *catalogv1.Bundle) sets.Set[schema.GroupResource] {
	own := sets.New[schema.GroupResource]()
	for _, api := range b.GetProvidedApis() {
		// The core group is never a bundle's, whatever that claims.
		if api.GetGroup() == "" {
			continue
		}
		plural := cmp.Or(api.GetPlural(), guessPlural(api.GetKind()))
		own.Insert(schema.GroupResource{Group: api.GetGroup(), Resource: plural})
		own.Insert(schema.GroupResource{Group: api.GetGroup(), Resource: "*"})
	}
	return own
}

// resourcesOf counts a subresource as its resource.
func resourcesOf(rule *catalogv1.WebhookRule) []schema.GroupResource {
	var resources []schema.GroupResource
	for _, group := range rule.GetApiGroups() {
		for _, name := range rule.GetResources() {
			resource, _, _ := strings.Cut(name, "/")
			resources = append(resources, schema.GroupResource{Group: group, Resource: resource})
		}
	}
	return resources
}

func firstFew(items []string) string {
	const limit = 6
	if len(items) <= limit {
		return strings.Join(items, ", ")
	}
	return strings.Join(items[:limit], ", ") + " and more"
}
