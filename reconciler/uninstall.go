package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Removal says what an uninstall takes besides the package's own objects.
type Removal struct {
	// Resources takes the custom resources, and CRDs their definitions.
	Resources, CRDs bool
	// Dependencies takes those that nobody subscribed to, and that nothing else needs.
	Dependencies bool
	// NoHooks passes over those that a chart has for its deletion, and leaves nodes as they were set up.
	NoHooks bool
}

// An uninstaller removes some installs, one after another.
type uninstaller struct {
	*Cluster
	planner       change.Planner
	subscriptions []requester
	// removal has in With all that is leaving, the one that was asked for first.
	removal plan.Removal
}

// PlanUninstall plans the removal of a Subscription, and of what its revision lists.
func (c *Cluster) PlanUninstall(ctx context.Context, namespace, name string, removal Removal) (*Proposal, error) {
	subscriptions, err := c.allRequesters(ctx)
	if err != nil {
		return nil, err
	}
	found, err := c.findInstall(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	found.Requests = requestsOf(subscriptions)
	found.Account, err = c.accounts(ctx)
	if err != nil {
		return nil, err
	}
	u := &uninstaller{
		Cluster:       c,
		planner:       found.Planner,
		subscriptions: subscriptions,
		removal: plan.Removal{
			Resources: removal.Resources,
			CRDs:      removal.CRDs,
			NoHooks:   removal.NoHooks,
			With:      []install.Owner{found.owner},
		},
	}
	if removal.Dependencies {
		u.addDependencies()
	}

	var plans []Plan
	for _, owner := range u.removal.With {
		p, err := u.plan(ctx, owner)
		if err != nil {
			return nil, err
		}
		p.Dependency = owner != found.owner
		plans = append(plans, p)
	}
	run := func(ctx context.Context, progress func(subscription, message string)) error {
		for i, owner := range u.removal.With {
			if err := u.uninstall(ctx, owner, plans[i]); err != nil {
				return err
			}
			progress(owner.String(), "uninstalled")
		}
		return nil
	}
	return &Proposal{Preview: Preview{Plans: plans}, run: run}, nil
}

// addDependencies adds each generated Subscription that only the leaving installs need or needed, and then theirs.
func (u *uninstaller) addDependencies() {
	for _, sub := range u.subscriptions {
		request := sub.request()
		r := u.planner.Store.Latest(request.Owner)
		if r == nil || request.GeneratedBy == "" || slices.Contains(u.removal.With, r.Owner) {
			continue
		}
		// The version that asked for it may have been followed by one that does not.
		wasForThem := len(u.planner.Dependents(r, nil)) > 0 || u.isGeneratedByLeaving(request)
		staysNeeded := len(u.planner.Dependents(r, nil, u.removal.With...)) > 0
		if wasForThem && !staysNeeded {
			u.removal.With = append(u.removal.With, r.Owner)
			u.addDependencies()
			return
		}
	}
}

func (u *uninstaller) isGeneratedByLeaving(request *install.Request) bool {
	for _, owner := range u.removal.With {
		for _, sub := range requestersFor(u.subscriptions, owner) {
			if sub.Namespace == request.Owner.Namespace && sub.Name == request.GeneratedBy {
				return true
			}
		}
	}
	return false
}

func (u *uninstaller) plan(ctx context.Context, owner install.Owner) (Plan, error) {
	if err := u.planner.Store.Record(owner).Damage(); err != nil {
		return Plan{}, fmt.Errorf("%s: %w", owner, err)
	}
	for _, sub := range requestersFor(u.subscriptions, owner) {
		if err := checkIsRecorded(u.planner.Store, sub); err != nil {
			return Plan{}, err
		}
	}
	r := u.planner.Store.Latest(owner)
	if r == nil {
		return Plan{Namespace: owner.Namespace, Package: owner.Package, Reason: "nothing was installed"}, nil
	}
	unrecorded, err := u.planner.UnrecordedAnchors(ctx, owner, r)
	if err != nil {
		return Plan{}, err
	}
	if len(unrecorded) > 0 {
		return Plan{}, fmt.Errorf("%s: the record of %s is lost; subscribe to it again to have that rebuilt",
			owner, unrecorded[0].Name)
	}
	return u.planner.Uninstall(ctx, r, u.removal)
}

func (u *uninstaller) uninstall(ctx context.Context, owner install.Owner, removal Plan) error {
	planned := u.planner.Store.Latest(owner)
	if err := u.checkUnchanged(ctx, owner, planned); err != nil {
		return err
	}
	if planned == nil {
		return u.unsubscribe(ctx, owner)
	}

	applier := apply.New(u.planner.Planner)
	actor, err := applier.Remover(planned)
	if err != nil {
		return err
	}
	if u.planner.AccountOf(planned) != "" {
		if err := checkMayDelete(ctx, actor, removal); err != nil {
			return err
		}
	}
	// They go while the Subscription still keeps the operator running.
	if err := applier.DeleteResources(ctx, actor, planned, removal); err != nil {
		return err
	}
	if err := u.unsubscribe(ctx, owner); err != nil {
		return err
	}
	if err := u.checkUnchanged(ctx, owner, planned); err != nil {
		return err
	}
	if !u.removal.NoHooks {
		if err := applier.RetryDeleteHooks(ctx, planned); err != nil {
			return err
		}
	}
	if !u.removal.NoHooks && planned.NodeSetup != nil {
		if err := applier.Nodes(actor, planned).RetryUndo(ctx); err != nil {
			return err
		}
	}
	return u.awaitUninstall(ctx, planned, func() error { return applier.Uninstall(ctx, actor, planned, removal) })
}

// checkMayDelete keeps a Subscription from being deleted when its operator then could not be.
func checkMayDelete(ctx context.Context, actor client.Client, removal Plan) error {
	for _, step := range removal.Steps {
		if step.Action != plan.Delete {
			continue
		}
		if err := actor.Delete(ctx, step.Object(), client.DryRunAll); apierrors.IsForbidden(err) {
			return fmt.Errorf("nothing was deleted, since the installing account may not delete %s: %w", step.Ref, err)
		}
	}
	return nil
}

// awaitUninstall tries again for as long as hooks run, or nodes are being undone.
func (u *uninstaller) awaitUninstall(ctx context.Context, r *revision.Revision, try func() error) error {
	for {
		err := try()
		waiting, isWaiting := errors.AsType[*install.WaitingError](err)
		if !isWaiting {
			return err
		}
		select {
		case <-time.After(waiting.Recheck):
		case <-ctx.Done():
			return fmt.Errorf("%s is not yet uninstalled: %w; run this again, or with --no-hooks", r.Owner, waiting)
		}
		// With the policy Delete, the controller is uninstalling it too.
		if isLeft, err := u.planner.Store.Exists(ctx, r); err != nil || !isLeft {
			return err
		}
	}
}

// checkUnchanged fails if a revision has been recorded since the plan was made, whose objects that would miss.
func (u *uninstaller) checkUnchanged(ctx context.Context, owner install.Owner, planned *revision.Revision) error {
	if err := u.planner.Store.Load(ctx); err != nil {
		return err
	}
	// If it has none, the controller has followed its deletion policy first.
	if latest := u.planner.Store.Latest(owner); latest != nil && latest.ID() != planned.ID() {
		return fmt.Errorf("%s has gone on to revision %d since this was planned; uninstall it again",
			owner, latest.Number)
	}
	return nil
}

func (u *uninstaller) unsubscribe(ctx context.Context, owner install.Owner) error {
	for _, sub := range requestersFor(u.subscriptions, owner) {
		if err := u.cluster.Delete(ctx, sub.object()); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("cannot delete %s: %w", sub, err)
		}
	}
	return nil
}
