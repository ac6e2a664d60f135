//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

func startRegistry(b *testing.B) string {
	_, address := fixture.FreePort()
	fixture.ServeRegistry(b, b.TempDir(), address)
	return address
}

// BenchmarkMirror copies 200 images, five from each of 40 repositories, between two real registries on loopback.
// Each has a layer of 2 MiB that they all share, and two of 2 MiB of its own.
func BenchmarkMirror(b *testing.B) {
	const layerSize = 2 << 20
	source := startRegistry(b)
	base := must.Get(random.Image(layerSize, 1))
	var imageSet, syncList strings.Builder
	imageSet.WriteString("kind: ImageSetConfiguration\napiVersion: mirror.openshift.io/v2alpha1\n")
	imageSet.WriteString("mirror:\n  additionalImages:\n")
	fmt.Fprintf(&syncList, "%q:\n  tls-verify: false\n  images:\n", source)
	for repository := range 40 {
		name := fmt.Sprintf("team/image-%d", repository)
		tags := strings.Fields("v1 v2 v3 v4 v5")
		fmt.Fprintf(&syncList, "    %s: [%s]\n", name, strings.Join(tags, ", "))
		for _, tag := range tags {
			own := must.Get(must.Get(random.Image(layerSize, 2)).Layers())
			must.Do(crane.Push(must.Get(mutate.AppendLayers(base, own...)), source+"/"+name+":"+tag))
			fmt.Fprintf(&imageSet, "    - name: %s/%s:%s\n", source, name, tag)
		}
	}
	dir := catalogtest.Files{"set.yaml": imageSet.String(), "sync.yaml": syncList.String()}.Write(b, b.TempDir())

	peersTarget := startRegistry(b)
	peer := timed(func() {
		fixture.Run(b, "skopeo", "--insecure-policy", "sync", "--all", "--preserve-digests", "--dest-tls-verify=false",
			"--src=yaml", "--dest=docker", dir+"/sync.yaml", peersTarget+"/site")
	})

	target := startRegistry(b)
	mirror := func(want string) time.Duration {
		return timed(func() {
			printed, _ := fixture.Run(b, fixture.Chandler(b), "mirror", "--use-http", "--settings-dir", dir,
				"--config", dir+"/set.yaml", "docker://"+target+"/site")
			if !strings.Contains(printed, want) {
				b.Fatal(printed)
			}
		})
	}
	first := mirror("copied 200 images")
	reportRatio("mirror of 200 images, against skopeo sync", first, peer, 1)
	reportRatio("the same with nothing new, against the first", mirror("copied 0 images"), first, 10)
}
