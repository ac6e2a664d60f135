// Package roster keeps an adapter's objects in memory, each with the request that it makes.
package roster

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// An Entry is what is remembered of one object.
type Entry[T client.Object] struct {
	// Object is the newest copy that has been seen, from the watch or from one of the adapter's own writes.
	Object  T
	Request *install.Request
	Written Written

	// inherited is what another installer runs for the request, or nil. inheritedRead is set once that is known.
	inherited     *install.Inherited
	inheritedRead bool
}

// Written is what has been done for a request, which saves reading its records again.
type Written struct {
	// Anchor is the hash of the status that its anchor was last given.
	Anchor string
	// Approval is the last one that was marked as complete, which the cache may not show yet.
	Approval types.UID
	// Prepared is set once the adapter has made ready to serve it.
	Prepared bool
}

// Options says how to read the objects, and whom to tell. No function may block.
type Options[T client.Object] struct {
	RequestOf func(T) *install.Request
	// AsksAnew reports whether a change, other than of the spec, calls for a new request.
	AsksAnew func(before, after T) bool
	// Changed is called when a request has, and Wake for an install whose object has.
	Changed func()
	Wake    func(install.Owner)
}

// A Roster is safe for concurrent use.
type Roster[T client.Object] struct {
	options Options[T]

	mutex  sync.RWMutex
	byName map[resolver.Name]*Entry[T]
	// byOwner has each install's entries in order.
	byOwner map[install.Owner][]*Entry[T]
}

// New returns an empty roster.
func New[T client.Object](options Options[T]) *Roster[T] {
	return &Roster[T]{
		options: options,
		byName:  map[resolver.Name]*Entry[T]{},
		byOwner: map[install.Owner][]*Entry[T]{},
	}
}

func nameOf(o client.Object) resolver.Name {
	return resolver.Name{Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Observe is [Roster.Put] for an event. If the spec is the same, somebody may have edited the status.
func (r *Roster[T]) Observe(o T) {
	if request := r.Put(o); request != nil {
		r.options.Wake(request.Owner)
	}
}

// Put notes a copy of an object. It returns its request, or nil if the copy was no news.
func (r *Roster[T]) Put(o T) *install.Request {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	known := r.byName[nameOf(o)]
	if known != nil && !isNewer(o, known.Object) {
		return nil
	}
	isSame := known != nil && known.Object.GetUID() == o.GetUID()
	if isSame && known.Object.GetGeneration() == o.GetGeneration() && !r.options.AsksAnew(known.Object, o) {
		known.Object = o
		return known.Request
	}

	fresh := &Entry[T]{Object: o, Request: r.options.RequestOf(o)}
	if known != nil {
		r.unindex(known)
	}
	if isSame && known.Request.Owner == fresh.Request.Owner {
		fresh.Written.Anchor = known.Written.Anchor
	} else if isSame {
		// It now names another package, and its status is still about the first.
		fresh.Request.Reported = install.Reported{}
	}
	r.index(fresh)
	r.options.Changed()
	return fresh.Request
}

// isNewer also says yes if the versions cannot be compared.
func isNewer(o, known client.Object) bool {
	order, err := resourceversion.CompareResourceVersion(o.GetResourceVersion(), known.GetResourceVersion())
	return err != nil || order > 0
}

// Remove forgets an object that has been deleted.
func (r *Roster[T]) Remove(o T) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if known := r.byName[nameOf(o)]; known != nil && known.Object.GetUID() == o.GetUID() {
		r.unindex(known)
		r.options.Changed()
	}
}

func (r *Roster[T]) index(e *Entry[T]) {
	owner := e.Request.Owner
	r.byName[e.Request.Name()] = e
	r.byOwner[owner] = append(r.byOwner[owner], e)
	slices.SortFunc(r.byOwner[owner], func(a, b *Entry[T]) int { return install.CompareRequests(a.Request, b.Request) })
}

// unindex wakes the install, which may now have no request.
func (r *Roster[T]) unindex(e *Entry[T]) {
	owner := e.Request.Owner
	delete(r.byName, e.Request.Name())
	r.byOwner[owner] = slices.DeleteFunc(r.byOwner[owner], func(other *Entry[T]) bool { return other == e })
	if len(r.byOwner[owner]) == 0 {
		delete(r.byOwner, owner)
	}
	r.options.Wake(owner)
}

// Update calls a function, under the mutex, with the entry of a request. It does not if the request is out of date.
func (r *Roster[T]) Update(request *install.Request, change func(*Entry[T])) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if e := r.byName[request.Name()]; e != nil && e.Request == request {
		change(e)
	}
}

// Get returns a copy of the entry of a request, unless that is out of date.
func (r *Roster[T]) Get(request *install.Request) (entry Entry[T], isCurrent bool) {
	r.Update(request, func(e *Entry[T]) { entry = *e })
	return entry, entry.Request != nil
}

// NoteWritten keeps what one of the adapter's own writes has made of a request's object.
func (r *Roster[T]) NoteWritten(request *install.Request, written T) {
	r.Update(request, func(e *Entry[T]) {
		// An object that was not written belongs to the cache.
		if written.GetResourceVersion() != e.Object.GetResourceVersion() && isNewer(written, e.Object) {
			written.SetManagedFields(nil)
			e.Object = written
		}
	})
}

// Inherited returns what read finds for a request. It remembers that, since every round asks.
func (r *Roster[T]) Inherited(
	ctx context.Context, c client.Reader, request *install.Request,
	read func(context.Context, client.Reader, *install.Request) (*install.Inherited, error),
) (*install.Inherited, error) {
	if known, _ := r.Get(request); known.inheritedRead {
		return known.inherited, nil
	}
	inherited, err := read(ctx, c, request)
	if err != nil {
		return nil, err
	}
	r.SetInherited(request, inherited)
	return inherited, nil
}

// SetInherited says what [Roster.Inherited] returns from now on.
func (r *Roster[T]) SetInherited(request *install.Request, inherited *install.Inherited) {
	r.Update(request, func(e *Entry[T]) {
		e.inherited = inherited
		e.inheritedRead = true
	})
}

// Objects returns the newest copy of each, in no order. The caller must not change them.
func (r *Roster[T]) Objects() []T {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	objects := make([]T, 0, len(r.byName))
	for _, e := range r.byName {
		objects = append(objects, e.Object)
	}
	return objects
}

// Requests returns one for each object, in no order.
func (r *Roster[T]) Requests() []*install.Request {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	requests := make([]*install.Request, 0, len(r.byName))
	for _, e := range r.byName {
		requests = append(requests, e.Request)
	}
	return requests
}

// RequestsFor returns an install's requests, in order.
func (r *Roster[T]) RequestsFor(owner install.Owner) []*install.Request {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	var requests []*install.Request
	for _, e := range r.byOwner[owner] {
		requests = append(requests, e.Request)
	}
	return requests
}
