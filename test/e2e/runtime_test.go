//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

const probe = "probe: {image: '" + standIn + "'}"

var nodesAvailable = clustertest.Condition("NodesAvailable")

// gvisorSettings are what the node of up.sh needs: it has no systemd, Debian's runsc has no shim,
// and gVisor can have neither a network nor cgroups there.
const gvisorSettings = `
apiVersion: v1
kind: ConfigMap
metadata: {name: gvisor-settings}
data:
  CONTAINERD_CONFIG: %s
  INSTALL_DIR: /var/lib/gvisor
  RESTART_COMMAND: pid=$(pidof containerd); kill $pid; while kill -0 $pid; do sleep 0.1; done
  RUNSC_WRAPPER: |
    #!/bin/sh
    # The runc shim waits for one process for each container, so each is made a sandbox of its own.
    for argument; do
      [ "$last" != --bundle ] || sed -i 's/io.kubernetes.cri.container-type/unused/' "$argument/config.json"
      last=$argument
    done
    # It also kills a container that has ended, which runsc takes for an error.
    case " $* " in *" kill "*) /var/lib/gvisor/runsc "$@"; exit 0 ;; esac
    exec /var/lib/gvisor/runsc --network=none --ignore-cgroups "$@"
`

func installsGVisorAndUndoesIt(c cluster) {
	if os.Getenv("CLUSTER_DIR") == "" {
		c.Skip("it changes containerd's configuration, and so runs only on the node of up.sh")
	}
	configuration := os.Getenv("CLUSTER_DIR") + "/containerd.toml"
	readConfiguration := func() string { return string(must.Get(os.ReadFile(configuration))) }
	original := readConfiguration()
	if strings.Contains(original, "runsc") {
		c.Fatal("the node has gVisor already")
	}

	c.pushGVisorInstaller()
	c.Apply(gvisorSettings, configuration)
	bundles := c.example("gvisor", "bundles")
	catalog := c.pollCatalog(c.publish("gvisor", bundles))
	c.Await("catalogsource/catalog", ready, "^True")
	const running = "{.items[*].metadata.uid} {.items[*].status.containerStatuses[*].state.running.startedAt}"
	otherPods := func() string { return c.Get(controllerPods, running) + c.Get(catalogPods, running) }
	before := otherPods()

	c.expectMatch(c.planOf(clustertest.Subscription("sandboxed", catalog, "")),
		`^install gvisor/gvisor-nodes .*\n  ! DaemonSet \S+ host access: a privileged container; the path /; hostPID`)

	// Only gVisor's own kernel says that.
	c.Subscribe("sandboxed", catalog, `probe: {image: "registry.example/chandler/gvisor-installer:1.0.0",
  command: [sh, -c, "dmesg | grep gVisor"]}`)
	c.AwaitReady("sandboxed", "1.0.0")
	const class = "subscription/gvisor-nodes-stable-catalog-gvisor"
	c.Expect(class, nodesAvailable, "^True NodesMatch gvisor: works on node1$")
	c.expectSandboxed()

	// The real controller of DaemonSets leaves the pod until Chandler deletes it.
	c.Patch(class, `{"spec": {"config": {"env": [{"name": "CHECK_COMMAND", "value": "ctr plugins ls"}]}}}`)
	c.Await(class, "{.status.healthyRevision} "+ready, "^2 True")
	c.Expect("pods/?chandler.dev/node-task=setup", "{.items[*].spec.containers[0].env[*].name}", "^CHECK_COMMAND$")
	c.expectSandboxed()

	refused, _ := exec.Command(fixture.Chandler(c), "uninstall", "gvisor-nodes", "--yes", "-n", c.Namespace).Output()
	c.expectMatch(string(refused), "pods still use it: gvisor/sandboxed-")
	c.inNamespace("uninstall", "sandboxed", "--yes", "--delete-dependencies")

	if now := readConfiguration(); now != original {
		c.Errorf("containerd's configuration is now:\n%s", now)
	}
	if _, err := os.Stat("/var/lib/gvisor"); err == nil {
		c.Error("gVisor's programs are left")
	}
	if marks := c.Get("node/node1", "{.metadata.labels}{.metadata.annotations}"); strings.Contains(marks, "gvisor") {
		c.Errorf("the node still has %s", marks)
	}
	if now := otherPods(); now != before {
		c.Errorf("the other pods were %s, and are %s", before, now)
	}
	c.Delete("catalogsource/catalog")
	c.Await("pods/", names, "^$")
}

func (c cluster) planOf(subscription string) string {
	dir := catalogtest.Files{"subscription.yaml": subscription}.Write(c, c.TempDir())
	return c.inNamespace("plan", "-f", dir+"/subscription.yaml")
}

// pushGVisorInstaller makes the image as the example's Containerfile does.
func (c cluster) pushGVisorInstaller() {
	busybox := must.Get(crane.Pull(os.Getenv("REGISTRY")+"/busybox", crane.Insecure))
	programs := executableLayer(map[string]string{
		"/gvisor/install.sh": c.example("gvisor", "installer", "install.sh"),
		"/gvisor/runsc":      must.Get(exec.LookPath("runsc")),
	})
	c.push(must.Get(mutate.AppendLayers(busybox, programs)), "chandler/gvisor-installer:1.0.0")
}

// expectSandboxed asks runsc itself about the operator's container.
func (c cluster) expectSandboxed() {
	c.Helper()
	url := c.Get("pods/?app.kubernetes.io/name=sandboxed", "{.items[0].status.containerStatuses[0].containerID}")
	_, container, _ := strings.Cut(url, "//")
	processes, _ := fixture.Run(c, "runsc", "--root", "/run/containerd/runc/k8s.io", "ps", container)
	c.expectMatch(processes, "operator")
}

func reportsAnUnknownHandler(c cluster) {
	const manifest = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: odd}, handler: odd}"
	class := catalogtest.Files{
		"manifests/class.yaml":      manifest,
		"metadata/annotations.yaml": operator("odd", "", "").Bundle()["metadata/annotations.yaml"],
		"metadata/properties.yaml":  "properties: [{type: olm.package, value: {packageName: odd, version: 1.0.0}}]",
	}.Write(c, c.TempDir())
	catalog := c.pollCatalog(c.publish("unknown", class, catalogtest.Tree(c, operator("needy", "1.0.0", ""))))
	c.Subscribe("needy", catalog, probe+", config: {runtimeClassName: odd}")

	const refusal = `no runtime for "odd" is configured`
	c.Await("subscription/odd-stable-catalog-unknown", nodesAvailable, `^False .*fails on node1 \(.*`+refusal)
	c.Await("subscription/needy", ready, "^False Waiting its dependency unknown/odd has not been shown to work")
	c.Expect("deployments/?chandler.dev/package", names, "^$")

	const pod = "{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {%s, containers: [{name: a, image: a}]}}"
	c.Apply(pod, "hopeful", "runtimeClassName: odd")
	c.Apply(pod, "lost", "schedulerName: nowhere")
	c.Eventually(func() error {
		if explained := c.inNamespace("status", "pod/hopeful"); !strings.Contains(explained, refusal) {
			return fmt.Errorf("status says %s", explained)
		}
		return nil
	})
	c.expectMatch(c.inNamespace("status"),
		"\n  pod unknown/hopeful is pending: node node1 lacks the handler",
		`\npod unknown/lost is pending: there is no scheduler "nowhere"`)

	c.Delete("pod/hopeful")
	c.inNamespace("uninstall", "needy", "--yes", "--delete-dependencies")
}
