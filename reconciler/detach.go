package reconciler

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/catalogsource"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
	"github.com/chandler-dev/chandler/reconciler/internal/serviceca"
)

// A Detachment ends Chandler's care for some installs, and leaves them running.
type Detachment struct {
	Proposal
	// Subscriptions take them back from where they stand, even after Chandler has been removed and installed again.
	Subscriptions []v1alpha1.Subscription
}

// A detacher plans one, and carries it out. That needs no controller.
type detacher struct {
	*Cluster
	planner       change.Planner
	subscriptions []v1alpha1.Subscription
}

// PlanDetach plans that for one Subscription.
func (c *Cluster) PlanDetach(ctx context.Context, namespace, name string) (*Detachment, error) {
	found, err := c.findInstall(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	d, err := c.newDetacher(ctx, found.Planner)
	if err != nil {
		return nil, err
	}
	return d.plan(ctx, []install.Owner{found.owner})
}

// PlanDetachAll plans it for every install and every Subscription. Chandler can then be removed.
func (c *Cluster) PlanDetachAll(ctx context.Context) (*Detachment, error) {
	planner, err := c.planner(ctx)
	if err != nil {
		return nil, err
	}
	d, err := c.newDetacher(ctx, planner)
	if err != nil {
		return nil, err
	}
	var owners []install.Owner
	for _, r := range d.planner.Store.Sorted() {
		owners = append(owners, r.Owner)
	}
	for i := range d.subscriptions {
		if owner := olmv0.OwnerOf(&d.subscriptions[i]); d.planner.Store.Latest(owner) == nil {
			owners = append(owners, owner)
		}
	}

	detachment, err := d.plan(ctx, slices.Compact(owners))
	if err != nil {
		return nil, err
	}
	detach := detachment.run
	detachment.run = func(ctx context.Context, progress func(subscription, message string)) error {
		if err := detach(ctx, progress); err != nil {
			return err
		}
		return d.awaitRemovable(ctx)
	}
	return detachment, nil
}

func (c *Cluster) newDetacher(ctx context.Context, planner change.Planner) (*detacher, error) {
	subscriptions, err := c.allSubscriptions(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkControllerIsCurrent(planner.Site); err != nil {
		return nil, err
	}
	return &detacher{Cluster: c, planner: planner, subscriptions: subscriptions}, nil
}

func (d *detacher) plan(ctx context.Context, owners []install.Owner) (*Detachment, error) {
	detachment := &Detachment{}
	for _, owner := range owners {
		p, err := d.planOne(ctx, owner)
		if err != nil {
			return nil, err
		}
		detachment.Plans = append(detachment.Plans, p)
		subscriptions, err := d.resumption(owner)
		if err != nil {
			return nil, err
		}
		detachment.Subscriptions = append(detachment.Subscriptions, subscriptions...)
	}
	detachment.run = func(ctx context.Context, progress func(subscription, message string)) error {
		return d.detach(ctx, owners, progress)
	}
	return detachment, nil
}

func (d *detacher) planOne(ctx context.Context, owner install.Owner) (Plan, error) {
	p := Plan{Verb: "detach", Namespace: owner.Namespace, Package: owner.Package, Reason: "nothing was installed"}
	if err := d.planner.Store.Record(owner).Damage(); err != nil {
		p.Blockers = append(p.Blockers, err.Error())
	}
	r := d.planner.Store.Latest(owner)
	for _, sub := range subscriptionsOf(d.subscriptions, owner) {
		ref := kube.NewRef(subscriptionKind, sub.Namespace, sub.Name)
		p.Steps = append(p.Steps, Step{Action: plan.Delete, Ref: ref})
		if blocker := d.whyNotDetachable(sub, r); blocker != "" && p.Blockers == nil {
			p.Blockers = append(p.Blockers, blocker)
		}
	}
	if r == nil {
		return p, nil
	}

	p.From = r.Bundle.Version
	p.Reason = "it goes on running, with no repair and no upgrade"
	for _, ref := range detachable(r) {
		p.Steps = append(p.Steps, Step{Action: plan.Update, Ref: ref, Details: []string{"only its metadata changes"}})
	}
	if setup := r.NodeSetup; setup != nil {
		const format = "%s will set up only the nodes that you label as its nodeSelector says; " +
			"once one is done, label it %s=true"
		p.Notes = append(p.Notes, fmt.Sprintf(format, setup, owner.ReadyLabel()))
	}
	if d.isStored(ctx, r.Catalog) {
		const format = "its catalog %s is stored in the cluster, and goes with Chandler; " +
			"to come back after that, give chandler apply --catalog %s=SOURCE"
		p.Notes = append(p.Notes, fmt.Sprintf(format, r.Catalog, r.Catalog.Name))
	}
	certificates, err := serviceca.Certificates(ctx, d.cluster, r.OfKind("Service"))
	if err != nil {
		return Plan{}, err
	}
	for _, c := range certificates {
		const format = "the certificate of %s expires on %s, unless Chandler's service CA still runs to renew it"
		p.Notes = append(p.Notes, fmt.Sprintf(format, c.Service, c.Expiry.Format(time.DateOnly)))
	}
	return p, nil
}

// isStored takes a catalog that cannot be read for another kind, since it only decides a note.
func (d *detacher) isStored(ctx context.Context, name resolver.Name) bool {
	var source v1alpha1.CatalogSource
	err := d.cluster.Get(ctx, client.ObjectKey{Namespace: name.Namespace, Name: name.Name}, &source)
	return err == nil && catalogsource.IsStored(source.Spec)
}

// whyNotDetachable keeps a Subscription that is the only link to what runs.
func (d *detacher) whyNotDetachable(sub *v1alpha1.Subscription, r *revision.Revision) string {
	if err := checkRecord(d.planner.Store, olmv0.RequestOf(sub)); err != nil {
		return err.Error()
	}
	if r == nil && sub.Status.InstalledCSV != "" {
		return sub.Status.InstalledCSV + " has not been taken over from OLM yet; chandler status says why"
	}
	return ""
}

// detachable leaves out CRDs, which no anchor owns.
func detachable(r *revision.Revision) []kube.Ref {
	return slices.DeleteFunc(slices.Clone(r.Objects), func(ref kube.Ref) bool { return ref.Kind == kube.CRD })
}

// resumption returns the Subscriptions that take an install back, even if an earlier detach has deleted them.
func (d *detacher) resumption(owner install.Owner) ([]v1alpha1.Subscription, error) {
	r := d.planner.Store.Latest(owner)
	var subscriptions []v1alpha1.Subscription
	for _, sub := range subscriptionsOf(d.subscriptions, owner) {
		subscriptions = append(subscriptions, resuming(sub, r))
	}
	if subscriptions != nil || r == nil || r.Detached == nil || r.Detached.Resumption == nil {
		return subscriptions, nil
	}
	if err := json.Unmarshal(r.Detached.Resumption, &subscriptions); err != nil {
		return nil, fmt.Errorf("the Subscription that was recorded for %s is unreadable: %w", owner, err)
	}
	return subscriptions, nil
}

// resuming returns a Subscription that goes on from a revision, which may be nil.
func resuming(sub *v1alpha1.Subscription, r *revision.Revision) v1alpha1.Subscription {
	resumed := newSubscription(sub.Namespace, sub.Name)
	resumed.Labels = sub.Labels
	resumed.Annotations = maps.Clone(sub.Annotations)
	delete(resumed.Annotations, kube.RevisionAnnotation)
	delete(resumed.Annotations, corev1.LastAppliedConfigAnnotation)
	resumed.Spec = sub.Spec
	if r == nil {
		return resumed
	}
	// What a rollback forbids is in the revisions, which go with Chandler.
	if r.Holds(olmv0.RequestOf(sub)) || len(r.Avoid) > 0 {
		resumed.Spec = *specFor(sub.Spec, r)
	}
	resumed.Spec.StartingCSV = r.Bundle.Name
	return resumed
}

// detach can be cut short, and run again.
func (d *detacher) detach(
	ctx context.Context, owners []install.Owner, progress func(subscription, message string),
) error {
	// The records go first, so that deleting a Subscription uninstalls nothing, and brings back no dependency.
	for _, owner := range owners {
		if err := d.record(ctx, owner); err != nil {
			return err
		}
	}
	for _, owner := range owners {
		for _, sub := range subscriptionsOf(d.subscriptions, owner) {
			err := d.cluster.Delete(ctx, sub, client.Preconditions{UID: &sub.UID})
			if client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("cannot delete Subscription %s: %w", olmv0.NameOf(sub), err)
			}
		}
	}

	applier := apply.New(d.planner.Planner)
	for _, owner := range owners {
		if r := d.planner.Store.Latest(owner); r != nil {
			if err := applier.Detach(ctx, r, slices.Concat(detachable(r), r.Prune)); err != nil {
				return err
			}
		}
		progress(owner.String(), "detached")
	}
	return d.syncGuard(ctx)
}

// syncGuard reads the revisions again, since the guard has to stay for what was installed after the plan was made.
func (c *Cluster) syncGuard(ctx context.Context) error {
	planner, err := c.planner(ctx)
	if err != nil {
		return err
	}
	guard := olmv0.Guard{Cluster: c.cluster, Store: planner.Store}
	return guard.Sync(ctx)
}

func (d *detacher) record(ctx context.Context, owner install.Owner) error {
	r := d.planner.Store.Latest(owner)
	if r == nil {
		return nil
	}
	var requests []*install.Request
	for _, sub := range subscriptionsOf(d.subscriptions, owner) {
		requests = append(requests, olmv0.RequestOf(sub))
	}
	detached, err := d.planner.Detach(ctx, r, requests)
	if err != nil || detached == nil {
		return err
	}
	subscriptions, err := d.resumption(owner)
	if err != nil {
		return err
	}
	detached.Revision.Detached.Resumption, err = json.Marshal(subscriptions)
	if err != nil {
		return err
	}
	err = d.planner.Store.Save(ctx, detached.Revision, detached.Content)
	if apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("%s has gone on to another revision since this was planned; detach it again", owner)
	}
	return err
}

// awaitRemovable waits for the API server to learn that the guard has been lifted.
func (d *detacher) awaitRemovable(ctx context.Context) error {
	isLifted := func(ctx context.Context) (bool, error) {
		return !olmv0.IsGuarded(olmv0.TryRemoval(ctx, d.cluster)), nil
	}
	if err := wait.PollUntilContextTimeout(ctx, progressInterval, time.Minute, true, isLifted); err != nil {
		return fmt.Errorf("the policy %s still guards an install, which may be new; detach again", olmv0.GuardName)
	}
	return nil
}
