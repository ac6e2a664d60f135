package reconciler_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/reconciler"
)

var plainHTTP = reconciler.Options{Registry: reconciler.Registry{PlainHTTP: true}}

// An extender is a tenant that also has a ClusterCatalog, of its namespace's name.
type extender struct {
	*tenant
	registry *registrytest.Registry
	pushes   int
}

func newExtender(t *tenant) *extender {
	return &extender{tenant: t, registry: registrytest.Start(t, registrytest.Options{})}
}

func TestExtensions(t *testing.T) {
	t.Parallel()
	all := map[string]func(*tenant){}
	for name, scenario := range map[string]func(*extender){
		"lifecycle":  installsUpgradesAndKeepsCRDs,
		"orphaned":   outlastsAnOrphaningDeletion,
		"settings":   followsItsConfig,
		"failures":   reportsFailuresAsV1Does,
		"outdated":   reportsDeprecations,
		"preflight":  checksCRDsStrictly,
		"downgraded": goesDownIfSelfCertified,
		"needs":      meetsDependenciesAcrossKinds,
		"succession": takesOverASubscription,
		"account":    actsAsItsAccount,
		"homeless":   waitsForItsNamespace,
		"watchful":   waitsForTheNamespaceThatItWatches,
		"unapproved": isAbsentUntilApproved,
		"commands":   worksWithEveryCommand,
		"chosen":     isInstalledAndImportedByCommand,
		"served":     servesItsCatalog,
		"extracted":  extractsContentWithNoPod,
	} {
		all[name] = func(t *tenant) { scenario(newExtender(t)) }
	}
	scenarios(t, plainHTTP, all)
}

// push returns the reference of a new image.
func (t *extender) push(c *catalog.Catalog) string {
	t.pushes++
	return t.registry.Push(fmt.Sprint("catalog:", t.pushes), registrytest.ContentImage(t, c))
}

func (t *extender) offer(operators ...operator) {
	t.Helper()
	t.offerCatalog(buildWithImages(t, t.registry, operators...))
}

// offerCatalog waits until the controller has the catalog.
func (t *extender) offerCatalog(c *catalog.Catalog) {
	t.Helper()
	t.Apply(clustertest.ClusterCatalog(t.Namespace, t.push(c), ""))
	t.AwaitCurrent("clustercatalog/"+t.Namespace, "Progressing", "True Succeeded")
}

// extension selects only the tenant's catalog.
func (t *extender) extension(packageName, filter, spec string) string {
	selector := "selector: {matchLabels: {olm.operatorframework.io/metadata.name: " + t.Namespace + "}}, "
	return clustertest.Extension(packageName, t.Namespace, selector+filter, spec)
}

func (t *extender) extend(packageName, filter, spec string) {
	t.Helper()
	t.Apply(t.extension(packageName, filter, spec))
}

func (t *extender) awaitCondition(packageName, conditionType, pattern string) {
	t.Helper()
	t.AwaitCurrent("clusterextension/"+packageName, conditionType, pattern)
}

func inline(fields string) string { return "config: {configType: Inline, inline: {" + fields + "}}" }

func (t *tenant) addItem(group, name string) string {
	t.Apply("{apiVersion: %s.example.com/v1, kind: Item, metadata: {name: %s}, colour: red}", group, name)
	return "items." + group + ".example.com/" + name
}

const targets = `{.spec.template.metadata.annotations.olm\.targetNamespaces}`

func installsUpgradesAndKeepsCRDs(t *extender) {
	images := t.WatchImages()
	first := operator{Package: "ledger", Version: "1.0.0", Files: shipping(crd("ledger", "v1"))}
	t.offer(first)
	t.extend("ledger", "", "")
	t.AwaitExtension("ledger", "1.0.0")
	t.awaitCondition("ledger", "Installed", "True Succeeded")
	t.awaitCondition("ledger", "Progressing", "True Succeeded")
	t.awaitCondition("ledger", "Deprecated", "False NotDeprecated")
	t.Expect("clusterextension/ledger", "{.status.install.bundle.name}", "^ledger.v1.0.0$")
	item := t.addItem("ledger", "kept")

	second := next(first, "2.0.0")
	t.offer(first, second, next(second, "3.0.0"))
	t.AwaitExtension("ledger", "3.0.0")
	t.awaitImages(images, "ledger", "1.0.0", "2.0.0", "3.0.0")

	// It stays installed, and is repaired, with no catalog.
	t.Delete("clustercatalog/lifecycle")
	t.awaitCondition("ledger", "Deprecated", "Unknown DeprecationStatusUnknown")
	t.awaitCondition("ledger", "Progressing", "True Succeeded")
	t.Delete("deployment/ledger")
	t.Await("deployment/ledger", image, ":3.0.0$")

	t.Delete("clusterextension/ledger")
	t.AwaitGone("deployment/ledger")
	t.Await("clusterserviceversions/", names, "^$")
	t.Expect("customresourcedefinition/items.ledger.example.com",
		"{.kind}{.metadata.ownerReferences}{.metadata.deletionTimestamp}", "^CustomResourceDefinition$")
	t.Expect(item, "{.colour}", "red")
}

func outlastsAnOrphaningDeletion(t *extender) {
	operators := numbered("stray", 3)
	t.offer(operators...)
	t.extend("stray-00", "", "")
	t.extend("stray-01", "", "deletionPolicy: Orphan")
	t.extend("stray-02", "", "")
	for _, o := range operators {
		t.AwaitExtension(o.Package, "1.0.0")
	}
	running := t.UID("deployment/stray-00")

	for marker := range strings.FieldsSeq(t.Get("olm/configmaps/", names)) {
		if strings.HasPrefix(marker, "extension-stray-00") {
			// A marker that somebody tidies away comes back.
			t.Delete("olm/configmap/" + marker)
			t.Await("olm/configmap/"+marker, "{.metadata.ownerReferences[0].name}", "^stray-00$")
			// A control plane has no garbage collector, which does this for --cascade=orphan.
			t.Patch("olm/configmap/"+marker, `{"metadata": {"ownerReferences": null}}`)
		}
	}
	for _, o := range operators {
		t.Delete("clusterextension/" + o.Package)
	}
	t.AwaitGone("deployment/stray-02")
	t.Expect("deployments/", names, "^stray-00 stray-01$")
	expect(t, len(t.statuses()), "^0$")
	expect(t, t.orphans(), `^\[stray-00 stray-01\]$`)

	t.extend("stray-00", "", "")
	t.AwaitExtension("stray-00", "1.0.0")
	expect(t, t.orphans(), `^\[stray-01\]$`)
	t.Expect("deployment/stray-00", "{.metadata.uid}", running)
	t.Delete("clusterextension/stray-00")
	t.AwaitGone("deployment/stray-00")
}

func followsItsConfig(t *extender) {
	narrow := operator{Package: "narrow", Version: "1.0.0"}.
		Edited(", {type: AllNamespaces, supported: true}", "").
		Edited("{type: SingleNamespace, supported: true}, ", "")
	t.offer(operator{Package: "tuned", Version: "1.0.0"}, narrow)
	t.extend("tuned", "", inline("watchNamespace: default, deploymentConfig: {nodeSelector: {tier: infra}}"))
	t.AwaitExtension("tuned", "1.0.0")
	t.Expect("deployment/tuned", targets+" {.spec.template.spec.nodeSelector.tier}", "^default infra$")

	t.extend("tuned", "", inline("watchNamespaces: [default]"))
	t.awaitCondition("tuned", "Progressing", `False InvalidConfiguration .*unknown field "watchNamespaces"`)
	t.awaitCondition("tuned", "Installed", "True")
	t.Expect("deployment/tuned", targets+" {.spec.template.spec.nodeSelector.tier}", "^default infra$")

	t.extend("tuned", "", "")
	t.Await("deployment/tuned", targets+"{.spec.template.spec.nodeSelector.tier}", "^$")

	t.extend("narrow", "", inline("watchNamespace: default"))
	t.awaitCondition("narrow", "Progressing", "False InvalidConfiguration .*SingleNamespace")
	t.extend("narrow", "", "")
	t.AwaitExtension("narrow", "1.0.0")
	t.Expect("deployment/narrow", targets, "^settings$")
}

func reportsFailuresAsV1Does(t *extender) {
	first := operator{Package: "shaky", Version: "1.0.0", Image: clustertest.NeverStarts}
	c := buildWithImages(t, t.registry, first, next(first, "2.0.0"))
	c.Package("shaky").Bundle("shaky.v2.0.0").Image = t.registry.Host + "/missing:1"
	t.offerCatalog(c)

	t.extend("shaky", "version: 9.x", "")
	t.awaitCondition("shaky", "Progressing", "True Retrying .*no bundles found")
	t.awaitCondition("shaky", "Installed", "False Failed")
	t.awaitCondition("shaky", "BundleDeprecated", "Unknown Absent")

	// Only Ready waits for pods.
	t.extend("shaky", "version: 1.x", "")
	t.awaitCondition("shaky", "Ready", "False Failed")
	t.awaitCondition("shaky", "Installed", "True Succeeded")
	t.awaitCondition("shaky", "Progressing", "True Succeeded")

	t.extend("shaky", "", "")
	t.awaitCondition("shaky", "Progressing", "True Retrying cannot fetch shaky.v2.0.0")
	t.awaitCondition("shaky", "Installed", "True Succeeded shaky.v1.0.0")
}

func reportsDeprecations(t *extender) {
	c := buildWithImages(t, t.registry, operator{Package: "aged", Version: "1.0.0"})
	p := c.Package("aged")
	p.Channels[0].Deprecation = "Use another channel."
	t.offerCatalog(c)
	t.extend("aged", "", "")
	t.AwaitExtension("aged", "1.0.0")
	t.awaitCondition("aged", "ChannelDeprecated", "False NotDeprecated")

	t.extend("aged", "channels: [stable]", "")
	t.awaitCondition("aged", "ChannelDeprecated", "True Deprecated Use another channel.")
	t.awaitCondition("aged", "PackageDeprecated", "False NotDeprecated")

	p.Deprecation = "Use another package."
	p.Bundles[0].Deprecation = "Use another version."
	t.offerCatalog(c)
	t.awaitCondition("aged", "PackageDeprecated", "True Deprecated Use another package.")
	t.awaitCondition("aged", "BundleDeprecated", "True Deprecated Use another version.")
	t.awaitCondition("aged", "Deprecated", "True Deprecated .*package.*channel.*version")
}

func checksCRDsStrictly(t *extender) {
	first := operator{Package: "strict", Version: "1.0.0", Files: shipping(crd("strict", "v1"))}
	second := next(first, "2.0.0")
	second.Files = shipping(crd("strict", "v1 required: [colour]"))
	t.offer(first, second)
	t.extend("strict", "version: 1.0.0", "")
	t.AwaitExtension("strict", "1.0.0")

	t.extend("strict", "", "")
	t.awaitCondition("strict", "Progressing", "True Retrying .*v1.colour becomes required.*enforcement to None")
	t.awaitCondition("strict", "Installed", "True Succeeded strict.v1.0.0")

	// What is stored is checked all the same.
	t.Apply("{apiVersion: strict.example.com/v1, kind: Item, metadata: {name: plain}}")
	t.extend("strict", "", "install: {preflight: {crdUpgradeSafety: {enforcement: None}}}")
	t.awaitCondition("strict", "Progressing", "True Retrying .*plain does not fit")
	t.Delete("items.strict.example.com/plain")
	t.AwaitExtension("strict", "2.0.0")

	third := next(second, "3.0.0")
	third.Files = shipping(strings.ReplaceAll(crd("strict", "v1"), "colour", "shade"))
	t.extend("strict", "", "")
	t.awaitCondition("strict", "Progressing", "True Succeeded")
	t.offer(first, second, third)
	t.awaitCondition("strict", "Progressing", "True Retrying .*v1.colour is removed.*stored in a removed field")
	_, preview := t.plan(t.extension("strict", "", "install: {preflight: {crdUpgradeSafety: {enforcement: None}}}"))
	expect(t, preview.Plans[0].Steps[0].Cautions, "removes the field v1.colour, so any value .* is lost")
}

func goesDownIfSelfCertified(t *extender) {
	first := operator{Package: "yoyo", Version: "1.0.0", Files: shipping(crd("yoyo", "v1"))}
	second := next(first, "2.0.0")
	second.Files = shipping(crd("yoyo", "v1", "v2"))
	t.offer(first, second, next(second, "3.0.0"))
	t.extend("yoyo", "", "")
	t.AwaitExtension("yoyo", "3.0.0")

	t.extend("yoyo", "version: 2.0.0", "")
	t.awaitCondition("yoyo", "Progressing", "True Retrying .*no bundles found.*SelfCertified")
	t.extend("yoyo", "version: 2.0.0, upgradeConstraintPolicy: SelfCertified", "")
	t.AwaitExtension("yoyo", "2.0.0")
	t.Expect("customresourcedefinition/items.yoyo.example.com", "{.metadata.annotations}", "yoyo 3.0.0")

	t.extend("yoyo", "version: 1.0.0, upgradeConstraintPolicy: SelfCertified", "")
	t.awaitCondition("yoyo", "Progressing", "True Retrying .*stored as v2, which yoyo.v1.0.0 does not know")
	t.Expect("deployment/yoyo", image, ":2.0.0$")
}

func meetsDependenciesAcrossKinds(t *extender) {
	t.offer(
		operator{Package: "upper", Version: "1.0.0", Files: needing("middle", ">=1.0.0")},
		operator{Package: "middle", Version: "1.0.0", Files: needing("lower", ">=1.0.0")},
	)
	t.publish(
		operator{Package: "lower", Version: "1.0.0"},
		operator{Package: "beside", Version: "1.0.0", Files: needing("middle", ">=1.0.0")},
	)
	t.subscribe("lower", "")
	t.AwaitReady("lower", "1.0.0")

	// A dependency may come from any ClusterCatalog, so it waits while another scenario's cannot be read.
	t.extend("upper", "", "")
	t.AwaitExtension("upper", "1.0.0")
	t.AwaitExtension("middle", "1.0.0")
	t.Expect("clusterextension/middle", "{.spec.namespace} {.metadata.annotations}", "^needs .*generated-by.:.upper")
	t.subscribe("beside", "")
	t.AwaitReady("beside", "1.0.0")
	t.Expect("subscriptions/", names, "^beside lower$")
	expect(t, t.uninstall("lower", reconciler.Removal{}), "needs/middle 1.0.0 needs lower")

	t.Check(t.uninstall("beside", reconciler.Removal{}))
	t.Check(t.uninstall("upper", reconciler.Removal{Dependencies: true}))
	t.Expect("clusterextension/middle", "{.kind}", clustertest.Absent)
	t.Await("deployments/", names, "^lower$")
}

func takesOverASubscription(t *extender) {
	first := operator{Package: "heir", Version: "1.0.0"}
	t.install(first, "deletionPolicy: Delete")
	const identity = "{.metadata.uid} {.spec.template}"
	running := t.Get("deployment/heir", identity)

	t.offer(first)
	t.extend("heir", "", "")
	t.AwaitExtension("heir", "1.0.0")
	t.Await("subscription/heir", ready, "^False ResolutionFailed (?s:.*)ClusterExtension heir")
	t.Delete("subscription/heir")
	t.Await("clusterextension/heir", "{.status.healthyRevision}", "2")
	if now := t.Get("deployment/heir", identity); now != running {
		t.Fatalf("the Deployment was %s, and is %s", running, now)
	}

	t.offer(first, next(first, "2.0.0"))
	t.AwaitExtension("heir", "2.0.0")
	expect(t, t.history("heir"), `^\[1.0.0 1.0.0 2.0.0\]$`)
}

func actsAsItsAccount(t *extender) {
	t.offer(operator{Package: "limited", Version: "1.0.0"})
	wanted := t.extension("limited", "", "serviceAccount: {name: installer}")
	t.Apply(wanted)
	t.awaitCondition("limited", "Progressing", "True Retrying .*installer")
	t.Expect("deployments/", names, "^$")

	declared, _ := t.plan(wanted)
	roles, err := t.commands().RBAC(t.Context(), declared, "installer")
	t.Check(err)
	for _, o := range roles.Objects {
		t.Check(t.Client.Create(t.Context(), o))
	}
	t.AwaitExtension("limited", "1.0.0")

	// Its roles often go in the same breath.
	for _, o := range roles.Objects {
		t.Check(t.Client.Delete(t.Context(), o))
	}
	t.Delete("clusterextension/limited")
	t.AwaitGone("deployment/limited")
}

func waitsForItsNamespace(t *extender) {
	t.offer(operator{Package: "nomad", Version: "1.0.0"})
	t.Apply(strings.Replace(t.extension("nomad", "", ""), "namespace: homeless", "namespace: home", 1))
	t.awaitCondition("nomad", "Progressing", "True Retrying namespace home does not exist")
	t.In("home")
	t.AwaitExtension("nomad", "1.0.0")

	t.Delete("namespace/home")
	t.awaitCondition("nomad", "Installed", "False Failed namespace home")
	t.Expect("clusterextension/nomad", "{.status.install}{.status.revision}", "^$")
}

func waitsForTheNamespaceThatItWatches(t *extender) {
	t.offer(operator{Package: "lookout", Version: "1.0.0"})
	extension := t.extension("lookout", "", inline("watchNamespace: horizon"))

	_, preview := t.plan(extension)
	expect(t, preview.Plans[0].Blockers, `^.the operator is to watch namespace horizon, which [^.]*; create it.$`)
	_, preview = t.plan(extension + "\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: horizon}}")
	expect(t, preview.Blocked(), "false")

	t.Apply(extension)
	t.awaitCondition("lookout", "Ready", "False Blocked .*namespace horizon")
	t.Expect("serviceaccounts/", names, "^$")
	t.In("horizon")
	t.AwaitExtension("lookout", "1.0.0")

	// Its roles there can no longer be repaired, and the rest still is.
	t.Delete("namespace/horizon")
	t.Delete("horizon/role/" + t.Get("horizon/roles/", "{.items[0].metadata.name}"))
	t.Await("clusterextension/lookout", "{.status.conditions[*].message}", "being terminated")
	t.Delete("deployment/lookout")
	t.Await("deployment/lookout", image, ":1.0.0")
}

func isAbsentUntilApproved(t *extender) {
	t.offer(operator{Package: "polite", Version: "1.0.0"})
	t.extend("polite", "", "installPlanApproval: Manual")
	t.awaitCondition("polite", "Progressing", "False Blocked .*chandler approve")
	t.awaitCondition("polite", "Installed", "False Absent")
}
