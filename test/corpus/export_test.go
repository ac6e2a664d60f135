//go:build corpus

package corpus

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// TestExportsAndRoles takes each package in turn, since some share the names of CRDs.
func TestExportsAndRoles(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	server := must.Get(client.Dial(c.catalogAddress))
	defer server.Close()
	offline := reconciler.Offline{
		Catalogs:    map[string]*client.Client{"operatorhubio-catalog": server},
		KubeVersion: "1.34.0",
	}

	unfit := readPinned("install.txt")
	for i, p := range corpus(t).Packages {
		inSample := fixture.Full() || i%120 == 0 || p.Name == "rabbitmq-messaging-topology-operator"
		isUnfit := slices.ContainsFunc(unfit, func(line string) bool { return strings.HasPrefix(line, p.Name+":") })
		if inSample && !isUnfit && !hasV1beta1CRDs(p.Head()) {
			c.subtest(t, p.Name, func(c cluster) { c.compareWithOffline(offline, p) })
		}
	}
}

// compareWithOffline installs a head as an account that has only the printed roles, and compares it with its export.
func (c cluster) compareWithOffline(offline reconciler.Offline, p *catalog.Package) {
	targets := "targetNamespaces: [" + c.Namespace + "], "
	if modes := p.Head().Light().Needs.InstallModes; len(modes) == 0 || slices.Contains(modes, catalog.AllNamespaces) {
		targets = ""
	}
	group := fmt.Sprintf(`{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: tenant},
  spec: {%sserviceAccountName: installer}}`, targets)
	declared := &reconciler.Declared{}
	c.Check(declared.Read("input", []byte(group+"\n---\n"+headSubscription(p)), c.Namespace).Err())

	roles, err := offline.RBAC(c.Context(), declared, "installer")
	c.Check(err)
	for _, o := range roles.Objects {
		c.Check(c.Client.Create(c.Context(), o))
	}
	c.Apply(group)
	c.Await("olm/configmap/chandler-tenant-"+c.Namespace, "{.data.serviceAccount}", "installer")
	defer c.purgeAsAdministrator(p.Name)
	if cause := c.subscribeToHead(p); cause != "" {
		c.Fatal(cause)
	}

	exported, err := offline.Export(c.Context(), declared)
	c.Check(err)
	var names []string
	for _, o := range exported.Objects {
		names = append(names, inventoryName(o))
		c.expectAppliedAs(o)
	}
	slices.Sort(names)
	if difference := cmp.Diff(c.appliedNames(), names); difference != "" {
		c.Errorf("-applied +exported:\n%s", difference)
	}
}

// appliedNames returns those of the objects of every install in the namespace, other than records.
func (c cluster) appliedNames() []string {
	var names []string
	for name := range strings.FieldsSeq(c.Get("subscriptions/", "{.items[*].metadata.name}")) {
		history := must.Get(c.commands().History(c.Context(), c.Namespace, name))
		if len(history) > 0 {
			names = append(names, history[len(history)-1].Objects...)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return strings.HasPrefix(name, "ClusterServiceVersion ") || strings.HasPrefix(name, "OperatorCondition ")
	})
	slices.Sort(names)
	return slices.Compact(names)
}

// expectAppliedAs fails unless the controller has applied just the fields of an object, with just its values.
func (c cluster) expectAppliedAs(exported *unstructured.Unstructured) {
	live := exported.DeepCopy()
	c.Check(c.Client.Get(c.Context(), kubeclient.ObjectKeyFromObject(live), live))
	result := exported.DeepCopy()
	c.Check(c.Client.Apply(c.Context(), kubeclient.ApplyConfigurationFromUnstructured(result),
		kubeclient.FieldOwner("export"), kubeclient.ForceOwnership, kubeclient.DryRunAll))

	isController := regexp.MustCompile(`^chandler(-.*-[0-9a-f]{8})?$`).MatchString
	isExport := func(manager string) bool { return manager == "export" }
	applied := c.appliedFields(live, isController)
	if difference := cmp.Diff(applied, c.appliedFields(result, isExport)); difference != "" {
		c.Errorf("the fields of %s (-applied +exported):\n%s", inventoryName(exported), difference)
	}
	if difference := cmp.Diff(settled(live), settled(result)); difference != "" {
		c.Errorf("the values of %s (-applied +exported):\n%s", inventoryName(exported), difference)
	}
}

// appliedFields lists those that a manager has applied to an object, other than its owner.
func (c cluster) appliedFields(o *unstructured.Unstructured, isManager func(string) bool) string {
	owners := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "ownerReferences"))
	for _, entry := range o.GetManagedFields() {
		if entry.Operation == metav1.ManagedFieldsOperationApply && isManager(entry.Manager) {
			fields := fieldpath.NewSet()
			c.Check(fields.FromJSON(entry.FieldsV1.GetRawReader()))
			return fields.RecursiveDifference(owners).String()
		}
	}
	c.Fatalf("nobody has applied %s", inventoryName(o))
	return ""
}

var caBundle = regexp.MustCompile(`"caBundle":"[^"]*",?`)

// settled returns an object's JSON, without what the API server and the service CA may change between two reads.
func settled(o *unstructured.Unstructured) string {
	for _, path := range assigned {
		unstructured.RemoveNestedField(o.Object, path...)
	}
	return caBundle.ReplaceAllString(string(must.Get(o.MarshalJSON())), "")
}

// purgeAsAdministrator uninstalls as the account, which may not delete CRDs, and then deletes those.
func (c cluster) purgeAsAdministrator(packageName string) {
	var definitions []string
	for _, name := range c.appliedNames() {
		if crd, ok := strings.CutPrefix(name, "CustomResourceDefinition "); ok {
			definitions = append(definitions, "customresourcedefinition/"+crd)
		}
	}
	c.uninstall(packageName, reconciler.Removal{Dependencies: true})
	for _, name := range definitions {
		c.Delete(name)
	}
	for _, name := range definitions {
		c.AwaitGone(name)
	}
}
