// Package controller keeps a cluster as its CatalogSources and Subscriptions declare.
//
// The unit of work is an owner: a package in a namespace. Each pass looks only at
// state, never at which event fired, so a restart needs no path of its own.
package controller

import (
	"context"
	"sync"
	"time"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	olmv2 "github.com/operator-framework/api/pkg/operators/v2"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/engine"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

const (
	workers = 3
	// recheck is how often to look again at something that no watch reports on.
	recheck    = 5 * time.Second
	maxBackoff = 30 * time.Second
)

type queue = workqueue.TypedRateLimitingInterface[kube.Owner]

// A Controller is the state that passes share.
type Controller struct {
	*engine.Engine
	healthTimeout time.Duration
	events        events.EventRecorder
	sources       *sources
	managed       *managed
	queue         queue

	// changing admits one change at a time, so that each is planned on top of the last.
	changing sync.Mutex
	mutex    sync.Mutex
	applied  map[kube.Owner]*applied
}

// CacheOptions keeps other people's Secrets, and bulky metadata, out of the manager's cache.
func CacheOptions() cache.Options {
	return cache.Options{DefaultTransform: slim, ByObject: map[client.Object]cache.ByObject{&corev1.Secret{}: {
		Namespaces: map[string]cache.Config{kube.Namespace: {}},
		Label:      labels.SelectorFromSet(labels.Set{revision.RoleLabel: revision.RoleRecord}),
	}}}
}

func backoff[Key comparable]() workqueue.TypedRateLimiter[Key] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[Key](50*time.Millisecond, maxBackoff)
}

// Add adds the controllers to a manager that was made with [CacheOptions].
func Add(ctx context.Context, m manager.Manager, e *engine.Engine, healthTimeout time.Duration) (err error) {
	e.Cache = m.GetCache()
	c := &Controller{Engine: e, healthTimeout: healthTimeout, events: m.GetEventRecorder("chandler"), applied: map[kube.Owner]*applied{}}
	c.queue = workqueue.NewTypedRateLimitingQueueWithConfig(backoff[kube.Owner](), workqueue.TypedRateLimitingQueueConfig[kube.Owner]{Name: "subscription"})
	owners, err := controller.NewTyped("subscription", m, controller.TypedOptions[kube.Owner]{
		Reconciler: c, MaxConcurrentReconciles: workers,
		NewQueue: func(string, workqueue.TypedRateLimiter[kube.Owner]) queue { return c.queue }, UsePriorityQueue: new(false),
	})
	if err != nil {
		return err
	}
	if c.managed, err = newManaged(m, c); err != nil {
		return err
	}
	if c.sources, err = addSources(ctx, m, c); err != nil {
		return err
	}
	for _, watch := range c.watches(m.GetCache()) {
		if err := owners.Watch(watch); err != nil {
			return err
		}
	}
	return addGroups(m, e)
}

// on calls react for each event, with the object and whether it still exists.
func on(react func(ctx context.Context, o client.Object, exists bool)) handler.TypedEventHandler[client.Object, kube.Owner] {
	return handler.TypedFuncs[client.Object, kube.Owner]{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, _ queue) { react(ctx, e.Object, true) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, _ queue) { react(ctx, e.ObjectNew, true) },
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ queue) { react(ctx, e.Object, false) },
	}
}

func (c *Controller) watches(informers cache.Cache) []source.TypedSource[kube.Owner] {
	watch := func(o client.Object, react func(context.Context, client.Object, bool), only ...predicate.Predicate) source.TypedSource[kube.Owner] {
		return source.TypedKind(informers, o, on(react), only...)
	}
	// The resolver sees the whole cluster, so nearly anything may bear on anyone. A pass that finds nothing to do is cheap.
	everyone := func(ctx context.Context, _ client.Object, _ bool) { c.wakeAll(ctx) }
	facts := func(ctx context.Context, o client.Object, _ bool) {
		if o.GetLabels()[kube.ManagedLabel] == "" {
			c.ForgetFacts()
			c.wakeAll(ctx)
		}
	}
	specChanged := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	return []source.TypedSource[kube.Owner]{
		watch(&v1alpha1.Subscription{}, everyone, predicate.GenerationChangedPredicate{}),
		watch(&v1alpha1.Subscription{}, func(_ context.Context, o client.Object, _ bool) {
			c.queue.Add(kube.OwnerOf(o.(*v1alpha1.Subscription)))
		}),
		watch(&corev1.Secret{}, c.observeRevision),
		watch(&olmv1.OperatorGroup{}, everyone, specChanged),
		watch(&olmv2.OperatorCondition{}, everyone, specChanged),
		watch(&olm.InstallPlan{}, everyone, specChanged),
		watch(kube.Metadata(corev1.SchemeGroupVersion.WithKind("Namespace")), everyone),
		watch(kube.Metadata(corev1.SchemeGroupVersion.WithKind("Node")), facts, predicate.LabelChangedPredicate{}),
		watch(kube.Metadata(nodev1.SchemeGroupVersion.WithKind(kube.RuntimeClass)), facts),
		watch(kube.Metadata(apiextensionsv1.SchemeGroupVersion.WithKind(kube.CRD)), facts),
	}
}

func (c *Controller) observeRevision(ctx context.Context, o client.Object, exists bool) {
	if _, err := c.Store.Observe(o.(*corev1.Secret), exists); err != nil {
		logger(ctx).Error(err, "cannot read a revision")
	}
	c.wakeAll(ctx)
}

func (c *Controller) wakeAll(ctx context.Context) {
	// If the cache cannot list yet, the Subscriptions' own events are still to come.
	subscriptions, _ := engine.Subscriptions(ctx, c.Cache, client.UnsafeDisableDeepCopy)
	for i := range subscriptions {
		c.queue.Add(kube.OwnerOf(&subscriptions[i]))
	}
	for _, r := range c.Store.Installed() {
		c.queue.Add(r.Owner)
	}
}
