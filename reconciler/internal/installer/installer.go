// Package installer carries out decisions, and keeps each install as it is recorded.
//
// The unit of work is a pass over one [install.Owner]. Passes over different owners run
// side by side. A pass looks only at state, never at which event woke it, so a restart
// needs no path of its own. [pass.run] is the outline.
package installer

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/decide"
	"github.com/chandler-dev/chandler/reconciler/internal/fetch"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/nodes"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
	"github.com/chandler-dev/chandler/reconciler/internal/watch"
)

// workers is how many passes run at once. They wait for nothing but the API server.
const workers = 8

var namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")

// An API is the adapter through which requests arrive, and statuses leave.
type API interface {
	// RequestsFor returns an install's requests in order, and Scope a namespace's rules. Both read from memory.
	RequestsFor(install.Owner) []*install.Request
	Scope(namespace string) install.Scope
	// Exists and IsRequested ask the API server, for a step that must not act on an old answer:
	// whether a request is still there, and whether an install has any.
	Exists(context.Context, *install.Request) (bool, error)
	IsRequested(ctx context.Context, owner install.Owner, lastKnown time.Time) (bool, error)
	// Prepare is called before a request is served. IsOrphaned then tells, once that has gone, whether
	// it was deleted so that its dependents stay.
	Prepare(context.Context, *install.Request) error
	IsOrphaned(ctx context.Context, owner install.Owner, lastKnown time.Time) (bool, error)
	// Inherit reads the bundle that another installer runs for a request, if that has no [install.Release].
	Inherit(context.Context, *install.Request) (*catalog.Bundle, error)
	// Submit finds or makes the record of approval for a proposal, and says whether that may go ahead.
	Submit(context.Context, *change.Proposal) (approval corev1.ObjectReference, approved bool, err error)
	// Create makes the object for a generated request, unless it exists. RequestsFor has it at once.
	Create(context.Context, *install.Request) error
	// Report writes what has changed in an install's status.
	Report(context.Context, install.Status) error
}

// Options is what an installer works with.
type Options struct {
	API     API
	Planner change.Planner
	Loop    *decide.Loop
	Pool    *fetch.Pool
	Watcher *watch.Watcher
	Nodes   *nodes.Watcher
	Catalog func(resolver.Name) install.Catalog
	// Cache has the metadata of namespaces.
	Cache  cache.Cache
	Events events.EventRecorder
	// HealthTimeout is how long a revision has to become ready, from when it is applied.
	HealthTimeout time.Duration
	// Now is the clock by which windows open.
	Now func() time.Time
}

// An Installer is what the passes share.
type Installer struct {
	Options
	queue   *kube.Queue[install.Owner]
	cluster *kube.Connection
	store   *revision.Store
	applier *apply.Applier
	ledger  *ledger

	mutex  sync.Mutex
	states map[install.Owner]*state
}

// New returns an installer that serves a queue. Adding an owner to that wakes its install.
func New(queue *kube.Queue[install.Owner], options Options) *Installer {
	applier := apply.New(options.Planner.Planner)
	applier.HookTimeout = options.HealthTimeout
	return &Installer{
		Options: options,
		queue:   queue,
		cluster: options.Planner.Cluster,
		store:   options.Planner.Store,
		applier: applier,
		ledger:  newLedger(queue.Add),
		states:  map[install.Owner]*state{},
	}
}

// Watch wakes an install when one of its objects changes, or its namespace comes or goes.
func (in *Installer) Watch(ctx context.Context) error {
	if err := kube.OnChange(ctx, in.Cache, kube.Metadata(namespaceKind), in.observeNamespace); err != nil {
		return err
	}
	in.Watcher.OnChange(func(ref kube.Ref) {
		for _, owner := range in.store.Claimants(ref) {
			in.queue.Add(owner)
		}
	})
	return nil
}

func (in *Installer) observeNamespace(before, after *metav1.PartialObjectMetadata) {
	wasActive := before != nil && before.DeletionTimestamp == nil
	isActive := after != nil && after.DeletionTimestamp == nil
	if isActive && !wasActive {
		in.wakeAllIn(after.Name)
	}
	if !wasActive || isActive {
		return
	}
	for owner := range in.store.Installed() {
		if owner.Namespace == before.Name {
			in.queue.Add(owner)
		}
	}
}

// Run makes passes until ctx is done.
func (in *Installer) Run(ctx context.Context) error { return in.queue.Run(ctx, workers, in) }

// Reconcile makes one pass, and lets the types of its errors pick the next.
func (in *Installer) Reconcile(ctx context.Context, owner install.Owner) (reconcile.Result, error) {
	p := &pass{Installer: in, owner: owner, state: in.stateOf(owner)}
	p.retry.note(p.run(ctx))
	if p.wantsNoBundle() {
		in.Pool.Release(owner)
	}
	return p.retry.result(&p.state.blockedDelay)
}

// namespaceTerminating trusts the cache only when it says no, since yes leads to deletions.
func (in *Installer) namespaceTerminating(ctx context.Context, name string) (bool, error) {
	for _, reader := range []client.Reader{in.Cache, in.cluster} {
		namespace, err := kube.GetMetadata(ctx, reader, kube.NewRef(namespaceKind, "", name))
		if err != nil {
			return false, fmt.Errorf("cannot read namespace %s: %w", name, err)
		}
		if namespace != nil && namespace.DeletionTimestamp == nil {
			return false, nil
		}
	}
	return true, nil
}

// maxEventNote is below the API server's limit.
const maxEventNote = 1000

// event records one about an object. related may be nil.
func (in *Installer) event(
	regarding corev1.ObjectReference, related *kube.Ref, eventType, reason, action, note string,
) {
	note = kube.Truncate(note, maxEventNote)
	if related == nil {
		in.Events.Eventf(&regarding, nil, eventType, reason, action, "%s", note)
		return
	}
	in.Events.Eventf(&regarding, related.Object(), eventType, reason, action, "%s", note)
}
