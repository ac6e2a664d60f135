//go:build corpus

package corpus

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

// A journey takes one package from its oldest version to its head, back one hop, and away.
// Its Subscription is Manual, so that the cluster can be looked at between the hops.
type journey struct {
	cluster
	pkg      *catalog.Package
	pristine clustertest.Inventory
	// seen is the cluster as the last step left it.
	seen clustertest.Inventory
	// resources are the custom resources that have to outlast it.
	resources []*unstructured.Unstructured
	// approved is the last InstallPlan, and plans are what it held.
	approved types.UID
	plans    []reconciler.Plan
	// due is the revision that those lead to, until it has been checked.
	due int64
}

// travel returns a journey's outcome. A promise that is broken on the way fails the test.
func (c cluster) travel(p *catalog.Package) string {
	j := &journey{cluster: c, pkg: p, pristine: c.inventory()}
	j.seen = j.pristine
	defer j.clear()

	first := j.installOldest()
	if first == nil {
		return noUpgrade
	}
	j.resources = j.createExamples(first)
	j.seen = j.inventory()

	outcome := reachedHead
	stuck := j.upgrade()
	if stuck != "" && len(j.resources) > 0 {
		// That is no success, but going on without them shows whether they are the cause.
		outcome = "only with custom resources, " + stuck
		j.deleteResources()
		stuck = j.upgrade()
	}
	if stuck != "" {
		return stuck
	}

	upgraded := j.installedObjects()
	j.rollBack()
	j.uninstallAndCheck()
	j.expectSameAsFresh(upgraded)
	return outcome
}

// upgrade takes every hop to the head. If the package sticks, it returns where and why.
func (j *journey) upgrade() string {
	for j.status().InstalledCSV != j.pkg.Head().Name || j.due != 0 {
		from := j.status().InstalledCSV
		if cause := j.hop(); cause != "" {
			return fmt.Sprintf("it sticks at %s: %s", from, cause)
		}
	}
	return ""
}

func (j *journey) subscription(b *catalog.Bundle) string {
	spec := fmt.Sprintf("channel: %q, startingCSV: %q, installPlanApproval: Manual", j.pkg.DefaultChannel, b.Name)
	return clustertest.Subscription(j.pkg.Name, operatorHub, spec)
}

// installOldest returns the first bundle that the cluster takes, or nil.
func (j *journey) installOldest() *catalog.Bundle {
	for _, b := range startingBundles(j.pkg) {
		j.Apply(j.subscription(b))
		cause := j.hop()
		if cause == "" {
			return b
		}
		j.Logf("%s cannot be installed: %s", b.Name, cause)
		j.clear()
	}
	return nil
}

func (j *journey) status() v1alpha1.SubscriptionStatus {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Subscription"))
	j.Check(j.Client.Get(j.Context(), client.ObjectKey{Namespace: j.Namespace, Name: j.pkg.Name}, o))

	var sub v1alpha1.Subscription
	j.Check(runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &sub))
	return sub.Status
}

// hop approves the next plan, and checks that it does what it said. If the package sticks, it returns why.
// A plan that is blocked after its approval stays approved, so a later call may find it carried out.
func (j *journey) hop() string {
	isDone := func(status v1alpha1.SubscriptionStatus) bool { return j.due != 0 && status.HealthyRevision >= j.due }
	hasNewPlan := func(status v1alpha1.SubscriptionStatus) bool {
		isPending := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.InstallPlanPending)
		isOfLaterHop := j.due != 0 && status.Revision >= j.due
		return isPending && status.InstallPlanRef.UID != j.approved && !isOfLaterHop
	}
	hasMoved := func(status v1alpha1.SubscriptionStatus) bool { return isDone(status) || hasNewPlan(status) }
	for {
		status, cause := j.awaitStatus(hasMoved)
		if cause != "" {
			return cause
		}
		if isDone(status) {
			break
		}
		waiting := must.Get(j.commands().Waiting(j.Context(), j.Namespace, j.pkg.Name))
		j.Check(waiting.Approve(j.Context()))
		j.approved = status.InstallPlanRef.UID
		j.plans = waiting.Plans
		j.due = status.Revision + 1
	}

	j.due = 0
	j.allowMigration()
	j.seen = j.expectChanges(j.seen, reconciler.Preview{Plans: j.plans})
	j.expectResources()
	return ""
}

// allowMigration takes the objects of each CRD that the plan migrated as they are now.
// The API server gives them the defaults of their new version, which raises their generation.
func (j *journey) allowMigration() {
	for _, p := range j.plans {
		for _, step := range p.Steps {
			if step.Action != "migrate" {
				continue
			}
			kind := j.Get("customresourcedefinition/"+step.Name, "{.spec.names.kind}")
			for name, state := range j.inventory() {
				if j.isResource(name) && strings.HasPrefix(name, kind+" ") {
					j.seen[name] = state
				}
			}
		}
	}
}

// awaitStatus waits for a status that is wanted, or else returns the cause in one that stays stuck.
func (j *journey) awaitStatus(isWanted func(v1alpha1.SubscriptionStatus) bool) (v1alpha1.SubscriptionStatus, string) {
	// The controller tries a blocked plan again several times in this while.
	const stuckAfter = 8 * time.Second
	var status v1alpha1.SubscriptionStatus
	var cause string
	lastMoving := time.Now()
	j.Eventually(func() error {
		status = j.status()
		cause = stuckCause(status)
		if isWanted(status) {
			cause = ""
			return nil
		}
		if cause == "" {
			lastMoving = time.Now()
		}
		if time.Since(lastMoving) > stuckAfter {
			return nil
		}
		return fmt.Errorf("it neither goes on nor says why: %+v", status)
	})
	return status, cause
}

// stuckCause returns why an install cannot go on without a person, or nothing.
func stuckCause(status v1alpha1.SubscriptionStatus) string {
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.Ready)
	if ready == nil {
		return ""
	}
	if slices.Contains([]string{"Blocked", "ResolutionFailed", "ApplyFailed", "Failed"}, ready.Reason) {
		return shorten(ready.Reason + " " + ready.Message)
	}
	isAtRest := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.Ready) && len(status.UpgradePath) == 0
	if !isAtRest {
		return ""
	}
	if held := meta.FindStatusCondition(status.Conditions, v1alpha1.UpgradeHeld); held != nil {
		return shorten("UpgradeHeld " + held.Message)
	}
	return "its status names no upgrade"
}

// rollbackObstacle matches what may forbid a rollback: objects that are stored in a newer version,
// or a dependency that has to go back first.
var rollbackObstacle = regexp.MustCompile("does not know|roll that back first")

// rollBack goes back one hop.
func (j *journey) rollBack() {
	proposal := must.Get(j.commands().PlanRollback(j.Context(), j.Namespace, j.pkg.Name, 0))
	err := proposal.Run(j.Context(), ignoreProgress)
	if proposal.Blocked() && rollbackObstacle.MatchString(err.Error()) {
		j.Logf("it cannot be rolled back: %v", err)
		return
	}
	j.Check(err)
	j.seen = j.expectChanges(j.seen, proposal.Preview)
	j.expectResources()
}

// uninstallAndCheck fails if more than CRDs and custom resources is left, or less.
func (j *journey) uninstallAndCheck() {
	j.uninstall(j.pkg.Name, reconciler.Removal{Dependencies: true})
	j.expectResources()
	j.Eventually(func() error {
		var errs []error
		for _, change := range j.pristine.Changes(j.inventory()) {
			if !strings.HasPrefix(change, createdCRD) && !j.isResource(strings.TrimPrefix(change, "create ")) {
				errs = append(errs, fmt.Errorf("after the uninstall, there is still: %s", change))
			}
		}
		return errors.Join(errs...)
	})
}

func (j *journey) expectSameAsFresh(upgraded installedObjects) {
	j.clear()
	j.Apply(j.subscription(j.pkg.Head()))
	if cause := j.hop(); cause != "" {
		j.Fatalf("the head was reached by upgrades, and a fresh install of it sticks: %s", cause)
	}
	if difference := cmp.Diff(j.installedObjects(), upgraded); difference != "" {
		j.Errorf("-fresh +upgraded:\n%s", difference)
	}
}

const createdCRD = "create CustomResourceDefinition "

// clear leaves the cluster as the journey found it.
func (j *journey) clear() {
	if j.UID("subscription/"+j.pkg.Name) != clustertest.Absent {
		j.uninstall(j.pkg.Name, reconciler.Removal{Dependencies: true})
	}
	j.resources = nil
	j.due = 0

	var definitions []string
	for _, change := range j.pristine.Changes(j.inventory()) {
		if name, ok := strings.CutPrefix(change, createdCRD); ok {
			definitions = append(definitions, "customresourcedefinition/"+name)
			j.Delete("customresourcedefinition/" + name)
		}
	}
	for _, name := range definitions {
		j.AwaitGone(name)
	}
	j.seen = j.inventory()
}
