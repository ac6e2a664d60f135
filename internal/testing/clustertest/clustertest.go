// Package clustertest drives a real API server from tests, in kubectl's terms.
// An object is named as "resource/name" in the cluster's namespace, or as
// "namespace/resource/name". Every failure ends the test.
package clustertest

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/testing/controlplane"
)

// A Cluster is one test's view of a cluster.
type Cluster struct {
	testing.TB
	Config    *rest.Config
	Client    client.Client
	Namespace string

	mapper *restmapper.DeferredDiscoveryRESTMapper
	// log is shared by all the controllers that the test runs on this cluster.
	log *controllerLog
	// serviceSocket is set only for a control plane.
	serviceSocket string
}

// Connect returns a view of the namespace default.
func Connect(tb testing.TB, config *rest.Config) Cluster {
	silenceGlobalLogs()
	c := Cluster{
		TB:        tb,
		Config:    rest.CopyConfig(config),
		Namespace: "default",
		log:       newControllerLog(tb),
	}
	c.Config.QPS = -1
	c.Config.WarningHandler = rest.NoWarnings{}

	kinds, err := discovery.NewDiscoveryClientForConfig(c.Config)
	c.Check(err)
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(kinds))

	c.Client, err = client.New(c.Config, client.Options{})
	c.Check(err)
	return c
}

// In returns a view of a namespace, which it makes.
func (c Cluster) In(namespace string) Cluster {
	c.Namespace = namespace
	c.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespace)
	return c
}

// For returns the view for a subtest.
func (c Cluster) For(tb testing.TB) Cluster {
	c.TB = tb
	return c
}

// Check ends the test if there is an error.
func (c Cluster) Check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// ctx outlives the test's own, so that clean-ups can use the cluster.
func (c Cluster) ctx() context.Context { return context.WithoutCancel(c.Context()) }

// Apply applies some YAML, which is a format if there are arguments.
func (c Cluster) Apply(text string, args ...any) {
	c.Helper()
	if args != nil {
		text = fmt.Sprintf(text, args...)
	}
	c.Check(controlplane.Apply(c.ctx(), c.Client, c.Namespace, text))
}

// Subscribe applies a Subscription that is named after its package. spec is more fields, in flow style.
func (c Cluster) Subscribe(packageName, catalog, spec string) {
	c.Helper()
	c.Apply(Subscription(packageName, catalog, spec))
}

// Subscription is what [Cluster.Subscribe] applies. The catalog is "namespace/name".
func Subscription(packageName, catalog, spec string) string {
	const format = "{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: %s}, " +
		"spec: {name: %[1]s, source: %s, sourceNamespace: %s, %s}}"
	namespace, name, _ := strings.Cut(catalog, "/")
	return fmt.Sprintf(format, packageName, name, namespace, spec)
}

// AddCatalog applies a CatalogSource, and returns it as "namespace/name".
func (c Cluster) AddCatalog(name, spec string) string {
	c.Helper()
	c.Apply(`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: %s},
  spec: {sourceType: grpc, %s}}`, name, spec)
	return c.Namespace + "/" + name
}

// object returns an empty object with the kind, namespace and name that a test's name for it stands for.
func (c Cluster) object(name string) (*unstructured.Unstructured, error) {
	parts := strings.Split(c.Namespace+"/"+name, "/")
	parts = parts[len(parts)-3:]

	resource := parseResource(parts[1])
	kind, err := c.mapper.KindFor(resource)
	if meta.IsNoMatchError(err) {
		// Its CRD may be newer than what the mapper has read.
		c.mapper.Reset()
		kind, err = c.mapper.KindFor(resource)
	}
	if err != nil {
		return nil, err
	}

	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(kind)
	o.SetNamespace(parts[0])
	o.SetName(parts[2])
	return o, nil
}

var versionName = regexp.MustCompile(`^v\d`)

// parseResource reads "items", "items.example.com" or "items.v1.example.com".
func parseResource(text string) schema.GroupVersionResource {
	versioned, unversioned := schema.ParseResourceArg(text)
	if versioned != nil && versionName.MatchString(versioned.Version) {
		return *versioned
	}
	return unversioned.WithVersion("")
}

// Absent is what [Cluster.Get] returns for an object that does not exist.
const Absent = "(absent)"

// Get fills in a JSONPath template. A name that is empty, or is a label selector after "?", gives a list.
func (c Cluster) Get(name, template string) string {
	c.Helper()
	content, err := c.read(name)
	if isNotServed(err) || meta.IsNoMatchError(err) {
		// The mapper remembers a version that a CRD has dropped since.
		c.mapper.Reset()
		content, err = c.read(name)
	}
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return Absent
	}
	if apierrors.IsInternalError(err) || apierrors.IsTooManyRequests(err) {
		// The API server takes a moment to follow a change of a CRD's conversion.
		return "(" + err.Error() + ")"
	}
	c.Check(err)

	path := jsonpath.New(name).AllowMissingKeys(true)
	c.Check(path.Parse(template))

	var text strings.Builder
	if err := path.Execute(&text, content); err != nil {
		// What the template looks for may yet appear.
		return "(" + err.Error() + ")"
	}
	return text.String()
}

// isNotServed tells a resource that the API server does not have from an object that it does not have.
func isNotServed(err error) bool {
	return apierrors.IsNotFound(err) && strings.Contains(err.Error(), "could not find the requested resource")
}

// read returns the content of an object or of a list.
func (c Cluster) read(name string) (map[string]any, error) {
	name, selector, _ := strings.Cut(name, "?")
	o, err := c.object(name)
	if err != nil {
		return nil, err
	}

	if o.GetName() != "" {
		if err := c.Client.Get(c.ctx(), client.ObjectKeyFromObject(o), o); err != nil {
			return nil, err
		}
		return o.Object, nil
	}

	matching, err := labels.Parse(selector)
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{Object: o.Object}
	err = c.Client.List(c.ctx(), list,
		client.InNamespace(o.GetNamespace()), client.MatchingLabelsSelector{Selector: matching})
	if err != nil {
		return nil, err
	}
	return list.UnstructuredContent(), nil
}

// UID returns an object's, or [Absent].
func (c Cluster) UID(name string) string {
	c.Helper()
	return c.Get(name, "{.metadata.uid}")
}

// Patch merges some JSON into an object, or into its status if the JSON begins with that.
func (c Cluster) Patch(name, patch string, args ...any) {
	c.Helper()
	o, err := c.object(name)
	c.Check(err)

	merge := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, patch, args...))
	if strings.HasPrefix(patch, `{"status"`) {
		c.Check(c.Client.Status().Patch(c.ctx(), o, merge))
		return
	}
	c.Check(c.Client.Patch(c.ctx(), o, merge, client.FieldOwner("kubectl-patch")))
}

// Delete deletes an object, if it exists.
func (c Cluster) Delete(name string) {
	c.Helper()
	o, err := c.object(name)
	c.Check(err)
	c.Check(client.IgnoreNotFound(c.Client.Delete(c.ctx(), o)))
}
