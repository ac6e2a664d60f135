package reconciler_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

const hookImage = "registry.example/hook"

// hook returns a Job. annotations are more of its own, each after a comma.
func hook(name, phases, image, annotations string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s, annotations: {helm.sh/hook: %q%s}},
  spec: {ttlSecondsAfterFinished: 0,
    template: {spec: {restartPolicy: Never, containers: [{name: main, image: "%s"}]}}}}`,
		name, phases, annotations, image)
}

const tidy = ", helm.sh/hook-delete-policy: hook-succeeded"

func TestHooks(t *testing.T) {
	t.Parallel()
	scenarios(t, reconciler.Options{}, map[string]func(*tenant){
		"ordered":  runsEachHookInItsPhase,
		"failing":  stopsAtAFailedHook,
		"undone":   rollsBackAFailedHook,
		"leaving":  uninstallsPastAFailedHook,
		"foreign":  leavesWhatHasAHooksName,
		"deleting": runsDeleteHooksForAPolicy,
	})
}

// watchHooks returns a function that waits until just these Jobs have been created so far.
func (t *tenant) watchHooks() func(names string) {
	t.FinishJobs()
	created := t.WatchJobs()
	return func(names string) {
		t.Helper()
		t.Eventually(func() error {
			if got := strings.Join(created(), " "); got != names {
				return fmt.Errorf("the hooks were %q, want %q", got, names)
			}
			return nil
		})
	}
}

func hookedChart(name string) chart {
	return simpleChart(name,
		hook("a-late", "pre-install,pre-upgrade", hookImage, tidy+`, helm.sh/hook-weight: "5"`),
		hook("z-early", "pre-install", hookImage, tidy+`, helm.sh/hook-weight: "-1"`),
		hook("after", "post-install, post-upgrade", hookImage, ""),
	)
}

func runsEachHookInItsPhase(t *tenant) {
	expectHooks := t.watchHooks()
	first := hookedChart("orderly").At("1.0.0",
		hook("back", "pre-rollback", hookImage, ""),
		hook("bye", "pre-delete", hookImage, ""),
		hook("gone", "post-delete", hookImage, ""),
		hook("probe", "test", hookImage, ""),
	)
	t.publishCharts(first)
	shown := t.planAndApply(t.commands(), clustertest.Subscription("orderly", t.catalog, ""))
	expect(t, shown, "(?s)z-early.*a pre-install hook.*a-late.*ConfigMap.*after", "are not run: Job probe")
	expectHooks("z-early a-late after")
	t.Expect("jobs/", names, "^after$")

	// No hook is repaired, and a patch runs none.
	t.Delete("job/after")
	t.subscribe("orderly", `patches: [{patch: '{kind: ConfigMap, metadata: {name: orderly}, data: {size: "9"}}'}]`)
	t.Await("subscription/orderly", "{.status.healthyRevision}", "^2$")
	t.publishCharts(first, first.At("2.0.0"))
	t.AwaitReady("orderly", "2.0.0")
	t.Check(t.rollback("orderly"))
	t.Check(t.uninstall("orderly", reconciler.Removal{}))
	expectHooks("z-early a-late after a-late after back bye gone")
	t.Expect("jobs/", names, "^$")
}

func stopsAtAFailedHook(t *tenant) {
	expectHooks := t.watchHooks()
	first := simpleChart("fragile")
	second := first.At("2.0.0", hook("migrate", "pre-upgrade", `{{ .Values.image | default "`+
		clustertest.NeverStarts+`" }}`, ", helm.sh/hook-delete-policy: hook-failed"))
	t.installChart(first, "")
	t.publishCharts(first, second)
	const failed = "^False Failed the pre-upgrade hook Job failing/migrate has failed: as reported; to try again"
	t.Await("subscription/fragile", ready, failed)
	t.AwaitGone("job/migrate")
	t.Expect("configmap/fragile", rendering, "^1.0.0 ")
	t.Expect("subscription/fragile", "{.status.installedCSV}", "v1.0.0")
	expectHooks("migrate")

	t.subscribe("fragile", "channel: stable")
	expectHooks("migrate migrate")
	t.subscribe("fragile", "chart: {values: {image: "+hookImage+"}}")
	t.AwaitReady("fragile", "2.0.0")
	expectHooks("migrate migrate migrate")
}

func rollsBackAFailedHook(t *tenant) {
	t.FinishJobs()
	first := simpleChart("cautious")
	t.installChart(first, "onFailure: Rollback")
	t.publishCharts(first, first.At("2.0.0", hook("check", "post-upgrade", clustertest.NeverStarts, "")))
	t.Await("subscription/cautious", "{.status.healthyRevision} {.status.installedCSV}", "^3 cautious.v1.0.0$")
	t.Expect("configmap/cautious", rendering, "^1.0.0 ")
}

func uninstallsPastAFailedHook(t *tenant) {
	expectHooks := t.watchHooks()
	t.installChart(simpleChart("clinging", hook("bye", "pre-delete", clustertest.NeverStarts, "")), "")
	for range 2 {
		expect(t, t.uninstall("clinging", reconciler.Removal{}), "the pre-delete hook .* has failed.*--no-hooks")
	}
	expectHooks("bye bye")
	t.Expect("configmap/clinging", rendering, "^1.0.0 ")
	t.Check(t.uninstall("clinging", reconciler.Removal{NoHooks: true}))
	t.AwaitGone("configmap/clinging")
}

func leavesWhatHasAHooksName(t *tenant) {
	const ours = `{apiVersion: v1, kind: ConfigMap, metadata: {name: taken, annotations: {helm.sh/hook: pre-install}}}`
	t.Apply(configMap("taken", "somebody's"))
	t.publishCharts(simpleChart("pushy", ours))
	t.subscribe("pushy", "adopt: true")
	t.Await("subscription/pushy", ready, "Blocked ConfigMap foreign/taken exists, and a hook has the same name")
	t.Expect("configmap/taken", key, "somebody's")
}

func runsDeleteHooksForAPolicy(t *tenant) {
	expectHooks := t.watchHooks()
	c := simpleChart("polite", hook("bye", "pre-delete", hookImage, tidy), hook("gone", "post-delete", hookImage, tidy))
	t.installChart(c, "deletionPolicy: Delete")
	// The command and the controller both uninstall it.
	t.Check(t.uninstall("polite", reconciler.Removal{}))
	expectHooks("bye gone")

	t.installChart(c, "deletionPolicy: Delete")
	t.Delete("subscription/polite")
	t.AwaitGone("configmap/polite")
	expectHooks("bye gone bye gone")
}

// Each controller is ended as soon as it has created or deleted a hook, or recorded any progress.
func TestHooksRunOnceWheneverTheControllerIsEnded(t *testing.T) {
	t.Parallel()
	cluster, _ := clustertest.Start(t)
	tenant := &tenant{Cluster: cluster.In("crashing")}
	expectHooks := tenant.watchHooks()
	tenant.publishCharts(hookedChart("sturdy"))
	tenant.subscribe("sturdy", "")

	errEnded := errors.New("ended")
	isReady := func() bool { return strings.HasPrefix(tenant.Get("subscription/sturdy", ready), "True") }
	ends := 0
	for ; !isReady(); ends++ {
		var isEnded atomic.Bool
		seen := tenant.progressOfHooks()
		controller := cluster.StartController(reconciler.Options{},
			func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
				if isEnded.Load() {
					return nil, errEnded
				}
				response, err := server.RoundTrip(r)
				if clustertest.IsWrite(r) && tenant.progressOfHooks() != seen {
					isEnded.Store(true)
				}
				return response, err
			})
		tenant.Eventually(func() error {
			if isEnded.Load() || isReady() {
				return nil
			}
			return errors.New("the controller has got no further")
		})
		// It may say that it was cut off.
		_ = controller.Stop()
	}
	expectHooks("z-early a-late after")
	if ends < 8 {
		t.Errorf("the controller was ended only %d times", ends)
	}
}

// progressOfHooks changes with each write that a hook's run depends on.
func (t *tenant) progressOfHooks() string {
	return t.Get("jobs/", names) + t.Get("olm/secrets/", `{.items[*].metadata.annotations.chandler\.dev/hooks}`)
}
