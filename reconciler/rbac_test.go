package reconciler_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// An examiner takes the examples through their life as an account whose roles chandler rbac has printed.
type examiner struct {
	*tenant
	roles []*unstructured.Unstructured
	marks int
}

func TestRolesAreTheLeast(t *testing.T) {
	t.Parallel()
	e := &examiner{tenant: ownController(t, "shop")}
	const tenancy = "serviceAccountName: installer"
	e.Apply(group, "tenant", tenancy)
	e.serve(build(t, "../examples/bundles/greeter", "../examples/bundles/phrasebook", "../examples/next"))
	e.Await("catalogsource/catalog", ready, "^True")
	subscription := clustertest.Subscription("greeter", e.catalog, "startingCSV: greeter.v1.0.0")

	printed, err := e.commands().RBAC(t.Context(), e.declare(subscription), "installer")
	e.Check(err)
	expect(t, printed.Notes, `^\[\]$`)
	e.roles = printed.Objects

	local, err := client.Dial(e.server.Address)
	e.Check(err)
	defer local.Close()
	offline := reconciler.Offline{Catalogs: map[string]*client.Client{"catalog": local}}
	files := subscription + "\n---\n" + fmt.Sprintf(group, "tenant", tenancy)
	same, err := offline.RBAC(t.Context(), e.declare(files), "installer")
	e.Check(err)
	if kube.Hash(same) != kube.Hash(printed) {
		t.Errorf("with no cluster, the roles are %v, and not %v", same, printed)
	}

	// With none of them, the refusal names all at once.
	_, preview := e.plan(subscription)
	expect(t, preview.Plans[1].Blockers, "lacks these rights.*customresourcedefinitions.*cluster-wide.*"+
		"bind on roles.* in kube-system.*deployments.apps greeter in shop")

	e.grantAllBut(-1, -1)
	e.Check(e.liveThrough(subscription))
	for i, o := range e.roles {
		for j, rule := range kube.As[rbacv1.Role](o).Rules {
			// Each takes a whole life of the examples, so only FULL=1 tries them all.
			if os.Getenv("CHANDLER_FULL") == "" && j != 0 {
				continue
			}
			e.grantAllBut(i, j)
			if err := e.liveThrough(subscription); err == nil {
				t.Errorf("%s does not need %v", kube.RefOf(o), rule)
			}
		}
	}
}

// grantAllBut applies the roles without one rule of one of them.
func (e *examiner) grantAllBut(role, rule int) {
	for i, o := range e.roles {
		o = o.DeepCopy()
		if i == role {
			rules, _ := o.Object["rules"].([]any)
			o.Object["rules"] = slices.Delete(rules, rule, rule+1)
		}
		_, err := kube.Apply(e.Context(), e.Client, o, "test")
		e.Check(err)
	}

	// The API server learns of changes to the roles of a kind in order, so it has the others once it has this.
	e.marks++
	marker := fmt.Sprint("marker-", e.marks)
	e.grant(marker, onlyReading)
}

// liveThrough installs, upgrades and uninstalls. It returns the first refusal, and leaves nothing installed.
func (e *examiner) liveThrough(subscription string) error {
	e.Apply(subscription)
	const settled = `^(greeter.v1.1.0 True|\S* False (Blocked|ApplyFailed))`
	e.Await("subscription/greeter", "{.status.installedCSV} "+ready, settled)
	status := e.Get("subscription/greeter", ready)

	removal := reconciler.Removal{Dependencies: true}
	var refusal error
	if strings.HasPrefix(status, "True") {
		refusal = e.uninstall("greeter", removal)
	} else {
		refusal = errors.New(status)
	}
	if refusal != nil {
		expect(e, refusal, "forbidden")
		e.clear(removal)
	}
	return refusal
}

// clear removes whatever is left, with all the rules.
func (e *examiner) clear(removal reconciler.Removal) {
	if e.UID("subscription/greeter") != clustertest.Absent {
		e.Patch("subscription/greeter", `{"spec": {"paused": true}}`)
	}
	e.grantAllBut(-1, -1)
	for _, name := range []string{"greeter", "phrasebook"} {
		e.Eventually(func() error { return e.uninstallIfThere(e.Context(), name, removal) })
	}
}

func (e *examiner) uninstallIfThere(ctx context.Context, name string, removal reconciler.Removal) error {
	proposal, err := e.commands().PlanUninstall(ctx, e.Namespace, name, removal)
	if err != nil && strings.Contains(err.Error(), "has no Subscription") {
		return nil
	}
	if err != nil {
		return err
	}
	return proposal.Run(ctx, quietly)
}
