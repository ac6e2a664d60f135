package host

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func (h *Host) interceptCall(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler,
) (any, error) {
	began := time.Now()
	reply, err := handle(ctx, request)
	h.recordCall(ctx, info.FullMethod, time.Since(began), err)
	return reply, err
}

func (h *Host) interceptStream(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	began := time.Now()
	err := h.superviseStream(service, stream, info, handle)
	h.recordCall(stream.Context(), info.FullMethod, time.Since(began), err)
	return err
}

func (h *Host) recordCall(ctx context.Context, method string, took time.Duration, err error) {
	code := status.Code(err)
	h.metrics.observeRequest("grpc", method, code.String(), took)

	level := slog.LevelDebug
	if code == codes.Internal || code == codes.DataLoss {
		level = slog.LevelError
	}
	if h.Log.Enabled(ctx, level) {
		h.Log.Log(ctx, level, "call", "method", method, "code", code.String(), "took", took, "error", err)
	}
}

// A countedStream counts the start and the end of each send, so the count is odd while one waits.
type countedStream struct {
	grpc.ServerStream
	steps atomic.Uint64
}

func (s *countedStream) SendMsg(message any) error {
	s.steps.Add(1)
	defer s.steps.Add(1)
	return s.ServerStream.SendMsg(message)
}

// superviseStream ends a stream whose client has stopped reading, which would otherwise
// hold a catalog for ever. It also ends an endless stream when the host stops. A blocked
// send fails only once the interceptor has returned, so the handler gets its own goroutine.
func (h *Host) superviseStream(
	service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler,
) error {
	// This stays nil, and so never fires, for a stream that ends by itself.
	var stopping <-chan struct{}
	endless := strings.Contains(info.FullMethod, "/Watch") || info.IsClientStream
	if endless {
		stopping = h.stopping.Done()
	}

	counted := &countedStream{ServerStream: stream}
	done := make(chan error, 1)
	go func() { done <- handle(service, counted) }()

	checks := time.NewTicker(h.StallTimeout)
	defer checks.Stop()
	var stepsAtLastCheck uint64
	for {
		select {
		case err := <-done:
			return err
		case <-stopping:
			return status.Error(codes.Unavailable, "the server is stopping")
		case <-checks.C:
			steps := counted.steps.Load()
			sending := steps%2 == 1
			if sending && steps == stepsAtLastCheck {
				return status.Errorf(codes.ResourceExhausted, "the client read nothing for %s", h.StallTimeout)
			}
			stepsAtLastCheck = steps
			// After a tick that came late, the next would come too soon.
			checks.Reset(h.StallTimeout)
		}
	}
}
