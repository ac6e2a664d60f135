package reconciler_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

const (
	guard        = "validatingadmissionpolicy/" + olmv0.GuardName
	detachedMark = `{.metadata.annotations.chandler\.dev/detached}`
	ownerKinds   = "{.metadata.ownerReferences[*].kind}"
)

// ownController returns a tenant that has a whole cluster, and its controller, to itself.
func ownController(t *testing.T, namespace string) *tenant {
	cluster, _ := clustertest.Start(t)
	cluster.ReportRollouts()
	cluster.AnswerWebhooks()
	return &tenant{Cluster: cluster.In(namespace), stopController: cluster.RunController(plainHTTP, nil)}
}

func (t *tenant) restartController() {
	t.stopController()
	t.stopController = t.RunController(plainHTTP, nil)
}

// awaitGuarded waits until the API server refuses to delete just these of Chandler's own objects.
func (t *tenant) awaitGuarded(want string) {
	t.Helper()
	const crdVersion = "apiextensions.k8s.io/v1"
	candidates := []*unstructured.Unstructured{
		kube.Ref{APIVersion: crdVersion, Kind: kube.CRD, Name: "clusterserviceversions.operators.coreos.com"}.Object(),
		kube.Ref{APIVersion: "v1", Kind: "Namespace", Name: "olm"}.Object(),
		kube.Ref{APIVersion: "v1", Kind: "Namespace", Name: "operators"}.Object(),
	}
	t.Eventually(func() error {
		var refused []string
		for _, o := range candidates {
			if olmv0.IsGuarded(t.Client.Delete(t.Context(), o, client.DryRunAll)) {
				refused = append(refused, strings.TrimSuffix(o.GetName(), ".operators.coreos.com"))
			}
		}
		if got := strings.Join(refused, " "); got != want {
			return fmt.Errorf("the guard has %q, want %q", got, want)
		}
		return nil
	})
}

func TestDetaching(t *testing.T) {
	t.Parallel()
	tenant := ownController(t, "operators")
	base := operator{Package: "base", Version: "1.0.0"}
	first := operator{Package: "free", Version: "1.0.0", Files: needing("base", ">=1.0.0")}
	tenant.publish(base, first)
	tenant.subscribe("free", "deletionPolicy: Delete")
	tenant.AwaitReady("free", "1.0.0")
	tenant.awaitGuarded("clusterserviceversions olm operators")
	const identity = "{.metadata.uid} {.spec.template}"
	before := tenant.Get("deployment/free", identity)

	// A dependency that is detached still counts, and gets no new Subscription.
	detachment, err := tenant.commands().PlanDetach(t.Context(), "operators", "base")
	tenant.Check(err)
	tenant.Check(detachment.Run(t.Context(), quietly))
	tenant.Expect("deployment/base", detachedMark+ownerKinds, "^base.v1.0.0$")
	tenant.Patch("deployment/base", `{"spec": {"replicas": 3}}`)
	tenant.restartController()
	tenant.subscribe("free", "deletionPolicy: Delete, channel: stable")
	tenant.AwaitReady("free", "1.0.0")
	tenant.Expect("subscriptions/", names, "^free$")

	// Any new Subscription takes it back.
	tenant.subscribe("base", "")
	tenant.AwaitReady("base", "1.0.0")
	tenant.Await("deployment/base", detachedMark+ownerKinds, "^ClusterServiceVersion$")
	tenant.Expect("clusterserviceversion/base.v1.0.0", "{.metadata.finalizers}", "^$")

	tenant.Patch("subscription/free", `{"metadata": {"labels": {"team": "ours"}}}`)
	detachment, err = tenant.commands().PlanDetachAll(t.Context())
	tenant.Check(err)
	tenant.Check(detachment.Run(t.Context(), quietly))
	tenant.Expect("subscriptions/", names, "^$")
	expect(t, detachment.Subscriptions[1].Spec.StartingCSV, "^free.v1.0.0$")
	again, err := tenant.commands().PlanDetachAll(t.Context())
	tenant.Check(err)
	if difference := cmp.Diff(detachment.Subscriptions, again.Subscriptions, cmpopts.EquateEmpty()); difference != "" {
		t.Errorf("a second detach gives other Subscriptions:\n%s", difference)
	}
	expect(t, again.Subscriptions[1].Labels["team"], "^ours$")
	tenant.awaitGuarded("operators")

	// This is what removing Chandler and installing it again comes to.
	tenant.stopController()
	for name := range strings.FieldsSeq(tenant.Get("olm/secrets/?chandler.dev/stores", names)) {
		tenant.Delete("olm/secret/" + name)
	}
	for _, name := range []string{"base", "free"} {
		tenant.Patch("clusterserviceversion/"+name+".v1.0.0", `{"metadata": {"finalizers": null}}`)
		tenant.Delete("clusterserviceversion/" + name + ".v1.0.0")
	}
	second := next(first, "2.0.0")
	tenant.publish(base, first, second)
	tenant.restartController()

	tenant.subscribe("free", "")
	tenant.Await("subscription/free", ready, "^False Blocked operators/free was left running as free.v1.0.0; [^;]*$")
	tenant.subscribe("free", "startingCSV: free.v1.0.0, version: 1.0.0")
	tenant.AwaitReady("free", "1.0.0")
	tenant.Expect("deployment/free", detachedMark+ownerKinds, "^ClusterServiceVersion$")
	if after := tenant.Get("deployment/free", identity); after != before {
		t.Errorf("the Deployment went from %s to %s", before, after)
	}

	tenant.Check(tenant.uninstall("free", reconciler.Removal{Dependencies: true}))
	tenant.AwaitGone(guard)
}

func TestRemovingTheCRDUninstallsNothing(t *testing.T) {
	t.Parallel()
	tenant := ownController(t, "shop")
	staying := operator{Package: "staying", Version: "1.0.0"}
	tenant.install(staying, "deletionPolicy: Delete")
	tenant.awaitGuarded("clusterserviceversions olm")
	tenant.Delete(guard)
	tenant.awaitGuarded("")

	before := tenant.UID("deployment/staying")
	// Times of creation have only whole seconds.
	time.Sleep(time.Second)
	tenant.Delete("customresourcedefinition/subscriptions.operators.coreos.com")
	tenant.AwaitGone("customresourcedefinition/subscriptions.operators.coreos.com")
	var crds strings.Builder
	tenant.Check(reconciler.WriteManifests(&crds, reconciler.Installation{}))
	tenant.Apply(crds.String())

	tenant.Eventually(func() error {
		if tenant.Get("subscriptions/", names) == clustertest.Absent {
			return errors.New("the CRD is not served yet")
		}
		return nil
	})

	// An install that is ready shows that the new controller has looked at what was there before it.
	tenant.restartController()
	witness := operator{Package: "witness", Version: "1.0.0"}
	tenant.publish(staying, witness)
	tenant.subscribe("witness", "")
	tenant.AwaitReady("witness", "1.0.0")
	tenant.subscribe("staying", "deletionPolicy: Delete")
	tenant.AwaitReady("staying", "1.0.0")
	tenant.Expect("deployment/staying", "{.metadata.uid}", "^"+before+"$")

	// The deletion of a Subscription that came after the CRD counts again.
	tenant.Delete("subscription/staying")
	tenant.AwaitGone("deployment/staying")
}

func TestDetachingKeepsTheGuardForALaterInstall(t *testing.T) {
	t.Parallel()
	tenant := ownController(t, "late")
	early := operator{Package: "early", Version: "1.0.0"}
	tenant.install(early, "")
	detachment, err := tenant.commands().PlanDetach(t.Context(), "late", "early")
	tenant.Check(err)

	tenant.publish(early, operator{Package: "late", Version: "1.0.0"})
	tenant.subscribe("late", "")
	tenant.AwaitReady("late", "1.0.0")
	tenant.Check(detachment.Run(t.Context(), quietly))
	tenant.Expect(guard, "{.spec.matchConstraints.resourceRules[*].resources}", "customresourcedefinitions")
}

func TestTheDeletionPolicyIsRecordedWhileAnUpgradeFails(t *testing.T) {
	t.Parallel()
	cluster, _ := clustertest.Start(t)
	cluster.ReportRollouts()
	var isFailing atomic.Bool
	cluster.StartController(reconciler.Options{}, func(r *http.Request, api http.RoundTripper) (*http.Response, error) {
		if isFailing.Load() && r.URL.Query().Has("dryRun") {
			return nil, errors.New("a webhook is down")
		}
		return api.RoundTrip(r)
	})

	tenant := &tenant{Cluster: cluster.In("shop")}
	first := operator{Package: "spared", Version: "1.0.0"}
	tenant.install(first, "deletionPolicy: Delete")
	isFailing.Store(true)
	tenant.publish(first, next(first, "2.0.0"))
	tenant.Await("subscription/spared", "{.status.conditions[*].message}", "a webhook is down")

	tenant.subscribe("spared", "deletionPolicy: Orphan")
	tenant.Await("subscription/spared", "{.status.revision}", "^2$")
	expect(t, tenant.fullHistory("spared")[1], "the deletion policy changed")
}

func TestDetachingOutlastsALateWatch(test *testing.T) {
	test.Parallel()
	cluster, _ := clustertest.Start(test)
	cluster.ReportRollouts()
	t := &tenant{Cluster: cluster.In("late")}

	// The controller hears of no Secret while this is locked, and so learns of the deletion first.
	var news sync.RWMutex
	var askedOfNext atomic.Bool
	cluster.StartController(plainHTTP, func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		response, err := server.RoundTrip(r)
		if err == nil && strings.HasSuffix(r.URL.Path, "/secrets") && r.URL.Query().Has("watch") {
			response.Body = heldBack{response.Body, &news}
		}
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "."+revision.RoleRecord+".2") {
			askedOfNext.Store(true)
		}
		return response, err
	})
	t.install(operator{Package: "stayer", Version: "1.0.0"}, "deletionPolicy: Delete")
	uid := t.UID("deployment/stayer")

	news.Lock()
	defer news.Unlock()
	proposal, err := t.commands().PlanDetach(t.Context(), t.Namespace, "stayer")
	t.Check(err)
	t.Check(proposal.Run(t.Context(), quietly))
	t.Eventually(func() error {
		if !askedOfNext.Load() {
			return errors.New("the controller has not looked for a later revision")
		}
		return nil
	})
	// An uninstall would follow at once.
	time.Sleep(time.Second)
	expect(t, t.UID("deployment/stayer"), uid)
}

// A heldBack response gives nothing of what has come while its lock is held.
type heldBack struct {
	io.ReadCloser
	lock *sync.RWMutex
}

func (h heldBack) Read(buffer []byte) (int, error) {
	n, err := h.ReadCloser.Read(buffer)
	h.lock.RLock()
	defer h.lock.RUnlock()
	return n, err
}
