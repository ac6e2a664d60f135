// Package servertest runs catalog servers on loopback for tests: Chandler's, and
// upstream's as the oracle.
package servertest

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"
	"github.com/operator-framework/operator-registry/pkg/cache"
	upstream "github.com/operator-framework/operator-registry/pkg/server"
	"github.com/sirupsen/logrus"
	"google.golang.org/grpc"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/server"
)

// A Process is a gRPC server that can be stopped, and started again at the same address.
type Process struct {
	Address string
	// Calls counts the calls received, and Messages the replies streamed.
	Calls, Messages atomic.Int64

	tb       testing.TB
	register func(grpc.ServiceRegistrar)
	running  *grpc.Server
}

// Listen serves some services until the test ends.
func Listen(tb testing.TB, register func(grpc.ServiceRegistrar)) *Process {
	p := &Process{Address: FreeAddress(), tb: tb, register: register}
	p.Start()
	tb.Cleanup(p.Stop)
	return p
}

// Start starts a process that was stopped.
func (p *Process) Start() {
	listener, err := net.Listen("tcp", p.Address)
	check(p.tb, err)

	running := grpc.NewServer(grpc.UnaryInterceptor(p.countCall), grpc.StreamInterceptor(p.countStream))
	p.register(running)
	p.running = running
	go func() { _ = running.Serve(listener) }()
}

// Stop cuts every connection, as a crash would.
func (p *Process) Stop() { p.running.Stop() }

func (p *Process) countCall(
	ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	p.Calls.Add(1)
	return handle(ctx, request)
}

func (p *Process) countStream(
	service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	p.Calls.Add(1)
	return handle(service, countedStream{ServerStream: stream, count: &p.Messages})
}

type countedStream struct {
	grpc.ServerStream
	count *atomic.Int64
}

func (s countedStream) SendMsg(message any) error {
	s.count.Add(1)
	return s.ServerStream.SendMsg(message)
}

// A Chandler is Chandler's server.
type Chandler struct {
	*Process
	Server *server.Server
}

// Serve serves a valid catalog.
func Serve(tb testing.TB, c *catalog.Catalog) Chandler { return ServeDB(tb, Compile(tb, c)) }

// ServeDB serves a compiled catalog, and closes it.
func ServeDB(tb testing.TB, db *sqlite.DB) Chandler {
	s := server.New(db)
	tb.Cleanup(s.Close)
	return Chandler{Process: Listen(tb, s.Register), Server: s}
}

// Publish serves another catalog from now on.
func (s Chandler) Publish(c *catalog.Catalog) { check(s.tb, s.Server.Swap(Compile(s.tb, c))) }

// Compile returns a valid catalog ready to serve.
func Compile(tb testing.TB, c *catalog.Catalog) *sqlite.DB {
	tb.Helper()
	db, err := sqlite.Compile(tb.Context(), c)
	check(tb, err)
	return db
}

// Upstream serves a catalog with the code of opm serve.
func Upstream(tb testing.TB, c *catalog.Catalog) *Process {
	dir := tb.TempDir()
	check(tb, fbc.WriteDir(tb.Context(), dir, c, ""))
	return UpstreamDir(tb, dir)
}

// UpstreamDir is [Upstream] for a file-based catalog.
func UpstreamDir(tb testing.TB, dir string) *Process {
	store := upstreamStore(tb, dir)
	return Listen(tb, func(r grpc.ServiceRegistrar) {
		api.RegisterRegistryServer(r, upstream.NewRegistryServer(store))
		api.RegisterExperimentalRegistryServer(r, upstream.NewExperimentalRegistryServer(store))
	})
}

// UpstreamService is what [Upstream] serves, for a test that calls [Listen] itself.
func UpstreamService(tb testing.TB, c *catalog.Catalog) api.RegistryServer {
	dir := tb.TempDir()
	check(tb, fbc.WriteDir(tb.Context(), dir, c, ""))
	return upstream.NewRegistryServer(upstreamStore(tb, dir))
}

func upstreamStore(tb testing.TB, dir string) cache.Cache {
	log := logrus.New()
	log.SetOutput(io.Discard)
	store, err := cache.New(tb.TempDir(), cache.WithLog(logrus.NewEntry(log)))
	check(tb, err)
	tb.Cleanup(func() { store.Close() })
	check(tb, cache.LoadOrRebuild(tb.Context(), store, os.DirFS(dir)))
	return store
}

// Dial returns the connection of a client that lasts until the test ends.
func Dial(tb testing.TB, address string, options ...client.Option) *grpc.ClientConn {
	c, err := client.Dial(address, options...)
	check(tb, err)
	tb.Cleanup(func() { c.Close() })
	return c.Conn()
}

// Collect returns all the replies of a streaming call, given that call's two results.
// With an error, it returns the replies that came before it.
func Collect[Reply any, Replies interface{ Recv() (*Reply, error) }](replies Replies, callErr error) ([]*Reply, error) {
	if callErr != nil {
		return nil, callErr
	}

	var all []*Reply
	for {
		reply, err := replies.Recv()
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		if err != nil {
			return all, err
		}
		all = append(all, reply)
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
