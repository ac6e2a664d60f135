package reconciler_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/reconciler"
)

var overPlainHTTP = reconciler.Options{Registry: reconciler.Registry{PlainHTTP: true}}

func TestHangingPullsHoldUpNothingElse(t *testing.T) {
	t.Parallel()
	cluster, _ := clustertest.Start(t)
	cluster.ReportRollouts()
	cluster.RunController(overPlainHTTP, nil)

	// One package is installed from a catalog that then freezes, and others wait for its manifests.
	frozen := &tenant{Cluster: cluster.In("frozen")}
	unfetched := numbered("unfetched", 10)
	frozenTree := catalogtest.Tree(t, append(unfetched, operator{Package: "settled", Version: "1.0.0"})...)
	proxy := startFreezingProxy(t, servertest.Serve(t, build(t, frozenTree)).Address)
	frozen.catalog = frozen.AddCatalog("catalog", polled(proxy.address, "1h"))
	frozen.subscribe("settled", "")
	frozen.AwaitReady("settled", "1.0.0")
	proxy.freeze()
	frozen.subscribeToAll(unfetched)

	hanging := &tenant{Cluster: cluster.In("hanging")}
	unpulled := numbered("unpulled", 50)
	registry := registrytest.Start(t, registrytest.Options{})
	hanging.serve(buildWithImages(t, registry, unpulled...))
	release := hang(t, registry)
	hanging.subscribeToAll(unpulled[:1])
	awaitARequest(cluster, registry)
	hanging.Await("subscription/"+unpulled[0].Package, ready, "^False Waiting .")

	// By the time that the last of them is reported, the pull of the first may have been given up.
	hanging.subscribeToAll(unpulled[1:])
	const reasons = `{.items[*].status.conditions[?(@.type=="Ready")].reason}`
	hanging.Await("subscriptions/", reasons, "^((Waiting|BundleUnpackFailed) ?){50}$")

	healthy := &tenant{Cluster: cluster.In("healthy")}
	unrelated := operator{Package: "unrelated", Version: "1.0.0"}
	healthy.serve(buildWithImages(t, registrytest.Start(t, registrytest.Options{}), unrelated))
	healthy.subscribe("unrelated", "")
	healthy.AwaitReady("unrelated", "1.0.0")

	healthy.Delete("deployment/unrelated")
	healthy.Await("deployment/unrelated", image, ":1.0.0$")
	frozen.Delete("deployment/settled")
	frozen.Await("deployment/settled", image, ":1.0.0$")

	// What waited was really stuck, and goes on unaided.
	hanging.Expect("deployments/", names, "^$")
	frozen.Expect("deployments/", names, "^settled$")
	proxy.thaw()
	frozen.AwaitReady(unfetched[0].Package, "1.0.0")
	// Fifty installs at once would take a slow machine minutes.
	for _, o := range unpulled[1:] {
		hanging.Delete("subscription/" + o.Package)
	}
	release()
	hanging.AwaitReady(unpulled[0].Package, "1.0.0")
}

func TestHangingCatalogsHoldUpNoOther(t *testing.T) {
	t.Parallel()
	cluster, _ := clustertest.Start(t)
	cluster.RunController(overPlainHTTP, nil)

	// The server freezes after one CatalogSource has read it, and before another has.
	proxy := startFreezingProxy(t, servertest.Serve(t, catalogtest.Parse("frozen/stable 1.0.0")).Address)
	cluster.AddCatalog("read", polled(proxy.address, "100ms"))
	cluster.Await("packagemanifests/", names, "^frozen$")
	proxy.freeze()
	cluster.AddCatalog("unread", polled(proxy.address, "100ms"))

	registry := registrytest.Start(t, registrytest.Options{})
	hang(t, registry)
	for i := range 20 {
		cluster.AddCatalog(fmt.Sprint("hanging-", i), fmt.Sprintf("image: %s/catalog-%d", registry.Host, i))
	}
	awaitARequest(cluster, registry)

	healthy := &tenant{Cluster: cluster}
	healthy.serve(catalogtest.Parse("healthy/stable 1.0.0"))
	healthy.Await("catalogsource/catalog", ready, "^True")
	healthy.Await("packagemanifest/healthy", "{.status.catalogSource}", "^catalog$")
}

// hang makes a registry accept requests and answer none, until release is called or the test ends.
func hang(tb testing.TB, registry *registrytest.Registry) (release func()) {
	released := make(chan struct{})
	release = sync.OnceFunc(func() { close(released) })
	tb.Cleanup(release)

	// This forgets the requests so far.
	registry.Requests("")
	registry.Break(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		select {
		case <-released:
			registry.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
	return release
}

func awaitARequest(cluster clustertest.Cluster, registry *registrytest.Registry) {
	cluster.Helper()
	cluster.Eventually(func() error {
		if len(registry.Requests("")) == 0 {
			return fmt.Errorf("no request has reached the registry %s", registry.Host)
		}
		return nil
	})
}

// A freezingProxy stands before a server. While it is frozen, it accepts connections
// and keeps them open, but passes nothing on, like a process that has been suspended.
type freezingProxy struct {
	address string
	frozen  atomic.Bool
	thawed  chan struct{}
	thaw    func()
}

func startFreezingProxy(tb testing.TB, serverAddress string) *freezingProxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { listener.Close() })

	p := &freezingProxy{address: listener.Addr().String(), thawed: make(chan struct{})}
	p.thaw = sync.OnceFunc(func() { close(p.thawed) })
	tb.Cleanup(p.thaw)

	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.connect(client, serverAddress)
		}
	}()
	return p
}

func (p *freezingProxy) freeze() { p.frozen.Store(true) }

func (p *freezingProxy) connect(client net.Conn, serverAddress string) {
	server, err := net.Dial("tcp", serverAddress)
	if err != nil {
		client.Close()
		return
	}
	go p.forward(server, client)
	p.forward(client, server)
}

func (p *freezingProxy) forward(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if p.frozen.Load() {
			<-p.thawed
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
