package reconciler_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

var seedsFlag = flag.String("seeds", "", "the seeds of TestChaos, as in 7 or 1-20,35")

const (
	defaultSeeds = 4
	// fullSeeds is for CHANDLER_FULL=1.
	fullSeeds = 200
	// runsAtOnce is how many runs share the controller. Each also suffers the kills of the others.
	runsAtOnce = 4
)

// A stage is one thing that a user does. It returns once its outcome is there.
type stage struct {
	name string
	// revisions is about how many revisions it makes or removes, so that faults can be spread over all of it.
	revisions int
	run       func(*chaosRun)
}

var stages = []stage{
	{"install", 2, (*chaosRun).installWithADependency},
	{"upgrade", 3, (*chaosRun).upgradeTwoHops},
	{"manual upgrade", 1, (*chaosRun).upgradeWithApproval},
	{"rollback command", 1, (*chaosRun).rollBackByCommand},
	{"failed upgrade", 3, (*chaosRun).upgradeToAFailure},
	{"deletion policy", 1, (*chaosRun).uninstallByPolicy},
	{"uninstall command", 1, (*chaosRun).uninstallByCommand},
}

// TestChaos takes a package through its whole life, once undisturbed and then once for each seed. The
// seed says which of its requests fail, are delayed, or are the controller's last. After every stage,
// each run must have reached the same state as the undisturbed one.
func TestChaos(t *testing.T) {
	t.Parallel()
	seeds := chosenSeeds(t)
	cluster, _ := clustertest.Start(t)
	cluster.ReportRollouts()
	supervisor := supervise(cluster, seeds[0])

	var want []snapshot
	if !t.Run("undisturbed", func(t *testing.T) { want = runUndisturbed(cluster.For(t), supervisor) }) {
		return
	}

	// t.Parallel would run only as many at once as there are cores, and a run mostly waits.
	queue := make(chan uint64, len(seeds))
	for _, seed := range seeds {
		queue <- seed
	}
	close(queue)

	var runs atomic.Int64
	var workers sync.WaitGroup
	for range runsAtOnce {
		workers.Go(func() {
			for seed := range queue {
				t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
					runs.Add(1)
					runDisturbed(cluster.For(t), supervisor, seed, want)
				})
			}
		})
	}
	workers.Wait()

	injected := supervisor.injected()
	t.Logf("faults injected: %v", injected)

	// A seed or two may happen to lack a kind of fault.
	if runs.Load() < defaultSeeds {
		return
	}
	for _, fault := range []fault{delay, failBefore, failAfter, killBefore, killAfter} {
		if injected[fault] == 0 {
			t.Errorf("the fault %q never happened", fault)
		}
	}
}

func chosenSeeds(t *testing.T) []uint64 {
	ranges := *seedsFlag
	if ranges == "" {
		ranges = fmt.Sprint("1-", defaultSeeds)
		if os.Getenv("CHANDLER_FULL") != "" {
			ranges = fmt.Sprint("1-", fullSeeds)
		}
	}

	var seeds []uint64
	for text := range strings.SplitSeq(ranges, ",") {
		bounds := strings.Split(text, "-")
		first, errFirst := strconv.ParseUint(bounds[0], 10, 16)
		last, errLast := strconv.ParseUint(bounds[len(bounds)-1], 10, 16)
		if errFirst != nil || errLast != nil || first == 0 || first > last {
			t.Fatalf("-seeds: %q is not a number from 1 to 65535, or a range of them", text)
		}
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	slices.Sort(seeds)
	return slices.Compact(seeds)
}

// runUndisturbed returns the state after each stage.
func runUndisturbed(cluster clustertest.Cluster, supervisor *supervisor) []snapshot {
	run := newChaosRun(cluster, supervisor, 0)
	var snapshots []snapshot
	for _, stage := range stages {
		stage.run(run)
		snapshots = append(snapshots, run.settledSnapshot())
	}
	return snapshots
}

func runDisturbed(cluster clustertest.Cluster, supervisor *supervisor, seed uint64, want []snapshot) {
	run := newChaosRun(cluster, supervisor, seed)
	faults := planFaults(seed)
	defer func() {
		supervisor.setFaults(run.id, nil)
		if run.Failed() {
			run.Logf("its faults were:\n%s", strings.Join(supervisor.faultsOf(run.id), "\n"))
			run.Logf("to repeat it: go test ./reconciler -run Chaos -seeds=%d", seed)
		}
	}()

	for i, stage := range stages {
		run.Logf("seed %d: %s", seed, stage.name)
		supervisor.setFaults(run.id, faults[i])
		stage.run(run)
		run.awaitSnapshot(want[i])
	}
}

// A chaosRun has two packages, an application and the library that it needs.
type chaosRun struct {
	*tenant
	// id is the namespace, and a part of every name that is the run's outside it.
	id       string
	app, lib string
	// disturbed is the configuration for the commands that change the cluster.
	disturbed *rest.Config
	images    func(deployment string) []string
	published []operator
	// lastSeen holds the run's objects as they were after the last stage.
	lastSeen []objectState
}

func newChaosRun(cluster clustertest.Cluster, supervisor *supervisor, seed uint64) *chaosRun {
	id := fmt.Sprintf("seed%05d", seed)
	r := &chaosRun{
		tenant:    &tenant{Cluster: cluster.In(id)},
		id:        id,
		app:       "app-" + id,
		lib:       "lib-" + id,
		disturbed: clustertest.Intercept(cluster.Config, supervisor.commandInterceptor(id)),
	}
	r.images = r.WatchImages()

	// What stayed would slow the API server and the controller down for the later runs.
	r.Cleanup(func() {
		r.Delete("catalogsource/catalog")
		r.Delete("customresourcedefinition/" + itemsOf(r.app))
		r.Delete("customresourcedefinition/" + itemsOf(r.lib))
	})
	return r
}

// itemsOf names the CRD of a package.
func itemsOf(packageName string) string { return "items." + packageName + ".example.com" }

// release returns a major version of a package. Each changes one ConfigMap, and has another that the next prunes.
func release(packageName string, major int) operator {
	o := operator{Package: packageName, Version: fmt.Sprint(major, ".0.0")}
	versions := []string{"v1"}
	if major > 1 {
		o.Replaces = fmt.Sprint(major-1, ".0.0")
		// v1 is still the one that is stored, or a rollback would be refused.
		versions = []string{"v2", "v1"}
	}
	o.Files = shipping(
		crd(packageName, versions...),
		configMap(packageName+"-settings", o.Version),
		configMap(fmt.Sprint(packageName, "-only-in-", major), ""),
	)
	return o
}

// appRelease needs the library, from its second version on at the library's second version.
func (r *chaosRun) appRelease(major int) operator {
	const path = "metadata/dependencies.yaml"
	dependency := needing(r.lib, fmt.Sprintf(">=%d.0.0", min(major, 2)))
	return release(r.app, major).With(path, dependency[path])
}

func (r *chaosRun) publishAlso(operators ...operator) {
	r.published = append(r.published, operators...)
	r.publish(r.published...)
}

func (r *chaosRun) subscribeToApp(approval string) {
	r.subscribe(r.app, "onFailure: Rollback, deletionPolicy: Delete, installPlanApproval: "+approval)
}

// awaitApp waits until the application has run these versions, with a
// revision for each, is ready at the last, and has pruned the others.
func (r *chaosRun) awaitApp(versions ...string) {
	r.Helper()
	last := versions[len(versions)-1]
	r.awaitImages(r.images, r.app, versions...)
	r.Await("subscription/"+r.app, "{.status.healthyRevision}", fmt.Sprintf("^%d$", len(versions)))
	r.AwaitReady(r.app, last)
	r.Await("configmaps/", names, `^app\S+-only-in-\d app\S+-settings lib\S+-only-in-\d lib\S+-settings$`)
	r.Await("clusterserviceversions/", names+" "+phases, "^"+r.app+".v"+last+` lib\S+ Succeeded Succeeded$`)
	r.Await("installplans/", phases, "^(Complete ?)+$")
	r.Await("subscriptions/", `{.items[*].status.conditions[?(@.type=="Ready")].status}`, "^True True$")
}

func (r *chaosRun) installWithADependency() {
	r.publishAlso(r.appRelease(1), release(r.lib, 1))
	r.subscribeToApp("Automatic")
	r.awaitApp("1.0.0")

	for _, packageName := range []string{r.app, r.lib} {
		r.Apply("{apiVersion: %s.example.com/v1, kind: Item, metadata: {name: %[1]s}, colour: red}", packageName)
	}
}

func (r *chaosRun) upgradeTwoHops() {
	r.publishAlso(r.appRelease(2), r.appRelease(3), release(r.lib, 2))
	r.awaitApp("1.0.0", "2.0.0", "3.0.0")
	r.awaitImages(r.images, r.lib, "1.0.0", "2.0.0")
}

func (r *chaosRun) upgradeWithApproval() {
	r.subscribeToApp("Manual")
	r.AwaitReady(r.app, "3.0.0")
	r.publishAlso(r.appRelease(4))

	waiting := r.waiting(r.app)
	r.Expect("deployment/"+r.app, image, ":3.0.0$")
	r.Check(waiting.Approve(r.Context()))
	r.awaitApp("1.0.0", "2.0.0", "3.0.0", "4.0.0")
}

func (r *chaosRun) rollBackByCommand() {
	rolledBack := func() bool { return len(r.history(r.app)) > 4 }
	r.retryCommand(rolledBack, func(ctx context.Context, commands *reconciler.Cluster) (*reconciler.Proposal, error) {
		return commands.PlanRollback(ctx, r.id, r.app, 3)
	})
	r.awaitApp("1.0.0", "2.0.0", "3.0.0", "4.0.0", "3.0.0")
}

// The new spec ends the hold, so the application returns to 4.0.0 on its way to the version that fails.
func (r *chaosRun) upgradeToAFailure() {
	broken := r.appRelease(5)
	broken.Image = clustertest.NeverStarts
	r.publishAlso(broken)
	r.subscribeToApp("Automatic")

	r.awaitApp("1.0.0", "2.0.0", "3.0.0", "4.0.0", "3.0.0", "4.0.0", clustertest.NeverStarts, "4.0.0")
	expect(r, r.history(r.app), `^\[1.0.0 2.0.0 3.0.0 4.0.0 3.0.0 4.0.0 5.0.0 4.0.0\]$`)
}

func (r *chaosRun) uninstallByPolicy() {
	r.Delete("subscription/" + r.app)
	r.Eventually(func() error {
		if r.isRecorded(r.app) {
			return errors.New("the application's revisions are still there")
		}
		return nil
	})
	r.Await("deployments/", names, "^"+r.lib+"$")
}

func (r *chaosRun) uninstallByCommand() {
	uninstalled := func() bool { return !r.isRecorded(r.lib) }
	r.retryCommand(uninstalled, func(ctx context.Context, commands *reconciler.Cluster) (*reconciler.Proposal, error) {
		return commands.PlanUninstall(ctx, r.id, r.lib, reconciler.Removal{})
	})

	r.Await("deployments/", names, "^$")
	r.Await("subscriptions/", names, "^$")
	for _, packageName := range []string{r.app, r.lib} {
		r.Expect(itemsOf(packageName)+"/"+packageName, "{.colour}", "^red$")
	}
}

func (r *chaosRun) isRecorded(packageName string) bool {
	return strings.Contains(r.Get("olm/secrets/?chandler.dev/stores=revision", names), packageName)
}

type planFunc func(context.Context, *reconciler.Cluster) (*reconciler.Proposal, error)

// retryCommand does what a person would do with a command that
// fails: look whether it took effect, and if not, run it again.
func (r *chaosRun) retryCommand(tookEffect func() bool, plan planFunc) {
	r.Helper()
	r.Eventually(func() error {
		err := r.runCommand(plan)
		if err != nil && !tookEffect() {
			return err
		}
		return nil
	})
}

func (r *chaosRun) runCommand(plan planFunc) error {
	ctx, cancel := context.WithTimeout(r.Context(), clustertest.Patience)
	defer cancel()

	commands, err := reconciler.Connect(ctx, r.disturbed, reconciler.ClusterOptions{})
	if err != nil {
		return err
	}
	proposal, err := plan(ctx, commands)
	if err != nil {
		return err
	}
	return proposal.Run(ctx, quietly)
}
