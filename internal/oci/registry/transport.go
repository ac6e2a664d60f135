package registry

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"sync"

	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func newTransport(options Options, insecureHosts *sync.Map) (http.RoundTripper, error) {
	config := &tls.Config{InsecureSkipVerify: options.SkipTLSVerify}
	if len(options.CA) > 0 {
		var err error
		config.RootCAs, err = systemRootsWith(options.CA)
		if err != nil {
			return nil, err
		}
	}

	usual := watchedWith(config, options)
	if !options.PlainHTTP {
		usual = httpsOnly{usual}
	}
	insecure := watchedWith(&tls.Config{InsecureSkipVerify: true}, options)
	return byHost{usual: usual, insecure: insecure, insecureHosts: insecureHosts}, nil
}

func watchedWith(config *tls.Config, options Options) http.RoundTripper {
	base := remote.DefaultTransport.(*http.Transport).Clone()
	base.TLSClientConfig = config
	timeout := cmp.Or(options.StallTimeout, defaultStallTimeout)
	// Pings take a dead connection out of use, so that a repeated request gets a new one.
	base.HTTP2 = &http.HTTP2Config{SendPingTimeout: timeout / 2, PingTimeout: timeout}
	return watchedTransport{RoundTripper: base, timeout: timeout, heard: &sync.Map{}}
}

// byHost has a second transport for the hosts that registries.conf calls insecure.
type byHost struct {
	usual, insecure http.RoundTripper
	insecureHosts   *sync.Map
}

func (t byHost) RoundTrip(request *http.Request) (*http.Response, error) {
	if _, isInsecure := t.insecureHosts.Load(request.URL.Host); isInsecure {
		return t.insecure.RoundTrip(request)
	}
	return t.usual.RoundTrip(request)
}

// systemRootsWith returns the system's certificate authorities, if it has any, and those given in PEM.
func systemRootsWith(authorities []byte) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if !roots.AppendCertsFromPEM(authorities) {
		return nil, errors.New("the CA bundle holds no certificate in PEM")
	}
	return roots, nil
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
