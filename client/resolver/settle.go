package resolver

import (
	"context"
	"slices"
)

// A step is the install of one bundle in one namespace.
type step struct{ namespace, pkg, bundle string }

// Settle returns where a request comes to rest: the result once every choice has
// been carried out, hop after hop, and nothing is left to change.
func Settle(ctx context.Context, request Request) (Result, error) {
	request.Installed = slices.Clone(request.Installed)
	request.Subscriptions = slices.Clone(request.Subscriptions)
	generated := map[Name]bool{}
	// Two channels can lead back and forth between bundles of one version, so no step is taken twice.
	taken := map[step]bool{}

	for {
		result, err := Resolve(ctx, request)
		if err != nil {
			return Result{}, err
		}

		var changes []Choice
		for choice := range result.Choices() {
			next := step{choice.Namespace(), choice.Bundle.Package, choice.Bundle.Name}
			if !choice.Changes() || taken[next] {
				continue
			}
			taken[next] = true
			changes = append(changes, choice)
			if choice.Generated {
				generated[choice.Subscription] = true
			}
		}
		if len(changes) == 0 {
			result.markGenerated(generated)
			return result, nil
		}
		request.carryOut(changes)
	}
}

// carryOut changes the request to what it would be once some choices are installed.
func (r *Request) carryOut(choices []Choice) {
	replaced := map[slotKey]bool{}
	for _, choice := range choices {
		replaced[slotKey{choice.Namespace(), choice.Bundle.Package}] = true
	}
	isReplaced := func(i Installed) bool { return replaced[slotKey{i.Namespace, i.Bundle.Package}] }
	r.Installed = slices.DeleteFunc(r.Installed, isReplaced)

	for _, choice := range choices {
		r.Installed = append(r.Installed, Installed{
			Namespace:     choice.Namespace(),
			Bundle:        choice.Bundle,
			AllNamespaces: choice.AllNamespaces,
			Scope:         &Scope{Targets: choice.Targets},
		})
		if choice.Generated {
			r.Subscriptions = append(r.Subscriptions, choice.Dependency())
		}
	}
}

// Dependency returns the Subscription that a generated choice stands for.
func (c Choice) Dependency() Subscription {
	dependency := Subscription{Name: c.Subscription, Package: c.Bundle.Package}
	if !c.IsExtension() {
		dependency.Catalog = c.Catalog
		dependency.Channel = c.Channel
		return dependency
	}
	dependency.Extension = &Extension{
		Namespace: c.ExtensionNamespace,
		Catalogs:  []string{c.Catalog.Name},
		Channels:  []string{c.Channel},
	}
	return dependency
}

// markGenerated flags the choices whose Subscriptions an earlier round of [Settle] made up.
func (r Result) markGenerated(generated map[Name]bool) {
	for _, group := range r.Groups {
		for i := range group.Choices {
			choice := &group.Choices[i]
			choice.Generated = generated[choice.Subscription]
		}
	}
}
