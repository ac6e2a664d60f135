// Package decide turns requests into decisions, for the whole cluster at once.
//
// [Decide] is a pure function of a [Snapshot], and the commands call it directly.
// The controller's [Loop] calls it whenever an input has changed, and wakes only
// the installs whose decision is new. No install has to look at any other.
package decide

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Decide returns a decision for each of a snapshot's requests, in their order. It fails only if ctx ends.
func Decide(ctx context.Context, s *Snapshot) ([]*install.Decision, error) {
	moves := s.moves()
	question := s.question(moves)
	result, err := resolver.Resolve(ctx, question)
	if err != nil {
		return nil, err
	}

	a := indexAnswer(s, result)
	decisions := make([]*install.Decision, len(s.Requests))
	for i, request := range s.Requests {
		decisions[i] = a.decisionFor(request, question.Subscriptions[i])
		decisions[i].TargetConflict = moves[request.Owner].conflict
	}
	return decisions, nil
}

// An answer is the resolver's result, by the name of each request.
type answer struct {
	*Snapshot
	choices  map[resolver.Name]*resolver.Choice
	failures map[resolver.Name]*resolver.Explanation
	// changes has, for each choice that changes something, the whole of its group.
	changes map[resolver.Name][]install.Change
	// provided lists the APIs that any installed bundle provides. It is made when first needed.
	provided map[catalog.GVK]bool
}

func indexAnswer(s *Snapshot, result resolver.Result) *answer {
	a := &answer{
		Snapshot: s,
		choices:  make(map[resolver.Name]*resolver.Choice, len(s.Requests)),
		failures: make(map[resolver.Name]*resolver.Explanation, len(result.Failures)),
		changes:  map[resolver.Name][]install.Change{},
	}
	for _, failure := range result.Failures {
		a.failures[failure.Subscription] = failure
	}
	for _, group := range result.Groups {
		for i := range group.Choices {
			a.choices[group.Choices[i].Subscription] = &group.Choices[i]
		}
	}

	requests := make(map[resolver.Name]*install.Request, len(s.Requests))
	for _, request := range s.Requests {
		requests[request.Name()] = request
	}
	for _, group := range result.Groups {
		var changes []install.Change
		for _, choice := range group.Choices {
			if choice.Changes() {
				changes = append(changes, a.changeFor(choice, requests[choice.Subscription]))
			}
		}
		for _, change := range changes {
			a.changes[change.Choice.Subscription] = changes
		}
	}
	return a
}

func ownerOf(choice *resolver.Choice) install.Owner {
	return install.Owner{Namespace: choice.Namespace(), Package: choice.Bundle.Package}
}

func (a *answer) changeFor(choice resolver.Choice, request *install.Request) install.Change {
	if choice.Generated {
		// A request for some other package may have the name that this one would be given.
		request = nil
	}
	change := install.Change{
		Basis:   a.basis(ownerOf(&choice), request),
		Choice:  choice,
		Content: install.ContentOf(a.Catalog(choice.Catalog), choice.Bundle),
	}
	for _, name := range choice.Requires {
		change.Requires = append(change.Requires, ownerOf(a.choices[name]))
	}
	return change
}

func (a *answer) basis(owner install.Owner, request *install.Request) install.Basis {
	scope := request.ScopeIn(a.namespaceScope(owner.Namespace))
	return install.Basis{Request: request, Scope: scope, Revision: a.Installed[owner].ID()}
}

func (a *answer) decisionFor(request *install.Request, asked resolver.Subscription) *install.Decision {
	name := request.Name()
	decision := &install.Decision{
		Basis:     a.basis(request.Owner, request),
		Failure:   a.failures[name],
		Hold:      asked.Hold,
		Sightings: a.sightings(request),
		Inherited: a.inherited(request),
		Unread:    a.Unread[request.Name()],
		Catalog:   a.catalogHealth(request),
		Cluster:   a.clusterFacts(a.Installed[request.Owner]),
	}
	if decision.Failure == nil {
		decision.Choice = a.choices[name]
		decision.Changes = a.changesFor(decision.Choice)
	}
	source := a.sourceOf(request, decision.Choice)
	decision.Source = source.Name
	if request.IsExtension() {
		decision.Deprecations = a.deprecations(request, source)
	}
	decision.Newer = a.newerVersions(decision, asked.Avoid)
	decision.Matures = a.maturity(request, decision.Choice)
	return decision
}

// changesFor returns the group with a choice's own change, or else one that brings back a dependency it has lost.
func (a *answer) changesFor(choice *resolver.Choice) []install.Change {
	if choice == nil {
		return nil
	}
	if choice.Changes() {
		return a.changes[choice.Subscription]
	}
	for _, name := range choice.Requires {
		if a.choices[name].Generated {
			return a.changes[name]
		}
	}
	return nil
}

func (a *answer) clusterFacts(r *revision.Revision) install.ClusterFacts {
	facts := install.ClusterFacts{Version: a.Facts.Version, HasNodes: a.Facts.HasNodes}
	if r == nil {
		return facts
	}
	for _, kind := range r.Skipped {
		if a.mayServe(kind) {
			facts.NewKinds = append(facts.NewKinds, kind)
		}
	}
	return facts
}

// mayServe reports whether the cluster has a kind, or an install is bringing it.
func (a *answer) mayServe(kind schema.GroupVersionKind) bool {
	if a.provided == nil {
		a.provided = map[catalog.GVK]bool{}
		for _, r := range a.Installed {
			for _, api := range r.Light().ProvidedAPIs() {
				a.provided[api] = true
			}
		}
	}
	api := catalog.GVK(kind)
	return a.provided[api] || slices.Contains(a.Facts.APIs, api)
}
