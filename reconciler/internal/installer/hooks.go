package installer

import (
	"context"
	"errors"
	"time"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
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
	err := p.applier.RunHooks(ctx, p.revision, phase, p.request.SpecHash)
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

// abandonIfReverted drops a change that a hook has stopped before it began, once the request asks for what runs.
func (p *pass) abandonIfReverted(ctx context.Context) error {
	if p.revision == nil || !p.revision.Chart.HasFailed(p.revision.Chart.Event.Before()) {
		return nil
	}
	running := p.record.Numbered(p.ledger.get(p.owner).Applied)
	if running == nil || !isRevertedTo(p.request, running, p.revision) {
		return nil
	}
	abandonment, err := p.Planner.Abandon(ctx, p.request, p.revision, running)
	if err != nil {
		return err
	}
	return p.recordAlone(ctx, abandonment)
}

// isRevertedTo reports whether a request has gone back from a stopped revision's version, or from its values.
func isRevertedTo(request *install.Request, running, stopped *revision.Revision) bool {
	if running.Bundle.Name == stopped.Bundle.Name {
		wanted := kube.Hash(request.Chart)
		return wanted == kube.Hash(running.Settings.Chart) && wanted != kube.Hash(stopped.Settings.Chart)
	}
	pin, err := catalog.ParsePin(request.Version)
	if request.Version == "" || err != nil {
		return false
	}
	return pin.Contains(running.Light().Version) && !pin.Contains(stopped.Light().Version)
}
