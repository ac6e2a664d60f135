package resolver

import (
	"context"
	"slices"
)

// Settle returns where a request comes to rest: the result once every choice has
// been carried out, hop after hop, and nothing is left to change.
func Settle(ctx context.Context, request Request) (Result, error) {
	request.Installed, request.Subscriptions = slices.Clone(request.Installed), slices.Clone(request.Subscriptions)
	generated := map[Name]bool{}
	// Two channels can lead back and forth between bundles of one version, so no step is taken twice.
	taken := map[[3]string]bool{}
	for {
		result, err := Resolve(ctx, request)
		changed := false
		for choice := range result.Choices() {
			step := [3]string{choice.Subscription.Namespace, choice.Bundle.Package, choice.Bundle.Name}
			if !choice.Changes() || taken[step] {
				continue
			}
			changed, taken[step] = true, true
			request.Installed = append(slices.DeleteFunc(request.Installed, func(i Installed) bool {
				return i.Namespace == choice.Subscription.Namespace && i.Bundle.Package == choice.Bundle.Package
			}), Installed{choice.Subscription.Namespace, choice.Bundle, choice.AllNamespaces})
			if choice.Generated {
				generated[choice.Subscription] = true
				request.Subscriptions = append(request.Subscriptions,
					Subscription{Name: choice.Subscription, Catalog: choice.Catalog, Package: choice.Bundle.Package, Channel: choice.Channel})
			}
		}
		if err != nil || !changed {
			for _, group := range result.Groups {
				for i := range group.Choices {
					group.Choices[i].Generated = generated[group.Choices[i].Subscription]
				}
			}
			return result, err
		}
	}
}
