package decide_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/reconciler/internal/decide"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

const packages = `
gadget/stable 1.0.0
gadget/stable 2.0.0 replaces=1.0.0
ledger/stable 1.0.0 needs=queue
queue/stable 1.0.0
monitor/stable 1.0.0 provides=Monitor
loner/stable 1.0.0 needs=absent
local/stable 1.0.0 modes=OwnNamespace
`

// A fixture is a snapshot of one namespace, shop, and one catalog.
type fixture struct {
	*testing.T
	decide.Snapshot
}

func newFixture(t *testing.T) *fixture {
	c := must.Get(client.Dial(servertest.Serve(t, catalogtest.Parse(packages)).Address))
	defer c.Close()
	source := install.Catalog{
		Name:     resolver.Name{Namespace: kube.Namespace, Name: "main"},
		Snapshot: must.Get(c.Snapshot(t.Context())),
	}
	return &fixture{T: t, Snapshot: decide.Snapshot{
		Catalogs:  []install.Catalog{source},
		Facts:     &decide.Facts{},
		Scopes:    map[string]install.Scope{},
		Inherited: map[resolver.Name]*install.Inherited{},
		Installed: map[install.Owner]*revision.Revision{},
		Damaged:   map[install.Owner]string{},
	}}
}

func owner(packageName string) install.Owner {
	return install.Owner{Namespace: "shop", Package: packageName}
}

func (f *fixture) request(packageName string) *install.Request {
	request := &install.Request{
		Owner:    owner(packageName),
		Object:   corev1.ObjectReference{Namespace: "shop", Name: packageName},
		SpecHash: "current",
		Catalog:  f.Catalogs[0].Name,
	}
	f.Requests = append(f.Requests, request)
	return request
}

func (f *fixture) firstVersion(packageName string) *catalog.Bundle {
	return f.Catalogs[0].Bundle(packageName, packageName+".v1.0.0")
}

// install records version 1.0.0 of a package.
func (f *fixture) install(packageName string) *revision.Revision {
	r := &revision.Revision{
		Owner:  owner(packageName),
		Number: 1,
		Bundle: revision.BundleOf(f.firstVersion(packageName)),
	}
	f.Installed[r.Owner] = r
	return r
}

// decide returns the decisions by package.
func (f *fixture) decide() map[string]*install.Decision {
	byPackage := map[string]*install.Decision{}
	for _, decision := range must.Get(decide.Decide(f.Context(), &f.Snapshot)) {
		byPackage[decision.Request.Owner.Package] = decision
	}
	return byPackage
}

// expectChanges fails unless a decision is to install these bundles, in this order.
func (f *fixture) expectChanges(decision *install.Decision, want ...string) {
	f.Helper()
	if decision.Failure != nil {
		f.Fatal(decision.Failure)
	}
	var got []string
	for _, change := range decision.Changes {
		got = append(got, change.Content.Bundle.Name)
	}
	if !slices.Equal(got, want) {
		f.Fatalf("the changes for %s are %v, want %v", decision.Request.Owner, got, want)
	}
}

func TestHoldsStopAnUpgrade(t *testing.T) {
	// Each is by the words that its hold has.
	holds := map[string]func(*fixture, *install.Request, *revision.Revision){
		"paused": func(_ *fixture, request *install.Request, _ *revision.Revision) {
			request.Paused = true
		},
		"rolled back": func(_ *fixture, request *install.Request, r *revision.Revision) {
			r.HeldFor = request.SpecHash
		},
		"two groups": func(f *fixture, _ *install.Request, _ *revision.Revision) {
			f.Scopes["shop"] = install.Scope{Fault: "two groups"}
		},
		"not upgradeable (migrating)": func(f *fixture, _ *install.Request, r *revision.Revision) {
			f.Scopes["shop"] = install.Scope{NotUpgradeable: map[string]string{r.Bundle.Name: "migrating"}}
		},
		"its record is unreadable": func(f *fixture, _ *install.Request, r *revision.Revision) {
			f.Damaged[r.Owner] = "its record is unreadable"
		},
		"taken over from OLM": func(f *fixture, request *install.Request, r *revision.Revision) {
			delete(f.Installed, r.Owner)
			f.Inherited[request.Name()] = &install.Inherited{
				Installed: resolver.Installed{Namespace: "shop", Bundle: r.Light()},
			}
		},
	}
	for words, hold := range holds {
		t.Run(words, func(t *testing.T) {
			f := newFixture(t)
			request := f.request("gadget")
			r := f.install("gadget")
			f.expectChanges(f.decide()["gadget"], "gadget.v2.0.0")

			hold(f, request, r)
			held := f.decide()["gadget"]
			f.expectChanges(held)
			if !strings.Contains(held.Hold, words) {
				t.Errorf("the hold is %q", held.Hold)
			}
		})
	}
}

func TestANewSpecEndsTheHoldOfARollback(t *testing.T) {
	f := newFixture(t)
	f.request("gadget")
	f.install("gadget").HeldFor = "earlier"
	f.expectChanges(f.decide()["gadget"], "gadget.v2.0.0")
}

func TestAFailedBundleIsNotTriedAgain(t *testing.T) {
	f := newFixture(t)
	f.request("gadget")
	f.install("gadget").Avoid = []string{"gadget.v2.0.0"}
	f.expectChanges(f.decide()["gadget"])
}

func TestADependencyComesFirstInItsGroup(t *testing.T) {
	f := newFixture(t)
	request := f.request("ledger")
	decision := f.decide()["ledger"]
	f.expectChanges(decision, "queue.v1.0.0", "ledger.v1.0.0")

	dependency := decision.Changes[0]
	own := decision.Changes[1]
	if dependency.Request != nil || own.Request != request {
		t.Errorf("the changes have the requests %v and %v", dependency.Request, own.Request)
	}
	if !slices.Equal(own.Requires, []install.Owner{owner("queue")}) {
		t.Errorf("ledger requires %v", own.Requires)
	}
}

func TestALostDependencyIsBroughtBack(t *testing.T) {
	f := newFixture(t)
	f.request("ledger")
	f.install("ledger")
	f.expectChanges(f.decide()["ledger"], "queue.v1.0.0")
}

func TestALostRecordDoesNotDisturbDependents(t *testing.T) {
	f := newFixture(t)
	f.request("ledger")
	f.install("ledger")
	f.request("queue").Reported.Bundle = "queue.v1.0.0"
	f.Damaged[owner("queue")] = "its record is lost"

	decisions := f.decide()
	f.expectChanges(decisions["queue"])
	f.expectChanges(decisions["ledger"])
}

func TestAScopeRulesOutInstallModes(t *testing.T) {
	f := newFixture(t)
	f.request("local")
	f.Scopes["shop"] = install.Scope{Group: "own", Targets: []string{"shop"}}
	f.expectChanges(f.decide()["local"], "local.v1.0.0")

	f.Scopes["shop"] = install.Scope{Group: "global"}
	if decision := f.decide()["local"]; decision.Failure == nil {
		t.Errorf("%s was chosen to watch all namespaces", decision.Choice.Bundle.Name)
	}
}

func TestACatalogThatIsAway(t *testing.T) {
	f := newFixture(t)
	f.request("gadget")
	f.Catalogs[0].Err = errors.New("refused")
	stale := f.decide()["gadget"]
	f.expectChanges(stale, "gadget.v2.0.0")
	if stale.Catalog != (install.CatalogHealth{Name: f.Catalogs[0].Name, Error: "refused", Stale: true}) {
		t.Errorf("with an earlier snapshot, the catalog is %+v", stale.Catalog)
	}

	f.Catalogs[0].Snapshot = nil
	f.Catalogs[0].Err = install.ErrNotRead
	unread := f.decide()["gadget"]
	if unread.Failure == nil || unread.Failure.Cause != resolver.CatalogUnavailable {
		t.Errorf("with no snapshot, the failure is %v", unread.Failure)
	}
	if !unread.Catalog.Starting || unread.Catalog.Stale {
		t.Errorf("with no snapshot, the catalog is %+v", unread.Catalog)
	}
}

func TestSkippedKindsAreNewOnceServed(t *testing.T) {
	kind := func(name string) schema.GroupVersionKind { return schema.GroupVersionKind(catalogtest.API(name)) }
	f := newFixture(t)
	f.request("queue")
	f.install("queue").Skipped = []schema.GroupVersionKind{kind("Monitor"), kind("Route"), kind("Unserved")}
	f.install("monitor")
	f.Facts.APIs = []catalog.GVK{catalogtest.API("Route")}

	got := f.decide()["queue"].Cluster.NewKinds
	if !slices.Equal(got, []schema.GroupVersionKind{kind("Monitor"), kind("Route")}) {
		t.Errorf("the new kinds are %v", got)
	}
}

// mixedFixture has an upgrade, a group, a failure and an install that is up to date.
func mixedFixture(t *testing.T) *fixture {
	f := newFixture(t)
	for _, packageName := range []string{"gadget", "ledger", "loner", "monitor"} {
		f.request(packageName)
	}
	f.install("gadget")
	f.install("monitor")
	return f
}

// expectSame compares as the loop does, which wakes an install for any difference.
func (f *fixture) expectSame(before, after map[string]*install.Decision) {
	f.Helper()
	for packageName, decision := range before {
		if !reflect.DeepEqual(decision, after[packageName]) {
			f.Fatalf("the decision for %s went from\n%+v to\n%+v", packageName, decision, after[packageName])
		}
	}
}

func TestEqualSnapshotsGiveEqualDecisions(t *testing.T) {
	first := mixedFixture(t).decide()
	f := mixedFixture(t)
	// Each round meets the snapshot's maps in another order.
	for range 20 {
		slices.Reverse(f.Requests)
		f.expectSame(first, f.decide())
	}
}

func TestAnUnrelatedRequestChangesNoOtherDecision(t *testing.T) {
	f := mixedFixture(t)
	before := f.decide()

	f.request("local")
	f.request("misspelt")
	f.expectSame(before, f.decide())

	f.install("local")
	f.expectSame(before, f.decide())
}
