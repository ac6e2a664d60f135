//go:build e2e

package e2e

import (
	"fmt"

	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

const customised = `
  patches: [{target: {kind: Deployment},
    patch: 'spec: {template: {spec: {containers: [{name: manager, args: [loudly]}]}}}'}],
  ignore: [{target: {kind: ConfigMap, name: settings}, paths: [/data/level]}]`

func keepsPatchesAndEdits(c cluster) {
	version := func(number, replaces string) catalogtest.Operator {
		const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {level: info, from: %q}}"
		return operator("tuned", number, replaces).With("manifests/settings.yaml", fmt.Sprintf(settings, number))
	}
	expectCustomised := func(number string) {
		c.Await("configmap/settings", "{.data.from} {.data.level}", "^"+number+" debug$")
		c.Await("pods/?app=tuned", "{.items[*].status.phase} {.items[*].spec.containers[0].args}",
			`^Running \["loudly"\]$`)
	}

	versions := []catalogtest.Operator{version("1.0.0", ""), version("2.0.0", "1.0.0"), version("3.0.0", "2.0.0")}
	c.Subscribe("tuned", c.pollCatalog(c.publish("patched", catalogtest.Tree(c, versions[0]))), customised)
	c.AwaitReady("tuned", "1.0.0")

	c.Patch("configmap/settings", `{"data": {"level": "debug", "from": "an edit"}}`)
	c.kubectl("patch", "-n", c.Namespace, "deployment/tuned", "--type=json",
		"-p", `[{"op": "remove", "path": "/spec/template/spec/containers/0/args"}]`)
	c.Await("deployment/tuned", "{.spec.template.spec.containers[0].args}", "loudly")
	expectCustomised("1.0.0")

	c.publish("patched", catalogtest.Tree(c, versions...))
	c.AwaitReady("tuned", "3.0.0")
	c.expectMatch(c.inNamespace("history", "tuned"), "(?s)1.0.0.*2.0.0.*3.0.0")
	expectCustomised("3.0.0")
}
