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

		changed := false
		for choice := range result.Choices() {
			next := step{choice.Namespace(), choice.Bundle.Package, choice.Bundle.Name}
			if !choice.Changes() || taken[next] {
				continue
			}
			taken[next] = true
			changed = true
			request.carryOut(choice)
			if choice.Generated {
				generated[choice.Subscription] = true
			}
		}
		if !changed {
			result.markGenerated(generated)
			return result, nil
		}
	}
}

// carryOut changes the request to what it would be once a choice is installed.
func (r *Request) carryOut(choice Choice) {
	namespace := choice.Namespace()
	r.Installed = slices.DeleteFunc(r.Installed, func(i Installed) bool {
		return i.Namespace == namespace && i.Bundle.Package == choice.Bundle.Package
	})
	r.Installed = append(r.Installed, Installed{
		Namespace:     namespace,
		Bundle:        choice.Bundle,
		AllNamespaces: choice.AllNamespaces,
	})
	if choice.Generated {
		r.Subscriptions = append(r.Subscriptions, choice.Dependency())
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
