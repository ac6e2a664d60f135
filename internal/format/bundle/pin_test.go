package bundle_test

import (
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/must"
)

func TestPinChangesOnlyImages(t *testing.T) {
	// PLAIN and TAGGED stand where an image is meant.
	const daemonSet = `{"apiVersion": "apps/v1", "kind": "DaemonSet",
		"metadata": {"name": "redis", "labels": {"image": "redis"}},
		"spec": {"template": {"spec": {
			"tolerations": [{"key": "role", "value": "redis"}],
			"initContainers": [{"image": "TAGGED"}],
			"containers": [{"image": "PLAIN", "env": [
				{"value": "PLAIN", "name": "RELATED_IMAGE_CACHE"},
				{"name": "CACHE_HOST", "value": "redis"},
				{"name": "HELPER", "value": "TAGGED"}]}]}}}}`
	with := func(plain, tagged string) []byte {
		return []byte(strings.NewReplacer("PLAIN", plain, "TAGGED", tagged).Replace(daemonSet))
	}
	b := &catalog.Bundle{Manifests: []catalog.Manifest{must.Get(catalog.NewManifest(with("redis", "helper:1")))}}

	pinned := must.Get(bundle.Pin(b, map[string]string{"redis": "redis@sha256:1", "helper:1": "helper@sha256:2"}))

	got := must.Get(pinned.Manifests[0].JSON())
	want := must.Get(catalog.CanonicalJSON(with("redis@sha256:1", "helper@sha256:2")))
	if string(got) != string(want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
