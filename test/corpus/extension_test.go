//go:build corpus

package corpus

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// installsEveryHeadAsAnExtension leaves out those that do not apply as a Subscription.
func installsEveryHeadAsAnExtension(c cluster) {
	t := c.TB.(*testing.T)
	registry := registrytest.Start(t, registrytest.Options{})
	tried := map[string]int{}
	for _, p := range corpus(c).Packages {
		failsAnyway := func(line string) bool { return strings.HasPrefix(line, p.Name+": ") }
		if hasV1beta1CRDs(p.Head()) || slices.ContainsFunc(readPinned("install.txt"), failsAnyway) {
			continue
		}
		verdict := verdictOfOLMv1(p.Head())
		if !fixture.Full() && tried[verdict] > 0 {
			continue
		}
		tried[verdict]++
		c.subtest(t, p.Name, func(c cluster) {
			c.offerHead(registry, p)
			filter := fmt.Sprintf("channels: [%q], version: %q", p.DefaultChannel, p.Head().Version)
			c.Apply(clustertest.Extension(p.Name, c.Namespace, filter, ""))
			if cause := c.awaitHead(p, "clusterextension/"+p.Name, "{.status.install.bundle.name} "); cause != "" {
				c.Error(cause)
			}
			c.purge(p.Name)
		})
	}
	c.Logf("heads tried, by what OLM v1 makes of them: %v", tried)
	if len(tried) != 3 {
		c.Error("want heads of each kind")
	}
}

func verdictOfOLMv1(b *catalog.Bundle) string {
	requirements, _ := b.Requirements()
	switch {
	case len(requirements) > 0:
		return "refused for dependencies"
	case !slices.Contains(b.Light().Needs.InstallModes, catalog.AllNamespaces):
		return "refused for install modes"
	default:
		return "accepted"
	}
}

// offerHead makes the only ClusterCatalog one of a package's head and its dependencies, with their manifests inline.
func (c cluster) offerHead(registry *registrytest.Registry, p *catalog.Package) {
	head := catalog.Selector{Package: p.Name, Channel: p.DefaultChannel, Versions: p.Head().Version.String()}
	content, _, err := corpus(c).Filter(head)
	c.Check(err)
	image := registry.Push("catalog:"+p.Name, registrytest.ContentImage(c, content))
	c.Apply(clustertest.ClusterCatalog("heads", image, ""))
	c.AwaitCurrent("clustercatalog/heads", "Progressing", "True Succeeded")
}
