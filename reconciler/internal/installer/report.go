package installer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chandler-dev/chandler/reconciler/internal/fetch"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// quietFetch is how long a fetch may take before it is worth a status.
const quietFetch = time.Second

// report settles the status from what the steps have found, and hands it to the adapter.
func (p *pass) report(ctx context.Context, result outcome) error {
	if p.keepsQuiet(result) {
		return nil
	}
	status := summarize(p.status(result), p.revision, result)
	if err := p.API.Report(ctx, status); err != nil {
		return err
	}
	p.ledger.update(p.owner, func(s *standing) { s.reported = status.Progress })
	p.state.readyFor = 0
	if status.Reason == install.Installed {
		p.state.readyFor = p.request.Generation
	}

	// Any other requests are for the same package, and are told so.
	for _, decision := range p.Loop.For(p.owner) {
		if decision.Request.Object.UID == p.request.Object.UID {
			continue
		}
		if err := p.API.Report(ctx, summarize(install.Status{Decision: decision}, nil, outcome{})); err != nil {
			return err
		}
	}
	return nil
}

// reportNoNamespace is for a request that lies outside its namespace, and so can be there without it.
func (p *pass) reportNoNamespace(ctx context.Context) error {
	if !p.request.IsExtension() {
		return nil
	}
	return p.API.Report(ctx, install.Status{
		Decision: &install.Decision{Basis: install.Basis{Request: p.request}},
		Reason:   install.Waiting,
		Message:  fmt.Sprintf("namespace %s does not exist, or is being deleted; create it", p.owner.Namespace),
	})
}

// keepsQuiet saves reporting a fetch that is about to end. An install that
// is ready also stays so while it fetches an upgrade, which may yet wait for approval.
func (p *pass) keepsQuiet(result outcome) bool {
	if !errors.Is(result.errChange, fetch.ErrPending) || result.errApply != nil {
		return false
	}
	if p.revision != nil {
		return p.state.readyFor == p.request.Generation && p.state.rollout.health.Unready == ""
	}
	if p.state.fetchingSince.IsZero() {
		p.state.fetchingSince = time.Now()
	}
	remaining := quietFetch - time.Since(p.state.fetchingSince)
	p.retry.after(remaining)
	return remaining > 0
}

// status returns the facts of the install, for [summarize] to judge.
func (p *pass) status(result outcome) install.Status {
	status := install.Status{Decision: p.decision, Progress: p.ledger.get(p.owner).Progress}
	if applied := p.record.Numbered(status.Progress.Applied); applied != nil {
		status.Installed = applied.Bundle.Name
		status.Version = applied.Bundle.Version
		status.Release = applied.Light().Release
		status.Rollbacks = applied.Rollbacks
		status.Notes = applied.Chart.Notes
	}
	if p.revision == nil || result.errRecord != nil {
		return status
	}

	rollout := p.state.rollout
	status.Approvals = p.approvals()
	status.Revision = &install.RevisionStatus{
		Number:    p.revision.Number,
		Bundle:    p.revision.Bundle.Name,
		Approval:  p.revision.Approval,
		Applied:   result.errApply == nil,
		Unready:   rollout.health.Unready,
		Failed:    p.hasFailed(),
		Nodes:     rollout.nodes.Nodes,
		AnchorUID: rollout.anchorUID,
	}
	status.Revision.Anchor, _ = p.revision.Anchor()
	if !rollout.pruned {
		status.Revision.Replaced = p.revision.ReplacedAnchors()
	}
	return status
}

// approvals covers every kept revision, since one may have been superseded before its approval was marked as done.
func (p *pass) approvals() []install.Approval {
	var approvals []install.Approval
	for _, r := range p.record.Revisions {
		if r.Approval == nil {
			continue
		}
		done := p.hasCarriedOut(p.owner, r)
		for _, other := range r.ApprovedWith {
			// One that has lost its request will never do its part.
			if done && p.servedRequest(other) != nil {
				done = p.hasCarriedOut(other, r)
			}
		}
		approvals = append(approvals, install.Approval{Object: *r.Approval, Done: done})
	}
	return approvals
}

// hasCarriedOut reports whether an install has applied its part of what a revision was approved with, or gone past it.
func (p *pass) hasCarriedOut(owner install.Owner, approved *revision.Revision) bool {
	record := p.store.Record(owner)
	return p.ledger.await(p.owner, owner, func(s standing) bool {
		applied := record.Numbered(s.Applied)
		if applied == nil {
			return false
		}
		sameApproval := applied.Approval != nil && applied.Approval.UID == approved.Approval.UID
		return sameApproval || applied.Time.After(approved.Time)
	})
}
