package installer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/fetch"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// change records the next revision, if one is called for and nothing stands in its way.
func (p *pass) change(ctx context.Context) error {
	if p.request.Paused {
		return p.updatePolicy(ctx)
	}
	if p.decision.Inherited != nil {
		return p.takeOver(ctx)
	}

	// Each of these is tried even if one before it is held up, so that new
	// settings still take effect while an upgrade is blocked or waits for approval.
	var heldUp error
	steps := []func(context.Context) error{
		p.abandonIfReverted, p.rollBackIfFailed, p.changeBundles, p.updateSettings,
	}
	for _, step := range steps {
		err := step(ctx)
		if p.recorded || p.superseded {
			return err
		}
		if err != nil && !needsPerson(err) && !waitsForEvent(err) {
			// Such an error may last too, as one from a conversion webhook that is down does.
			p.retry.note(p.updatePolicy(ctx))
			return err
		}
		p.retry.note(err)
		heldUp = moreTelling(heldUp, err)
		if grace := p.graceForUpgrade(err); grace > 0 {
			p.retry.after(grace)
			break
		}
	}

	errPolicy := p.updatePolicy(ctx)
	if p.recorded {
		return errPolicy
	}
	p.retry.note(errPolicy)
	return moreTelling(heldUp, errPolicy)
}

// New settings wait this long for an upgrade's bundle and its rendering, and for its approval. One edit of
// both version and settings then gives one revision, and a rollback undoes both.
const (
	fetchGrace    = 30 * time.Second
	approvalGrace = 10 * time.Second
)

// graceForUpgrade returns how much longer new settings wait for an upgrade that an error holds up.
func (p *pass) graceForUpgrade(err error) time.Duration {
	var wait upgradeWait
	switch {
	case len(p.decision.Changes) == 0:
		return 0
	case is[*install.ApprovalError](err):
		wait.grace = approvalGrace
	case errors.Is(err, fetch.ErrPending), errors.Is(err, change.ErrNoSlot):
		wait.grace = fetchGrace
	default:
		return 0
	}

	wait.bundle = p.decision.Changes[len(p.decision.Changes)-1].Choice.Bundle.Name
	if p.state.upgradeWait != wait {
		p.state.upgradeWait = wait
		p.state.upgradeWaitsSince = time.Now()
	}
	return wait.grace - time.Since(p.state.upgradeWaitsSince)
}

// moreTelling picks what to report of two steps that are held up. Either may be nil.
func moreTelling(first, second error) error {
	switch {
	case first == nil:
		return second
	case needsPerson(first) || !needsPerson(second):
		return first
	case is[*install.ApprovalError](first) || is[*install.WindowError](first):
		// Settings may fit only the next version, and then that is the way out.
		return errors.Join(second, first)
	default:
		return second
	}
}

func (p *pass) takeOver(ctx context.Context) error {
	b, err := p.inheritedBundle(ctx)
	if err != nil {
		return err
	}
	takeover, err := p.Planner.Takeover(ctx, p.decision, b)
	if err != nil {
		return err
	}
	return p.recordAlone(ctx, takeover)
}

func (p *pass) inheritedBundle(ctx context.Context) (*catalog.Bundle, error) {
	if p.decision.Inherited.Release == nil {
		return p.API.Inherit(ctx, p.request)
	}
	bundles, err := p.fetch(p.decision.Inherited.Content())
	if err != nil {
		return nil, err
	}
	return bundles[0], nil
}

// rollBackIfFailed returns to the last healthy revision, if the request asks for that
// and it had another bundle, or other values.
func (p *pass) rollBackIfFailed(ctx context.Context) error {
	if !p.request.RollBackOnFailure || !p.hasFailed() || p.revision.Holds(p.request) {
		return nil
	}
	number := p.ledger.get(p.owner).Healthy
	if number == 0 {
		return nil
	}
	healthy := p.record.Numbered(number)
	if healthy == nil {
		const format = "cannot roll back: revision %d, the last that was healthy, is no longer stored; " +
			"mend the spec, or choose a revision for chandler rollback"
		return &install.BlockedError{Reasons: []string{fmt.Sprintf(format, number)}}
	}
	isSameBundle := healthy.Bundle.Name == p.revision.Bundle.Name
	if isSameBundle && healthy.Chart.ValuesDigest == p.revision.Chart.ValuesDigest {
		return nil
	}

	reason := fmt.Sprintf("%s did not become healthy, and was rolled back", p.revision.Bundle.Version)
	rollback, err := p.Planner.Rollback(ctx, p.request, p.revision, healthy, reason)
	if err != nil {
		return err
	}
	if isSameBundle {
		rollback.Revision.HeldFor = p.request.SpecHash
	} else {
		rollback.Revision.Avoid = append(slices.Clone(rollback.Revision.Avoid), p.revision.Bundle.Name)
		rollback.Revision.AvoidedFor = p.request.SpecHash
	}
	for i, blocker := range rollback.Blockers {
		rollback.Blockers[i] = "cannot roll back: " + blocker
	}
	return p.recordAlone(ctx, rollback)
}

func (p *pass) updateSettings(ctx context.Context) error {
	update, err := p.Planner.Update(ctx, p.decision, p.revision)
	if errors.Is(err, revision.ErrContentLost) && !p.fetches {
		return p.rebuildContent(ctx, err)
	}
	if err != nil {
		return err
	}
	if update != nil {
		return p.recordAlone(ctx, update)
	}
	if len(p.decision.Cluster.NewKinds) > 0 {
		// Another install is bringing the kind, and no event of this one's tells when it is served.
		p.retry.blocked = true
	}
	return nil
}

// updatePolicy records the deletion policy when no other revision can be, since the request may be deleted next.
func (p *pass) updatePolicy(ctx context.Context) error {
	update, err := p.Planner.PolicyUpdate(ctx, p.request, p.revision)
	if errors.Is(err, revision.ErrContentLost) && !p.fetches {
		return p.rebuildContent(ctx, err)
	}
	if err != nil {
		return err
	}
	if update == nil {
		return nil
	}
	return p.recordAlone(ctx, update)
}
