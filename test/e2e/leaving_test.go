//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// leavesAndComesBack removes Chandler, first by mistake and then as the manual says, and installs it again.
func leavesAndComesBack(c cluster) {
	const greeterPods = "pods/?app.kubernetes.io/name=greeter"
	image := c.publish("leaving", c.example("bundles"))
	c.Subscribe("greeter", c.pollCatalog(image), "deletionPolicy: Delete")
	c.AwaitReady("greeter", "1.0.0")
	c.Eventually(func() error { return c.callWebhook("") })
	c.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: unrecorded, ownerReferences: [
  {apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion, name: greeter.v1.0.0, uid: %s}]}}`,
		c.UID("clusterserviceversion/greeter.v1.0.0"))
	pod := c.Get(greeterPods, uids)
	stopCalling := c.keepCallingWebhook()

	reader := fixture.NewReader(c)
	reader.Adapt = strings.NewReplacer("--image REF", "--image "+c.mirror+"/chandler")
	reader.Follow("docs/leaving.md#backup-and-restore")

	refusal, err := c.deleteManifests()
	c.expectMatch(fmt.Sprint(err, refusal), "exit status 1", "run chandler detach --all")
	c.Await(controllerPods, names, "^$")
	c.Expect("subscriptions/", "{.items[*].spec.name}", "^greeter phrasebook$")

	notes := reader.Follow("docs/leaving.md#removing-chandler")
	c.expectMatch(notes, `the certificate of Service operators/greeter-service expires on \d{4}-`)
	c.AwaitGone("namespace/olm")
	c.Await("configmap/unrecorded", "{.metadata.name} {.metadata.ownerReferences}", "^unrecorded $")
	c.Expect(greeterPods, uids+"{.items[*].metadata.deletionTimestamp}", "^"+pod+"$")
	stopCalling()

	c.installChandler(fixture.Chandler(c), c.mirror+"/chandler")
	c.pollCatalog(image)
	c.Apply(string(must.Get(os.ReadFile(filepath.Join(reader.Dir, "subscriptions.yaml")))))
	c.AwaitReady("greeter", "1.0.0")
	c.Await("deployment/greeter", "{.metadata.ownerReferences[*].name}", "^greeter.v1.0.0$")
	c.Await(greeterPods, `{range .items[*]}[{.metadata.annotations.chandler\.dev/certificate-expiry}]{end}`,
		`^\[[^]]+\]$`)
	c.Eventually(func() error { return c.callWebhook("") })

	c.inNamespace("uninstall", "greeter", "--yes", "--delete-crds")
	c.inNamespace("uninstall", "phrasebook", "--yes", "--delete-crds")
	c.Delete("catalogsource/catalog")
	c.Delete("configmap/unrecorded")
	c.Await("pods/", names, "^$")
}

// deleteManifests passes Chandler's own to kubectl delete, and returns what that prints.
func (c cluster) deleteManifests() (string, error) {
	remove := exec.Command("kubectl", "delete", "-f", "-")
	remove.Stdin = strings.NewReader(c.chandler("manifests", "--image", c.mirror+"/chandler"))
	output, err := remove.CombinedOutput()
	return string(output), err
}
