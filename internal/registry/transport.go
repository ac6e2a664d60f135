package registry

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/remote"
)

const defaultStallTimeout = time.Minute

func newTransport(options Options) (http.RoundTripper, error) {
	base := remote.DefaultTransport.(*http.Transport).Clone()
	// Other requests can keep a shared HTTP/2 connection busy, so each has a limit of its own too.
	base.ResponseHeaderTimeout = time.Minute
	dial := base.DialContext
	base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, cmp.Or(options.StallTimeout, defaultStallTimeout)}, nil
	}
	if len(options.CA) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		if !roots.AppendCertsFromPEM(options.CA) {
			return nil, errors.New("the CA bundle holds no certificate in PEM")
		}
		base.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	if options.PlainHTTP {
		return base, nil
	}
	return httpsOnly{base}, nil
}

// A watchedConn fails once nothing has passed either way for a while. A limit on
// a whole request would cut off a large layer on a slow line.
type watchedConn struct {
	net.Conn
	patience time.Duration
}

func (c watchedConn) Read(data []byte) (int, error) {
	// Only a closed connection refuses a deadline, and reading reports that too.
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Read(data)
}

func (c watchedConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience))
	return c.Conn.Write(data)
}

var errPlainHTTP = errors.New("plain HTTP is not allowed")

// httpsOnly overrides the library, which falls back to HTTP for any private address.
type httpsOnly struct{ http.RoundTripper }

func (t httpsOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme != "https" {
		return nil, errPlainHTTP
	}
	return t.RoundTripper.RoundTrip(request)
}
