package change_test

// These tests drive the steps that need an API server, with no controller: change, plan,
// apply, watch and health. They are in one package so that they share one control plane.

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata")

// A fixture has a namespace of its scenario's name, and a store that holds only its own revisions.
type fixture struct {
	clustertest.Cluster
	planner change.Planner
	applier *apply.Applier

	// scope, adopt and config go into each decision.
	scope  install.Scope
	adopt  bool
	config *install.Config

	// shown is what the golden file of the scenario's name has to hold.
	shown strings.Builder
}

type scenarios map[string]func(*fixture)

func TestSteps(t *testing.T) {
	cluster, _ := clustertest.Start(t)
	connection, err := kube.Connect(cluster.Config, olmv0.Scheme())
	cluster.Check(err)

	groups := []scenarios{
		planScenarios, blockerScenarios, applyScenarios, adoptionScenarios(), watchScenarios, healthScenarios,
	}
	for _, group := range groups {
		for name, scenario := range group {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				f := newFixture(cluster.For(t).In(name), connection)
				scenario(f)
				f.checkGolden()
			})
		}
	}
}

func newFixture(cluster clustertest.Cluster, connection *kube.Connection) *fixture {
	planner := plan.Planner{
		Cluster:     connection,
		Store:       revision.NewStore(connection, func(install.Owner) {}),
		Predecessor: olmv0.OLM{Cluster: connection},
		Requests:    func() []*install.Request { return nil },
	}
	return &fixture{
		Cluster: cluster,
		planner: change.Planner{Planner: planner},
		applier: apply.New(planner),
		scope:   install.Scope{Group: "own", Targets: []string{cluster.Namespace}},
	}
}

// operator returns one that has some more manifests.
func operator(packageName, version string, manifests ...string) catalogtest.Operator {
	o := catalogtest.Operator{Package: packageName, Version: version}
	for i, manifest := range manifests {
		o = o.With(fmt.Sprintf("manifests/extra-%d.yaml", i), manifest)
	}
	return o
}

func ledger(version string, manifests ...string) catalogtest.Operator {
	return operator("ledger", version, manifests...)
}

func configMap(name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: shipped}}", name)
}

// crd defines the kind Item in a group of the fixture's own.
func (f *fixture) crd(versions ...string) string { return catalogtest.CRD(f.Namespace, versions...) }

func (f *fixture) addItem(name string) {
	f.Helper()
	// Discovery learns of a CRD a moment after it is established.
	f.Await("items."+f.Namespace+".example.com/", "{.items}", `^\[`)
	f.Apply("{apiVersion: %s.example.com/v1, kind: Item, metadata: {name: %s}}", f.Namespace, name)
}

func (f *fixture) latest(packageName string) *revision.Revision {
	return f.planner.Store.Latest(install.Owner{Namespace: f.Namespace, Package: packageName})
}

func (f *fixture) basis(packageName string) install.Basis {
	request := &install.Request{
		Owner:  install.Owner{Namespace: f.Namespace, Package: packageName},
		Object: corev1.ObjectReference{Namespace: f.Namespace, Name: packageName},
		Adopt:  f.adopt,
		Config: f.config,
	}
	return install.Basis{Request: request, Scope: f.scope, Revision: f.latest(packageName).ID()}
}

// propose prepares a decision to install some bundles together, each of which needs those before it.
func (f *fixture) propose(all ...catalogtest.Files) *change.Proposal {
	f.Helper()
	decision := &install.Decision{}
	var bundles []*catalog.Bundle
	var earlier []install.Owner
	for _, files := range all {
		read, findings := new(bundle.Reader).Read(os.DirFS(files.Write(f, f.TempDir())), "bundle")
		f.Check(findings.Err())
		b := read.Inline

		decision.Basis = f.basis(b.Package)
		decision.Changes = append(decision.Changes, install.Change{
			Basis:    decision.Basis,
			Requires: earlier,
			Choice:   resolver.Choice{Subscription: decision.Request.Name(), Bundle: b, Reason: "it was chosen"},
		})
		bundles = append(bundles, b)
		earlier = append(earlier, decision.Request.Owner)
	}
	proposal, err := f.planner.Group(f.Context(), decision, bundles)
	f.Check(err)
	return proposal
}

func (f *fixture) prepare(o catalogtest.Operator) *change.Prepared {
	f.Helper()
	return f.propose(o.Bundle()).Changes[0]
}

// record saves a change that has no blockers.
func (f *fixture) record(prepared *change.Prepared) *revision.Revision {
	f.Helper()
	f.Check(prepared.Err())
	f.Check(f.planner.Store.Save(f.Context(), prepared.Revision, prepared.Content))
	return f.latest(prepared.Package)
}

// carryOut records, applies and prunes.
func (f *fixture) carryOut(prepared *change.Prepared) *revision.Revision {
	f.Helper()
	r := f.record(prepared)
	f.apply(r, &tracker{}, false)
	f.Check(f.applier.Prune(f.Context(), r))
	return r
}

func (f *fixture) install(o catalogtest.Operator) *revision.Revision {
	f.Helper()
	return f.carryOut(f.prepare(o))
}

func (f *fixture) rollback(to *revision.Revision) (*change.Prepared, error) {
	packageName := to.Owner.Package
	return f.planner.Rollback(f.Context(), f.basis(packageName).Request, f.latest(packageName), to, "it is rolled back")
}

func (f *fixture) planUninstall(packageName string, removal plan.Removal) plan.Plan {
	f.Helper()
	p, err := f.planner.Uninstall(f.Context(), f.latest(packageName), removal)
	f.Check(err)
	return p
}

// show adds a plan to the golden file. Of one that is blocked it adds only the blockers.
func (f *fixture) show(caption string, p plan.Plan) {
	fmt.Fprintf(&f.shown, "\n# %s\n%s: %s\n", caption, p.Title(), p.Reason)
	f.showLines("  blocked: ", p.Blockers)
	if len(p.Blockers) > 0 {
		return
	}

	f.showLines("  note: ", p.Notes)
	for _, step := range p.Steps {
		fmt.Fprintf(&f.shown, "  %-9s %s\n", step.Action, step.Ref)
		f.showLines("    ! ", step.Cautions)
		f.showLines("    - ", step.Details)
		for line := range strings.Lines(step.Diff) {
			f.shown.WriteString("    | " + line)
		}
	}
	fmt.Fprintf(&f.shown, "  %s\n", plan.Totals(p.Steps))
}

func (f *fixture) showLines(prefix string, lines []string) {
	for _, line := range lines {
		f.shown.WriteString(prefix + line + "\n")
	}
}

var uid = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func (f *fixture) checkGolden() {
	if f.shown.Len() == 0 {
		return
	}
	path := "testdata/" + f.Namespace + ".golden"
	got := uid.ReplaceAllString(strings.TrimPrefix(f.shown.String(), "\n"), "UID")
	if *update {
		f.Check(os.WriteFile(path, []byte(got), 0o644))
	}

	want, err := os.ReadFile(path)
	f.Check(err)
	if diff := cmp.Diff(string(want), got); diff != "" {
		f.Errorf("%s (-want +got):\n%s\nIf the change is meant, run go test -update.", path, diff)
	}
}
