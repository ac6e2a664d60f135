package fetch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// patience only ends a test that would hang.
const patience = 2 * time.Minute

// A fixture is a pool, and the installs that it wakes.
type fixture struct {
	*testing.T
	*Pool
	// source stands for the catalog of any name. It is set before the first fetch.
	source install.Catalog
	woken  sync.Map
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t}
	fetcher := Fetcher{Registry: must.Get(registry.New(registry.Options{PlainHTTP: true}))}
	catalogs := func(resolver.Name) install.Catalog { return f.source }
	wake := func(owner install.Owner) { f.woken.Store(owner, true) }
	f.Pool = NewPool(t.Context(), fetcher, catalogs, wake)
	t.Cleanup(f.Wait)
	return f
}

func owner(number int) install.Owner {
	return install.Owner{Namespace: fmt.Sprint("tenant-", number), Package: "ledger"}
}

// push starts a registry that has some bundles.
func (f *fixture) push(prefix string, count int) (*registrytest.Registry, []install.Content) {
	var operators []catalogtest.Operator
	for i := range count {
		operators = append(operators, catalogtest.Operator{Package: fmt.Sprint(prefix, "-", i), Version: "1.0.0"})
	}
	images := registrytest.Start(f, registrytest.Options{})
	built := must.Get(indexbuilder.Load(f.Context(), []string{catalogtest.Tree(f, operators...)}, indexbuilder.Options{
		Registry:    indexbuilder.Registry{PlainHTTP: true},
		BundleImage: images.Host + "/{{.Package}}:{{.Version}}",
		PushBundles: true,
	}))
	// This forgets the requests so far.
	images.Requests("")

	var contents []install.Content
	for _, o := range operators {
		b := built.Catalog.Package(o.Package).Bundles[0]
		contents = append(contents, install.Content{Bundle: b.Light()})
	}
	return images, contents
}

func (f *fixture) await(what string, holds func() bool) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	for !holds() {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-ctx.Done():
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

// outcome acts as an install does: while its fetch is pending, it asks again only when it is woken.
func (f *fixture) outcome(owner install.Owner, contents ...install.Content) ([]*catalog.Bundle, error) {
	f.Helper()
	for {
		bundles, err := f.Get(owner, contents...)
		if !errors.Is(err, ErrPending) {
			return bundles, err
		}
		f.awaitWake(owner)
	}
}

func (f *fixture) awaitWake(owner install.Owner) {
	f.Helper()
	f.await("a wake of "+owner.String(), func() bool {
		_, woken := f.woken.LoadAndDelete(owner)
		return woken
	})
}

// expectFetched fails unless the owner gets these bundles, in order and with their manifests.
func (f *fixture) expectFetched(owner install.Owner, contents ...install.Content) {
	f.Helper()
	bundles, err := f.outcome(owner, contents...)
	if err != nil {
		f.Fatal(err)
	}
	for i, content := range contents {
		if bundles[i].Name != content.Bundle.Name || len(bundles[i].Manifests) == 0 {
			f.Fatalf("got %s with %d manifests for %s", bundles[i].Name, len(bundles[i].Manifests), content.Bundle.Name)
		}
	}
}

func (f *fixture) expectPending(owner install.Owner, contents ...install.Content) {
	f.Helper()
	if _, err := f.Get(owner, contents...); !errors.Is(err, ErrPending) {
		f.Fatalf("got %v, want the fetch to be pending", err)
	}
}

func (f *fixture) expectFailure(owner install.Owner, content install.Content) {
	f.Helper()
	_, err := f.outcome(owner, content)
	failure, ok := errors.AsType[*install.FetchError](err)
	if !ok || failure.Bundle != content.Bundle.Name {
		f.Fatalf("got %v, want a failure to fetch %s", err, content.Bundle.Name)
	}
}

func (f *fixture) expectPulls(images *registrytest.Registry, want int) {
	f.Helper()
	if pulls := images.Requests("/manifests/"); len(pulls) != want {
		f.Fatalf("want %d pulls, got %v", want, pulls)
	}
}

// hang holds each pull until release is called. held counts those that are being held.
func hang(images *registrytest.Registry) (held *atomic.Int64, release func()) {
	held = &atomic.Int64{}
	released := make(chan struct{})
	images.Break(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		if strings.Contains(r.URL.Path, "/manifests/") {
			held.Add(1)
			select {
			case <-released:
			case <-r.Context().Done():
			}
			held.Add(-1)
		}
		registry.ServeHTTP(w, r)
	})
	return held, func() { close(released) }
}

func notFound(w http.ResponseWriter, r *http.Request, _ http.Handler) { http.NotFound(w, r) }

func TestABundleFromAnImageRunsTheDigestsThatItsCatalogPinned(t *testing.T) {
	f := newFixture(t)
	images := registrytest.Start(t, registrytest.Options{})
	tagged := images.Push("ledger:1", registrytest.Image(t, map[string][]byte{"program": nil}, nil))
	tree := catalogtest.Tree(t, catalogtest.Operator{Package: "ledger", Version: "1.0.0", Image: tagged})
	options := indexbuilder.Options{
		Registry:    indexbuilder.Registry{PlainHTTP: true},
		BundleImage: images.Host + "/bundle:1",
		PushBundles: true,
	}
	must.Get(indexbuilder.Load(t.Context(), []string{tree}, options))

	options = indexbuilder.Options{Registry: options.Registry, PinDigests: true}
	pinned := must.Get(indexbuilder.Load(t.Context(), []string{"docker://" + images.Host + "/bundle:1"}, options))
	if warnings := fmt.Sprint(pinned.Findings); !strings.Contains(warnings, "stock OLM") {
		t.Errorf("the build does not say that stock OLM runs the tag: %s", warnings)
	}

	listed := pinned.Catalog.Package("ledger").Head().Light()
	fetched := must.Get(f.outcome(owner(0), install.Content{Bundle: listed}))
	csv, _ := fetched[0].CSV()
	if text := string(must.Get(csv.JSON())); !strings.Contains(text, `"image":"`+tagged+"@sha256:") {
		t.Errorf("it still runs a tag: %s", text)
	}
}

func TestManyInstallsShareOneFetch(t *testing.T) {
	const installs = 20
	f := newFixture(t)
	images, contents := f.push("ledger", 1)
	_, release := hang(images)
	for i := range installs {
		f.expectPending(owner(i), contents...)
	}

	release()
	for i := range installs {
		f.awaitWake(owner(i))
		f.expectFetched(owner(i), contents...)
	}
	f.expectPulls(images, 1)
}

// Installs that wait for approval ask again and again, however many of them there are.
func TestBundlesAreKeptWhileTheyAreWanted(t *testing.T) {
	f := newFixture(t)
	images, contents := f.push("ledger", 20)
	for range 3 {
		for i, content := range contents {
			f.expectFetched(owner(i), content)
		}
	}
	f.expectPulls(images, len(contents))

	// Wanting another bundle gives up the first.
	f.expectFetched(owner(0), contents[1])
	f.expectPulls(images, 0)
	f.expectFetched(owner(0), contents[1], contents[0])
	f.expectPulls(images, 1)
}

func TestAHangingHostGetsItsLimitAndHoldsUpNoOther(t *testing.T) {
	f := newFixture(t)
	hanging, stuck := f.push("stuck", 3*perHost)
	_, free := f.push("free", 3*perHost)
	held, release := hang(hanging)
	f.expectPending(owner(0), stuck...)
	f.await("the host's limit", func() bool { return held.Load() >= perHost })

	f.expectFetched(owner(1), free...)
	if got := held.Load(); got != perHost {
		t.Errorf("the host has %d pulls at once, want %d", got, perHost)
	}

	release()
	f.expectFetched(owner(0), stuck...)
}

func TestAFailedFetchIsRetriedUnasked(t *testing.T) {
	f := newFixture(t)
	images, contents := f.push("ledger", 1)
	images.Break(notFound)
	f.expectFailure(owner(0), contents[0])

	images.Break(nil)
	f.await("a retry", func() bool { return len(images.Requests("/blobs/")) > 0 })
	f.await("its success", func() bool {
		_, err := f.Get(owner(0), contents...)
		return err == nil
	})
}

func TestReleaseCancelsAFetchThatNobodyWants(t *testing.T) {
	f := newFixture(t)
	images, contents := f.push("ledger", 2)
	shared := contents[0]
	held, release := hang(images)
	f.expectPending(owner(0), contents...)
	f.expectPending(owner(1), shared)
	f.await("both pulls", func() bool { return held.Load() == 2 })

	f.Release(owner(0))
	f.await("the end of one pull", func() bool { return held.Load() == 1 })

	release()
	f.expectFetched(owner(1), shared)
	f.expectPulls(images, 2)
	if _, woken := f.woken.Load(owner(0)); woken {
		t.Error("the install was woken for a fetch that it had released")
	}
}

// One catalog's pull Secret may open an image that another's does not.
func TestCatalogsDoNotShareABundle(t *testing.T) {
	f := newFixture(t)
	images, contents := f.push("ledger", 1)
	f.expectFetched(owner(0), contents[0])

	images.Break(notFound)
	another := contents[0]
	another.Catalog = resolver.Name{Namespace: "another", Name: "catalog"}
	f.expectFailure(owner(1), another)
}

func TestInlineBundlesComeFromTheirCatalog(t *testing.T) {
	f := newFixture(t)
	tree := catalogtest.Tree(t, catalogtest.Operator{Package: "ledger", Version: "1.0.0"})
	built := must.Get(indexbuilder.Load(t.Context(), []string{tree}, indexbuilder.Options{}))
	c := must.Get(client.Dial(servertest.Serve(t, built.Catalog).Address))
	defer c.Close()
	f.source = install.Catalog{Client: c, Snapshot: must.Get(c.Snapshot(t.Context()))}

	content := install.ContentOf(f.source, f.source.Bundle("ledger", "ledger.v1.0.0"))
	f.expectFetched(owner(0), content)

	// What was decided on is never swapped for other content of the same name.
	content.Digest = "of an earlier snapshot"
	if _, err := f.fetcher.Fetch(t.Context(), f.source, content); !errors.Is(err, client.ErrChanged) {
		t.Errorf("got %v, want %v", err, client.ErrChanged)
	}
	f.expectPending(owner(1), content)
}
