package installer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// converge makes the cluster match the revision in force. That is the same work for an
// install, an upgrade and a repair. When nothing has drifted, it sends no request.
func (p *pass) converge(ctx context.Context) error {
	if p.revision == nil {
		return nil
	}
	if p.state.rollout == nil || p.state.rollout.of != p.revision.ID() {
		p.state.rollout = newRollout(p.revision, p.Watcher)
	}
	if p.request.Paused {
		return p.observePaused(ctx)
	}

	if err := p.awaitDependencies(); err != nil {
		p.giveWayIfOverdue()
		return err
	}
	if p.state.rollout.since.IsZero() {
		p.state.rollout.since = time.Now()
	}
	if err := p.runHooksBefore(ctx); err != nil {
		p.noteApplyFailure(err)
		return err
	}
	err := p.applyDrifted(ctx)
	if unserved, ok := errors.AsType[*apply.UnservedError](err); ok {
		return p.skipKinds(ctx, unserved.Kinds)
	}
	if err != nil {
		p.noteApplyFailure(err)
		return err
	}
	if !p.isApplied() {
		p.state.rollout.since = time.Now()
		// However long applying took, its pods now get their time.
		p.ledger.update(p.owner, func(s *standing) {
			s.Applied = p.revision.Number
			s.Failed = 0
			s.reported.Failed = 0
		})
	}
	if err := p.runHooks(ctx, p.revision.Chart.Event.After()); err != nil {
		return err
	}
	if err := p.checkHealth(ctx); err != nil {
		return err
	}
	return p.prune(ctx)
}

// skipKinds records a revision without the objects of some kinds that the cluster no longer serves.
func (p *pass) skipKinds(ctx context.Context, kinds []schema.GroupVersionKind) error {
	for _, kind := range kinds {
		if err := p.Watcher.Forget(ctx, kind); err != nil {
			return err
		}
	}
	without, err := p.Planner.WithoutKinds(ctx, p.revision, kinds)
	if errors.Is(err, revision.ErrContentLost) {
		return p.rebuildContent(ctx, err)
	}
	if err != nil {
		return err
	}
	return p.recordAlone(ctx, without)
}

// isApplied reports whether the revision in force has been applied whole, now or before a restart.
func (p *pass) isApplied() bool { return p.ledger.get(p.owner).Applied == p.revision.Number }

// observePaused keeps the health of a paused install up to date, and writes nothing.
func (p *pass) observePaused(ctx context.Context) error {
	// The time that it spends paused does not count against it.
	p.state.rollout.since = time.Time{}
	// A revision that changes only the deletion policy has nothing to apply.
	applied := p.record.Numbered(p.ledger.get(p.owner).Applied)
	if applied != nil && applied.HasObjects() && applied.Rendered.Digest == p.revision.Rendered.Digest {
		p.ledger.update(p.owner, func(s *standing) { s.Applied = p.revision.Number })
	}
	if !p.isApplied() || p.revision.Chart.Unfinished() != "" {
		reason := fmt.Sprintf("it is paused, and revision %d has not been applied; unset spec.paused",
			p.revision.Number)
		return &install.WaitingError{Reason: reason}
	}
	return p.checkHealth(ctx)
}

// noteApplyFailure lets a later version supersede a revision that cannot be applied.
func (p *pass) noteApplyFailure(err error) {
	if plan.IsRefusal(err) || needsPerson(err) {
		p.ledger.update(p.owner, func(s *standing) { s.refused = p.revision.Number })
	}
	if !waitsForEvent(err) && !is[*install.DamagedError](err) {
		p.failIfOverdue(false)
	}
}

// prune waits until the revision is healthy, since old pods may need what it drops for as long as they run.
func (p *pass) prune(ctx context.Context) error {
	rollout := p.state.rollout
	oldPodsGone := rollout.health.Unready == "" || p.isBare()
	if rollout.pruned || !oldPodsGone {
		return nil
	}
	if err := p.applier.Prune(ctx, p.revision); err != nil {
		return err
	}
	rollout.pruned = true
	return nil
}
