package decide

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

const (
	// factsLifetime is how long a change that no watch reports, such as a cluster upgrade, may go unnoticed.
	factsLifetime = time.Minute
	// restPerRequest is the pause after a round. A round's cost grows with the number of requests,
	// and so does the pause, which keeps deciding to a fixed share of the time however busy the cluster is.
	restPerRequest = 500 * time.Microsecond
	// The first round waits up to warmUp for the catalogs, so that a restart does not report them all as away.
	warmUp     = 2 * time.Second
	warmUpPoll = 20 * time.Millisecond
	// maxReserveWait keeps a round with a hard search from tying up the workers.
	maxReserveWait = 250 * time.Millisecond
)

// ErrSuperseded means that a decision is no longer the loop's, or may be about to be replaced.
var ErrSuperseded = &install.WaitingError{Reason: "its decision has changed"}

// Options is what a [Loop] reads, and whom it tells.
type Options struct {
	Cluster  *kube.Connection
	Site     install.Site
	Store    *revision.Store
	Source   Source
	Catalogs func() []install.Catalog
	// Wake is called for each install whose decision has changed. It must not block.
	Wake func(install.Owner)
	// Now is the clock by which versions age.
	Now func() time.Time
}

// A Loop keeps a decision for every request. Events only mark it due, so many of them cost one round.
type Loop struct {
	options Options
	due     *Due

	// These belong to the rounds, which never overlap.
	started   time.Time
	facts     *Facts
	factsRead time.Time
	sightings map[install.Owner][]install.Sighting
	// matures is the earliest of the decisions' own, or zero.
	matures time.Time

	// deciding is held from reading the store until the decisions are published. It is never held during a request.
	deciding *semaphore.Weighted

	mutex     sync.Mutex
	decisions map[install.Owner][]*install.Decision
	// waiting holds the installs to wake after the next round, whatever it decides.
	waiting sets.Set[install.Owner]
}

// Due is how a loop is told of events. It is made first, since the loop's own inputs need it.
type Due struct {
	queue *kube.Queue[struct{}]
	// changed calls for a round, and factsStale for reading the facts, which may then call for one.
	changed    atomic.Bool
	factsStale atomic.Bool
}

// NewDue returns one for [NewLoop].
func NewDue() *Due { return &Due{queue: kube.NewQueue[struct{}]("decide")} }

// Mark asks for a round. It never blocks.
func (d *Due) Mark() {
	d.changed.Store(true)
	d.queue.Add(struct{}{})
}

func (d *Due) markFacts() {
	d.factsStale.Store(true)
	d.queue.Add(struct{}{})
}

// NewLoop returns a loop that has decided nothing yet.
func NewLoop(due *Due, options Options) *Loop {
	return &Loop{
		options:  options,
		due:      due,
		deciding: semaphore.NewWeighted(1),
		waiting:  sets.New[install.Owner](),
	}
}

// Watch marks the loop due for each event that could change the cluster's [Facts].
func (l *Loop) Watch(ctx context.Context, informers cache.Cache) error {
	for _, kind := range []schema.GroupVersionKind{nodeKind, runtimeClassKind, crdKind} {
		err := kube.OnChange(ctx, informers, kube.Metadata(kind), func(before, after *metav1.PartialObjectMetadata) {
			if bearsOnFacts(kind, before, after) {
				l.due.markFacts()
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func bearsOnFacts(kind schema.GroupVersionKind, before, after *metav1.PartialObjectMetadata) bool {
	if kind == nodeKind {
		// A node changes all the time, and only its architecture is read.
		const architecture = corev1.LabelArchStable
		return before == nil || after == nil || before.Labels[architecture] != after.Labels[architecture]
	}
	isForeign := func(o *metav1.PartialObjectMetadata) bool { return o != nil && o.Labels[kube.ManagedLabel] == "" }
	return isForeign(before) || isForeign(after)
}

// Run decides until ctx is done.
func (l *Loop) Run(ctx context.Context) error {
	l.started = time.Now()
	l.due.Mark()
	return l.due.queue.Run(ctx, 1, reconcile.TypedFunc[struct{}](l.tick))
}

// tick reads the facts if they are old, and makes a round if anything has changed.
func (l *Loop) tick(ctx context.Context, _ struct{}) (reconcile.Result, error) {
	errFacts := l.refreshFacts(ctx)
	if l.facts == nil {
		return reconcile.Result{}, errFacts
	}
	if time.Since(l.started) < warmUp && slices.ContainsFunc(l.options.Catalogs(), install.Catalog.IsStarting) {
		return reconcile.Result{RequeueAfter: warmUpPoll}, nil
	}

	if l.due.changed.Swap(false) || l.untilMaturity() <= 0 {
		if err := l.round(ctx); err != nil {
			l.due.changed.Store(true)
			return reconcile.Result{}, err
		}
	}
	// Old facts were better than no round, but they are still to be read.
	if errFacts != nil {
		return reconcile.Result{}, errFacts
	}
	delay := min(factsLifetime-time.Since(l.factsRead), l.untilMaturity())
	return reconcile.Result{RequeueAfter: max(delay, time.Millisecond)}, nil
}

// untilMaturity returns the time until a version comes of age, which calls for a round.
func (l *Loop) untilMaturity() time.Duration {
	if l.matures.IsZero() {
		return factsLifetime
	}
	return l.matures.Sub(l.options.Now())
}

// noteAges keeps what the next round needs of the ages of versions.
func (l *Loop) noteAges(decisions []*install.Decision) {
	l.sightings = map[install.Owner][]install.Sighting{}
	l.matures = time.Time{}
	for _, decision := range decisions {
		// Where several requests name one package, those without a minimum age must not erase the others'.
		if owner := decision.Request.Owner; l.sightings[owner] == nil {
			l.sightings[owner] = decision.Sightings
		}
		if !decision.Matures.IsZero() && (l.matures.IsZero() || decision.Matures.Before(l.matures)) {
			l.matures = decision.Matures
		}
	}
}

// round decides for the whole cluster, wakes the installs that it bears on, and then rests.
func (l *Loop) round(ctx context.Context) error {
	began := time.Now()
	waiting := l.takeWaiting()
	snapshot := &Snapshot{
		Site:      l.options.Site,
		Facts:     l.facts,
		Catalogs:  l.options.Catalogs(),
		Now:       l.options.Now(),
		Sightings: l.sightings,
	}
	errUnread := snapshot.ReadRequests(ctx, l.options.Source)
	changed, err := l.decide(ctx, snapshot)
	if err != nil {
		return err
	}
	for owner := range waiting.Union(changed) {
		l.options.Wake(owner)
	}

	// After a hard search the rest is as long as the search, which gives the installs their turn.
	rest := max(time.Duration(len(snapshot.Requests))*restPerRequest, time.Since(began))
	select {
	case <-time.After(rest):
	case <-ctx.Done():
	}
	return errUnread
}

func (l *Loop) refreshFacts(ctx context.Context) error {
	stale := l.due.factsStale.Swap(false)
	if !stale && time.Since(l.factsRead) < factsLifetime {
		return nil
	}
	facts, err := ReadFacts(ctx, l.options.Cluster, l.options.Store, l.options.Site)
	if err != nil {
		l.due.factsStale.Store(true)
		return err
	}
	if !reflect.DeepEqual(facts, l.facts) {
		l.due.changed.Store(true)
	}
	l.facts = facts
	l.factsRead = time.Now()
	return nil
}

// decide publishes the decisions for a snapshot, and returns the installs for which they are new.
func (l *Loop) decide(ctx context.Context, snapshot *Snapshot) (sets.Set[install.Owner], error) {
	if err := l.deciding.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer l.deciding.Release(1)
	snapshot.ReadRecords(l.options.Store)
	all, err := Decide(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	l.noteAges(all)

	decisions := make(map[install.Owner][]*install.Decision, len(all))
	for _, decision := range all {
		owner := decision.Request.Owner
		decisions[owner] = append(decisions[owner], decision)
	}
	changed := sets.New[install.Owner]()
	for owner, fresh := range decisions {
		slices.SortFunc(fresh, func(a, b *install.Decision) int {
			return install.CompareRequests(a.Request, b.Request)
		})
		if old := l.For(owner); slices.EqualFunc(old, fresh, isSame) {
			decisions[owner] = old
		} else {
			changed.Insert(owner)
		}
	}

	l.mutex.Lock()
	defer l.mutex.Unlock()
	for owner := range l.decisions {
		if decisions[owner] == nil {
			changed.Insert(owner)
		}
	}
	l.decisions = decisions
	return changed, nil
}

// isSame is quick, because bundles and requests that have not changed are the same pointers.
// A request that is equal but new counts as a change, since installs compare the pointers.
func isSame(a, b *install.Decision) bool {
	sameRequests := func(a, b install.Change) bool { return a.Request == b.Request }
	return a.Request == b.Request && slices.EqualFunc(a.Changes, b.Changes, sameRequests) && reflect.DeepEqual(a, b)
}

// For returns the decisions for an install's requests, in order. The first is the one that is served.
func (l *Loop) For(owner install.Owner) []*install.Decision {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.decisions[owner]
}

// WakeAfterRound asks for a round, and has an install woken after it even if its decision is the same.
func (l *Loop) WakeAfterRound(owner install.Owner) {
	l.mutex.Lock()
	l.waiting.Insert(owner)
	l.mutex.Unlock()
	l.due.Mark()
}

func (l *Loop) takeWaiting() sets.Set[install.Owner] {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	waiting := l.waiting
	l.waiting = sets.New[install.Owner]()
	return waiting
}

// Reserve is [revision.Store.Reserve], but only while a decision is still the loop's, and between rounds.
// So every round either decides against these revisions in time to stop them, or counts them as installed.
func (l *Loop) Reserve(
	ctx context.Context, decision *install.Decision, revisions ...*revision.Revision,
) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, maxReserveWait)
	defer cancel()
	if err := l.deciding.Acquire(ctx, 1); err != nil {
		return nil, ErrSuperseded
	}
	defer l.deciding.Release(1)
	if !slices.Contains(l.For(decision.Request.Owner), decision) {
		return nil, ErrSuperseded
	}
	return l.options.Store.Reserve(revisions...)
}
