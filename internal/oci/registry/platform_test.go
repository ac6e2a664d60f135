package registry_test

import (
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/chandler-dev/chandler/internal/oci/registry"
)

func TestForPlatformLooksInEveryNestedIndex(t *testing.T) {
	var index v1.ImageIndex = empty.Index
	for _, system := range []string{"windows", "linux"} {
		image := mutate.IndexAddendum{Add: empty.Image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: system}}}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: mutate.AppendManifests(empty.Index, image)})
	}

	if _, err := registry.ForPlatform(index, v1.Platform{OS: "linux"}); err != nil {
		t.Error(err)
	}
	_, err := registry.ForPlatform(index, v1.Platform{OS: "plan9"})
	if err == nil || err.Error() != "it has no image for plan9" {
		t.Errorf("got %v", err)
	}
}
