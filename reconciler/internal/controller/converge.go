package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// applied is what this process has seen of one revision. Losing it costs only applies that change nothing.
type applied struct {
	of string
	// whole is guarded by the controller's mutex. The rest belongs to the owner's passes, which never overlap.
	whole        bool
	fingerprints map[kube.Ref]string
	completed    bool
	pruned       bool
	csvStatus    string
}

func identity(r *revision.Revision) string { return fmt.Sprint(r.Number, r.Time.UnixNano()) }

func (c *Controller) setApplied(owner kube.Owner, state *applied) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.applied[owner] = state; state == nil {
		delete(c.applied, owner)
	}
}

func (c *Controller) stateOf(r *revision.Revision) *applied {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if state := c.applied[r.Owner]; state == nil || state.of != identity(r) {
		c.applied[r.Owner] = &applied{of: identity(r), fingerprints: map[kube.Ref]string{}}
	}
	return c.applied[r.Owner]
}

// isApplied reports whether an owner's latest revision has been applied. With none, there is nothing to wait for.
func (c *Controller) isApplied(owner kube.Owner) bool {
	r := c.Store.Latest(owner)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	state := c.applied[owner]
	return r == nil || state != nil && state.of == identity(r) && state.whole
}

// converge makes the cluster match the latest revision: the same work whether that is an install, an upgrade or a repair.
func (p *pass) converge(ctx context.Context) {
	if p.revision = p.Store.Latest(p.owner); p.revision == nil {
		return
	}
	state := p.stateOf(p.revision)
	if !p.sub.Spec.Paused {
		if p.waitingFor, p.errApply = p.predecessor(ctx); p.waitingFor == "" && p.errApply == nil {
			p.errApply = p.repair(ctx, state)
		}
		if p.waitingFor == "" && p.errApply == nil && !state.completed {
			p.errApply = p.complete(ctx, p.revision)
			state.completed = p.errApply == nil
		}
	}
	if p.waitingFor != "" || p.errApply != nil {
		return
	}
	if p.health, p.errApply = apply.Check(ctx, p.Client, p.revision); p.errApply != nil || p.sub.Spec.Paused {
		return
	}
	// Old pods may need what the new version drops, for as long as they run.
	if p.errApply = p.reportOnCSV(ctx, state); p.errApply == nil && !state.pruned && (p.health.Waiting == "" || !p.survey.Facts.HasNodes) {
		for i := 0; p.errApply == nil && i < len(p.revision.Prune); i++ {
			p.errApply = apply.Prune(ctx, p.Planner, p.revision, p.revision.Prune[i])
		}
		state.pruned = p.errApply == nil
	}
}

// predecessor names a dependency that has to come first. An operator has only to
// be applied, since its APIs then exist. A scheduler has to be running.
func (p *pass) predecessor(ctx context.Context) (string, error) {
	if p.sub.Status.InstalledCSV == p.revision.Bundle.Name {
		return "", nil
	}
	for _, owner := range p.revision.After {
		if !p.isApplied(owner) {
			return "its dependency " + owner.String() + " is not yet installed", nil
		}
		if r := p.Store.Latest(owner); r != nil && p.survey.Facts.HasNodes && len(r.Light().ProvidedSchedulers()) > 0 {
			if health, err := apply.Check(ctx, p.Client, r); err != nil || health.Waiting != "" {
				return "its scheduler is not ready: " + health.Waiting, err
			}
		}
	}
	return "", nil
}

func (p *pass) repair(ctx context.Context, state *applied) error {
	stale := map[kube.Ref]bool{}
	for _, ref := range p.revision.Objects {
		if same, err := p.managed.matches(ctx, ref, state.fingerprints[ref]); err != nil {
			return err
		} else if !same {
			stale[ref] = true
		}
	}
	if len(stale) == 0 && state.whole {
		return nil
	}
	// An uninstall deletes the Subscription first, and must not be undone.
	if subscribed, err := p.isSubscribed(ctx, p.owner); err != nil || !subscribed {
		p.waitingFor = "it is being removed"
		return err
	}
	isRepair := state.whole || p.sub.Status.Revision == p.revision.Number && p.sub.Status.InstalledCSV == p.revision.Bundle.Name
	var created []kube.Ref
	err := apply.Objects(ctx, p.Planner, p.revision, func(ref kube.Ref) bool { return stale[ref] }, func(o apply.Outcome) {
		if state.fingerprints[o.Ref] = fingerprint(o.Live); o.Created && o.Kind == kube.CSV {
			state.csvStatus = ""
		}
		// An uninstall keeps the CRDs of an install, but one that had to be restored was deleted on purpose.
		if o.Created && (isRepair || o.Kind != kube.CRD) {
			created = append(created, o.Ref)
		}
		if what := map[bool]string{true: "deleted", false: "edited"}[o.Created]; isRepair && (o.Created || o.Changed) {
			p.events.Eventf(p.sub, o.Object(), corev1.EventTypeWarning, "Restored", "Repair", "%s was %s, and has been restored", o.Ref, what)
		}
	})
	if err = errors.Join(err, p.takeBackIfUninstalled(ctx, created)); err != nil || state.whole {
		return err
	}
	p.mutex.Lock()
	state.whole = true
	p.mutex.Unlock()
	p.wakeAll(ctx)
	return nil
}

// takeBackIfUninstalled removes what was created while an uninstall ran, which nothing would own.
func (p *pass) takeBackIfUninstalled(ctx context.Context, created []kube.Ref) error {
	if created == nil {
		return nil
	}
	if forgotten, err := p.Store.IsForgotten(ctx, p.revision); !forgotten {
		return err
	}
	actor, err := p.As(p.revision)
	if err != nil {
		return err
	}
	return apply.Discard(ctx, p.Planner, actor, created, p.owner)
}

func (p *pass) reportOnCSV(ctx context.Context, state *applied) error {
	status := olm.ClusterServiceVersionStatus{Phase: olm.CSVPhaseSucceeded, Reason: olm.CSVReasonInstallSuccessful, Message: "all of its workloads are available"}
	if p.failed() {
		status = olm.ClusterServiceVersionStatus{Phase: olm.CSVPhaseFailed, Reason: olm.CSVReasonInstallCheckFailed, Message: p.health.Waiting}
	} else if p.health.Waiting != "" {
		status = olm.ClusterServiceVersionStatus{Phase: olm.CSVPhaseInstalling, Reason: olm.CSVReasonWaiting, Message: p.health.Waiting}
	}
	hash := kube.Hash(status)
	for _, ref := range p.revision.OfKind(kube.CSV) {
		if hash == state.csvStatus {
			return nil
		}
		status.LastUpdateTime = new(metav1.Now())
		if err := patchStatus(ctx, p.Client, ref.Object(), status); err != nil {
			return err
		}
	}
	for _, ref := range p.revision.Prune {
		if replacing := (olm.ClusterServiceVersionStatus{Phase: olm.CSVPhaseReplacing, Reason: olm.CSVReasonBeingReplaced, Message: "being replaced by " + p.revision.Bundle.Name}); ref.Kind == kube.CSV && state.csvStatus == "" {
			if err := client.IgnoreNotFound(patchStatus(ctx, p.Client, ref.Object(), replacing)); err != nil {
				return err
			}
		}
	}
	state.csvStatus = hash
	return nil
}

func patchStatus[Status any](ctx context.Context, c client.Client, o client.Object, status Status) error {
	patch, err := json.Marshal(map[string]Status{"status": status})
	if err != nil {
		return err
	}
	return c.Status().Patch(ctx, o, client.RawPatch(types.MergePatchType, patch))
}
