package controller

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/engine"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A pass is one look at one Subscription. Its steps leave here what the status is to say.
type pass struct {
	*Controller
	sub    *v1alpha1.Subscription
	owner  kube.Owner
	survey *engine.Survey

	// A change that is not made has one of these.
	awaiting *corev1.ObjectReference
	blockers []string
	errFetch error

	// revision is in force. waitingFor or errApply says why it is not applied, if it is not.
	revision   *revision.Revision
	waitingFor string
	errApply   error
	health     apply.Health
}

// Reconcile resolves, records any change as a revision, makes the cluster match the latest revision, and reports.
func (c *Controller) Reconcile(ctx context.Context, owner kube.Owner) (reconcile.Result, error) {
	survey, err := c.survey(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	subs := slices.DeleteFunc(slices.Clone(survey.Subscriptions), func(s v1alpha1.Subscription) bool { return kube.OwnerOf(&s) != owner })
	if doomed, err := c.namespaceIsGoing(ctx, owner); err != nil || doomed || len(subs) == 0 {
		return reconcile.Result{RequeueAfter: c.recheckIfInstalled(owner)}, cmp.Or(err, c.abandon(ctx, owner, doomed))
	}
	p := &pass{Controller: c, sub: &subs[0], owner: owner, survey: survey}
	errChange := p.change(ctx)
	p.converge(ctx)
	if errChange == nil {
		errChange = p.rollBackIfFailed(ctx)
	}
	errStatus := p.report(ctx, errChange)
	// The others ask for the same package, and are told so.
	for i := range subs[1:] {
		errStatus = cmp.Or(errStatus, (&pass{Controller: c, sub: &subs[1+i], owner: owner, survey: survey}).report(ctx, nil))
	}
	if apierrors.IsConflict(errStatus) {
		// The newer Subscription's event is on its way.
		errStatus = nil
	}
	if err := errors.Join(errChange, p.errFetch, p.errApply, errStatus); err != nil {
		return reconcile.Result{}, err
	}
	if _, failure := p.survey.Outcome(engine.NameOf(p.sub)); failure != nil || p.blockers != nil || p.waitingFor != "" || p.health.Waiting != "" {
		return reconcile.Result{RequeueAfter: recheck}, nil
	}
	return reconcile.Result{RequeueAfter: engine.FactsLifetime}, nil
}

func (c *Controller) survey(ctx context.Context) (*engine.Survey, error) {
	subscriptions, errSubscriptions := engine.Subscriptions(ctx, c.Cache)
	sources, errSources := c.sources.list(ctx)
	if err := errors.Join(errSubscriptions, errSources); err != nil {
		return nil, err
	}
	return c.Survey(ctx, engine.Question{Subscriptions: engine.Overlay(subscriptions, nil), Sources: sources, HealthTimeout: c.healthTimeout})
}

func (c *Controller) recheckIfInstalled(owner kube.Owner) time.Duration {
	if r := c.Store.Latest(owner); r != nil && r.Settings.DeletionPolicy == v1alpha1.Delete {
		return recheck
	}
	return 0
}

// namespaceIsGoing trusts the cache only when it says no, since yes leads to deletions.
func (c *Controller) namespaceIsGoing(ctx context.Context, owner kube.Owner) (going bool, err error) {
	for _, reader := range []client.Reader{c.Cache, c.Client} {
		namespace := kube.Metadata(corev1.SchemeGroupVersion.WithKind("Namespace"))
		if err := reader.Get(ctx, client.ObjectKey{Name: owner.Namespace}, namespace); client.IgnoreNotFound(err) != nil || err == nil && namespace.DeletionTimestamp == nil {
			return false, err
		}
	}
	return true, nil
}

// isSubscribed asks the API server, because the cache may not have a Subscription that was just made, or may still have one that is gone.
func (c *Controller) isSubscribed(ctx context.Context, owner kube.Owner) (bool, error) {
	subscriptions, err := engine.Subscriptions(ctx, c.Client, client.InNamespace(owner.Namespace))
	return slices.ContainsFunc(subscriptions, func(s v1alpha1.Subscription) bool { return kube.OwnerOf(&s) == owner }), err
}

// abandon deals with a package that nobody subscribes to. It stays, unless its
// policy was Delete, or its namespace or its ClusterServiceVersion is deleted.
// The revision carries the policy, so no finalizer is needed, and nothing can hang on one.
func (c *Controller) abandon(ctx context.Context, owner kube.Owner, doomed bool) error {
	r := c.Store.Latest(owner)
	if r == nil {
		c.setApplied(owner, nil)
		return nil
	}
	if !doomed {
		unwanted, err := c.isUnwanted(ctx, r)
		if err != nil || !unwanted {
			return err
		}
	}
	removal, err := c.Uninstall(ctx, r, plan.Removal{})
	if err != nil {
		return err
	}
	actor := c.Client
	// A namespace takes its service account along, and what is left elsewhere would otherwise stay for ever.
	if !doomed {
		if len(removal.Blockers) > 0 {
			c.events.Eventf(r.Objects[len(r.Objects)-1].Object(), nil, corev1.EventTypeWarning, "UninstallRefused", "Uninstall", "%s", brief(strings.Join(removal.Blockers, "; ")))
			return nil
		}
		if actor, err = c.As(r); err != nil {
			return err
		}
	}
	logger(ctx).Info("uninstalling", "owner", owner.String(), "plan", plan.Totals(removal.Steps))
	return apply.Uninstall(ctx, c.Planner, actor, r, removal)
}

func (c *Controller) isUnwanted(ctx context.Context, r *revision.Revision) (bool, error) {
	unwanted := r.Settings.DeletionPolicy == v1alpha1.Delete
	for _, ref := range r.OfKind(kube.CSV) {
		_, errWatch := c.managed.watch(ctx, ref.GVK())
		err := c.Client.Get(ctx, ref.Key(), kube.Metadata(ref.GVK()))
		if err := cmp.Or(errWatch, client.IgnoreNotFound(err)); err != nil {
			return false, err
		}
		unwanted = unwanted || err != nil
	}
	if !unwanted {
		return false, nil
	}
	subscribed, err := c.isSubscribed(ctx, r.Owner)
	return !subscribed, err
}

// brief keeps a message within the limit on an event's note.
func brief(message string) string {
	const limit = 1000
	if len(message) > limit {
		return strings.ToValidUTF8(message[:limit], "") + "…"
	}
	return message
}
