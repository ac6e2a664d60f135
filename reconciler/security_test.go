package reconciler_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/reconciler"
)

// password is in every credential of these tests. Its length lets it be found at the start of any base64 too.
const password = "correcthorse"

// TestSecurity has a tenant try to break each promise that docs/security.md makes of the controller.
func TestSecurity(t *testing.T) {
	t.Parallel()
	log := must.Get(os.Create(filepath.Join(t.TempDir(), "log")))
	t.Cleanup(func() { log.Close() })
	options := reconciler.Options{
		Registry: reconciler.Registry{PlainHTTP: true},
		Proxy:    map[string]string{"HTTPS_PROXY": "http://user:" + password + "@proxy.example"},
		Log:      slog.New(slog.NewTextHandler(log, nil)),
	}
	scenarios(t, options, map[string]func(*tenant){
		"ungrouped": holdsOnceTheAccountIsGone,
		"feigned":   holdsAFeignedTakeover,
		"late":      confinesAnEarlierInstall,
		"adopting":  adoptsAsTheAccount,
		"pruning":   prunesAsTheAccount,
		"doomed":    removesOnlyWhatItAppliedWithTheNamespace,
		"hooked":    sweepsNoForeignHookWithTheNamespace,
		"viewer":    addsOnlyReadingToTheBuiltInRoles,
		"forger":    believesRevisionsOverLabels,
		"alias":     signsOnlyAServicesOwnNames,
		"discreet":  func(t *tenant) { repeatsNoCredential(t, log.Name()) },
	})
}

func addsOnlyReadingToTheBuiltInRoles(t *tenant) {
	var manifests strings.Builder
	t.Check(reconciler.WriteManifests(&manifests, reconciler.Installation{Image: "registry.example/chandler"}))
	for document := range strings.SplitSeq(manifests.String(), "---\n") {
		if strings.Contains(document, "\nkind: ClusterRole") {
			t.Apply(document)
		}
	}
	// No controller aggregates roles here, so each part is bound by itself.
	for _, builtIn := range []string{"view", "edit", "admin"} {
		const parts = "clusterroles/?!kubernetes.io/bootstrapping,!chandler.dev/package," +
			"rbac.authorization.k8s.io/aggregate-to-"
		for role := range strings.FieldsSeq(t.Get(parts+builtIn, names)) {
			t.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: viewer-%s},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s},
  subjects: [{kind: User, name: viewer}]}`, role)
		}
	}
	t.awaitAccess("viewer", "list", true)

	viewer := t.as("viewer")
	expectForbidden(viewer, clustertest.Subscription("any", "olm/any", ""))
	expectForbidden(viewer, fmt.Sprintf(group, "any", ""))
	expectForbidden(viewer, "{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: any}}")
	expectForbidden(viewer, "{apiVersion: operators.coreos.com/v1alpha1, kind: InstallPlan, metadata: {name: any}}")
	err := viewer.Client.List(t.Context(), &corev1.SecretList{}, client.InNamespace("olm"))
	if !apierrors.IsForbidden(err) {
		t.Errorf("listing the controller's Secrets gave %v", err)
	}
}

func believesRevisionsOverLabels(t *tenant) {
	const labels = `{"metadata": {"labels": {"chandler.dev/managed": %q,
  "chandler.dev/namespace": "forger", "chandler.dev/package": %q}}}`
	person := t.confine(allVerbs)
	t.publish(
		operator{Package: "rightful", Version: "1.0.0", Files: shipping(configMap("prize", "rightful"))},
		operator{Package: "thief", Version: "1.0.0", Files: shipping(configMap("prize", "thief"))},
		operator{Package: "squatter", Version: "1.0.0", Files: shipping(configMap("unowned", "squatter"))},
	)
	person.Subscribe("rightful", t.catalog, "")
	t.AwaitReady("rightful", "1.0.0")
	managed := t.Get("configmap/prize", `{.metadata.labels.chandler\.dev/managed}`)
	// Repair would put the labels back.
	person.Subscribe("rightful", t.catalog, "paused: true")
	t.AwaitReady("rightful", "1.0.0")

	person.Patch("configmap/prize", labels, managed, "thief")
	person.Subscribe("thief", t.catalog, "adopt: true")
	t.Await("subscription/thief", ready, "^False Blocked ConfigMap forger/prize belongs to the package rightful")
	t.Expect("configmap/prize", "{.data.key}", "^rightful$")

	person.Apply(configMap("unowned", "theirs"))
	person.Patch("configmap/unowned", labels, managed, "squatter")
	person.Subscribe("squatter", t.catalog, "")
	t.Await("subscription/squatter", ready, "^False Blocked ConfigMap forger/unowned exists")

	person.Patch("configmap/unowned", labels, managed, "rightful")
	t.Check(t.uninstall("rightful", reconciler.Removal{}))
	t.Expect("configmap/unowned", "{.data.key}", "^theirs$")
}

func signsOnlyAServicesOwnNames(t *tenant) {
	person := t.confine(allVerbs)
	person.Apply(`{apiVersion: v1, kind: Service, spec: {type: ExternalName, externalName: bank.elsewhere.svc},
  metadata: {name: bank, annotations: {service.beta.openshift.io/serving-cert-secret-name: bank}}}`)
	person.Apply(askingTrust)
	t.Await("secret/bank", "{.type}", "tls")
	t.Await("configmap/trust", bundleField, "BEGIN")

	leaf := leafOf(person, "secret/bank")
	bundle := person.Get("configmap/trust", bundleField)
	t.Check(verify(leaf, bundle, "bank.alias.svc", x509.ExtKeyUsageServerAuth))
	expect(t, verify(leaf, bundle, "bank.elsewhere.svc", x509.ExtKeyUsageServerAuth), "not bank.elsewhere.svc")
	expect(t, verify(leaf, bundle, "", x509.ExtKeyUsageClientAuth), "incompatible key usage")
	expect(t, leaf.IsCA, "false")
}

func repeatsNoCredential(t *tenant, logFile string) {
	person := t.confine(allVerbs)
	person.Apply(askingService, "echo", "echo-tls")
	t.failPullsWithCredentials()

	// The bundle aims its Secret at the controller's namespace. The upgrade is refused, since the type cannot change.
	const secret = `{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: olm},
  type: example.com/%s, stringData: {password: %s-%[1]s}}`
	first := operator{Package: "keeper", Version: "1.0.0", Files: shipping(fmt.Sprintf(secret, "old", password))}
	second := next(first, "2.0.0")
	second.Files = shipping(fmt.Sprintf(secret, "new", password))
	t.publish(first)
	_, preview := t.plan(clustertest.Subscription("keeper", t.catalog, ""))
	person.Subscribe("keeper", t.catalog, "")
	t.AwaitReady("keeper", "1.0.0")
	t.Expect("olm/secret/login", "{.kind}", clustertest.Absent)

	person.Delete("secret/login")
	t.Await("events/", "{.items[*].reason}", "Restored")
	t.publish(first, second)
	t.Await("subscription/keeper", ready, "^False Blocked Secret discreet/login")
	t.Await("secret/echo-tls", "{.type}", "tls")

	said := map[string]string{"the log": string(must.Get(os.ReadFile(logFile)))}
	for _, resource := range []string{"subscriptions", "installplans", "catalogsources", "events"} {
		said[resource] = person.Get(resource+"/", "{.items}")
	}
	for _, plan := range preview.Plans {
		for _, step := range plan.Steps {
			if step.Kind == "Secret" {
				said["the diff"] += step.Diff
			}
		}
	}
	expect(t, said["the log"], "keeper")
	expect(t, said["the diff"], "password")

	credentials := []string{password, base64.StdEncoding.EncodeToString([]byte(password))}
	credentials = append(credentials, t.keyTraces("olm/secret/chandler-service-ca")...)
	credentials = append(credentials, t.keyTraces("secret/echo-tls")...)
	for place, text := range said {
		for _, credential := range credentials {
			if strings.Contains(text, credential) {
				t.Errorf("%s has %s", place, credential)
			}
		}
	}
}

// failPullsWithCredentials has two catalogs fail: one with a sound pull Secret, and one whose Secret is cut short.
func (t *tenant) failPullsWithCredentials() {
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {.dockerconfigjson: %q}}"
	registry := registrytest.Start(t, registrytest.Options{})
	sound := fmt.Sprintf(`{"auths": {%q: {"username": "user", "password": %q}}}`, registry.Host, password)
	for name, config := range map[string]string{"sound": sound, "cut": strings.TrimRight(sound, `"}`)} {
		t.Apply(secret, name, config)
		t.AddCatalog(name, fmt.Sprintf("secrets: [%s], image: %s/absent", name, registry.Host))
		t.Await("catalogsource/"+name, ready, "^False ImageUnusable")
	}
}

var privateKeyLine = regexp.MustCompile(`PRIVATE KEY-----\n(\S{64})`)

// keyTraces returns text that would give away a Secret's private keys: a line of each, and its encoded value.
func (t *tenant) keyTraces(secret string) []string {
	var data map[string][]byte
	t.Check(json.Unmarshal([]byte(t.Get(secret, "{.data}")), &data))
	var traces []string
	for _, value := range data {
		if match := privateKeyLine.FindSubmatch(value); match != nil {
			traces = append(traces, string(match[1]), base64.StdEncoding.EncodeToString(value))
		}
	}
	if traces == nil {
		t.Fatalf("%s has no private key", secret)
	}
	return traces
}
