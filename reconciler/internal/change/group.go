package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A Proposal is the changes of one decision, which are approved and recorded together.
type Proposal struct {
	// Changes has dependencies first.
	Changes []*Prepared
	// Requests are those that ask for it, and Generated those to create for its dependencies.
	Requests  []*install.Request
	Generated []*install.Request
	// Manual is set if it needs approval.
	Manual bool
}

// Err returns an [install.BlockedError] with the blockers of all its plans, if they have any.
func (p *Proposal) Err() error {
	var reasons []string
	for _, change := range p.Changes {
		reasons = append(reasons, change.Blockers...)
	}
	if len(reasons) == 0 {
		return nil
	}
	return &install.BlockedError{Reasons: reasons}
}

// Revisions returns the revision of each change.
func (p *Proposal) Revisions() []*revision.Revision {
	var revisions []*revision.Revision
	for _, change := range p.Changes {
		revisions = append(revisions, change.Revision)
	}
	return revisions
}

// Group prepares a decision's changes. bundles has the fetched content of each.
func (p Planner) Group(ctx context.Context, decision *install.Decision, bundles []*catalog.Bundle) (*Proposal, error) {
	proposal := &Proposal{Requests: requestsBehind(decision)}
	proposal.Manual = slices.ContainsFunc(proposal.Requests, (*install.Request).NeedsApproval)

	// applied has all that is in place once an install's change is, the objects of its dependencies too.
	applied := map[install.Owner][]*unstructured.Unstructured{}
	for i, change := range decision.Changes {
		if change.Request == nil {
			change.Request = GenerateRequest(change, decision.Changes, proposal.Requests)
			change.Scope = change.Request.ScopeIn(change.Scope)
			proposal.Generated = append(proposal.Generated, change.Request)
		}
		p.appliedFirst = nil
		for _, owner := range change.Requires {
			p.appliedFirst = append(p.appliedFirst, applied[owner]...)
		}
		prepared, err := p.newBundle(ctx, change, decision.Cluster, bundles[i])
		if err != nil {
			return nil, err
		}
		applied[change.Owner()] = slices.Concat(p.appliedFirst, prepared.Content.Objects)

		next := prepared.Revision
		next.After = p.dependencies(next, change, decision.Changes, proposal.Revisions())
		for _, other := range decision.Changes {
			if other.Owner() != next.Owner {
				next.ApprovedWith = append(next.ApprovedWith, other.Owner())
			}
		}
		for _, earlier := range proposal.Revisions() {
			prepared.Blockers = append(prepared.Blockers, checkDisjoint(earlier, next)...)
		}
		proposal.Changes = append(proposal.Changes, prepared)
	}
	return proposal, nil
}

// requestsBehind returns the requests of a decision's changes. If all of those are
// dependencies that have none, it is the decision's own request that needs them.
func requestsBehind(decision *install.Decision) []*install.Request {
	var requests []*install.Request
	for _, change := range decision.Changes {
		if change.Request != nil {
			requests = append(requests, change.Request)
		}
	}
	if len(requests) == 0 {
		return []*install.Request{decision.Request}
	}
	return requests
}

// GenerateRequest returns the request for a dependency, which inherits manual approval, adoption, windows and probes.
func GenerateRequest(change install.Change, group []install.Change, dependents []*install.Request) *install.Request {
	choice := change.Choice
	name := choice.Subscription
	request := &install.Request{
		Owner:          change.Owner(),
		Object:         corev1.ObjectReference{Namespace: name.Namespace, Name: name.Name},
		GeneratedBy:    dependents[0].Object.Name,
		Catalog:        choice.Catalog,
		Channel:        choice.Channel,
		StartingBundle: choice.Bundle.Name,
		Upgrade:        dependents[0].Upgrade,
		Probe:          inheritedProbe(change, group, dependents),
		Manual:         slices.ContainsFunc(dependents, func(r *install.Request) bool { return r.Manual }),
		Adopt:          slices.ContainsFunc(dependents, func(r *install.Request) bool { return r.Adopt }),
	}
	if choice.IsExtension() {
		request.Extension = inheritedExtension(request.Owner, dependents)
		request.UninstallOnDelete = true
	}
	return request
}

// inheritedExtension keeps a dependency within the account and the checks of the extension that needs it.
func inheritedExtension(dependency install.Owner, dependents []*install.Request) install.Extension {
	// The adapter gives it a selector for the request's catalog.
	inherited := install.Extension{Selector: labels.Nothing()}
	for _, dependent := range dependents {
		inherited.StrictCRDs = inherited.StrictCRDs || dependent.StrictCRDs
		if dependent.Owner.Namespace == dependency.Namespace {
			inherited.ServiceAccount = cmp.Or(inherited.ServiceAccount, dependent.ServiceAccount)
		}
	}
	return inherited
}

func (p Planner) newBundle(
	ctx context.Context, change install.Change, cluster install.ClusterFacts, b *catalog.Bundle,
) (*Prepared, error) {
	choice := change.Choice
	previous := p.Store.Latest(change.Owner())
	if previous.ID() != change.Revision {
		return nil, revision.ErrSuperseded
	}

	next := newRevision(change.Owner(), previous, choice.Reason)
	next.Catalog = choice.Catalog
	next.Channel = choice.Channel
	next.Settings = p.settings(change.Basis, cluster, b, watchesAllNamespaces(change, b))
	next.Avoid = slices.DeleteFunc(slices.Clone(next.Avoid), func(name string) bool { return name == b.Name })
	next.Intermediate = len(choice.Path) > 1
	if b.Chart() != nil {
		startRelease(next, previous)
	}

	input := plan.Input{Next: next, Previous: previous, Adopt: change.Request.Adopt}
	input.StrictCRDs = change.Request.StrictCRDs
	prepared, err := p.renderAndPlan(ctx, input, b)
	if err != nil {
		return nil, err
	}
	if change.Request.SelfCertified && previous != nil && catalog.Compare(b, previous.Light()) < 0 {
		input.Objects = prepared.Content.Objects
		unsafe, err := p.CheckRollback(ctx, input)
		if err != nil {
			return nil, err
		}
		prepared.Blockers = append(prepared.Blockers, unsafe...)
	}
	prepared.Subscription = change.Request.Object.Name
	prepared.Dependency = choice.Generated
	prepared.Notes = slices.Concat(choice.Notes(), prepared.Notes)
	prepared.Blockers = append(prepared.Blockers, checkInstallModes(b, next)...)
	// A hold keeps a request back, but a dependency has none.
	prepared.Blockers = append(prepared.Blockers, checkScope(change.Scope)...)
	return prepared, nil
}

// watchesAllNamespaces says what a change's bundle does where it has no group. b has its manifests.
func watchesAllNamespaces(change install.Change, b *catalog.Bundle) bool {
	return change.Choice.AllNamespaces && install.Supports(asDeclared(b), catalog.AllNamespaces)
}

// dependencies returns the revisions that a change is applied after. Each of them is older than
// the change's own, so two installs that need each other can never wait for each other.
func (p Planner) dependencies(
	next *revision.Revision, change install.Change, group []install.Change, earlier []*revision.Revision,
) []revision.Dependency {
	var after []revision.Dependency
	for _, owner := range change.Requires {
		var provider *revision.Revision
		inGroup := slices.ContainsFunc(group, func(c install.Change) bool { return c.Owner() == owner })
		if !inGroup {
			provider = p.EarliestProvider(owner, next)
		}
		if i := slices.IndexFunc(earlier, func(r *revision.Revision) bool { return r.Owner == owner }); i >= 0 {
			provider = earlier[i]
		}
		if provider != nil {
			after = append(after, revision.Dependency{Owner: owner, Number: provider.Number})
		}
	}
	return after
}

// checkDisjoint returns a blocker for each object that two revisions of one group both have.
func checkDisjoint(earlier, later *revision.Revision) []string {
	var blockers []string
	for _, ref := range later.Objects {
		if earlier.Claims(ref) && !revision.MayShare(ref, earlier.Owner, later.Owner) {
			blockers = append(blockers, fmt.Sprintf("%s is in both %s and %s; have their authors rename one",
				ref, earlier.Bundle.Name, later.Bundle.Name))
		}
	}
	return blockers
}
