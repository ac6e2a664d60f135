package registry_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/registry"
	"github.com/chandler-dev/chandler/internal/registrytest"
)

func TestARegistryThatStallsIsAnError(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	r := registrytest.Start(t, registrytest.Options{})
	pushed := registrytest.Image(t, map[string][]byte{"manifests/a.yaml": []byte("kind: Service")}, nil)
	reference, layer := r.Push("bundle:v1", pushed), must.Get(pushed.Manifest()).Layers[0].Digest.Hex
	r.Break(func(w http.ResponseWriter, request *http.Request, registry http.Handler) {
		if !strings.HasSuffix(request.URL.Path, layer) {
			registry.ServeHTTP(w, request)
			return
		}
		registrytest.HalfAReply(w, request, registry)
		_ = http.NewResponseController(w).Flush()
		<-request.Context().Done()
	})
	client := must.Get(registry.New(registry.Options{PlainHTTP: true, StallTimeout: time.Second}))
	image, err := client.Image(t.Context(), reference)
	if err == nil {
		_, err = registry.Unpack(t.Context(), image, registry.MaxBundleSize, "/manifests")
	}
	if err = registry.Explain(reference, err); err == nil || !strings.Contains(err.Error(), "the registry does not answer") {
		t.Errorf("got %v", err)
	}
}
