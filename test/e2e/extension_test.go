//go:build e2e

package e2e

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

const shopCatalog = `
apiVersion: olm.operatorframework.io/v1
kind: ClusterCatalog
metadata: {name: shop}
spec:
  priority: 10
  source:
    type: Image
    image: {ref: "%s", pollIntervalMinutes: 1}
`

const greeterExtension = `
apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata: {name: ledger}
spec:
  namespace: ledger-system
  source:
    sourceType: Catalog
    catalog:
      packageName: greeter
      channels: [stable]
      version: ">=1.0, <2"
      selector:
        matchLabels: {olm.operatorframework.io/metadata.name: shop}
  config:
    configType: Inline
    inline:
      watchNamespace: accounts
      deploymentConfig:
        nodeSelector: {kubernetes.io/os: linux}
`

func runsAsAClusterExtension(c cluster) {
	accounts := c
	accounts.Cluster = c.In("accounts")
	c.Apply(shopCatalog, c.publish("shop/catalog:latest", c.example("bundles")))
	c.Apply(greeterExtension)
	c.AwaitCurrent("clustercatalog/shop", "Serving", "True Available")
	c.AwaitCurrent("clusterextension/ledger", "Installed", "True Succeeded")
	c.AwaitExtension("ledger", "1.0.0")
	c.Eventually(func() error { return c.findInCatalog("greeter.v1.0.0") })
	c.Eventually(func() error { return accounts.callWebhook("") })
	accounts.Apply(greeting, "")
	accounts.Await("deployment/greeting-world", "{.status.availableReplicas}", "1")

	// The shortest poll is a minute. A new leader polls at once, and has to serve the catalog too.
	c.publish("shop/catalog:latest", c.example("bundles"), c.example("next"))
	if !fixture.Full() {
		c.deleteLeader("olm", "chandler-controller")
	}
	c.AwaitExtension("ledger", "1.1.0")
	c.Await("pods/?app.kubernetes.io/name=greeter", "{.items[*].spec.containers[0].image}", `^\S+:1.1.0$`)
	c.Eventually(func() error { return c.findInCatalog("greeter.v1.1.0") })
	c.expectMatch(c.chandler("status", "clusterextension/ledger"), "ready, greeter.v1.1.0")

	c.kubectl("delete", "clusterextension", "phrasebook", "--cascade=orphan")
	c.kubectl("delete", "clusterextension", "ledger")
	c.AwaitGone("clusterserviceversion/greeter.v1.1.0")
	c.AwaitGone("deployment/greeter")
	accounts.Expect("greeting/world", "{.spec.name}{.metadata.deletionTimestamp}", "^world$")
	c.Apply(clustertest.Extension("phrasebook", c.Namespace, "", ""))
	c.AwaitExtension("phrasebook", "1.0.0")
	c.expectMatch(c.inNamespace("history", "phrasebook"), `^REVISION.*\n1 .*greeter 1.0.0 needs phrasebook.*\n$`)

	accounts.Delete("greeting/world")
	c.inNamespace("uninstall", "phrasebook", "--delete-crds", "--yes")
	c.Delete("customresourcedefinition/greetings.examples.chandler.dev")
	c.AwaitGone("customresourcedefinition/greetings.examples.chandler.dev")
	c.Delete("clustercatalog/shop")
}

// findInCatalog reads the catalog where its status says.
func (c cluster) findInCatalog(bundle string) error {
	response, err := http.Get(c.Get("clustercatalog/shop", "{.status.urls.base}") + "/api/v1/all")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || !strings.Contains(string(content), bundle) {
		return errors.Join(err, errors.New("the catalog lacks "+bundle))
	}
	return nil
}
