// Package host runs a catalog's server as a process: on listeners, with
// credentials, health checks, metrics and limits, and through reloads.
package host

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/server"
)

// Config says how to serve.
type Config struct {
	// GRPC is required. HTTP may be nil.
	GRPC, HTTP net.Listener
	// Open returns the catalog as its sources have it now.
	Open func(context.Context) (*sqlite.DB, error)
	// Credentials protect both listeners.
	Credentials server.CredentialOptions
	// CORSOrigins may call the HTTP API from a browser.
	CORSOrigins []string
	// StallTimeout is how long a client may leave a stream unread.
	StallTimeout time.Duration
	Log          *slog.Logger
}

// stopTimeout is within the 30 seconds that a pod has by default.
const stopTimeout = 20 * time.Second

// A Host is a running server.
type Host struct {
	Config
	server      *server.Server
	credentials *server.Credentials
	health      *healthServer
	metrics     *metrics
	// stopping is done once the host has begun to stop.
	stopping context.Context

	// reloading admits one reload at a time, and guards digest.
	reloading sync.Mutex
	digest    string

	// mutex guards current and running.
	mutex sync.Mutex
	// current takes new connections. It is nil once the host is stopping.
	current *generation
	// running also has the generations that are still finishing their calls.
	running  map[*generation]bool
	draining sync.WaitGroup
}

// Start serves db until ctx is done. wait returns once everything has stopped.
func Start(ctx context.Context, db *sqlite.DB, config Config) (h *Host, wait func() error, err error) {
	config.Credentials.Log = config.Log
	credentials, err := server.LoadCredentials(config.Credentials)
	if err != nil {
		db.Close()
		return nil, nil, err
	}

	group, ctx := errgroup.WithContext(ctx)
	h = &Host{
		Config:      config,
		server:      server.New(db),
		credentials: credentials,
		health:      newHealthServer(db, config.Log),
		metrics:     newMetrics(),
		stopping:    ctx,
		digest:      db.Digest(),
		running:     map[*generation]bool{},
	}
	h.metrics.setDigest(h.digest)
	h.startGeneration()

	// Serving does not wait for this check, but a damaged file stops the host, so
	// that it does not go on looking healthy. Reloading and stopping both close
	// the file, so they wait.
	verified := make(chan struct{})
	h.reloading.Lock()
	group.Go(func() error {
		defer close(verified)
		defer h.reloading.Unlock()
		return db.Verify()
	})

	group.Go(h.acceptGRPC)
	httpServer := h.newHTTPServer()
	if h.HTTP != nil {
		group.Go(func() error { return h.serveHTTP(httpServer) })
	}
	group.Go(func() error {
		<-ctx.Done()
		<-verified
		h.stop(httpServer)
		return nil
	})
	return h, group.Wait, nil
}

// Reload serves the sources as they are now. If they are broken it logs why, and the last good catalog stays.
func (h *Host) Reload(ctx context.Context) error {
	h.reloading.Lock()
	defer h.reloading.Unlock()

	digest, err := h.swapCatalog(ctx)
	if err != nil {
		h.metrics.reloadFailed()
		h.Log.Error("the update is unusable; still serving the last good catalog", "digest", h.digest, "error", err)
		return err
	}
	h.metrics.reloadSucceeded()
	if digest == h.digest {
		return nil
	}

	h.digest = digest
	h.metrics.setDigest(digest)
	h.startGeneration()
	h.Log.Info("serving a new catalog", "digest", digest)
	return nil
}

// swapCatalog serves what the sources have now, and returns its digest.
func (h *Host) swapCatalog(ctx context.Context) (string, error) {
	db, err := h.Open(ctx)
	if err != nil {
		return "", err
	}
	// Swap would do this too, but with the probes waiting.
	if err := db.Verify(); err != nil {
		return "", errors.Join(err, db.Close())
	}
	if err := h.health.follow(db, h.server.Swap); err != nil {
		return "", err
	}
	return db.Digest(), nil
}

// stop lets the calls under way finish, and cuts off those that outlast stopTimeout.
func (h *Host) stop(httpServer *http.Server) {
	h.health.Shutdown()
	h.GRPC.Close()

	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()

	h.drainLastGeneration()
	cancelAbort := context.AfterFunc(ctx, h.abortGenerations)
	defer cancelAbort()

	if err := httpServer.Shutdown(ctx); errors.Is(err, context.DeadlineExceeded) {
		httpServer.Close()
	}
	h.draining.Wait()
	h.server.Close()
}
