package reconciler_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

// A saved cluster had greeter rolled back from 1.1.0, with a dependency, a group and a policy of deletion.
// It had an extension too.
type saved struct {
	backup  []byte
	history []reconciler.Revision
	ca      string
}

const authority = "olm/secrets/?chandler.dev/service-ca"

func TestRestoring(t *testing.T) {
	t.Parallel()
	old := ownController(t, "shop")
	old.Apply(group, "own", "")
	old.serve(build(t, "../examples/bundles/greeter", "../examples/bundles/phrasebook"))
	old.subscribe("greeter", "deletionPolicy: Delete")
	old.AwaitReady("greeter", "1.0.0")
	old.serve(build(t, "../examples/bundles/greeter", "../examples/bundles/phrasebook", "../examples/next"))
	old.AwaitReady("greeter", "1.1.0")
	old.Check(old.rollback("greeter"))
	old.Await("secret/greeter-service-cert", "{.type}", "tls")
	extended := newExtender(&tenant{Cluster: old.In("extended")})
	extended.offer(operator{Package: "saved", Version: "1.0.0"})
	extended.extend("saved", "", "")
	extended.AwaitExtension("saved", "1.0.0")
	rolledBack := time.Now()

	var file bytes.Buffer
	notes, err := old.commands().Backup(t.Context(), &file)
	old.Check(err)
	expect(t, notes, `^\[\]$`)
	s := saved{backup: file.Bytes(), history: old.fullHistory("greeter"), ca: old.Get(authority, "{.items[*].data}")}
	expect(t, s.ca, "tls.key")
	expect(t, reconciler.IsBackup(s.backup[:len(s.backup)/2]), "true")
	expect(t, reconciler.IsBackup([]byte(`jq 'has("chandlerBackup")' "$1"`)), "false")
	old.stopController()

	// A copy is known by being younger than its revision.
	time.Sleep(time.Until(rolledBack.Add(7 * time.Second)))

	t.Run("command", func(t *testing.T) { s.restoreByCommand(ownController(t, "default")) })
	t.Run("revisions first", func(t *testing.T) { s.restoreRevisionsFirst(ownController(t, "default")) })
	t.Run("revisions last", func(t *testing.T) { s.restoreRevisionsLast(ownController(t, "default")) })
}

func TestABackupOutlastsAnUninstallBesideIt(test *testing.T) {
	test.Parallel()
	t := ownController(test, "shop")
	t.install(operator{Package: "fleeting", Version: "1.0.0"}, "")

	// The uninstall comes after the backup has read the Subscriptions, and before it reads the revisions.
	var once sync.Once
	config := clustertest.Intercept(t.Config, func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/olm/secrets") {
			once.Do(func() { t.Check(t.uninstall("fleeting", reconciler.Removal{})) })
		}
		return server.RoundTrip(r)
	})
	commands, err := reconciler.Connect(t.Context(), config, reconciler.ClusterOptions{})
	t.Check(err)
	// Connecting must not have set the uninstall off.
	t.Expect("subscriptions/", names, "^fleeting$")

	var file bytes.Buffer
	_, err = commands.Backup(t.Context(), &file)
	t.Check(err)
	t.Expect("subscriptions/", names, "^$")
	if strings.Contains(file.String(), "fleeting") {
		t.Errorf("the backup has a part of what was uninstalled:\n%s", &file)
	}
}

func (t *tenant) fullHistory(packageName string) []reconciler.Revision {
	history, err := t.commands().History(t.Context(), t.Namespace, packageName)
	t.Check(err)
	return history
}

func (s saved) restoreByCommand(t *tenant) {
	for text, want := range map[string]string{
		string(s.backup[:len(s.backup)/2]):        "damaged or cut short",
		`{"version": 1}`:                          "it is no backup",
		`{"chandlerBackup": 2, "objects": {}}`:    "has format 2",
		`{"chandlerBackup": 1, "objects":[null]}`: "has no name",
	} {
		_, err := t.commands().PlanRestore(t.Context(), []byte(text))
		expect(t, err, want)
	}

	proposal, err := t.commands().PlanRestore(t.Context(), s.backup)
	t.Check(err)
	t.Check(proposal.Run(t.Context(), quietly))
	s.expectRestored(t)
	t.Expect("extended/deployment/saved", image, ":1.0.0$")
	t.Expect("clusterextension/saved", ready, "^True")
	t.AwaitCurrent("clustercatalog/extended", "Serving", "True")
	if t.Get(authority, "{.items[*].data}") != s.ca {
		t.Error("the service CA is another")
	}

	again, err := t.commands().PlanRestore(t.Context(), s.backup)
	t.Check(err)
	expect(t, fmt.Sprint(again.Blocked(), again.Plans[0].Changes()), "false false")

	// The revisions are this cluster's now, so a deletion counts even while the controller is away.
	t.stopController()
	t.Delete("subscription/greeter")
	t.restartController()
	t.AwaitGone("deployment/greeter")
}

func (s saved) restoreRevisionsFirst(t *tenant) {
	isSecret := func(o *unstructured.Unstructured) bool { return o.GetKind() == "Secret" }
	s.create(t, isSecret)
	stored := t.Get("olm/secrets/?chandler.dev/stores", names)

	// An install that is ready shows that the controller has seen what came before it, after a restart too.
	t.restartController()
	t.install(operator{Package: "witness", Version: "1.0.0"}, "")
	s.create(t, ofKind("Namespace"))
	t.restartController()
	t.subscribe("witness", "channel: stable")
	t.AwaitReady("witness", "1.0.0")
	t.Expect("olm/secrets/?chandler.dev/stores", names, "^"+stored+" witness")

	s.create(t, ofKind("Subscription", "CatalogSource"))
	t.Await("shop/subscription/greeter", ready, "^False Waiting revision 3 has been restored.* the OperatorGroup own")
	s.create(t, ofKind("OperatorGroup"))
	s.expectRestored(t)
}

func (s saved) restoreRevisionsLast(t *tenant) {
	s.create(t, ofKind("Namespace"))
	s.create(t, ofKind("Subscription", "CatalogSource", "OperatorGroup"))
	t.Await("shop/subscription/greeter", ready, "^False Waiting it is a copy of one that had revision 3")

	s.create(t, func(o *unstructured.Unstructured) bool { return strings.HasSuffix(o.GetName(), ".revision.2") })
	s.create(t, func(o *unstructured.Unstructured) bool { return strings.HasSuffix(o.GetName(), ".revision.3") })
	t.Await("shop/subscription/greeter", ready, "^False Waiting revision 3 has been restored.* Secret olm/greeter")
	t.Expect("shop/deployments/", names, "^$")

	s.create(t, ofKind("Secret"))
	s.expectRestored(t)
}

func ofKind(kinds ...string) func(*unstructured.Unstructured) bool {
	return func(o *unstructured.Unstructured) bool { return slices.Contains(kinds, o.GetKind()) }
}

// create restores some of the objects as another tool might: in no order, and passing over those that exist.
func (s saved) create(t *tenant, wanted func(*unstructured.Unstructured) bool) {
	var backup struct{ Objects []*unstructured.Unstructured }
	t.Check(json.Unmarshal(s.backup, &backup))
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(len(backup.Objects)) {
		if o := backup.Objects[i]; wanted(o) {
			t.Check(client.IgnoreAlreadyExists(t.Client.Create(t.Context(), o)))
		}
	}
}

func (s saved) expectRestored(t *tenant) {
	t.Namespace = "shop"
	t.AwaitReady("greeter", "1.0.0")
	t.Await("subscription/greeter", "{.status.versions.available} {.status.conditions}", "^1.1.0 .*it was rolled back")
	t.Expect("deployment/greeter", image, ":1.0.0$")
	t.Expect("subscriptions/", "{.items[*].spec.name}", "^greeter phrasebook$")
	if difference := cmp.Diff(s.history, t.fullHistory("greeter")); difference != "" {
		t.Errorf("the history (-saved +restored):\n%s", difference)
	}
}
