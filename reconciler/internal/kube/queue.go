package kube

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// After an error, a key is tried again after a delay that doubles between these.
const (
	firstRetry = 50 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// A Queue hands keys to a reconciler, and never one key to two workers at once.
// Unlike a plain controller, it can be given keys before it runs.
type Queue[Key comparable] struct {
	name string
	keys workqueue.TypedRateLimitingInterface[Key]
}

// NewQueue returns a queue. Its name appears in logs and metrics.
func NewQueue[Key comparable](name string) *Queue[Key] {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[Key](firstRetry, lastRetry)
	config := workqueue.TypedRateLimitingQueueConfig[Key]{Name: name}
	return &Queue[Key]{name: name, keys: workqueue.NewTypedRateLimitingQueueWithConfig(backoff, config)}
}

// Add asks for a key to be reconciled. It never blocks.
func (q *Queue[Key]) Add(key Key) { q.keys.Add(key) }

// AddAfter is [Queue.Add] after a delay. Calls within that come to one.
func (q *Queue[Key]) AddAfter(key Key, delay time.Duration) { q.keys.AddAfter(key, delay) }

// Run reconciles until ctx is done. A panic in the reconciler is logged, and retried like an error.
func (q *Queue[Key]) Run(ctx context.Context, workers int, reconciler reconcile.TypedReconciler[Key]) error {
	log := logr.FromContextOrDiscard(ctx).WithValues("controller", q.name)
	loop, err := controller.NewTypedUnmanaged(q.name, controller.TypedOptions[Key]{
		Reconciler:              reconciler,
		MaxConcurrentReconciles: workers,
		// An embedder may run Chandler more than once in a process.
		SkipNameValidation: new(true),
		UsePriorityQueue:   new(false),
		NewQueue: func(string, workqueue.TypedRateLimiter[Key]) workqueue.TypedRateLimitingInterface[Key] {
			return q.keys
		},
		LogConstructor: func(key *Key) logr.Logger {
			if key == nil {
				return log
			}
			return log.WithValues("key", *key)
		},
	})
	if err != nil {
		return err
	}
	return loop.Start(ctx)
}

// OnChange calls handle for every object of a kind, and then for each change. before is
// nil for a new object, and after for a deleted one. It returns once the objects that
// exist have been handled. The cache must have been started, and handle must not block.
func OnChange[T client.Object](ctx context.Context, informers cache.Cache, kind T, handle func(before, after T)) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	var none T
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(after any) { handle(none, after.(T)) },
		UpdateFunc: func(before, after any) { handle(before.(T), after.(T)) },
		DeleteFunc: func(before any) {
			if missed, ok := before.(toolscache.DeletedFinalStateUnknown); ok {
				before = missed.Obj
			}
			handle(before.(T), none)
		},
	})
	if err != nil {
		return err
	}
	if !toolscache.WaitFor(ctx, "", registration.HasSyncedChecker()) {
		return context.Cause(ctx)
	}
	return nil
}
