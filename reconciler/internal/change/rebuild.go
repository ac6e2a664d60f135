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

// A Rebuilt revision stands in for one that was lost, in whole or in part.
type Rebuilt struct {
	*Prepared
	// Differences lists what applying it would do to what runs, beyond what the lost one would have.
	Differences []string
}

// RebuildContent prepares a copy of the revision in force, whose content is lost. b is its bundle:
// the stored one if only the objects are lost, and else the catalog's.
func (p Planner) RebuildContent(
	ctx context.Context, r *revision.Revision, b *catalog.Bundle, fromCatalog bool,
) (Rebuilt, error) {
	next := copyOf(r, r, "its stored content was lost, and has been rebuilt")
	next.Intermediate = r.Intermediate
	next.After = r.After
	next.HeldFor = r.HeldFor
	// The catalog's bundle is whole, where an inherited one is not.
	next.Inherited = r.Inherited && !fromCatalog

	prepared, err := p.renderAndPlan(ctx, plan.Input{Next: next, Previous: r}, b)
	if err != nil {
		return Rebuilt{}, err
	}
	if kube.Hash(prepared.Content.Objects) == r.Rendered.Digest {
		// Whatever else the plan shows is drift, which the lost revision would have repaired too.
		return Rebuilt{Prepared: prepared}, nil
	}
	return Rebuilt{Prepared: prepared, Differences: differences(prepared.Plan, r, r.Keeps)}, nil
}

// RebuildRecord prepares a revision that runs, and that the store lacks.
// b is the catalog's bundle for it, and previous the latest revision that is left, or nil.
func (p Planner) RebuildRecord(
	ctx context.Context, decision *install.Decision, previous *revision.Revision, b *catalog.Bundle,
) (Rebuilt, error) {
	request := decision.Request
	allNamespaces := install.Supports(asDeclared(b), catalog.AllNamespaces)

	next := newRevision(request.Owner, previous, "its record was lost, and has been rebuilt")
	next.Number = max(next.Number, request.Reported.Applied)
	next.Catalog = decision.Source
	next.Channel = request.Channel
	next.Settings = p.settings(decision.Basis, decision.Cluster, b, allNamespaces)
	if previous != nil && previous.Bundle.Name == b.Name {
		next.Templates = previous.Templates
	}
	next.Rollbacks = lostRollbacks(request, previous, b)
	if b.Chart() != nil {
		// Its hooks have run.
		startRelease(next, previous)
		next.Begin("")
	}
	// It may have been a hop on the way, which still has to have its chance.
	next.Intermediate = request.Reported.Healthy != request.Reported.Applied

	prepared, err := p.renderAndPlan(ctx, plan.Input{Next: next, Previous: previous, Reclaim: true}, b)
	if err != nil {
		return Rebuilt{}, err
	}
	prepared.From = prepared.To
	prepared.Blockers = append(prepared.Blockers, checkScope(decision.Scope)...)
	// What is missing may only have been deleted, or else be new in the catalog's bundle and need approval.
	mayCreate := func(kube.Ref) bool { return !request.Manual }
	return Rebuilt{Prepared: prepared, Differences: differences(prepared.Plan, previous, mayCreate)}, nil
}

// lostRollbacks returns those of a lost revision with the bundle b, without which a rollback would be undone.
func lostRollbacks(request *install.Request, previous *revision.Revision, b *catalog.Bundle) install.Rollbacks {
	rollbacks := request.Reported.Rollbacks
	if previous == nil || rollbacks.HeldFor != "" || rollbacks.Avoid != nil {
		return rollbacks
	}
	// The status is new, or is from an earlier release. Only a rollback goes down.
	rollbacks = install.Rollbacks{Avoid: previous.Avoid, AvoidedFor: previous.AvoidedFor}
	if catalog.Compare(b, previous.Light()) < 0 {
		rollbacks.HeldFor = request.SpecHash
	}
	return rollbacks
}

// differences lists the steps that change anything, other than prunes that were already due and what may be created.
func differences(p plan.Plan, previous *revision.Revision, mayCreate func(kube.Ref) bool) []string {
	var found []string
	for _, step := range p.Steps {
		wasDue := step.Action == plan.Delete && previous != nil && slices.Contains(previous.Prune, step.Ref)
		isRepair := step.Action == plan.Create && mayCreate(step.Ref)
		if !isRepair && step.Action != plan.Unchanged && !wasDue {
			found = append(found, fmt.Sprintf("%s %s", step.Action, step.Ref))
		}
	}
	return found
}
