package reconciler

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/client/resolver"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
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
	// ClusterExtensions do the same.
	ClusterExtensions []apiv1.ClusterExtension
}

// A detacher plans one, and carries it out. That needs no controller.
type detacher struct {
	*Cluster
	planner       change.Planner
	subscriptions []requester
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
	for _, sub := range d.subscriptions {
		if !slices.Contains(owners, sub.owner()) {
			owners = append(owners, sub.owner())
		}
	}

	detachment, err := d.plan(ctx, owners)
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
	subscriptions, err := c.allRequesters(ctx)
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
		resumed, err := d.resumption(owner)
		if err != nil {
			return nil, err
		}
		subscriptions, extensions := byKind(resumed)
		detachment.ClusterExtensions = append(detachment.ClusterExtensions, extensions...)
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
	for _, sub := range requestersFor(d.subscriptions, owner) {
		o := sub.request().Object
		ref := kube.NewRef(o.GroupVersionKind(), o.Namespace, o.Name)
		p.Steps = append(p.Steps, Step{Action: plan.Delete, Ref: ref})
		if err := checkIsRecorded(d.planner.Store, sub); err != nil && p.Blockers == nil {
			p.Blockers = append(p.Blockers, err.Error())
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
	return name.Namespace != "" && d.cluster.Get(ctx, client.ObjectKey(name), &source) == nil &&
		catalogsource.IsStored(source.Spec)
}

// detachable leaves out CRDs, which no anchor owns.
func detachable(r *revision.Revision) []kube.Ref {
	return slices.DeleteFunc(slices.Clone(r.Objects), func(ref kube.Ref) bool { return ref.Kind == kube.CRD })
}

// resumption returns the requesters that take an install back, even if an earlier detach has deleted them.
func (d *detacher) resumption(owner install.Owner) ([]requester, error) {
	r := d.planner.Store.Latest(owner)
	var resumed []requester
	for _, sub := range requestersFor(d.subscriptions, owner) {
		resumed = append(resumed, resuming(sub, r))
	}
	if resumed != nil || r == nil || r.Detached == nil || r.Detached.Resumption == nil {
		return resumed, nil
	}

	var recorded []*unstructured.Unstructured
	if err := json.Unmarshal(r.Detached.Resumption, &recorded); err != nil {
		return nil, fmt.Errorf("the Subscription that was recorded for %s is unreadable: %w", owner, err)
	}
	for _, o := range recorded {
		resumed = append(resumed, asRequester(o))
	}
	return resumed, nil
}

// resuming returns a requester that goes on from a revision, which may be nil.
func resuming(sub requester, r *revision.Revision) requester {
	// What a rollback forbids is in the revisions, which go with Chandler.
	if r != nil && (r.Holds(sub.request()) || len(r.Avoid) > 0) {
		sub = pinnedTo(sub, r)
	}
	spec := sub.Spec
	if r != nil {
		spec.StartingCSV = r.Bundle.Name
		spec.Version = widened(spec.Version, r.Bundle.Version)
	}
	resumed := sub.withSpec(spec)
	resumed.object().SetAnnotations(ownAnnotations(sub))
	return resumed
}

// widened adds the version that runs to a pin that it has yet to reach, since no install starts outside its pin.
func widened(pin, running string) string {
	if pin == "" || isWithinPin(pin, running) {
		return pin
	}
	return pin + " || " + running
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
		for _, sub := range requestersFor(d.subscriptions, owner) {
			err := d.cluster.Delete(ctx, sub.object(), client.Preconditions{UID: &sub.UID})
			if client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("cannot delete %s: %w", sub, err)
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
	for _, sub := range requestersFor(d.subscriptions, owner) {
		requests = append(requests, sub.request())
	}
	detached, err := d.planner.Detach(ctx, r, requests)
	if err != nil || detached == nil {
		return err
	}
	resumed, err := d.resumption(owner)
	if err != nil {
		return err
	}
	var objects []client.Object
	for _, sub := range resumed {
		objects = append(objects, sub.object())
	}
	detached.Revision.Detached.Resumption, err = json.Marshal(objects)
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
