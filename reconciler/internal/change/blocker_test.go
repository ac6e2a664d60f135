package change_test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

var blockerScenarios = scenarios{
	"blocked-ownership":  blocksOnOthersObjects,
	"blocked-bundle":     blocksOnAFaultyBundle,
	"blocked-account":    blocksOnTheAccountsRights,
	"blocked-crd":        blocksOnStoredObjects,
	"blocked-conversion": blocksOnAMissingConverter,
	"nulls":              passesANullThatIsDropped,
	"blocked-tenant":     hidesOthersObjectsFromATenant,
	"blocked-dependents": blocksOnDependents,
	"blocked-pods":       blocksOnPods,
	"blocked-rollback":   blocksAnUnsafeRollback,
}

func blocksOnOthersObjects(f *fixture) {
	f.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: olms, labels: {olm.managed: 'true'}}}")
	f.show("An object that is not Chandler's", f.prepare(ledger("1.0.0", configMap("olms"))).Plan)

	// Not even adoption takes any of the rest.
	f.adopt = true
	f.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: controlled,
  ownerReferences: [{apiVersion: example.com/v1, kind: Widget, name: big, uid: "1", controller: true}]}}`)
	f.show("An object that has a controller", f.prepare(ledger("1.0.0", configMap("controlled"))).Plan)

	queue := operator("queue", "1.0.0", configMap("shared"))
	sharing := ledger("1.0.0", configMap("shared"))
	f.show("An object of two bundles in one group", f.propose(queue.Bundle(), sharing.Bundle()).Changes[1].Plan)

	// A claim counts from when it is recorded, before the object exists.
	f.record(f.prepare(queue))
	f.show("An object of another install", f.prepare(sharing).Plan)

	till := f.install(operator("till", "1.0.0", configMap("tills")))
	f.makeUnreadable(till)
	f.show("An object of an install whose record is damaged", f.prepare(ledger("1.0.0", configMap("tills"))).Plan)

	f.In("elsewhere").Apply(configMap("far"))
	far := kube.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: "elsewhere", Name: "far"}
	next := &revision.Revision{Owner: f.basis("ledger").Request.Owner, Reason: "it was chosen"}
	next.Bundle.Version = "1.0.0"
	input := plan.Input{Next: next, Objects: []*unstructured.Unstructured{far.Object()}, Adopt: true}
	outside, err := f.planner.Make(f.Context(), input)
	f.Check(err)
	f.show("An object in another namespace", outside)
}

// makeUnreadable has the store find nothing that it can decode in a revision's Secret.
func (f *fixture) makeUnreadable(r *revision.Revision) {
	f.planner.Store.Drop(r)
	f.planner.Store.Observe(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: r.Secret()}})
}

func blocksOnAFaultyBundle(f *fixture) {
	const service = "{apiVersion: v1, kind: Service, metadata: {name: ledger}, spec: {ports: [{port: 80, name: A}]}}"
	refused := f.prepare(ledger("1.0.0", service))
	f.show("An object that the API server refuses", withoutServersWords(refused.Plan))

	const job = "{apiVersion: batch/v1, kind: Job, metadata: {name: ledger}}"
	f.show("A kind that is not allowed", f.prepare(ledger("1.0.0", job)).Plan)

	global := ledger("1.0.0").Edited("OwnNamespace, supported: true", "OwnNamespace, supported: false")
	f.show("An install mode that it lacks", f.prepare(global).Plan)
}

func blocksOnTheAccountsRights(f *fixture) {
	f.scope.ServiceAccount = "clerk"
	f.show("The group's service account may do nothing", withoutServersWords(f.prepare(ledger("1.0.0")).Plan))

	// No hold keeps back a dependency, which has no request yet.
	f.scope = install.Scope{Targets: f.scope.Targets, Fault: "the namespace needs a group"}
	f.show("The scope has a fault", f.prepare(ledger("1.0.0")).Plan)
}

func blocksOnStoredObjects(f *fixture) {
	f.install(ledger("1.0.0", f.crd("v1")))
	f.addItem("pen")
	f.show("The next definition shares no version", f.prepare(ledger("2.0.0", f.crd("v2"))).Plan)
	f.show("An object does not fit", f.prepare(ledger("2.0.0", f.crd("v1 required: [colour]"))).Plan)

	// The second version has no colour, and there is no webhook to convert one.
	both := strings.Replace(f.crd("v2", "v1"), "colour", "shade", 1)
	f.install(ledger("2.0.0", both))
	f.Apply("{apiVersion: blocked-crd.example.com/v1, kind: Item, metadata: {name: pen}, colour: red}")
	onlySecond := strings.Replace(f.crd("v2"), "colour", "shade", 1)
	f.show("A migration would drop a field", f.prepare(ledger("3.0.0", onlySecond)).Plan)
}

func blocksOnAMissingConverter(f *fixture) {
	const conversion = `conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1],
  clientConfig: {service: {namespace: blocked-conversion, name: converter}}}}, scope:`
	f.install(ledger("1.0.0", f.crd("v1")))
	next := ledger("2.0.0", strings.Replace(f.crd("v1", "v2"), "scope:", conversion, 1))
	f.show("With no object, nothing can be lost", onlyKind(f.prepare(next).Plan, kube.CRD))

	f.addItem("pen")
	f.show("With one", f.prepare(next).Plan)

	f.Apply("{apiVersion: v1, kind: Service, metadata: {name: converter}, spec: {ports: [{port: 443}]}}")
	f.show("Once the Service is there", onlyKind(f.prepare(next).Plan, kube.CRD))
}

// The API server drops a null that the schema does not allow, so it makes no object invalid.
func passesANullThatIsDropped(f *fixture) {
	nullable := strings.Replace(f.crd("v1"), "type: string", "type: string, nullable: true", 1)
	f.install(ledger("1.0.0", nullable))
	f.addItem("pen")
	f.Apply("{apiVersion: nulls.example.com/v1, kind: Item, metadata: {name: pen}, colour: null}")
	f.Expect("items.nulls.example.com/pen", "{}", `"colour":null`)

	f.show("The field may no longer be null", f.prepare(ledger("2.0.0", f.crd("v1"))).Plan)
}

func hidesOthersObjectsFromATenant(f *fixture) {
	f.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: clerk},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: clerk}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: crd-editor},
  rules: [{apiGroups: [apiextensions.k8s.io], resources: ["*"], verbs: ["*"]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: crd-editor},
  roleRef: {kind: ClusterRole, name: crd-editor},
  subjects: [{kind: ServiceAccount, name: clerk, namespace: blocked-tenant}]}`)
	f.install(ledger("1.0.0", f.crd("v1")))
	f.addItem("own")
	f.In("neighbour").Apply("{apiVersion: blocked-tenant.example.com/v1, kind: Item, metadata: {name: private}}")

	f.scope.ServiceAccount = "clerk"
	f.show("Objects in two namespaces do not fit", f.prepare(ledger("2.0.0", f.crd("v1 required: [colour]"))).Plan)
}

func needing(o catalogtest.Operator, packageName, versions string) catalogtest.Operator {
	const format = "dependencies: [{type: olm.package, value: {packageName: %s, version: %q}}]"
	return o.With("metadata/dependencies.yaml", fmt.Sprintf(format, packageName, versions))
}

func blocksOnDependents(f *fixture) {
	oldQueue := f.install(operator("queue", "1.0.0"))
	oldLedger := f.install(needing(ledger("1.0.0"), "queue", "<2.0.0"))
	f.install(operator("queue", "2.0.0"))
	f.install(needing(ledger("2.0.0"), "queue", ">=2.0.0"))
	f.show("Uninstalling what another needs", f.planUninstall("queue", plan.Removal{}))

	prepared, err := f.rollback(oldQueue)
	f.Check(err)
	f.show("Going back to what another cannot use", prepared.Plan)

	prepared, err = f.rollback(oldLedger)
	f.Check(err)
	f.show("Going back to what needs an older dependency", prepared.Plan)
}

// runtimeClassBundle returns a version of the package sandbox, with one class.
func runtimeClassBundle(version, class string) catalogtest.Files {
	const (
		properties = "properties: [{type: olm.package, value: {packageName: sandbox, version: %s}}]"
		manifest   = "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: %s}, handler: runsc}"
	)
	return catalogtest.Files{
		"manifests/class.yaml":      fmt.Sprintf(manifest, class),
		"metadata/annotations.yaml": operator("sandbox", version).Bundle()["metadata/annotations.yaml"],
		"metadata/properties.yaml":  fmt.Sprintf(properties, version),
	}
}

func blocksOnPods(f *fixture) {
	f.carryOut(f.propose(runtimeClassBundle("1.0.0", "old")).Changes[0])
	f.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: user},
  spec: {runtimeClassName: old, containers: [{name: main, image: registry.example/user}]}}`)
	f.show("An upgrade drops a class that a pod uses", f.propose(runtimeClassBundle("2.0.0", "new")).Changes[0].Plan)
	f.show("An uninstall does", f.planUninstall("sandbox", plan.Removal{}))

	f.Patch("pod/user", `{"status": {"phase": "Succeeded"}}`)
	f.show("The pod has ended", f.planUninstall("sandbox", plan.Removal{}))
}

func blocksAnUnsafeRollback(f *fixture) {
	first := f.install(ledger("1.0.0", f.crd("v1")))
	f.install(ledger("2.0.0", f.crd("v1", "v2")))
	prepared, err := f.rollback(first)
	f.Check(err)
	f.show("Objects are stored in a newer version", prepared.Plan)

	f.Delete("olm/secret/" + first.ManifestChunks[0])
	f.Delete("olm/secret/" + first.Rendered.Chunks[0])
	_, err = f.rollback(first)
	if _, blocked := errors.AsType[*install.BlockedError](err); !blocked {
		f.Errorf("going back to a revision whose content is lost: got %v, want a blocker", err)
	}
}

// serversWords are the API server's own, which differ between its versions.
var serversWords = regexp.MustCompile(`(is refused: ).*?(is invalid|is forbidden).*`)

func withoutServersWords(p plan.Plan) plan.Plan {
	for i, blocker := range p.Blockers {
		p.Blockers[i] = serversWords.ReplaceAllString(blocker, "$1… $2 …")
	}
	return p
}
