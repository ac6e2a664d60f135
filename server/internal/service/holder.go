// Package service implements the gRPC services over the catalog that a [Holder] has.
package service

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/format/store"
	"github.com/chandler-dev/chandler/server/internal/search"
)

var errStopping = status.Error(codes.Unavailable, "the server is stopping")

// A Holder hands out the current catalog, and closes each one after its last user.
type Holder struct {
	mutex sync.Mutex
	// current is nil once the holder is closed.
	current *Version
}

// A Version is one catalog, for as long as it is served.
type Version struct {
	*store.DB
	// Since is when it became current. For Last-Modified, it is in whole seconds and later than its predecessor's.
	Since time.Time
	// users counts the holder too, while this is current. The holder's mutex guards it.
	users int
	// replaced is closed when this stops being current.
	replaced chan struct{}
	// Each of these is made when a call first needs it, so that starting costs the same for any catalog.
	light    func() (lightCatalog, error)
	searcher func() (*search.Searcher, error)
	// hasLight is set once light answers at no cost.
	hasLight atomic.Bool
}

type lightCatalog struct {
	*catalog.Catalog
	index     *resolver.Index
	relations func() *describe.Relations
}

func newVersion(db *store.DB) *Version {
	v := &Version{
		DB:       db,
		Since:    time.Now().Truncate(time.Second),
		users:    1,
		replaced: make(chan struct{}),
		searcher: sync.OnceValues(func() (*search.Searcher, error) { return search.New(db) }),
	}
	v.light = sync.OnceValues(v.readLight)
	return v
}

func (v *Version) readLight() (lightCatalog, error) {
	// All callers share the result, so none of them may cancel it.
	c, err := v.Light(context.Background())
	if err != nil {
		return lightCatalog{}, err
	}
	defer v.hasLight.Store(true)
	return lightCatalog{
		Catalog:   c,
		index:     resolver.NewIndex(c),
		relations: sync.OnceValue(func() *describe.Relations { return describe.NewRelations(c) }),
	}, nil
}

// NewHolder returns a holder of db.
func NewHolder(db *store.DB) *Holder { return &Holder{current: newVersion(db)} }

// Swap makes db current if it is sound, and otherwise closes it.
func (h *Holder) Swap(db *store.DB) error {
	if err := db.Verify(); err != nil {
		return errors.Join(err, db.Close())
	}
	old := h.exchange(newVersion(db))
	if old == nil {
		return errors.Join(errors.New("the server is closed"), db.Close())
	}
	h.retire(old)
	return nil
}

// Close refuses all further use.
func (h *Holder) Close() {
	if old := h.exchange(nil); old != nil {
		h.retire(old)
	}
}

// exchange makes next current, and returns the version that was. A closed holder stays closed, and returns nil.
func (h *Holder) exchange(next *Version) *Version {
	h.mutex.Lock()
	defer h.mutex.Unlock()

	old := h.current
	if old == nil {
		return nil
	}
	if next != nil && !next.Since.After(old.Since) {
		next.Since = old.Since.Add(time.Second)
	}
	h.current = next
	return old
}

// retire wakes the watchers of a version that was current, and gives up the holder's own use of it.
func (h *Holder) retire(v *Version) {
	close(v.replaced)
	h.release(v)
}

func (h *Holder) release(v *Version) {
	h.mutex.Lock()
	v.users--
	last := v.users == 0
	h.mutex.Unlock()

	if last {
		// Nothing was written, so nothing can be lost.
		_ = v.Close()
	}
}

// pinKey is the context key of the version that a request has pinned.
type pinKey struct{ holder *Holder }

// Pin returns the current catalog, and a context in which every call sees that
// same one. It stays open until release is called.
func (h *Holder) Pin(ctx context.Context) (_ context.Context, _ *Version, release func(), _ error) {
	if v, ok := ctx.Value(pinKey{h}).(*Version); ok {
		return ctx, v, func() {}, nil
	}

	h.mutex.Lock()
	defer h.mutex.Unlock()
	v := h.current
	if v == nil {
		return ctx, nil, nil, errStopping
	}
	v.users++
	return context.WithValue(ctx, pinKey{h}, v), v, func() { h.release(v) }, nil
}

// Use runs work on one catalog, and gives its error a gRPC code.
func (h *Holder) Use(ctx context.Context, work func(*Version) error) error {
	_, v, release, err := h.Pin(ctx)
	if err != nil {
		return err
	}
	defer release()
	return withCode(ctx, work(v))
}

// answer is [Holder.Use] for work that has a reply.
func answer[Reply any](ctx context.Context, h *Holder, work func(*Version) (*Reply, error)) (*Reply, error) {
	_, v, release, err := h.Pin(ctx)
	if err != nil {
		return nil, err
	}
	defer release()

	reply, err := work(v)
	if err != nil {
		return nil, withCode(ctx, err)
	}
	return reply, nil
}

// withCode gives an error a gRPC code, unless it has one or is nil.
func withCode(ctx context.Context, err error) error {
	if _, hasCode := status.FromError(err); hasCode {
		return err
	}
	switch {
	case errors.Is(err, store.ErrDamaged):
		return status.Error(codes.DataLoss, err.Error())
	case errors.Is(err, catalog.ErrNotFound):
		return status.Error(codes.NotFound, err.Error())
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	default:
		return status.Error(codes.Internal, err.Error())
	}
}
