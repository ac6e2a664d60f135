package reconciler

import (
	"slices"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/chandler-dev/chandler/client/resolver"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv1"
)

// Lock returns the Subscriptions, and one for each dependency, pinned to where a result's choices lead.
func (d *Declared) Lock(result resolver.Result) []v1alpha1.Subscription {
	subscriptions, _ := byKind(d.lock(result))
	return olmv0.Overlay(subscriptions, nil)
}

// LockExtensions is [Declared.Lock] for the ClusterExtensions.
func (d *Declared) LockExtensions(result resolver.Result) []apiv1.ClusterExtension {
	_, extensions := byKind(d.lock(result))
	return olmv0.Overlay(extensions, nil)
}

func (d *Declared) lock(result resolver.Result) []requester {
	index := d.index()
	dependents := d.dependents(result)
	var all []install.Change
	for choice := range result.Choices() {
		all = append(all, install.Change{Choice: choice})
	}

	var locked []requester
	for _, c := range all {
		choice := c.Choice
		sub := index.requesterFor(choice)
		if needing := dependents[choice.Subscription]; needing != nil {
			sub = inheriting(sub, change.GenerateRequest(c, all, needing))
		}
		spec := sub.Spec
		spec.Channel = choice.Channel
		spec.Version = choice.Bundle.Version.String()
		spec.StartingCSV = ""
		if choice.IsExtension() {
			// Another catalog could come to have the same version.
			spec.Source = choice.Catalog.Name
		}
		pinned := sub.withSpec(spec)
		pinned.object().SetAnnotations(ownAnnotations(sub))
		locked = append(locked, pinned)
	}
	return locked
}

// dependents returns, for each dependency that the files lack, their requests that need it, directly or through others.
func (d *Declared) dependents(result resolver.Result) map[resolver.Name][]*install.Request {
	choices := map[resolver.Name]resolver.Choice{}
	for choice := range result.Choices() {
		choices[choice.Subscription] = choice
	}

	dependents := map[resolver.Name][]*install.Request{}
	for _, declared := range d.requesters() {
		request := declared.request()
		reached := map[resolver.Name]bool{}
		queue := slices.Clone(choices[declared.name()].Requires)
		for i := 0; i < len(queue); i++ {
			name := queue[i]
			if reached[name] || !choices[name].Generated {
				continue
			}
			reached[name] = true
			dependents[name] = append(dependents[name], request)
			queue = append(queue, choices[name].Requires...)
		}
	}
	return dependents
}

// inheriting gives a dependency what the controller's request for it takes over from its dependents.
func inheriting(sub requester, request *install.Request) requester {
	generated := olmv0.SubscriptionFor(request).Spec

	spec := sub.Spec
	spec.Adopt = generated.Adopt
	spec.Upgrade = generated.Upgrade
	spec.Probe = generated.Probe
	if request.Manual {
		spec.InstallPlanApproval = olm.ApprovalManual
	}
	if sub.extension != nil {
		olmv1.Confine(sub.extension, request)
	}
	return sub.withSpec(spec)
}
