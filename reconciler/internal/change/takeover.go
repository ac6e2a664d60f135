package change

import (
	"context"
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Takeover prepares a revision for an install that its decision says is inherited.
// b is from the cluster or from its image, since its catalog may have dropped it long ago.
func (p Planner) Takeover(ctx context.Context, decision *install.Decision, b *catalog.Bundle) (*Prepared, error) {
	request := decision.Request
	inherited := decision.Inherited
	// Any revisions are from before OLM had it back. They are history, and say nothing of what runs.
	next := newRevision(request.Owner, p.Store.Latest(request.Owner), "it is taken over from OLM")
	next.TakenOver = inherited.Tended
	next.Catalog = decision.Source
	next.Channel = request.Channel
	next.Settings = p.settings(decision.Basis, decision.Cluster, b, inherited.AllNamespaces)

	input := plan.Input{Next: next, Adopt: true, Release: inherited.Release}
	if inherited.Release != nil {
		next.FormerCA = inherited.Release.CA
		// An upgrade that failed half way may have left later CRDs than the release has.
		input.StrictCRDs = true
	} else {
		formerCA, err := p.Predecessor.Authority(ctx, request.Owner.Namespace, b)
		if err != nil {
			return nil, err
		}
		next.FormerCA = formerCA
		next.Inherited = true
	}

	prepared, err := p.renderAndPlan(ctx, input, b)
	if err != nil {
		return nil, err
	}
	prepared.Subscription = request.Object.Name
	prepared.Blockers = append(prepared.Blockers, checkScope(decision.Scope)...)
	if inherited.Release != nil && inherited.AllNamespaces && !next.WatchesAllNamespaces() {
		const format = "%s watches all namespaces, and the OperatorGroup %s would narrow that; " +
			"delete the group, or set spec.config.inline.watchNamespace"
		prepared.Blockers = append(prepared.Blockers, fmt.Sprintf(format, b.Name, decision.Scope.Group))
	}
	return prepared, nil
}

// planReturnToInherited prepares a rollback to a revision that lacks some of its bundle's manifests. An object
// that an upgrade has adopted since was that bundle's too, so it stays, with the content that it has now.
func (p Planner) planReturnToInherited(
	ctx context.Context, input plan.Input, to *revision.Revision,
) (*Prepared, error) {
	kept, err := p.adoptedSince(ctx, to, input.Previous)
	if err != nil {
		return nil, err
	}
	if len(kept) == 0 {
		return p.planStored(ctx, input, to)
	}

	b, err := p.Store.Bundle(ctx, to)
	if err != nil {
		return nil, err
	}
	completed := *b
	completed.Manifests = slices.Concat(b.Manifests, kept)
	prepared, err := p.renderAndPlan(ctx, input, &completed)
	if err != nil {
		return nil, err
	}
	for _, m := range kept {
		const format = "%s %s stays as %s has it, since the takeover did not record it"
		prepared.Notes = append(prepared.Notes, fmt.Sprintf(format, m.Kind, m.Name, input.Previous.Bundle.Version))
	}
	return prepared, nil
}

// adoptedSince returns those of the latest revision's manifests whose objects were adopted after an inherited one.
func (p Planner) adoptedSince(ctx context.Context, inherited, latest *revision.Revision) ([]catalog.Manifest, error) {
	var adopted []kube.Ref
	for _, r := range p.Store.Record(latest.Owner).Revisions {
		if r.Number > inherited.Number {
			adopted = append(adopted, r.Adopted...)
		}
	}
	adopted = slices.DeleteFunc(adopted, inherited.Keeps)
	if len(adopted) == 0 {
		return nil, nil
	}

	b, err := p.Store.Bundle(ctx, latest)
	if err != nil {
		return nil, err
	}
	var manifests []catalog.Manifest
	for _, m := range b.Manifests {
		isItsObject := func(ref kube.Ref) bool { return ref.Kind == m.Kind && ref.Name == m.Name }
		// CRDs stay anyway.
		if m.Kind != kube.CRD && m.Kind != kube.CSV && slices.ContainsFunc(adopted, isItsObject) {
			manifests = append(manifests, m)
		}
	}
	return manifests, nil
}
