package registry

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const defaultStallTimeout = time.Minute

// A watchedTransport ends a request that has waited too long for the registry's
// next move. A limit on the whole request would cut off a large layer on a slow
// line, and one on the connection cannot tell apart the requests of HTTP/2.
type watchedTransport struct {
	http.RoundTripper
	timeout time.Duration
	// heard holds an [atomic.Uint64] for each host, which counts the times that it has sent anything.
	heard *sync.Map
}

// errSilent is for a host that has sent nothing for any request. The library repeats a request that ends with
// [os.ErrDeadlineExceeded] itself, but not one that ends with this.
var errSilent = fmt.Errorf("nothing came from it: %w", os.ErrDeadlineExceeded)

// A watchdog runs only while one request waits for the registry.
type watchdog struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
	heard   *atomic.Uint64
}

func (t watchedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	heard, _ := t.heard.LoadOrStore(request.URL.Host, new(atomic.Uint64))
	w := &watchdog{timeout: t.timeout, heard: heard.(*atomic.Uint64)}
	heardBefore := w.heard.Load()
	w.ctx, w.cancel = context.WithCancelCause(request.Context())
	w.timer = time.AfterFunc(t.timeout, func() { w.cancel(os.ErrDeadlineExceeded) })
	defer w.timer.Stop()

	request = request.WithContext(w.ctx)
	request.Body = w.watchUpload(request.Body)
	if getBody := request.GetBody; getBody != nil {
		request.GetBody = func() (io.ReadCloser, error) {
			body, err := getBody()
			return w.watchUpload(body), err
		}
	}

	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil {
		err = w.explain(err)
		w.cancel(nil)
		if errors.Is(err, os.ErrDeadlineExceeded) && w.heard.Load() == heardBefore {
			return nil, errSilent
		}
		return nil, err
	}
	w.heard.Add(1)
	response.Body = download{response.Body, w}
	return response, nil
}

// explain replaces the error of a request that the watchdog has ended.
func (w *watchdog) explain(err error) error {
	if cause := context.Cause(w.ctx); errors.Is(cause, os.ErrDeadlineExceeded) {
		return cause
	}
	return err
}

// An upload is a request body. The timer runs between reads, while the registry is to take what was read.
type upload struct {
	io.ReadCloser
	*watchdog
}

// watchUpload leaves an empty body as it is, since net/http recognises it by comparing with nil and NoBody.
func (w *watchdog) watchUpload(body io.ReadCloser) io.ReadCloser {
	if body == nil || body == http.NoBody {
		return body
	}
	return upload{body, w}
}

func (u upload) Read(data []byte) (int, error) {
	u.timer.Stop()
	defer u.timer.Reset(u.timeout)
	return u.ReadCloser.Read(data)
}

// A download is a response body. The timer runs only during reads, so a slow reader is not a stall.
type download struct {
	io.ReadCloser
	*watchdog
}

func (d download) Read(data []byte) (int, error) {
	d.timer.Reset(d.timeout)
	defer d.timer.Stop()

	n, err := d.ReadCloser.Read(data)
	if n > 0 {
		d.heard.Add(1)
	}
	switch {
	case err == nil, err == io.EOF, errors.Is(err, io.ErrUnexpectedEOF):
		return n, err
	case d.ctx.Err() != nil:
		return n, d.explain(err)
	default:
		// HTTP/2 has many errors for a reply that breaks off, and retryTruncated looks only for this one.
		return n, fmt.Errorf("%w: %w", io.ErrUnexpectedEOF, err)
	}
}

func (d download) Close() error {
	defer d.cancel(nil)
	return d.ReadCloser.Close()
}
