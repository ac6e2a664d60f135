package installer

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A standing is what other installs may need to know of one.
type standing struct {
	install.Progress
	// reported is the progress that its status holds, and that would outlast a crash.
	reported install.Progress
	// refused is the last revision that could not be applied: it was refused, or its dependencies did not come.
	refused int64
	// usable is set while its runtime classes and schedulers are known to work.
	usable bool
	// recorded is a revision that this process has just stored for the request recordedFor.
	recorded    install.RevisionID
	recordedFor types.UID
}

// allowsSuccessor reports whether the revision in force has had its turn, so that another bundle may follow.
// It goes by what was reported. Otherwise a crash could forget which revision was the last healthy one.
func (s standing) allowsSuccessor(r *revision.Revision, hasNodes bool) bool {
	switch {
	case r == nil, s.reported.Healthy == r.Number, s.reported.Failed == r.Number:
		return true
	case r.Intermediate && hasNodes:
		// A hop on the way may have work to do, such as a migration, and so has to run.
		return false
	default:
		return s.reported.Applied == r.Number || s.refused == r.Number
	}
}

// A ledger holds every install's standing, and wakes those that wait for one to change.
type ledger struct {
	wake func(install.Owner)

	mutex     sync.Mutex
	standings map[install.Owner]standing
	waiters   map[install.Owner]sets.Set[install.Owner]
}

func newLedger(wake func(install.Owner)) *ledger {
	return &ledger{
		wake:      wake,
		standings: map[install.Owner]standing{},
		waiters:   map[install.Owner]sets.Set[install.Owner]{},
	}
}

func (l *ledger) get(owner install.Owner) standing {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.standings[owner]
}

// await reports whether an install's standing meets a condition. If not, waiter is woken when it next changes.
func (l *ledger) await(waiter, owner install.Owner, condition func(standing) bool) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if condition(l.standings[owner]) {
		return true
	}
	if l.waiters[owner] == nil {
		l.waiters[owner] = sets.New[install.Owner]()
	}
	l.waiters[owner].Insert(waiter)
	return false
}

func (l *ledger) update(owner install.Owner, change func(*standing)) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	s := l.standings[owner]
	change(&s)
	if s != l.standings[owner] {
		l.standings[owner] = s
		l.wakeWaitersLocked(owner)
	}
}

func (l *ledger) forget(owner install.Owner) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	delete(l.standings, owner)
	l.wakeWaitersLocked(owner)
}

// wakeWaiters is for an install that has lost its request, and so is no longer waited for.
func (l *ledger) wakeWaiters(owner install.Owner) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.wakeWaitersLocked(owner)
}

func (l *ledger) wakeWaitersLocked(owner install.Owner) {
	for waiter := range l.waiters[owner] {
		l.wake(waiter)
	}
	delete(l.waiters, owner)
}
