package host_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/cmd/chandler/internal/host"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
)

func TestARequestPastTheLimitIsRefused(t *testing.T) {
	r := start(t, edition(1), host.Config{})
	registry := api.NewRegistryClient(r.dial())
	request := &api.GetPackageRequest{Name: strings.Repeat("x", 1<<20)}

	// Compressed, the request is small until the server expands it.
	for _, compressor := range []string{"identity", "gzip"} {
		_, err := registry.GetPackage(t.Context(), request, grpc.UseCompressor(compressor))
		if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "1048576") {
			t.Errorf("%s: got %.200v", compressor, err)
		}
	}
}

func TestACallPastTheLimitWaitsItsTurn(t *testing.T) {
	r := start(t, edition(1), host.Config{})
	health := healthpb.NewHealthClient(r.dial())
	request := &healthpb.HealthCheckRequest{}

	// A watch stays open until it is cancelled.
	watches, endWatches := context.WithTimeout(t.Context(), time.Minute)
	defer endWatches()
	for range 256 {
		watch := must.Get(health.Watch(watches, request))
		must.Get(watch.Recv())
	}

	brief, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := health.Watch(brief, request)
	if status.Code(err) != codes.DeadlineExceeded {
		t.Errorf("one more call gave %v, want it still waiting to start", err)
	}

	endWatches()
	if _, err := health.Check(t.Context(), request); err != nil {
		t.Errorf("once there was room, a call gave %v", err)
	}
}

// A memoryListener reports that it is closed as a real one does, which is what stops the host.
type memoryListener struct{ *bufconn.Listener }

func (l memoryListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

// The clock is simulated and the connection is in memory, so the hour passes at once.
func TestAnIdleConnectionIsClosed(t *testing.T) {
	db := servertest.Compile(t, edition(1))
	synctest.Test(t, func(t *testing.T) {
		listener := memoryListener{bufconn.Listen(1 << 16)}
		config := host.Config{GRPC: listener, Log: slog.New(slog.DiscardHandler), StallTimeout: time.Minute}
		_, wait, err := host.Start(t.Context(), db, config)
		must.Do(err)
		t.Cleanup(func() { must.Do(wait()) })

		// With no idle timeout of its own, the client leaves the closing to the server.
		connect := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
		options := client.WithDialOptions(grpc.WithContextDialer(connect), grpc.WithIdleTimeout(0))
		conn := servertest.Dial(t, "passthrough:///memory", options)
		must.Get(healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{}))

		time.Sleep(time.Hour + time.Minute)
		if state := conn.GetState(); state != connectivity.Idle {
			t.Errorf("the connection is %s", state)
		}
	})
}

func TestAStalledHTTPClientIsCutOff(t *testing.T) {
	r := start(t, large(), host.Config{StallTimeout: time.Second})
	request := must.Get(http.NewRequest(http.MethodGet, "http://"+r.HTTP.Addr().String()+"/api/v1/all", nil))
	request.Close = true
	// Compressed, the whole reply would fit in the socket's buffers.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	must.Do(err)
	defer response.Body.Close()

	// A request is counted once the server has finished with it.
	giveUp := time.Now().Add(time.Minute)
	for !strings.Contains(r.request("GET /metrics").body, `"/api"`) {
		if time.Now().After(giveUp) {
			t.Fatal("the server is still waiting for the client")
		}
		time.Sleep(20 * time.Millisecond)
	}
	_, err = io.Copy(io.Discard, response.Body)
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, want the reply cut short", err)
	}
}
