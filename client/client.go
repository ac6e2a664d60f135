// Package client reads a catalog from a server: Chandler's, or any other that
// speaks OLM's api.Registry, such as opm serve.
//
// [Dial] needs only an address. [Client.Snapshot] returns what resolving needs,
// [Client.Manifests] fetches one bundle's objects, and [Client.Watch] follows the
// catalog as it changes. Against Chandler an unchanged catalog costs one tiny call.
// A miss matches [catalog.ErrNotFound].
//
// A Client is safe for concurrent use, and its callers share one fetch. The
// package needs no cgo and no Kubernetes client.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/catalog"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

const (
	// maxMessageSize is for api.Registry, which sends a bundle's manifests as one message.
	maxMessageSize = 512 << 20
	// defaultStallTimeout allows for a server that builds a large reply before it sends any.
	defaultStallTimeout = time.Minute
	// maxReconnectDelay is far below gRPC's two minutes, so that a restarted server is found soon.
	maxReconnectDelay = 5 * time.Second
)

// ErrChanged is returned for a read against a snapshot that the server has
// replaced. Take a new snapshot, and try again.
var ErrChanged = errors.New("the catalog has changed")

// A Client is a connection to one catalog server.
type Client struct {
	address  string
	conn     *grpc.ClientConn
	own      catalogv1.CatalogServiceClient
	registry api.RegistryClient
	stall    time.Duration

	// fetching admits one fetch at a time, and fetches counts those begun.
	fetching chan struct{}
	fetches  atomic.Int64
	last     *Snapshot
	lastAt   int64
}

type options struct {
	dial  []grpc.DialOption
	stall time.Duration
}

// An Option changes how [Dial] connects.
type Option func(*options)

// WithTLS encrypts the connection. A nil config trusts the system's authorities.
func WithTLS(config *tls.Config) Option {
	return WithDialOptions(grpc.WithTransportCredentials(credentials.NewTLS(config)))
}

// WithToken sends a bearer token with each call. Unless the network is trusted, add [WithTLS].
func WithToken(token string) Option {
	return WithDialOptions(grpc.WithPerRPCCredentials(bearer(token)))
}

// WithStallTimeout sets how long the server may send nothing in the middle of a
// call before the call fails. The default is a minute.
func WithStallTimeout(timeout time.Duration) Option { return func(o *options) { o.stall = timeout } }

// WithDialOptions passes options to gRPC.
func WithDialOptions(dial ...grpc.DialOption) Option {
	return func(o *options) { o.dial = append(o.dial, dial...) }
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }

// Dial returns a client for "host:port". It connects when first used, and again whenever it has to.
func Dial(address string, opts ...Option) (*Client, error) {
	reconnect := backoff.DefaultConfig
	reconnect.BaseDelay, reconnect.MaxDelay = 100*time.Millisecond, maxReconnectDelay
	o := options{stall: defaultStallTimeout, dial: []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageSize)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		// Looking for a service config costs a DNS query that clusters are slow to refuse.
		grpc.WithDisableServiceConfig(),
	}}
	for _, apply := range opts {
		apply(&o)
	}
	conn, err := grpc.NewClient(strings.TrimPrefix(address, "grpc://"), o.dial...)
	if err != nil {
		return nil, fmt.Errorf("%q is not an address such as host:50051: %w", address, err)
	}
	return &Client{
		address: address, conn: conn, own: catalogv1.NewCatalogServiceClient(conn), registry: api.NewRegistryClient(conn),
		stall: o.stall, fetching: make(chan struct{}, 1),
	}, nil
}

// Close ends the connection, and any call under way.
func (c *Client) Close() error { return c.conn.Close() }

// Service gives the rest of Chandler's own API on the same connection: details,
// upgrade paths and dry runs. Other servers answer it with Unimplemented.
func (c *Client) Service() catalogv1.CatalogServiceClient { return c.own }

// A callError keeps the gRPC status, and matches this package's errors.
type callError struct {
	address string
	status  *status.Status
}

func (e *callError) Error() string              { return e.address + ": " + e.status.Message() }
func (e *callError) GRPCStatus() *status.Status { return e.status }

func (e *callError) Is(target error) bool {
	switch code := e.status.Code(); target {
	case catalog.ErrNotFound:
		// opm gives a miss no code of its own.
		return code == codes.NotFound || code == codes.Unknown && strings.HasSuffix(e.status.Message(), "not found")
	case ErrChanged:
		return code == codes.Aborted
	case context.Canceled:
		return code == codes.Canceled
	case context.DeadlineExceeded:
		return code == codes.DeadlineExceeded
	default:
		return false
	}
}

func (c *Client) explain(err error) error {
	if s, ok := status.FromError(err); ok && err != nil {
		return &callError{c.address, s}
	}
	return err
}

func isForeign(err error) bool { return status.Code(err) == codes.Unimplemented }

func call[Request, Reply any](ctx context.Context, c *Client, method func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.stall)
	defer cancel()
	reply, err := method(ctx, request)
	return reply, c.explain(err)
}

// stream yields the replies of a call, and then its error if it has one.
func stream[Request, Reply any, Replies interface{ Recv() (*Reply, error) }](ctx context.Context, c *Client,
	method func(context.Context, Request, ...grpc.CallOption) (Replies, error), request Request,
) iter.Seq2[*Reply, error] {
	return func(yield func(*Reply, error) bool) {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		stalled := status.Errorf(codes.DeadlineExceeded, "the server sent nothing for %s", c.stall)
		watchdog := time.AfterFunc(c.stall, func() { cancel(stalled) })
		defer watchdog.Stop()
		replies, err := method(ctx, request)
		for err == nil {
			var reply *Reply
			watchdog.Reset(c.stall)
			if reply, err = replies.Recv(); err == nil {
				if watchdog.Stop(); !yield(reply, nil) {
					return
				}
			}
		}
		if errors.Is(context.Cause(ctx), stalled) {
			err = stalled
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, c.explain(err))
		}
	}
}
