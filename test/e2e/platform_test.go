//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"strings"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/chandler-dev/chandler/test/internal/fixture"
)

const (
	scheduler = "bin-packing-scheduler"
	// The controller makes this one, for a dependency of task-runner.
	schedulerSubscription = "subscription/bin-packing-scheduler-stable-catalog-platform"
)

func runsUnderCrunAndItsScheduler(c cluster) {
	c.installsTaskRunner()
	c.schedulerFailsOver()

	sources := []string{
		c.example("bundles"),
		c.revised("crun", "1.1.0", "16Mi", "24Mi"),
		c.revised(scheduler, "1.1.0", "cpu, weight: 1", "cpu, weight: 7"),
	}
	c.publish("platform", sources...)
	c.Await("runtimeclass/crun", "{.overhead.podFixed.memory}", "24Mi")
	c.Await(schedulerSubscription, "{.status.installedCSV} "+ready, "v1.1.0 True")
	c.repairsThePlatform()

	c.failsValidation(scheduler, "scoringStrategy", "scoringStategy",
		`scheduler.yaml:13: error: unknown key .*\n  did you mean "scoringStrategy"`)
	c.failsValidation(scheduler, "profiles:", "profiles:\n  - schedulerName: bin-packing",
		`scheduler.yaml:5: error: .* also defined on line 4\n  give each profile`)
	c.failsValidation("kata", "handler: kata", "handler: Kata_VM",
		`runtimeclass.yaml:5: error: handler cannot be "Kata_VM"\n  .*lower case`)

	// A Subscription might mount the file, so this passes the build.
	missingFile := c.revised(scheduler, "1.2.0", "profiles:", "clientConnection: {kubeconfig: /absent}\nprofiles:")
	c.publish("platform", append(sources, missingFile)...)
	c.Await(schedulerSubscription, "{.status.installedCSV} "+ready, "v1.2.0 False .*keeps exiting")
	c.placesAPod("after-a-bad-configuration")
}

// installsTaskRunner expects its pod to run under crun, placed by the scheduler.
func (c cluster) installsTaskRunner() {
	c.kubectl("label", "nodes", "--all", "--overwrite", "examples.chandler.dev/crun=true")
	// This catalog, with its bundles' images, is the one that crossed the air gap.
	c.Check(crane.Copy(c.mirror+"/examples", c.mirror+"/platform", crane.Insecure))
	c.Subscribe("task-runner", c.pollCatalog("registry.example/platform"), probe)
	c.AwaitReady("task-runner", "1.0.0")

	const (
		pods      = "pods/?app.kubernetes.io/name=task-runner"
		placement = "{.items[*].status.phase} {.items[*].spec.runtimeClassName} " +
			"{.items[*].spec.overhead.memory} {.items[*].spec.nodeSelector}"
		scheduledBy = `{range .items[?(@.reason=="Scheduled")]}{.involvedObject.name} by {.reportingComponent};{end}`
	)
	c.Expect(pods, placement, "^Running crun 16Mi .*chandler.dev/crun")
	c.Await("events/", scheduledBy, `scheduler-probe-\S+ by bin-packing;`)
	c.Await("events/", scheduledBy, `task-runner-\S+ by bin-packing;`)

	// On up.sh this machine is the node, so crun itself can be asked.
	if os.Getenv("CLUSTER_DIR") != "" {
		containerURL := c.Get(pods, "{.items[0].status.containerStatuses[0].containerID}")
		_, container, _ := strings.Cut(containerURL, "//")
		state, _ := fixture.Run(c, "crun", "--root", "/run/containerd/runc/k8s.io", "state", container)
		c.expectMatch(state, `"running"`)
	}
}

func (c cluster) schedulerFailsOver() {
	c.Patch(schedulerSubscription, `{"spec": {"config": {"replicas": 2}}}`)
	c.Await("deployment/"+scheduler, "{.status.availableReplicas}", "2")
	c.Expect("poddisruptionbudgets/", names, scheduler)

	c.deleteLeader(c.Namespace, c.Get("leases/", names))
	c.placesAPod("after-failover")
	c.Patch(schedulerSubscription, `{"spec": {"config": null}}`)
}

func (c cluster) repairsThePlatform() {
	// The configuration of the earlier version has to go first.
	const configMaps = "configmaps/?chandler.dev/package"
	c.Await(configMaps, names, `^\S+$`)
	configMap := "configmap/" + c.Get(configMaps, names)

	c.Delete(configMap)
	c.Delete("runtimeclass/crun")
	c.Await(configMap, "{.data}", "weight: 7")
	c.Await("runtimeclass/crun", "{.handler}", "crun")
}

// revised returns a later version of an example, with one change.
func (c cluster) revised(name, version, old, replacement string) string {
	return fixture.ReviseBundle(c, c.example("bundles", name, "1.0.0"), version, old, replacement)
}

const podForScheduler = `
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  schedulerName: bin-packing
  containers: [{name: a, image: "%s/chandler/operator:1.0.0"}]
`

// placesAPod expects the example scheduler to be at work.
func (c cluster) placesAPod(name string) {
	c.Helper()
	c.Apply(podForScheduler, name, c.mirror)
	c.Await("pod/"+name, "{.spec.nodeName}", `^\w`)
	c.Delete("pod/" + name)
}

// failsValidation expects a finding for an example with one mistake.
func (c cluster) failsValidation(name, old, mistake, finding string) {
	c.Helper()
	bundle := c.revised(name, "1.1.0", old, mistake)
	output, err := exec.Command(fixture.Chandler(c), "validate", "--cache-dir=", bundle).CombinedOutput()
	c.expectMatch(string(output), finding)
	if err == nil {
		c.Errorf("%s passes with %q", name, mistake)
	}
}
