package reconciler_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

const (
	// sundays opens at a time that the clocks skip on 28 March 2027.
	sundays  = `upgrade: {windows: [{schedule: "30 2 * * SUN", duration: 1h, timeZone: Europe/Paris}]}`
	schedule = "{.status.versions.installed} {.status.nextUpgradeTime} " + ready
)

// A scheduled tenant has a controller of its own, whose clock runs on from wherever it is set.
type scheduled struct {
	*tenant
	offset *atomic.Int64
}

func (s scheduled) setClock(text string) {
	to, err := time.Parse(time.RFC3339, text)
	s.Check(err)
	s.offset.Store(int64(time.Until(to)))
}

// restartAt starts a new controller, which knows only what the cluster holds.
func (s scheduled) restartAt(text string) {
	if s.stopController != nil {
		s.stopController()
	}
	s.setClock(text)
	now := func() time.Time { return time.Now().Add(time.Duration(s.offset.Load())) }
	s.stopController = s.RunController(reconciler.Options{}.WithClock(now), nil)
}

// The scenarios take turns, since each sets the clock.
func TestScheduledUpgrades(t *testing.T) {
	t.Parallel()
	cluster, _ := clustertest.Start(t)
	cluster.ReportRollouts()
	for name, scenario := range map[string]func(scheduled){
		"windows":  upgradesOnlyInsideWindows,
		"approved": approvesAheadOfTheWindow,
		"aged":     waitsForAVersionToAge,
		"misspelt": upgradesNothingUnderAFaultyWindow,
	} {
		t.Run(name, func(t *testing.T) {
			s := scheduled{tenant: &tenant{Cluster: cluster.For(t).In(name)}, offset: &atomic.Int64{}}
			s.restartAt("2027-03-22T12:00:00Z")
			scenario(s)
			s.CheckStatuses()
		})
	}
}

func upgradesOnlyInsideWindows(s scheduled) {
	first := operator{Package: "weekly", Version: "1.0.0"}
	second := next(first, "2.0.0")
	second.Image = clustertest.StillStarting
	third := next(first, "3.0.0")
	third.Replaces = second.Version

	// A first install, and a repair, wait for no window.
	s.install(first, sundays)
	s.publish(first, second, third)
	s.Await("subscription/weekly", schedule, "^1.0.0 2027-03-28T01:30:00Z True Installed .*2027-03-28T03:30:00.02:00")
	s.Delete("deployment/weekly")
	s.Await("deployment/weekly", image, ":1.0.0")

	// Nothing but the time wakes it.
	s.restartAt("2027-03-28T01:29:55Z")
	s.Await("subscription/weekly", schedule, "^2.0.0  False Progressing")

	// The hop outlasts the window. It may finish, and the next one waits for a week that is now in summer time.
	s.setClock("2027-03-28T02:30:00Z")
	// The stand-in for rollouts would write over a status that came before its own.
	generation := s.Get("deployment/weekly", "{.metadata.generation}")
	s.Await("deployment/weekly", "{.status.observedGeneration}", "^"+generation+"$")
	s.Patch("deployment/weekly", `{"status": {"availableReplicas": 1, "conditions": [
  {"type": "Available", "status": "True"},
  {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}}`)
	s.Await("subscription/weekly", schedule, "^2.0.0 2027-04-04T00:30:00Z True Installed")

	// A controller that was away for a whole window does not make up for it.
	s.restartAt("2027-04-04T01:30:00Z")
	s.Await("subscription/weekly", schedule, "^2.0.0 2027-04-11T00:30:00Z True Installed")
	s.restartAt("2027-04-11T01:00:00Z")
	s.Await("subscription/weekly", schedule, "^3.0.0  True Installed")
	expect(s, s.history("weekly"), `^\[1.0.0 2.0.0 3.0.0\]$`)
}

func approvesAheadOfTheWindow(s scheduled) {
	library := operator{Package: "shelf", Version: "1.0.0"}
	first := operator{Package: "vetted", Version: "1.0.0", Files: needing("shelf", ">=1.0.0")}
	s.publish(library, first)
	s.subscribe("vetted", "installPlanApproval: Manual, "+sundays)
	s.Check(s.waiting("vetted").Approve(s.Context()))
	s.AwaitReady("vetted", "1.0.0")
	s.Expect("subscriptions/", "{.items[*].spec.upgrade.windows[*].duration}", "^1h 1h$")

	s.publish(library, first, next(first, "2.0.0"))
	waiting := s.waiting("vetted")
	expect(s, s.outdated(), `vetted 1.0.0 2.0.0 2.0.0 InstallPlan \S* waits for approval`)
	statuses, err := s.commands().Status(s.Context(), s.Namespace, "vetted")
	s.Check(err)
	expect(s, statuses[0].PendingInstallPlan, "^install-")
	_, preview := s.plan(clustertest.Subscription("vetted", s.catalog,
		"installPlanApproval: Manual, config: {replicas: 2}, "+sundays))
	expect(s, preview.Plans[0].Notes, "the new settings are applied to 1.0.0 in the meantime: \\d to update")

	s.Check(waiting.Approve(s.Context()))
	s.Await("subscription/vetted", schedule, "^1.0.0 2027-03-28T01:30:00Z True")

	// One approval is enough for new settings and the upgrade, although the settings go first.
	s.planAndApply(s.commands(), clustertest.Subscription("vetted", s.catalog,
		"installPlanApproval: Manual, config: {replicas: 2}, "+sundays))
	s.Await("deployment/vetted", "{.spec.replicas} "+image, "^2 .*:1.0.0$")
	s.Await("subscription/vetted", schedule, "^1.0.0 2027-03-28T01:30:00Z True")
	expect(s, s.outdated(), "vetted 1.0.0 2.0.0 2.0.0 the upgrade .* waits for its window")

	s.restartAt("2027-03-28T02:00:00Z")
	s.AwaitReady("vetted", "2.0.0")
	expect(s, s.outdated(), `^\[\]$`)
}

func waitsForAVersionToAge(s scheduled) {
	first := operator{Package: "ripe", Version: "1.0.0"}
	second := next(first, "2.0.0")
	// It could be reached in one hop, and must not keep the older version from being taken.
	third := next(second, "3.0.0")
	third.Spec = "  skips: [ripe.v1.0.0]\n"

	s.install(first, "upgrade: {minAge: 7d}")
	s.publish(first, second)
	s.Await("subscription/ripe", schedule, `^1.0.0 2027-03-29T12:0\d:\d\dZ True`)
	matures, err := time.Parse(time.RFC3339, s.Get("subscription/ripe", "{.status.nextUpgradeTime}"))
	s.Check(err)

	s.restartAt("2027-03-25T12:00:00Z")
	s.publish(first, second, third)
	s.Await("subscription/ripe", "{.status.sightings[*].time}", `^2027-03-22T\S* 2027-03-25T\S*$`)
	expect(s, s.outdated(), "ripe 1.0.0 1.0.0 3.0.0  ripe.v3.0.0 is younger than spec.upgrade.minAge until 2027-04-01")

	s.restartAt(matures.Add(-3 * time.Second).Format(time.RFC3339))
	s.Await("subscription/ripe", schedule, "^2.0.0 2027-04-01T.* True")

	s.subscribe("ripe", "upgrade: {minAge: 7d}, version: 3.0.0")
	s.AwaitReady("ripe", "3.0.0")
}

func upgradesNothingUnderAFaultyWindow(s scheduled) {
	const misspelt = `upgrade: {windows: [{schedule: "* * * * *", duration: 1h, timeZone: Paris}]}`
	first := operator{Package: "typo", Version: "1.0.0"}
	s.install(first, "")
	s.subscribe("typo", misspelt)
	s.Await("subscription/typo", clustertest.Condition("UpgradeHeld"), `windows\[0\].timeZone is "Paris"`)

	s.publish(first, next(first, "2.0.0"))
	s.Await("subscription/typo", "{.status.versions}", `^{"available":"2.0.0","installed":"1.0.0"}$`)

	text := clustertest.Subscription("typo", s.catalog, misspelt)
	expect(s, new(reconciler.Declared).Read("input.yaml", []byte(text), s.Namespace).Err(), "input.yaml:1.*timeZone")
}

func (t *tenant) outdated() []reconciler.Outdated {
	all, err := t.commands().Outdated(t.Context(), t.Namespace)
	t.Check(err)
	return all
}
