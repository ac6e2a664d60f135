package installer

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
	"github.com/chandler-dev/chandler/reconciler/internal/watch"
)

// applyDrifted applies the objects that have not been applied yet, or have changed since.
func (p *pass) applyDrifted(ctx context.Context) error {
	drifted, err := p.findDrift(ctx)
	if err != nil {
		return err
	}
	if !drifted {
		return nil
	}
	if err := p.checkStillWanted(ctx); err != nil {
		return err
	}
	objects, err := p.readObjects(ctx)
	if errors.Is(err, revision.ErrContentLost) {
		return p.rebuildContent(ctx, err)
	}
	if err != nil {
		return err
	}

	job := apply.Job{Revision: p.revision, Objects: objects, Repair: p.isApplied(), Tracker: p.state.rollout}
	errApply := p.applier.Apply(ctx, job)
	// Whatever did land is accounted for, even if the rest did not.
	outcomes := p.state.rollout.takeOutcomes()
	p.announceRepairs(outcomes)
	p.retry.note(p.discardIfUninstalled(ctx, outcomes, job.Repair))
	return errApply
}

func (p *pass) readObjects(ctx context.Context) ([]*unstructured.Unstructured, error) {
	if p.objects != nil {
		return p.objects, nil
	}
	return p.Planner.Objects(ctx, p.revision)
}

// findDrift forgets the fingerprint of each object that no longer has it, and reports whether any is to be applied.
func (p *pass) findDrift(ctx context.Context) (bool, error) {
	fingerprints := p.state.rollout.fingerprints
	drifted := false
	for _, ref := range p.revision.Objects {
		state, err := p.Watcher.Check(ctx, ref, fingerprints[ref])
		if err != nil {
			return false, err
		}
		switch state {
		case watch.Drifted:
			delete(fingerprints, ref)
			drifted = true
		case watch.Lagging:
			p.retry.after(watch.MaxLag)
		}
	}
	return drifted, nil
}

// checkStillWanted asks the API server, because an uninstall deletes the request
// first and must not be undone. A revision that was recorded just now needs no asking.
func (p *pass) checkStillWanted(ctx context.Context) error {
	uid := p.request.Object.UID
	s := p.ledger.get(p.owner)
	if s.recorded == p.revision.ID() && s.recordedFor == uid && !p.isApplied() {
		p.state.served = uid
		return nil
	}

	requested, err := p.confirmRequest(ctx)
	if err != nil {
		return err
	}
	if !requested {
		return errBeingRemoved
	}
	if p.state.served == uid {
		return nil
	}
	// A request that was made just after an uninstall may be seen before the record's deletion is.
	stored, err := p.store.Exists(ctx, p.revision)
	if err != nil {
		return err
	}
	if !stored {
		return errBeingRemoved
	}
	p.state.served = uid
	return nil
}

func (p *pass) announceRepairs(outcomes []apply.Outcome) {
	counter := repairsOf(p.owner)
	for _, o := range outcomes {
		var note string
		switch {
		case o.WasMissing:
			note = fmt.Sprintf("%s was deleted, and has been restored", o.Ref)
		case o.WasEdited:
			note = fmt.Sprintf("%s was edited, and has been restored", o.Ref)
		default:
			continue
		}
		counter.Inc()
		p.event(p.request.Object, &o.Ref, corev1.EventTypeWarning, "Restored", "Repair", note)
	}
}

// discardIfUninstalled removes what was created while an uninstall ran, which nothing would own.
func (p *pass) discardIfUninstalled(ctx context.Context, outcomes []apply.Outcome, isRepair bool) error {
	var created []kube.Ref
	for _, o := range outcomes {
		// An uninstall keeps the CRDs of an install, but one that had to be restored was deleted on purpose.
		if o.WasMissing || !isRepair && o.Kind != kube.CRD {
			created = append(created, o.Ref)
		}
	}
	if len(created) == 0 {
		return nil
	}

	stored, err := p.store.Exists(ctx, p.revision)
	if err != nil {
		return err
	}
	if stored {
		return nil
	}
	// With the request still there, the record has been lost, and what runs stays.
	requested, err := p.confirmRequest(ctx)
	if err != nil {
		return err
	}
	if requested {
		return nil
	}
	actor, err := p.applier.Actor(p.revision)
	if err != nil {
		return err
	}
	return p.applier.Discard(ctx, actor, p.owner, created)
}
