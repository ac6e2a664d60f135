//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

func TestOnRealPods(t *testing.T) {
	c := cluster{
		Cluster: clustertest.Connect(t, must.Get(config.GetConfig())),
		mirror:  os.Getenv("REGISTRY") + "/site",
	}
	c.fillMirror()

	// It needs a cluster that has never run the current Chandler.
	t.Run("takeover", func(t *testing.T) { c.forTest(t, "takeover").run(takesOverFromTheRelease) })

	c.installChandler(fixture.Chandler(t), c.mirror+"/chandler")
	// It goes before the rest, since it installs the same packages as they do.
	t.Run("manual", c.followTheManual)
	// The registry's garbage collection must not meet another test's push.
	t.Run("airgap", func(t *testing.T) { c.forTest(t, "airgap").run(crossesAnAirGapTwice) })
	t.Run("hooks", func(t *testing.T) { c.forTest(t, "hooks").run(runsEachHookOnce) })
	// No other pod could start while containerd does.
	t.Run("gvisor", func(t *testing.T) { c.forTest(t, "gvisor").run(installsGVisorAndUndoesIt) })
	// It installs the same packages as others do.
	t.Run("extension", func(t *testing.T) { c.forTest(t, "ledger-system").run(runsAsAClusterExtension) })
	// Nothing else could run while Chandler is removed.
	t.Run("leaving", func(t *testing.T) { c.forTest(t, "operators").run(leavesAndComesBack) })
	// It ends the leader, which the others' commands ask.
	t.Run("greeting", func(t *testing.T) { c.forTest(t, "greeting").run(runsAndUpgradesAnOperator) })

	for name, scenario := range map[string]func(cluster){
		"operators": appliesTheUsualFirstSteps,
		"platform":  runsUnderCrunAndItsScheduler,
		"probes":    servesAsARestrictedPod,
		"reported":  survivesTheReportedFaults,
		"unknown":   reportsAnUnknownHandler,
		"patched":   keepsPatchesAndEdits,
		"laptop":    worksWithOnlyTheAPIServer,
		"from-helm": importsAHelmRelease,
		"commands":  importsRollsBackAndUninstalls,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.forTest(t, name).run(scenario)
		})
	}
}

func (c cluster) followTheManual(t *testing.T) {
	defer c.forTest(t, "operators").explainFailure()

	// The manual's registry becomes the mirror, which has no TLS.
	reader := fixture.NewReader(t)
	reader.Adapt = strings.NewReplacer(
		"--image registry.example/chandler ",
		fmt.Sprintf("--image %[1]s/chandler -- --use-http --mirror '*=%[1]s' ", c.mirror),

		"--image registry.example/",
		fmt.Sprintf("--use-http --server-image %[1]s/chandler --image %[1]s/", c.mirror),

		"chandler plan", "chandler plan --use-http",
		"chandler apply", "chandler apply --use-http",
	)
	reader.Follow("docs/subscriptions.md", "docs/operating.md", "docs/service-ca.md")
}
