// Package registrytest runs an image registry on loopback for tests.
package registrytest

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/oci/catalogimage"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
)

// User is the name that goes with [Options.Password].
const User = "builder"

// Options locks a registry down.
type Options struct {
	Identity *servertest.Identity
	Password string
}

// A Registry keeps a list of its requests, and can be made to misbehave.
type Registry struct {
	*httptest.Server
	Host string

	tb      testing.TB
	options Options
	backend http.Handler

	mutex    sync.Mutex
	requests []string
	fault    Fault
}

// A Fault answers a request in place of the registry, which it may still call.
type Fault func(w http.ResponseWriter, r *http.Request, registry http.Handler)

// HalfAReply is a [Fault] that promises the registry's reply, and sends half of it.
func HalfAReply(w http.ResponseWriter, r *http.Request, registry http.Handler) {
	whole := httptest.NewRecorder()
	registry.ServeHTTP(whole, r)
	body := whole.Body.Bytes()

	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body[:len(body)/2])
}

// Start returns a registry that lasts until the test ends.
func Start(tb testing.TB, options Options) *Registry {
	quiet := log.New(io.Discard, "", 0)
	r := &Registry{
		tb:      tb,
		options: options,
		backend: registry.New(registry.Logger(quiet), registry.WithReferrersSupport(true)),
	}
	r.Server = httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	r.Config.ErrorLog = quiet

	if options.Identity == nil {
		r.Start()
	} else {
		// Like public registries, it prefers HTTP/2.
		r.EnableHTTP2 = true
		r.TLS = &tls.Config{
			Certificates: []tls.Certificate{options.Identity.Pair},
			NextProtos:   []string{"h2", "http/1.1"},
		}
		r.StartTLS()
	}
	tb.Cleanup(r.Close)

	r.Host = r.Listener.Addr().String()
	return r
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	r.mutex.Lock()
	r.requests = append(r.requests, request.Method+" "+request.URL.RequestURI())
	fault := r.fault
	r.mutex.Unlock()

	switch {
	case !r.authorized(request):
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	case fault != nil:
		fault(w, request, r.backend)
	default:
		r.backend.ServeHTTP(w, request)
	}
}

func (r *Registry) authorized(request *http.Request) bool {
	if r.options.Password == "" {
		return true
	}
	user, password, _ := request.BasicAuth()
	return user == User && password == r.options.Password
}

// Break sets the fault, or with nil clears it.
func (r *Registry) Break(fault Fault) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.fault = fault
}

// Requests returns those since the last call that hold a text, each as "METHOD URI".
func (r *Registry) Requests(text string) []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	requests := r.requests
	r.requests = nil
	return slices.DeleteFunc(requests, func(request string) bool { return !strings.Contains(request, text) })
}

// Access returns what crane needs to reach the registry.
func (r *Registry) Access() []crane.Option {
	return []crane.Option{
		crane.WithTransport(r.Client().Transport),
		crane.WithAuth(&authn.Basic{Username: User, Password: r.options.Password}),
	}
}

// Push stores an image as "repository:tag", and returns its reference.
func (r *Registry) Push(name string, image v1.Image) string {
	r.tb.Helper()
	reference := r.Host + "/" + name
	if err := crane.Push(image, reference, r.Access()...); err != nil {
		r.tb.Fatal(err)
	}
	return reference
}

// Image returns an image of some files, which could serve as a catalog's server.
func Image(tb testing.TB, files map[string][]byte, labels map[string]string) v1.Image {
	tb.Helper()
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: "amd64",
		Config:       v1.Config{Entrypoint: []string{"/program"}, Labels: labels},
	})
	if err != nil {
		tb.Fatal(err)
	}

	layer, err := crane.Layer(files)
	if err != nil {
		tb.Fatal(err)
	}
	image, err := mutate.AppendLayers(base, layer)
	if err != nil {
		tb.Fatal(err)
	}
	return image
}

// ContentImage returns an image that holds a file-based catalog in /configs, with the label that says so.
func ContentImage(tb testing.TB, c *catalog.Catalog) v1.Image {
	tb.Helper()
	var content bytes.Buffer
	if err := fbc.Write(&content, c, fbc.JSON); err != nil {
		tb.Fatal(err)
	}
	files := map[string][]byte{"configs/catalog.json": content.Bytes()}
	return Image(tb, files, map[string]string{catalogimage.ConfigsLabel: "/configs"})
}
