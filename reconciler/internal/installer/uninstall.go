package installer

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// followNamespace removes an install whose namespace is being deleted. It acts as the controller
// and heeds no blocker: the service account goes too, and what lies elsewhere would stay for ever.
func (p *pass) followNamespace(ctx context.Context) error {
	if p.mayAwaitRequest() {
		namespace, err := kube.GetMetadata(ctx, p.cluster, kube.NewRef(namespaceKind, "", p.owner.Namespace))
		if err != nil {
			return err
		}
		if namespace == nil {
			// It may be still to come too.
			return nil
		}
	}
	// No hook can be created in such a namespace.
	removal, err := p.Planner.Uninstall(ctx, p.revision, plan.Removal{NoHooks: true})
	if err != nil {
		return err
	}
	if p.Planner.AccountOf(p.revision) == "" || p.Planner.HasOwnAccount(p.revision) {
		return p.uninstall(ctx, p.cluster, p.revision, removal)
	}

	removal.Steps, err = p.confineRemoval(ctx, removal.Steps)
	if err != nil {
		return err
	}
	// An uninstall ends by sweeping up the revision's objects, which must not reach one that was just spared.
	confined := *p.revision
	confined.Objects = slices.DeleteFunc(slices.Clone(confined.Objects), func(ref kube.Ref) bool {
		return !slices.ContainsFunc(removal.Steps, func(step plan.Step) bool { return kube.IsSame(step.Ref, ref) })
	})
	confined.Chart.Hooks, err = p.hooksThatRan(ctx)
	if err != nil {
		return err
	}
	return p.uninstall(ctx, p.cluster, &confined, removal)
}

// hooksThatRan returns those whose objects Chandler has made. One that Helm has left may be another release's.
func (p *pass) hooksThatRan(ctx context.Context) ([]install.Hook, error) {
	var own []install.Hook
	for _, hook := range p.revision.Chart.Hooks {
		live, err := kube.GetMetadata(ctx, p.cluster, hook.Ref)
		if err != nil {
			return nil, err
		}
		if live != nil && install.LabelledOwner(live) == p.owner {
			own = append(own, hook)
		}
	}
	return own, nil
}

// confineRemoval returns the steps that the controller may take for a tenant: those for what Chandler has applied.
// What is the install's only by another installer's labels, it deletes as the tenant's account, or else leaves.
func (p *pass) confineRemoval(ctx context.Context, steps []plan.Step) ([]plan.Step, error) {
	account, err := p.applier.Actor(p.revision)
	if err != nil {
		return nil, err
	}
	var allowed []plan.Step
	for _, step := range steps {
		live, err := kube.GetMetadata(ctx, p.cluster, step.Ref)
		if err != nil {
			return nil, err
		}
		isApplied := live != nil && p.revision.Claims(step.Ref) && install.LabelledOwner(live) == p.owner
		if step.Action != plan.Delete || isApplied {
			allowed = append(allowed, step)
			continue
		}
		err = kube.Delete(ctx, account, step.Ref)
		if apierrors.IsForbidden(err) {
			logr.FromContextOrDiscard(ctx).Info("leaving what the tenant may not delete", "object", step.String())
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", step.Ref, err)
		}
	}
	return allowed, nil
}

// applyDeletionPolicy deals with an install that nobody asks for. It stays, unless its policy was to
// uninstall, or its anchor has been deleted. The revision carries the policy, so no finalizer is needed.
func (p *pass) applyDeletionPolicy(ctx context.Context) error {
	p.ledger.wakeWaiters(p.owner)
	if damage := p.record.Damage(); damage != nil {
		p.announceRefusal(fmt.Errorf("its deletion policy is unknown: %w, and then subscribe to it again", damage))
		return damage
	}
	unwanted, err := p.isUnwanted(ctx)
	if err != nil {
		return err
	}
	if !unwanted {
		return nil
	}
	// A detach stores a revision and then deletes the request, and the watches may tell of those in either order.
	isFollowed, err := p.store.IsFollowed(ctx, p.revision)
	if err != nil || isFollowed {
		return err
	}
	// If a later revision is lost, this one's anchor is gone for that reason, and its policy is out of date.
	running, err := p.findUnrecorded(ctx)
	if err != nil {
		return err
	}
	if running != "" {
		damage := &install.DamagedError{
			Fault:  fmt.Sprintf("the record of %s is lost, so it is left as it is", running),
			Remedy: "subscribe to it again to have that rebuilt",
		}
		p.announceRefusal(damage)
		return damage
	}

	removal, err := p.Planner.Uninstall(ctx, p.revision, plan.Removal{})
	if err != nil {
		return err
	}
	if len(removal.Blockers) > 0 {
		blocked := &install.BlockedError{Reasons: removal.Blockers}
		p.announceRefusal(blocked)
		return blocked
	}
	actor, err := p.applier.Remover(p.revision)
	if err != nil {
		return err
	}
	err = p.uninstall(ctx, actor, p.revision, removal)
	if apierrors.IsForbidden(err) || needsPerson(err) {
		p.announceRefusal(err)
	}
	return err
}

// announceRefusal puts an event on one of the install's objects, since there is no request to hold a status.
func (p *pass) announceRefusal(blocked error) {
	if len(p.revision.Objects) == 0 {
		return
	}
	last := p.revision.Objects[len(p.revision.Objects)-1]
	regarding := corev1.ObjectReference{
		APIVersion: last.APIVersion,
		Kind:       last.Kind,
		Namespace:  last.Namespace,
		Name:       last.Name,
	}
	p.event(regarding, nil, corev1.EventTypeWarning, "UninstallRefused", "Uninstall", blocked.Error())
}

func (p *pass) isUnwanted(ctx context.Context) (bool, error) {
	if p.revision.Detached != nil {
		return false, nil
	}
	policy := p.revision.Settings.DeletionPolicy
	if !policy.Uninstalls() || p.mayAwaitRequest() {
		deleted, err := p.isAnchorDeleted(ctx)
		if err != nil {
			return false, err
		}
		if !deleted {
			return false, nil
		}
	}
	lastKnown := p.record.StoredAt
	if p.state.requestCreated.After(lastKnown) {
		lastKnown = p.state.requestCreated
	}
	// The cache may lack a request that has just been made.
	requested, err := p.API.IsRequested(ctx, p.owner, lastKnown)
	if err != nil {
		return false, err
	}
	if requested || policy != revision.Cascade {
		return !requested, nil
	}

	orphaned, err := p.API.IsOrphaned(ctx, p.owner, lastKnown)
	if err != nil {
		return false, err
	}
	if orphaned {
		return p.isAnchorDeleted(ctx)
	}
	return true, nil
}

// isAnchorDeleted counts the anchors that are being replaced too, since the new one may never have been applied.
func (p *pass) isAnchorDeleted(ctx context.Context) (bool, error) {
	anchor, ok := p.revision.Anchor()
	if !ok {
		return false, nil
	}
	if err := p.Watcher.Watch(ctx, anchor.GVK()); err != nil {
		return false, err
	}
	for _, ref := range append([]kube.Ref{anchor}, p.revision.ReplacedAnchors()...) {
		live, err := kube.GetMetadata(ctx, p.cluster, ref)
		if err != nil {
			return false, err
		}
		if live != nil {
			p.state.sawAnchor = true
			return false, nil
		}
	}
	// That of a restored revision may never have been here.
	return p.state.sawAnchor || !p.mayAwaitRequest(), nil
}

func (p *pass) uninstall(ctx context.Context, actor client.Client, r *revision.Revision, removal plan.Plan) error {
	logr.FromContextOrDiscard(ctx).Info("uninstalling", "plan", plan.Totals(removal.Steps))
	if err := p.applier.Uninstall(ctx, actor, r, removal); err != nil {
		return err
	}
	p.forget(p.owner)
	return nil
}
