package clustertest

import (
	"os"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/controlplane"
	"github.com/chandler-dev/chandler/reconciler"
)

// Start returns a new control plane that has Chandler's CRDs, and lasts as long as the test.
func Start(tb testing.TB) (Cluster, *controlplane.ControlPlane) {
	silenceGlobalLogs()
	plane, err := controlplane.Start(os.Stderr)
	if err != nil {
		tb.Fatal(err)
	}
	c := Connect(tb, plane.Config)
	c.serviceSocket = plane.ServiceSocket
	tb.Cleanup(func() { c.Check(plane.Stop()) })

	var crds strings.Builder
	c.Check(reconciler.WriteManifests(&crds, reconciler.Installation{}))
	c.Apply(crds.String())

	const established = `{.items[*].status.conditions[?(@.type=="Established")].status}`
	c.Await("customresourcedefinitions/", established, "^(True ?){10}$")
	return c, plane
}
