package revision

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// tombstoneLifetime is far longer than any event can be late.
const tombstoneLifetime = 10 * time.Minute

// A Store is the revisions in a cluster, held in memory with an index of who claims each
// object. It sees its own writes at once, and those of others when [Store.Observe] is told
// of them. It is safe for concurrent use, and holds no lock while it waits for the cluster.
type Store struct {
	client   client.Client
	onChange func(install.Owner)

	mutex     sync.RWMutex
	histories map[install.Owner]*history
	// claimants has, by an object's identity, the owners whose latest or reserved revision claims it.
	claimants map[kube.Ref][]install.Owner
	// unreadable is by the owner's prefix, since the owner's name is in what cannot be read.
	unreadable map[string][]unreadable
	// tombstones keeps a late event from bringing back a Secret that has been deleted.
	tombstones map[types.UID]time.Time
}

type history struct {
	// entries has the oldest first.
	entries []entry
	// deleted is as in [Record].
	deleted bool
	// reserved is the revision that is being saved, if any is.
	reserved *Revision
	// claims is what the owner has in the store's index.
	claims []kube.Ref
}

type entry struct {
	*Revision
	version  string
	uid      types.UID
	storedAt time.Time
	isCopy   bool
}

type unreadable struct {
	Unreadable
	uid types.UID
}

func (h *history) latest() *Revision {
	if h == nil || len(h.entries) == 0 {
		return nil
	}
	return h.entries[len(h.entries)-1].Revision
}

// NewStore returns an empty store. c must not read from a cache. onChange, which must not
// block, is called after each change, with the owner if one of its revisions has come or gone.
func NewStore(c client.Client, onChange func(install.Owner)) *Store {
	return &Store{
		client:     c,
		onChange:   onChange,
		histories:  map[install.Owner]*history{},
		claimants:  map[kube.Ref][]install.Owner{},
		unreadable: map[string][]unreadable{},
		tombstones: map[types.UID]time.Time{},
	}
}

// edit changes an owner's history under the mutex, and then tells of the change.
func (s *Store) edit(owner install.Owner, change func(*history)) {
	s.mutex.Lock()
	s.editLocked(owner, change)
	s.mutex.Unlock()
	s.onChange(owner)
}

func (s *Store) editLocked(owner install.Owner, change func(*history)) {
	h := s.histories[owner]
	if h == nil {
		h = &history{}
		s.histories[owner] = h
	}
	change(h)
	s.indexClaims(owner, h)
	if len(h.entries) == 0 && h.reserved == nil {
		delete(s.histories, owner)
	}
}

// Record returns what is stored of an owner.
func (s *Store) Record(owner install.Owner) Record {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	var record Record
	if h := s.histories[owner]; h != nil {
		record.Deleted = h.deleted
		for _, e := range h.entries {
			record.Revisions = append(record.Revisions, e.Revision)
			record.StoredAt = e.storedAt
			record.IsCopy = e.isCopy
			record.uid = e.uid
		}
	}
	// The prefix is a hash, which is worth saving when every owner is asked for.
	if len(s.unreadable) > 0 {
		for _, u := range s.unreadable[prefix(owner)] {
			record.Unreadable = append(record.Unreadable, u.Unreadable)
		}
	}
	return record
}

// Latest returns an owner's revision in force, or nil.
func (s *Store) Latest(owner install.Owner) *Revision {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	return s.histories[owner].latest()
}

// Installed returns every owner's latest revision. One that is reserved counts as saved already.
func (s *Store) Installed() map[install.Owner]*Revision {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	installed := make(map[install.Owner]*Revision, len(s.histories))
	for owner, h := range s.histories {
		installed[owner] = cmp.Or(h.reserved, h.latest())
	}
	return installed
}

// Sorted returns the revisions of [Store.Installed] in order of owner.
func (s *Store) Sorted() []*Revision {
	return slices.SortedFunc(maps.Values(s.Installed()), func(a, b *Revision) int {
		return cmp.Compare(a.Owner.String(), b.Owner.String())
	})
}

// IsLost reports whether a request's status names a later revision than any that is stored.
func (s *Store) IsLost(request *install.Request) bool {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	reported := request.Reported
	if reported.Applied <= s.histories[request.Owner].latest().ID().Number {
		return false
	}
	// A status of an earlier release does not name its package, and the spec may since have named another.
	for owner, other := range s.histories {
		isNeighbour := owner.Namespace == request.Owner.Namespace && owner != request.Owner
		if isNeighbour && other.latest() != nil && other.latest().Bundle.Name == reported.Bundle {
			return false
		}
	}
	return true
}
