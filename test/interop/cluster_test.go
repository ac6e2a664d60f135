//go:build interop

package interop

import (
	"os/exec"
	"testing"

	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// opm's server has none of the calls that browsing is made of.
func TestBrowsingAClustersCatalogThatOpmServes(t *testing.T) {
	t.Parallel()
	c, plane := clustertest.Start(t)
	fixture.Start(t, exec.Command(fixture.Chandler(t), "controller", "--kubeconfig", plane.Kubeconfig))
	sources := []string{exampleBundles(t), nextBundles(t)}
	built := must.Get(indexbuilder.Load(t.Context(), sources, indexbuilder.Options{}))
	c.In("olm").AddCatalog("examples", "address: "+servertest.Upstream(t, built.Catalog).Address)
	c.Await("olm/catalogsource/examples", clustertest.Ready, "^True")

	cluster := "--kubeconfig=" + plane.Kubeconfig
	// The controller may take a moment longer to answer commands.
	c.Eventually(func() error { return exec.Command(fixture.Chandler(t), "search", cluster, "greeter").Run() })
	expect(t, chandler(t, "search", cluster, "--api", "Greeting"), "greeter", "1.1.0")
	expect(t, chandler(t, "show", cluster, "greeter"), "greeter 1.1.0", "greetings")
	expect(t, chandler(t, "graph", cluster, "greeter"), "-> 1.1.0")
	expect(t, refused(t, "show", cluster, "greter"), "olm/examples", "greeter")
	expect(t, refused(t, "show", cluster, "greeter", "--install", "olm"), "cannot tell")

	// Chandler's server answers the rest too, by way of the controller.
	c.In("olm").AddCatalog("ours", "priority: 1, address: "+servertest.Serve(t, built.Catalog).Address)
	c.Await("olm/catalogsource/ours", clustertest.Ready, "^True")
	expect(t, chandler(t, "show", cluster, "greeter", "--install", "olm"), "kind: Subscription")
	expect(t, chandler(t, "show", cluster, "phrasebook"), "Needed by")
}
