package registry_test

import (
	"context"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
)

const (
	stallTimeout = 2 * time.Second
	manifest     = "kind: Service"
)

// A fixture is a registry with one image, and a client with a short stall timeout.
type fixture struct {
	*registrytest.Registry
	client    *registry.Client
	reference string
	// layer is the digest of the image's layer, in hex.
	layer string
}

func eachProtocol(t *testing.T, test func(*testing.T, fixture)) {
	t.Parallel()
	identity := servertest.NewIdentity(t)
	protocols := map[string]registrytest.Options{
		"HTTP1": {},
		"HTTP2": {Identity: &identity},
	}

	for protocol, options := range protocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			r := registrytest.Start(t, options)
			image := registrytest.Image(t, map[string][]byte{"manifests/a.yaml": []byte(manifest)}, nil)
			client := must.Get(registry.New(registry.Options{
				PlainHTTP:    options.Identity == nil,
				CA:           identity.Certificate,
				StallTimeout: stallTimeout,
			}))

			test(t, fixture{
				Registry:  r,
				client:    client,
				reference: r.Push("bundle:v1", image),
				layer:     must.Get(image.Manifest()).Layers[0].Digest.Hex,
			})
		})
	}
}

// breakOnly applies a fault to the requests whose path has a suffix.
func (f fixture) breakOnly(suffix string, fault registrytest.Fault) {
	f.Break(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if strings.HasSuffix(request.URL.Path, suffix) {
			fault(w, request, registry)
		} else {
			registry.ServeHTTP(w, request)
		}
	})
}

// keepBusy makes other requests, which over HTTP/2 share the connection.
func (f fixture) keepBusy(t *testing.T) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for t.Context().Err() == nil {
			_, _ = f.client.Digest(t.Context(), f.reference)
			time.Sleep(stallTimeout / 20)
		}
	})
}

func (f fixture) pull(t *testing.T) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	image, err := f.client.Image(ctx, f.reference)
	if err != nil {
		return "", err
	}
	files, err := registry.Unpack(ctx, image, registry.MaxBundleSize, "/manifests")
	if err != nil {
		return "", registry.Explain(f.reference, err)
	}
	content, err := fs.ReadFile(files, "manifests/a.yaml")
	return string(content), err
}

func TestADownloadThatStallsIsAnError(t *testing.T) {
	eachProtocol(t, func(t *testing.T, f fixture) {
		f.breakOnly(f.layer, func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
			registrytest.HalfAReply(w, request, registry)
			_ = http.NewResponseController(w).Flush()
			<-request.Context().Done()
		})
		f.keepBusy(t)

		_, err := f.pull(t)
		if err == nil || !strings.Contains(err.Error(), "the registry does not answer") {
			t.Errorf("got %v", err)
		}
	})
}

func TestARequestThatGetsNoAnswerIsRepeated(t *testing.T) {
	eachProtocol(t, func(t *testing.T, f fixture) {
		var tries atomic.Int32
		f.breakOnly(f.layer, func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
			if tries.Add(1) == 1 {
				<-request.Context().Done()
			}
			registry.ServeHTTP(w, request)
		})
		f.keepBusy(t)
		if got, err := f.pull(t); got != manifest {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestADownloadThatBreaksOffIsRepeated(t *testing.T) {
	eachProtocol(t, func(t *testing.T, f fixture) {
		var tries atomic.Int32
		f.breakOnly(f.layer, func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
			if tries.Add(1) == 1 {
				registrytest.HalfAReply(w, request, registry)
				_ = http.NewResponseController(w).Flush()
				panic(http.ErrAbortHandler)
			}
			registry.ServeHTTP(w, request)
		})
		if got, err := f.pull(t); got != manifest {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

// A slowWriter takes longer than the stall timeout over a reply, but never stands still for that long.
type slowWriter struct{ http.ResponseWriter }

func (w slowWriter) Write(data []byte) (int, error) {
	const pieces = 15
	for i := range pieces {
		time.Sleep(stallTimeout / 10)
		start := i * len(data) / pieces
		end := (i + 1) * len(data) / pieces
		_, _ = w.ResponseWriter.Write(data[start:end])
		_ = http.NewResponseController(w.ResponseWriter).Flush()
	}
	return len(data), nil
}

func TestASlowDownloadIsNotAStall(t *testing.T) {
	eachProtocol(t, func(t *testing.T, f fixture) {
		f.breakOnly(f.layer, func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
			registry.ServeHTTP(slowWriter{w}, request)
		})
		if got, err := f.pull(t); got != manifest {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestAnUploadThatStallsIsRepeated(t *testing.T) {
	eachProtocol(t, func(t *testing.T, f fixture) {
		var tries atomic.Int32
		retried := make(chan struct{})
		f.Break(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
			if request.Method == http.MethodPatch {
				switch tries.Add(1) {
				case 1:
					<-retried
					return
				case 2:
					close(retried)
				}
			}
			registry.ServeHTTP(w, request)
		})
		f.keepBusy(t)

		repository := must.Get(f.client.Parse(f.Host + "/large")).Context()
		if err := remote.WriteLayer(repository, largeLayer(), f.client.Remote(t.Context())...); err != nil {
			t.Error(err)
		}
	})
}

// largeLayer is more than the buffers on the way can hold.
func largeLayer() v1.Layer { return static.NewLayer(make([]byte, 16<<20), types.OCILayer) }

// A mirror reads from one registry only as fast as the other takes it.
func TestASlowReaderIsNotAStall(t *testing.T) {
	eachProtocol(t, func(t *testing.T, f fixture) {
		reference := f.Push("large:v1", must.Get(mutate.AppendLayers(empty.Image, largeLayer())))
		image := must.Get(f.client.Image(t.Context(), reference))
		layer := must.Get(image.Layers())[0]
		content := must.Get(layer.Compressed())
		defer content.Close()

		time.Sleep(stallTimeout * 3 / 2)
		if _, err := io.Copy(io.Discard, content); err != nil {
			t.Error(err)
		}
	})
}

func TestASilentRegistryIsWaitedForOnce(t *testing.T) {
	eachProtocol(t, func(t *testing.T, f fixture) {
		var requests atomic.Int32
		f.Break(func(_ http.ResponseWriter, request *http.Request, _ http.Handler) {
			requests.Add(1)
			<-request.Context().Done()
		})

		session := must.Get(f.client.Session(t.Context()))
		for _, repository := range []string{"/first:v1", "/second:v1"} {
			_, err := session.Image(t.Context(), f.Host+repository)
			if err == nil || !strings.Contains(err.Error(), "the registry does not answer") {
				t.Errorf("got %v", err)
			}
		}
		if got := requests.Load(); got > 1 {
			t.Errorf("got %d requests, want one", got)
		}
	})
}
