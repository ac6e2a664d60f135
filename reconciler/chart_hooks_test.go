package reconciler_test

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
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
		"reverted": abandonsAChangeThatIsReverted,
		"returned": takesADetachedChartBackAsItIs,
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
	history := t.fullHistory("fragile")
	expect(t, history[0].FailedHook, "^$")
	expect(t, history[1].FailedHook, "^the pre-upgrade hook Job failing/migrate has failed")

	t.subscribe("fragile", "channel: stable")
	expectHooks("migrate migrate")
	t.subscribe("fragile", "chart: {values: {image: "+hookImage+"}}")
	t.AwaitReady("fragile", "2.0.0")
	expectHooks("migrate migrate migrate")
}

func rollsBackAFailedHook(t *tenant) {
	t.FinishJobs()
	first := simpleChart("cautious", failsIfAsked("post-upgrade"))
	t.installChart(first, "onFailure: Rollback")
	t.subscribe("cautious", "onFailure: Rollback, chart: {values: {fail: true}}")
	const healthy = "{.status.healthyRevision} {.status.installedCSV} " + ready
	t.Await("subscription/cautious", healthy, "^3 cautious.v1.0.0 True")

	t.publishCharts(first, first.At("2.0.0"), first.At("3.0.0"))
	// Were the new spec seen before the new catalog, its values would fail at the old version.
	t.Await("subscription/cautious", "{.status.versions.available}", "^3.0.0$")
	t.subscribe("cautious", "onFailure: Rollback, version: 3.0.0, chart: {values: {fail: true}}")
	// UpgradeHeld says so only for a moment, since the values then fail at the old version too.
	t.Await("subscription/cautious", "{.status.rollbacks.avoid}", "cautious.v3.0.0")
	if history := t.history("cautious"); slices.Contains(history, "2.0.0") {
		t.Errorf("it went through %v", history)
	}
}

// failsIfAsked is a hook that fails if the values say so.
func failsIfAsked(phase string) string {
	return hook("check", phase, "{{ if .Values.fail }}"+clustertest.NeverStarts+"{{ else }}"+hookImage+"{{ end }}", "")
}

func abandonsAChangeThatIsReverted(t *tenant) {
	expectHooks := t.watchHooks()
	first := simpleChart("fickle", randomSecret, failsIfAsked("pre-upgrade,pre-rollback"))
	t.publishCharts(first, first.At("2.0.0"))
	t.subscribe("fickle", "version: 1.0.0")
	t.AwaitReady("fickle", "1.0.0")
	password := t.Get("secret/random", key)

	for _, version := range []string{"2.0.0", "1.0.0"} {
		t.subscribe("fickle", "chart: {values: {fail: true}}, version: "+version)
		t.Await("subscription/fickle", ready, "^False Failed")
		t.subscribe("fickle", "version: 1.0.0")
		t.AwaitReady("fickle", "1.0.0")
	}
	expectHooks("check check")
	t.Expect("secret/random", key, "^"+regexp.QuoteMeta(password)+"$")
}

func takesADetachedChartBackAsItIs(t *tenant) {
	expectHooks := t.watchHooks()
	t.installChart(simpleChart("settled", randomSecret, hook("first", "pre-install", hookImage, tidy)), "")
	password := t.Get("secret/random", key)

	// This is how it is left once it has been detached, and Chandler removed.
	t.Delete("subscription/settled")
	for _, name := range []string{"secret/random", "configmap/settled"} {
		t.Patch(name, `{"metadata": {"annotations": {"chandler.dev/detached": "settled.v1.0.0"}}}`)
	}
	store := revision.NewStore(t.Client, func(install.Owner) {})
	t.Check(store.Load(t.Context()))
	t.Check(store.Forget(t.Context(), install.Owner{Namespace: t.Namespace, Package: "settled"}))

	t.subscribe("settled", "")
	t.AwaitReady("settled", "1.0.0")
	expectHooks("first")
	t.Expect("secret/random", key, "^"+regexp.QuoteMeta(password)+"$")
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
