package host_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/cmd/chandler/internal/host"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// edition returns a catalog of 20 bundles, which all have the same version.
func edition(number int) *catalog.Catalog {
	var text strings.Builder
	for i := range 20 {
		fmt.Fprintf(&text, "widget-%d/stable %d.0.0\n", i, number)
	}
	return catalogtest.Parse(text.String())
}

// A running host serves the file at path.
type running struct {
	*host.Host
	t    *testing.T
	path string
	stop func() error
}

func start(t *testing.T, c *catalog.Catalog, config host.Config) running {
	r := running{t: t, path: filepath.Join(t.TempDir(), "catalog.db")}
	r.write(c)

	config.GRPC = must.Get(net.Listen("tcp", "127.0.0.1:0"))
	config.HTTP = must.Get(net.Listen("tcp", "127.0.0.1:0"))
	config.Log = slog.New(slog.DiscardHandler)
	config.Open = func(context.Context) (*sqlite.DB, error) { return sqlite.Open(r.path) }
	if config.StallTimeout == 0 {
		config.StallTimeout = time.Minute
	}

	ctx, cancel := context.WithCancel(t.Context())
	h, wait, err := host.Start(ctx, must.Get(config.Open(ctx)), config)
	if err != nil {
		t.Fatal(err)
	}
	r.Host = h
	r.stop = sync.OnceValue(func() error {
		cancel()
		return wait()
	})
	t.Cleanup(func() {
		if err := r.stop(); err != nil {
			t.Error(err)
		}
	})
	return r
}

func (r running) write(c *catalog.Catalog) {
	if err := sqlite.Write(r.t.Context(), r.path, c); err != nil {
		r.t.Fatal(err)
	}
}

func (r running) publish(c *catalog.Catalog) {
	r.write(c)
	if err := r.Reload(r.t.Context()); err != nil {
		r.t.Fatalf("a good catalog was refused: %v", err)
	}
}

// publishDamaged changes one byte of the file, perhaps cuts it short, and expects the reload to fail.
func (r running) publishDamaged(cutShort bool) {
	damaged := must.Get(os.ReadFile(r.path))
	damaged[len(damaged)-100]++
	if cutShort {
		damaged = damaged[:len(damaged)/2]
	}
	must.Do(atomicfile.Write(r.path, damaged))

	if err := r.Reload(r.t.Context()); err == nil {
		r.t.Error("a broken catalog was taken")
	}
}

func (r running) dial(options ...client.Option) *grpc.ClientConn {
	return servertest.Dial(r.t, r.GRPC.Addr().String(), options...)
}

type reply struct {
	code   int
	header http.Header
	body   string
}

// request makes a request such as "GET /path". Headers come as names and values.
func (r running) request(line string, headers ...string) reply {
	method, path, _ := strings.Cut(line, " ")
	request := must.Get(http.NewRequest(method, "http://"+r.HTTP.Addr().String()+path, nil))
	request.Close = true
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}

	response, err := http.DefaultClient.Do(request)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	return reply{
		code:   response.StatusCode,
		header: response.Header,
		body:   string(must.Get(io.ReadAll(response.Body))),
	}
}

// stopAndExpectNoOpenFiles looks for descriptors on any version of the file. It sees none where there is no /proc.
func (r running) stopAndExpectNoOpenFiles() {
	if err := r.stop(); err != nil {
		r.t.Error(err)
	}
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		if strings.HasPrefix(target, r.path) {
			r.t.Errorf("%s is left open", target)
		}
	}
}

func listBundles(ctx context.Context, conn *grpc.ClientConn) ([]*api.Bundle, error) {
	return servertest.Collect[api.Bundle](api.NewRegistryClient(conn).ListBundles(ctx, &api.ListBundlesRequest{}))
}

// readWholeEdition fails unless a listing has all the bundles of one edition.
func readWholeEdition(ctx context.Context, conn *grpc.ClientConn) error {
	bundles, err := listBundles(ctx, conn)
	if err != nil {
		return err
	}
	versions := map[string]bool{}
	for _, b := range bundles {
		versions[b.GetVersion()] = true
	}
	if len(bundles) != 20 || len(versions) != 1 {
		return fmt.Errorf("got %d bundles of the editions %v", len(bundles), versions)
	}
	return nil
}

func TestAHundredReloadsUnderReaders(t *testing.T) {
	r := start(t, edition(0), host.Config{})
	var done atomic.Bool
	var readers sync.WaitGroup
	for range 4 {
		conn := r.dial()
		readers.Go(func() {
			for !done.Load() {
				if err := readWholeEdition(t.Context(), conn); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}

	for number := 1; number <= 100; number++ {
		r.publish(edition(number))
		if number%4 == 0 {
			r.publishDamaged(number%8 == 0)
		}
	}
	done.Store(true)
	readers.Wait()

	metrics := r.request("GET /metrics").body
	for _, want := range []string{
		`reloads_total{result="success"} 100`,
		`reloads_total{result="failure"} 25`,
		"catalog_stale 1",
		edition(100).Digest(),
	} {
		if !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	r.stopAndExpectNoOpenFiles()
}

// Stock OLM reads again when it has to reconnect, and drops the catalog when a connection fails.
func TestASwapTurnsConnectionsOverWithoutFailure(t *testing.T) {
	r := start(t, edition(1), host.Config{})
	conn := r.dial()
	must.Get(listBundles(t.Context(), conn))

	r.publish(edition(2))
	conn.WaitForStateChange(t.Context(), connectivity.Ready)
	if state := conn.GetState(); state != connectivity.Idle {
		t.Errorf("the connection is %s", state)
	}

	bundles := must.Get(listBundles(t.Context(), conn))
	if version := bundles[0].GetVersion(); version != "2.0.0" {
		t.Errorf("got %s", version)
	}
}

// large is more than the transport will buffer for a client that does not read.
func large() *catalog.Catalog {
	configMap := fmt.Appendf(nil, `{"kind":"ConfigMap","data":{"a":%q}}`, strings.Repeat("x", 1<<20))
	manifest := must.Get(catalog.NewManifest(configMap))
	c := edition(1)
	for _, p := range c.Packages {
		p.Bundles[0].Image = ""
		p.Bundles[0].Manifests = []catalog.Manifest{manifest}
	}
	return c
}

// beginListing reads the first bundle, and leaves the server waiting to send the others.
func beginListing(r running) api.Registry_ListBundlesClient {
	conn := r.dial(client.WithDialOptions(grpc.WithStaticStreamWindowSize(1 << 16)))
	stream := must.Get(api.NewRegistryClient(conn).ListBundles(r.t.Context(), &api.ListBundlesRequest{}))
	must.Get(stream.Recv())
	return stream
}

func TestAStreamFinishesOnItsCatalogThroughASwapAndAStop(t *testing.T) {
	r := start(t, large(), host.Config{})
	stream := beginListing(r)
	r.publish(edition(2))
	go func() { _ = r.stop() }()

	rest, err := servertest.Collect[api.Bundle](stream, nil)
	if err != nil || len(rest) != 19 {
		t.Fatalf("got %d more: %v", len(rest), err)
	}
	if version := rest[18].GetVersion(); version != "1.0.0" {
		t.Errorf("the last bundle has the version %s", version)
	}
}

func TestAStalledClientDoesNotHoldACatalog(t *testing.T) {
	r := start(t, large(), host.Config{StallTimeout: time.Second})
	stream := beginListing(r)
	for !strings.Contains(r.request("GET /metrics").body, "ResourceExhausted") {
		time.Sleep(20 * time.Millisecond)
	}

	if _, err := servertest.Collect[api.Bundle](stream, nil); status.Code(err) != codes.ResourceExhausted {
		t.Errorf("got %v", err)
	}
	r.stopAndExpectNoOpenFiles()
}

func TestHealth(t *testing.T) {
	const serving = healthpb.HealthCheckResponse_SERVING
	r := start(t, edition(1), host.Config{})
	health := healthpb.NewHealthClient(r.dial())

	var watch healthpb.Health_WatchClient
	for _, service := range []string{"", "Registry"} {
		request := &healthpb.HealthCheckRequest{Service: service}
		watch = must.Get(health.Watch(t.Context(), request))
		checked := must.Get(health.Check(t.Context(), request))
		watched := must.Get(watch.Recv())
		if checked.GetStatus() != serving || watched.GetStatus() != serving {
			t.Errorf("%q is not serving", service)
		}
	}

	if err := r.stop(); err != nil {
		t.Errorf("stopping with a watch open gave %v", err)
	}
	_, err := servertest.Collect[healthpb.HealthCheckResponse](watch, nil)
	if err == nil || errors.Is(err, io.EOF) {
		t.Errorf("the watch ended with %v", err)
	}
}

func TestCORSIsOptIn(t *testing.T) {
	const console = "https://console.example"
	closed := start(t, edition(1), host.Config{})
	open := start(t, edition(1), host.Config{CORSOrigins: []string{console}})
	allowed := func(r running, line, origin string) bool {
		return r.request(line, "Origin", origin).header.Get("Access-Control-Allow-Origin") == origin
	}

	if allowed(closed, "GET /v1/catalog", console) || allowed(open, "GET /v1/catalog", "https://other.example") {
		t.Error("an origin that was not named is allowed")
	}
	if !allowed(open, "GET /v1/catalog", console) || !allowed(open, "OPTIONS /v1/catalog:resolve", console) {
		t.Error("the named origin is not allowed")
	}
}

func TestAFileThatIsDamagedInPlaceIsNotReady(t *testing.T) {
	damages := map[string]func(path string){
		"cut short": func(path string) { must.Do(os.Truncate(path, 5000)) },
		"overwritten": func(path string) {
			content := must.Get(os.ReadFile(path))
			content[len(content)-100]++
			must.Do(os.WriteFile(path, content, 0o644))
		},
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			r := start(t, edition(1), host.Config{})
			// This waits for the check at the start, which would stop the host.
			r.publish(edition(2))
			health := healthpb.NewHealthClient(r.dial())
			expectReady := func(want bool) {
				t.Helper()
				got := must.Get(health.Check(t.Context(), &healthpb.HealthCheckRequest{})).GetStatus()
				code := r.request("GET /readyz").code
				if want != (got == healthpb.HealthCheckResponse_SERVING) || want != (code == http.StatusOK) {
					t.Errorf("got %s and %d, want ready to be %t", got, code, want)
				}
			}

			must.Do(os.Chtimes(r.path, time.Time{}, time.Unix(1, 0)))
			expectReady(true)
			damage(r.path)
			expectReady(false)
			r.publish(edition(2))
			expectReady(true)
		})
	}
}
