//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/controlplane"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

const greeting = `
apiVersion: examples.chandler.dev/v1
kind: Greeting
metadata: {name: world}
spec: {name: world, phrase: %q}
`

func runsAndUpgradesAnOperator(c cluster) {
	image := c.publish("greeting", c.example("bundles"))
	c.Subscribe("greeter", c.pollCatalog(image), "")
	c.AwaitReady("greeter", "1.0.0")

	// The Service learns of a ready pod a moment after its Deployment does.
	c.Eventually(func() error { return c.callWebhook("") })
	c.expectMatch(fmt.Sprint(c.callWebhook("missing")), "denied the request")
	c.Apply(greeting, "")
	c.Await("deployment/greeting-world", "{.status.availableReplicas}", "1")

	stopCalling := c.keepCallingWebhook()
	defer stopCalling()

	c.upgradeGreeterLosingLeaders()
	c.AwaitReady("greeter", "1.1.0")
	c.Await("pods/?app.kubernetes.io/name=greeter", "{.items[*].spec.containers[0].image}", `^\S+:1.1.0$`)
	c.Await("clusterserviceversions/", names, "^greeter.v1.1.0 phrasebook.v1.0.0$")
	c.Await("installplans/", "{.items[*].status.phase}", "^Complete Complete$")
	c.Expect("subscriptions/", "{.items[*].spec.name}", "^greeter phrasebook$")
	c.Expect("greeting/world", "{.spec.name}", "world")
	c.expectMatch(c.inNamespace("history", "greeter"), `^REVISION.*\n1 .* 1.0.0 .*\n2 .* 1.1.0 .*\n$`)

	c.repairsGreeter()
	c.keepsTheLastGoodCatalog()
}

// callWebhook submits a Greeting as a dry run, which greeter's webhook must admit.
func (c cluster) callWebhook(phrase string) error {
	dryRun := client.NewDryRunClient(c.Client)
	return controlplane.Apply(c.Context(), dryRun, c.Namespace, fmt.Sprintf(greeting, phrase))
}

// keepCallingWebhook fails the test if the webhook is ever down before stop is called.
func (c cluster) keepCallingWebhook() (stop func()) {
	var stopped atomic.Bool
	var calling sync.WaitGroup
	calling.Go(func() {
		for !stopped.Load() {
			if err := c.callWebhook(""); err != nil {
				c.Errorf("a webhook call failed: %v", err)
			}
			time.Sleep(50 * time.Millisecond)
		}
	})
	return func() {
		stopped.Store(true)
		calling.Wait()
	}
}

// upgradeGreeterLosingLeaders ends one leader in the middle or, in a full run, one at each step.
func (c cluster) upgradeGreeterLosingLeaders() {
	begin := func() { c.publish("greeting", c.example("bundles"), c.example("next")) }
	if !fixture.Full() {
		begin()
		c.Await("clusterserviceversions/", names, "greeter.v1.1.0")
		c.deleteLeader("olm", "chandler-controller")
		return
	}

	// The status is written last, and a new leader may take several seconds to come to it.
	finished := func() bool {
		isPruned := c.UID("clusterserviceversion/greeter.v1.0.0") == clustertest.Absent
		return isPruned && c.Get("subscription/greeter", "{.status.installedCSV}") == "greeter.v1.1.0"
	}
	steps := c.loseLeaderAtEachStep(begin, finished)
	c.expectMatch(strings.Join(steps, "\n"),
		"CREATE InstallPlan",
		`CREATE Secret greeter\S*revision.2`,
		"CREATE ClusterServiceVersion greeter.v1.1.0",
		"UPDATE Deployment greeter",
		"UPDATE Subscription greeter status",
		"DELETE ClusterServiceVersion greeter.v1.0.0",
	)
}

func (c cluster) repairsGreeter() {
	role := "role/" + c.Get("roles/?chandler.dev/package=greeter", names)
	c.Delete(role)
	c.Delete("secret/greeter-service-cert")
	c.Patch("deployment/greeter", `{"spec": {"replicas": 2}}`)

	c.Await(role, "{.rules}", "greetings")
	c.Await("secret/greeter-service-cert", "{.type}", "tls")
	c.Await("deployment/greeter", "{.spec.replicas}", "1")
}

// keepsTheLastGoodCatalog replaces the catalog's image with one that cannot serve.
func (c cluster) keepsTheLastGoodCatalog() {
	c.Await(catalogPods, uids, `^\S+$`)
	serving := c.Get(catalogPods, uids)

	c.Check(crane.Copy(c.mirror+"/chandler", c.mirror+"/greeting", crane.Insecure))
	c.Await("catalogsource/catalog", "{.status.connectionState.lastObservedState} "+ready,
		"^READY False .*keeps exiting.*last good content")
	c.Expect(catalogPods, uids, serving)
	c.AwaitReady("greeter", "1.1.0")
}
