package installer

import (
	"context"
	"errors"
	"time"

	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// recheckValues is how often the Secrets and ConfigMaps with a chart's values are read.
// To watch them would take the metadata of every one in the cluster.
const recheckValues = 30 * time.Second

// runHooksBefore runs those that come before the objects of the revision in force.
func (p *pass) runHooksBefore(ctx context.Context) error {
	chart := p.revision.Chart
	if chart.HasPassed(chart.Event.Before()) {
		return nil
	}
	// As with Helm, the hooks of an install may use the chart's own kinds.
	if chart.Event == install.OnInstall && chart.Progress[chart.Event.Before()] == (revision.PhaseProgress{}) {
		if err := p.applyCRDs(ctx); err != nil {
			return err
		}
	}
	return p.runHooks(ctx, chart.Event.Before())
}

func (p *pass) applyCRDs(ctx context.Context) error {
	if err := p.checkStillWanted(ctx); err != nil {
		return err
	}
	objects, err := p.readObjects(ctx)
	if err != nil {
		return err
	}
	return p.applier.ApplyCRDs(ctx, apply.Job{Revision: p.revision, Objects: objects, Tracker: p.state.rollout})
}

func (p *pass) runHooks(ctx context.Context, phase install.Phase) error {
	if p.revision.Chart.HasPassed(phase) {
		return nil
	}
	if err := p.checkStillWanted(ctx); err != nil {
		return err
	}
	err := p.applier.RunHooks(ctx, p.revision, phase, p.request.Generation)
	// The next revision is made from this one's progress.
	if latest := p.store.Latest(p.owner); latest.ID() == p.revision.ID() {
		p.revision = latest
	}

	switch {
	case errors.Is(err, revision.ErrContentLost):
		return p.rebuildContent(ctx, err)
	case is[*install.WaitingError](err):
		p.awaitsHook = true
	case is[*install.HookError](err):
		p.ledger.update(p.owner, func(s *standing) { s.Failed = p.revision.Number })
	case err == nil:
		// The time that hooks take does not count against the pods.
		p.state.rollout.since = time.Now()
	}
	return err
}
