//go:build e2e

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/oci/catalogimage"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// An outside is a real registry beyond the air gap. It runs only while an archive is made, so nothing else reaches it.
type outside struct {
	cluster
	address, storage string
	operators        []catalogtest.Operator
}

// release publishes a version whose image is an index, and named only by its digest. Both are lost to a registry's
// garbage collection unless they get tags. It returns an archive.
func (o *outside) release(version string, moreFlags ...string) string {
	registry := fixture.ServeRegistry(o, o.storage, o.address)
	defer registry.Stop()

	image := mutate.Annotations(must.Get(crane.Pull(o.mirror+"/chandler/operator:1.0.0", crane.Insecure)),
		map[string]string{"version": version}).(v1.Image)
	index := must.Get(catalogimage.Index([]v1.Image{image}))
	pinned := fmt.Sprintf("%s/crossing/operator@%s", o.address, must.Get(index.Digest()))
	o.Check(remote.WriteIndex(must.Get(name.ParseReference(pinned)), index))
	o.operators = append(o.operators, catalogtest.Operator{Package: "crossing", Version: version, Image: pinned})

	catalog := o.address + "/crossing/catalog:latest"
	o.chandler("build", catalogtest.Tree(o, o.operators...), "--use-http", "--cache-dir=",
		"--server-image", o.mirror+"/chandler", "--image", catalog, "--pin-digests",
		"--push-bundles", "--bundle-image", o.address+"/crossing/bundle:{{.Version}}")

	archive := o.TempDir() + "/" + version + ".tar"
	args := []string{"mirror", "--use-http", "--cache-dir=", "docker://" + catalog, archive}
	o.chandler(append(args, moreFlags...)...)
	return archive
}

func crossesAnAirGapTwice(c cluster) {
	_, address := fixture.FreePort()
	o := &outside{cluster: c, address: address, storage: c.TempDir()}
	settings := c.TempDir()
	carry := func(archive string) {
		c.chandler("mirror", "--use-http", "--cache-dir=", archive, "docker://"+c.mirror, "--settings-dir", settings)
		fixture.CollectGarbage(c, cmp.Or(os.Getenv("REGISTRY_STORAGE"), "/var/lib/registry"))
	}

	first := o.release("1.0.0")
	carry(first)
	source := string(must.Get(os.ReadFile(settings + "/catalogsource.yaml")))
	c.Apply("%s", strings.NewReplacer("15m", "1s", "namespace: olm", "namespace: "+c.Namespace).Replace(source))
	c.Subscribe("crossing", c.Namespace+"/"+c.Get("catalogsources/", "{.items[0].metadata.name}"), "")
	c.AwaitReady("crossing", "1.0.0")

	carry(o.release("2.0.0", "--since", first))
	c.AwaitReady("crossing", "2.0.0")
}
