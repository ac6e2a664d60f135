package reconciler_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/reconciler"
)

// The objects here have the labels, owners, field manager and stored release that OLM v1.11 was seen to write.
// Its ClusterObjectSets follow its schema.

const v1Prefix = "olm.operatorframework.io/"

// v1Objects takes a package and its namespace.
const v1Objects = `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: %[1]s, namespace: %[2]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %[1]s.v1.0.0-36n7h73okmoz},
  rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: %[2]s}, spec: {
  revisionHistoryLimit: 1, selector: {matchLabels: {app: %[1]s}}, template: {
    metadata: {labels: {app: %[1]s}, annotations: {
      description: An operator for tests.,
      olm.operatorNamespace: %[2]s, olm.targetNamespaces: "", olm.properties: "[]"}},
    spec: {serviceAccountName: %[1]s, containers: [{name: manager, image: "registry.example/%[1]s:1.0.0"}]}}}}
---
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: %[1]s-service-cert, namespace: %[2]s},
  spec: {secretName: %[1]s-service-cert}}
---
`

// looseCRD takes a plural, a group, a kind and a scope.
const looseCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]s.%[2]s},
  spec: {group: %[2]s, names: {plural: %[1]s, kind: %[3]s}, scope: %[4]s,
    versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// installAsV1 returns the objects as a release has them, and the facts of their bundle.
func (t *extender) installAsV1(name string) (objects []*unstructured.Unstructured, facts map[string]string) {
	t.extend(name, "", "")
	extension := "clusterextension/" + name
	t.Patch(extension, `{"metadata": {"finalizers": ["%scleanup-unpack-cache", "example.com/other"]}}`, v1Prefix)
	t.Patch(extension, `{"status": {"install": {"bundle": {"name": "%s.v1.0.0", "version": "1.0.0"}}}}`, name)
	owner := metav1.OwnerReference{
		APIVersion: v1Prefix + "v1", Kind: "ClusterExtension", Name: name, UID: types.UID(t.UID(extension)),
		Controller: new(true), BlockOwnerDeletion: new(true),
	}

	for text := range strings.SplitSeq(fmt.Sprintf(v1Objects, name, t.Namespace)+crd(name, "v1"), "---") {
		o := &unstructured.Unstructured{}
		t.Check(yaml.Unmarshal([]byte(text), &o.Object))
		labels := map[string]string{v1Prefix + "owner-kind": owner.Kind, v1Prefix + "owner-name": name}
		o.SetLabels(labels)
		objects = append(objects, o.DeepCopy())

		labels["app.kubernetes.io/managed-by"] = "Helm"
		o.SetLabels(labels)
		o.SetAnnotations(map[string]string{
			"meta.helm.sh/release-name":      name,
			"meta.helm.sh/release-namespace": t.Namespace,
		})
		o.SetOwnerReferences([]metav1.OwnerReference{owner})
		t.Eventually(func() error { return t.Client.Create(t.Context(), o, client.FieldOwner("operator-controller")) })
	}
	t.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: %s-service-cert,
  annotations: {cert-manager.io/certificate-name: %[1]s-service-cert}}}`, name)
	t.Await("customresourcedefinition/items."+name+".example.com", clustertest.Condition("Established"), "^True")
	t.addItem(name, "kept")

	return objects, map[string]string{
		v1Prefix + "package-name":     name,
		v1Prefix + "bundle-name":      name + ".v1.0.0",
		v1Prefix + "bundle-version":   "1.0.0",
		v1Prefix + "bundle-reference": t.registry.Host + "/" + name + ":1.0.0",
	}
}

// storeRelease stores one in two chunks.
func (t *extender) storeRelease(
	version int, status string, objects []*unstructured.Unstructured, facts map[string]string,
) {
	var manifest, data bytes.Buffer
	for _, o := range objects {
		t.Check(json.NewEncoder(&manifest).Encode(o.Object))
	}
	zipped := gzip.NewWriter(&data)
	t.Check(json.NewEncoder(zipped).Encode(map[string]any{"manifest": manifest.String(), "labels": facts}))
	t.Check(zipped.Close())

	extension := facts[v1Prefix+"package-name"]
	name := fmt.Sprintf("sh.helm.release.v1.%s.v%d", extension, version)
	first := must.Get(json.Marshal(data.Next(100)))
	t.Apply(`{apiVersion: v1, kind: Secret, type: operatorframework.io/index.v1, metadata: {name: %s,
  namespace: olmv1-system, labels: {owner: operator-controller, name: %s, status: %s, version: "%d"}},
  data: {chunk: %s}, stringData: {extraChunks: '["%[1]s-2"]'}}`, name, extension, status, version, first)
	t.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: %s-2, namespace: olmv1-system}, data: {chunk: %s}}`,
		name, must.Get(json.Marshal(data.Bytes())))
}

// storeObjectSet has the first object in a Secret, and the others inline.
func (t *extender) storeObjectSet(objects []*unstructured.Unstructured, facts map[string]string) {
	name := facts[v1Prefix+"package-name"]
	t.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: %s-1, namespace: olmv1-system}, stringData: {a: %q}}`,
		name, must.Get(objects[0].MarshalJSON()))
	entries := []string{fmt.Sprintf("{ref: {namespace: olmv1-system, name: %s-1, key: a}}", name)}
	for _, o := range objects[1:] {
		entries = append(entries, fmt.Sprintf("{object: %s}", must.Get(json.Marshal(o.Object))))
	}
	t.Apply(`{apiVersion: %sv1, kind: ClusterObjectSet, metadata: {name: %s-1, annotations: %s,
  labels: {%[1]sowner-name: %[2]s}, finalizers: [%[1]steardown]},
  spec: {lifecycleState: Active, revision: 1, phases: [{objects: [%[4]s]}]}}`,
		v1Prefix, name, must.Get(json.Marshal(facts)), strings.Join(entries, ", "))
}

func (t *extender) leaveAsV1Does(operators []operator) {
	t.In("olmv1-system")
	t.Apply(looseCRD, "certificates", "cert-manager.io", "Certificate", "Namespaced")
	t.Apply(looseCRD, "clusterobjectsets", "olm.operatorframework.io", "ClusterObjectSet", "Cluster")
	t.Await("customresourcedefinition/clusterobjectsets.olm.operatorframework.io",
		clustertest.Condition("Established"), "^True")
	t.Apply(clustertest.ClusterCatalog(t.Namespace, t.push(buildWithImages(t, t.registry, operators...)), ""))
	t.Patch("clustercatalog/"+t.Namespace, `{"metadata": {"finalizers": ["%sdelete-server-cache"]}}`, v1Prefix)
	t.Apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
  metadata: {name: catalogd-mutating-webhook-configuration}}`)

	objects, facts := t.installAsV1("helmed")
	t.storeRelease(1, "superseded", nil, facts)
	t.storeRelease(2, "deployed", objects, facts)
	t.storeObjectSet(t.installAsV1("boxed"))
	objects, facts = t.installAsV1("halted")
	t.storeRelease(1, "deployed", objects, facts)
	t.storeRelease(2, "pending-upgrade", objects, facts)
}

func TestTakeoverFromOLMv1(test *testing.T) {
	test.Parallel()
	cluster, _ := clustertest.Start(test)
	cluster.ReportRollouts()
	t := newExtender(&tenant{Cluster: cluster.In("shop")})
	var operators []operator
	for _, name := range []string{"helmed", "boxed", "halted"} {
		operators = append(operators, operator{Package: name, Version: "1.0.0", Files: shipping(crd(name, "v1"))})
	}
	t.leaveAsV1Does(operators)
	const pods = "{.items[*].metadata.uid} {.items[*].spec.template}"
	running := t.Get("deployments/", pods)

	t.previewsTakeoverWhileV1Runs()
	t.takeOverInSteps()
	if now := t.Get("deployments/", pods); now != running {
		t.Fatalf("the Deployments were %s, and are %s", running, now)
	}
	t.Expect("clusterextensions/", "{.items[*].metadata.finalizers}", `^(\["example.com/other"\] ?){3}$`)
	t.Expect("clustercatalog/shop", "{.metadata.finalizers}", "^$")
	t.Expect("clusterobjectset/boxed-1", "{.metadata.finalizers}", "^$")
	t.Expect("mutatingwebhookconfigurations/", names, "^$")
	t.Expect("deployments/", "{.items[*].metadata.ownerReferences[*].kind}", "^(ClusterServiceVersion ?){2}$")
	t.Expect("clusterroles/?"+v1Prefix+"owner-kind", names, `^halted\S+$`)
	t.Expect("certificates/", names, "^halted-service-cert$")
	t.Expect("secrets/", names, "^halted-service-cert$")

	cluster.RunController(plainHTTP, nil)
	t.awaitCondition("halted", "Progressing", "True Retrying .*in the middle of an upgrade")
	t.awaitCondition("halted", "Installed", "True Succeeded halted.v1.0.0")
	t.offer(append(operators, next(operators[0], "2.0.0"))...)
	t.AwaitExtension("helmed", "2.0.0")

	t.Patch("clusterextension/helmed", `{"metadata": {"finalizers": null}}`)
	t.Delete("clusterextension/helmed")
	t.AwaitGone("deployment/helmed")
	for _, o := range operators {
		t.Expect("customresourcedefinition/items."+o.Package+".example.com", "{.metadata.ownerReferences}", "^$")
		t.Expect("items."+o.Package+".example.com/kept", "{.colour}", "red")
	}

	// With no release to list them, an extension's objects are found by their labels.
	t.installAsV1("lost")
	retirement := must.Get(t.commands().Plan(t.Context(), &reconciler.Declared{})).Plans[0]
	expect(t, retirement.Steps, "Deployment shop/lost", "ClusterRole lost.v1.0.0", "Certificate shop/lost")
}

func (t *extender) previewsTakeoverWhileV1Runs() {
	t.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: v1},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin},
  subjects: [{kind: ServiceAccount, name: default, namespace: olmv1-system}]}
---
{apiVersion: apps/v1, kind: Deployment,
  metadata: {name: v1, namespace: olmv1-system, labels: {app.kubernetes.io/name: operator-controller}},
  spec: {selector: {matchLabels: {a: b}},
    template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}`)

	options := reconciler.ClusterOptions{Registry: plainHTTP.Registry}
	commands := must.Get(reconciler.Connect(t.Context(), t.Config, options))
	preview := must.Get(commands.Plan(t.Context(), &reconciler.Declared{}))
	expect(t, preview.Plans[0].Steps[0], "CustomResourceDefinition")
	expect(t, clustertest.Planned(preview),
		"update ClusterExtension helmed", "Deployment shop/helmed", "delete ClusterRole boxed.v1.0.0-")
	expect(t, preview.Plans, "OLM v1 was stopped in the middle of an upgrade")

	expect(t, reconciler.Run(t.Context(), t.Config, plainHTTP), "OLM is running, as Deployment olmv1-system/v1")
	t.Delete("olmv1-system/deployment/v1")
}

// takeOverInSteps ends the controller after each write of a new kind, or in a quick run after every fifth.
func (t *extender) takeOverInSteps() {
	stride := 5
	if os.Getenv("CHANDLER_FULL") != "" {
		stride = 1
	}
	var mutex sync.Mutex
	written := map[string]bool{}
	isDone := func() bool {
		return t.Get("clusterextensions/", "{.items[*].status.healthyRevision}") == "1 1"
	}

	for !isDone() {
		ended := false
		endInTime := func(r *http.Request, server http.RoundTripper) (*http.Response, error) {
			if !clustertest.IsWrite(r) {
				return server.RoundTrip(r)
			}
			mutex.Lock()
			defer mutex.Unlock()
			if ended {
				return nil, errors.New("ended")
			}
			step := r.Method + r.URL.Path + r.Header.Get("Content-Type")
			ended = !written[step] && len(written)%stride == 0
			written[step] = true
			return server.RoundTrip(r)
		}
		controller := t.StartController(plainHTTP, endInTime)
		t.Eventually(func() error {
			mutex.Lock()
			defer mutex.Unlock()
			if !ended && !isDone() {
				return errors.New("the takeover stands still")
			}
			return nil
		})
		t.Check(controller.Stop())
		t.expectSafeToDelete("helmed")
		t.expectSafeToDelete("boxed")
	}
	if len(written) < 30 {
		t.Fatalf("the takeover had only these steps: %v", written)
	}
}

// expectSafeToDelete fails if an extension could now go at once, and take its CRD along. It also wants a role in place.
func (t *extender) expectSafeToDelete(name string) {
	t.Helper()
	if !strings.Contains(t.Get("clusterextension/"+name, "{.metadata.finalizers}"), v1Prefix) {
		t.Expect("customresourcedefinition/items."+name+".example.com", "{.metadata.ownerReferences}", "^$")
	}
	if t.UID("clusterrole/"+name+".v1.0.0-36n7h73okmoz") == clustertest.Absent {
		t.Expect("clusterrolebindings/?chandler.dev/package="+name, "{.items[*].subjects[*].name}", name)
	}
}
