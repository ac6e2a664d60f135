//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// revised returns a later version of an example, with one change.
func (s site) revised(name, version, old, replacement string) string {
	dir := s.TempDir()
	s.Check(os.CopyFS(dir, os.DirFS(s.example("bundles", name, "1.0.0"))))
	for _, path := range must.Get(filepath.Glob(dir + "/*/*.yaml")) {
		s.Check(os.WriteFile(path, []byte(strings.NewReplacer(old, replacement, "1.0.0", version).Replace(string(must.Get(os.ReadFile(path))))), 0o600))
	}
	return dir
}

func (s site) placesAPod(name string) {
	s.Helper()
	s.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: %s}, spec: {schedulerName: bin-packing, containers: [{name: a, image: "%s/chandler/operator:1.0.0"}]}}`, name, s.mirror)
	s.Await("pod/"+name, "{.spec.nodeName}", `^\w`)
	s.Delete("pod/" + name)
}

// failsValidation expects a finding for an example with one mistake.
func (s site) failsValidation(name, old, mistake, finding string) {
	s.Helper()
	output, err := exec.Command(fixture.Chandler(s), "validate", "--cache-dir=", s.revised(name, "1.1.0", old, mistake)).CombinedOutput()
	if s.expect(string(output), finding); err == nil {
		s.Errorf("%s passes with %q", name, mistake)
	}
}

func runsUnderCrunAndItsScheduler(s site) {
	const scheduler, runner = "subscription/bin-packing-scheduler-stable-catalog-platform", "pods/?app.kubernetes.io/name=task-runner"
	fixture.Run(s, "kubectl", "label", "nodes", "--all", "--overwrite", "examples.chandler.dev/crun=true")
	// This catalog, with its bundles' images, is the one that crossed the air gap.
	s.Check(crane.Copy(s.mirror+"/examples", s.mirror+"/platform", crane.Insecure))
	s.Subscribe("task-runner", s.follow("registry.example/platform"), "")
	s.AwaitReady("task-runner", "1.0.0")
	s.Expect(runner, "{.items[*].status.phase} {.items[*].spec.runtimeClassName} {.items[*].spec.overhead.memory} {.items[*].spec.nodeSelector}", "^Running crun 16Mi .*chandler.dev/crun")
	s.Await("events/", `{range .items[?(@.reason=="Scheduled")]}{.involvedObject.name} by {.reportingComponent};{end}`, `task-runner-\S+ by bin-packing;`)
	if os.Getenv("CLUSTER_DIR") != "" {
		_, container, _ := strings.Cut(s.Get(runner, "{.items[0].status.containerStatuses[0].containerID}"), "//")
		state, _ := fixture.Run(s, "crun", "--root", "/run/containerd/runc/k8s.io", "state", container)
		s.expect(state, `"running"`)
	}

	s.Patch(scheduler, `{"spec": {"config": {"replicas": 2}}}`)
	s.Await("deployment/bin-packing-scheduler", "{.status.availableReplicas}", "2")
	s.Expect("poddisruptionbudgets/", names, "bin-packing-scheduler")
	s.deleteLeader(s.Namespace, s.Get("leases/", names))
	s.placesAPod("after-failover")
	s.Patch(scheduler, `{"spec": {"config": null}}`)

	sources := []string{s.example("bundles"), s.revised("crun", "1.1.0", "16Mi", "24Mi"), s.revised("bin-packing-scheduler", "1.1.0", "cpu, weight: 1", "cpu, weight: 7")}
	s.publish("platform", sources...)
	s.Await("runtimeclass/crun", "{.overhead.podFixed.memory}", "24Mi")
	s.Await(scheduler, "{.status.installedCSV} "+ready, "v1.1.0 True")
	const configs = "configmaps/?chandler.dev/package"
	s.Await(configs, names, `^\S+$`)
	config := "configmap/" + s.Get(configs, names)
	s.Delete(config)
	s.Delete("runtimeclass/crun")
	s.Await(config, "{.data}", "weight: 7")
	s.Await("runtimeclass/crun", "{.handler}", "crun")

	s.failsValidation("bin-packing-scheduler", "scoringStrategy", "scoringStategy", `scheduler.yaml:13: error: unknown key .*\n  did you mean "scoringStrategy"`)
	s.failsValidation("bin-packing-scheduler", "profiles:", "profiles:\n  - schedulerName: bin-packing", `scheduler.yaml:5: error: .* also defined on line 4\n  give each profile`)
	s.failsValidation("kata", "handler: kata", "handler: Kata_VM", `runtimeclass.yaml:5: error: handler cannot be "Kata_VM"\n  .*lower case`)

	// Only the scheduler knows which plugins it has, so this passes the build.
	s.publish("platform", append(sources, s.revised("bin-packing-scheduler", "1.2.0", "disabled:\n          - name: NodeResourcesBalancedAllocation", "enabled: [{name: Astrology}]"))...)
	s.Await(scheduler, "{.status.installedCSV} "+ready, "v1.2.0 False .*keeps exiting")
	s.placesAPod("after-a-bad-configuration")
}
