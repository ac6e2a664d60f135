package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/engine"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// change records the next revision, if one is called for and nothing stands in its way.
func (p *pass) change(ctx context.Context) (err error) {
	name := engine.NameOf(p.sub)
	group, pending := p.survey.Pending(name)
	if _, outdated := p.Outdated(p.survey, p.sub, p.Store.Latest(p.owner)); !pending && outdated == "" && !p.survey.Inherits(name) {
		return nil
	}
	// Fetching can be slow, so it is done before others are made to wait.
	for i := 0; p.errFetch == nil && i < len(group.Choices); i++ {
		_, p.errFetch = p.Fetch(ctx, p.survey, group.Choices[i])
	}
	if errors.Is(p.errFetch, catalogclient.ErrChanged) {
		// The new snapshot will bring everyone back.
		p.errFetch, p.waitingFor = nil, "its catalog is changing"
		return nil
	}
	p.changing.Lock()
	defer p.changing.Unlock()
	fresh, err := p.Controller.survey(ctx)
	if err != nil || fresh.Subscription(name) == nil || fresh.Subscription(name).Spec.Package != p.owner.Package {
		return err
	}
	p.survey, p.sub = fresh, fresh.Subscription(name)
	if p.survey.Inherits(name) && !p.sub.Spec.Paused {
		takeover, err := p.PlanTakeover(ctx, p.survey, p.sub)
		if err != nil {
			return err
		}
		return p.record(ctx, takeover)
	}
	if err := p.carryOutGroup(ctx); err != nil {
		return err
	}
	latest := p.Store.Latest(p.owner)
	if settings, reason := p.Outdated(p.survey, p.sub, latest); reason != "" {
		update, err := p.PlanUpdate(ctx, p.sub, latest, settings, reason)
		if err != nil {
			return err
		}
		return p.record(ctx, update)
	}
	return nil
}

func (p *pass) carryOutGroup(ctx context.Context) error {
	group, pending := p.survey.Pending(engine.NameOf(p.sub))
	if !pending || p.errFetch != nil {
		return nil
	}
	change, err := p.PlanGroup(ctx, p.survey, group, p.sub)
	if err != nil {
		return err
	}
	if p.blockers = change.Blockers(); p.blockers != nil {
		return nil
	}
	installPlan, approved, err := p.submit(ctx, change)
	if err != nil || !approved {
		p.awaiting = installPlan
		return err
	}
	for _, generated := range change.Generated {
		if err := client.IgnoreAlreadyExists(p.Client.Create(ctx, generated)); err != nil {
			return err
		}
	}
	for _, prepared := range change.Plans {
		prepared.Revision.InstallPlan = installPlan
		if err := p.record(ctx, prepared); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) record(ctx context.Context, prepared *plan.Prepared) error {
	if prepared.Blockers != nil {
		p.blockers = append(p.blockers, prepared.Blockers...)
		return nil
	}
	if err := p.Store.Save(ctx, prepared.Revision, prepared.Manifests); err != nil {
		return err
	}
	message := fmt.Sprintf("%s: %s; %s", prepared.Title(), prepared.Reason, prepared.Revision.Summary)
	logger(ctx).Info(message)
	p.events.Eventf(p.sub, nil, corev1.EventTypeNormal, "Planned", "Plan "+prepared.Package+" "+prepared.To, "%s", brief(message))
	for _, note := range prepared.Revision.Notes {
		p.events.Eventf(p.sub, nil, corev1.EventTypeWarning, "BundleAdjusted", "Render", "%s", brief(note))
	}
	return nil
}

// failed reports whether the revision in force has had its chance, and never been healthy.
func (p *pass) failed() bool {
	return p.revision != nil && p.sub.Status.HealthyRevision != p.revision.Number && !p.sub.Spec.Paused && p.survey.Facts.HasNodes &&
		(p.health.Waiting != "" || p.errApply != nil) && (p.health.Stuck || time.Since(p.revision.Time) > p.healthTimeout)
}

// rollBackIfFailed returns to the last healthy revision, if that had another bundle.
func (p *pass) rollBackIfFailed(ctx context.Context) error {
	history := p.Store.All(p.owner)
	i := slices.IndexFunc(history, func(r *revision.Revision) bool { return r.Number == p.sub.Status.HealthyRevision })
	if p.sub.Spec.OnFailure != v1alpha1.Rollback || !p.failed() || i < 0 || history[i].Bundle.Name == p.revision.Bundle.Name || p.revision.Holds(p.sub) {
		return nil
	}
	p.changing.Lock()
	defer p.changing.Unlock()
	if p.Store.Latest(p.owner).Number != p.revision.Number {
		return nil
	}
	rollback, err := p.PlanRollback(ctx, p.sub, history[i], fmt.Sprintf("%s did not become healthy, and was rolled back", p.revision.Bundle.Version))
	if err != nil {
		return err
	}
	rollback.Revision.Avoid = append(slices.Clip(rollback.Revision.Avoid), p.revision.Bundle.Name)
	for i, blocker := range rollback.Blockers {
		rollback.Blockers[i] = "cannot roll back: " + blocker
	}
	return p.record(ctx, rollback)
}
