package reconciler

import (
	"context"
	"maps"
	"slices"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"

	"github.com/chandler-dev/chandler/client/resolver"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/catalogsource"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
)

// Request returns the question that the files ask of some catalogs, with no cluster.
// A catalog that has no namespace stands for every CatalogSource of its name, and for the ClusterCatalog.
func (d *Declared) Request(catalogs []resolver.Catalog, cluster resolver.Cluster) resolver.Request {
	request := resolver.Request{GlobalNamespace: kube.Namespace, Cluster: cluster}
	var selectable []install.Catalog
	for _, c := range catalogs {
		isSource, source := d.kindsOf(c.Name)
		if isSource {
			request.Catalogs = append(request.Catalogs, d.asDeclared(c))
		}
		if source != nil && catalogsource.IsAvailable(source) {
			c.Priority = source.Spec.Priority
			request.ClusterCatalogs = append(request.ClusterCatalogs, c)
			selectable = append(selectable, catalogsource.Unread(source))
		}
	}
	for _, sub := range d.requesters() {
		request.Subscriptions = append(request.Subscriptions, sub.request().ForResolver(selectable...))
	}
	request.Namespaces = d.scopedNamespaces()
	index := d.index()
	for i := range d.csvs {
		if csv := &d.csvs[i]; !csv.IsCopied() {
			request.Installed = append(request.Installed, olmv0.Running(csv, index.packageOf(csv)))
		}
	}
	return request
}

// scopedNamespaces returns what the OperatorGroups say, but for those with a selector, which only a cluster could tell.
func (d *Declared) scopedNamespaces() []resolver.Namespace {
	hasSelector := func(group operatorsv1.OperatorGroup) bool {
		return group.Spec.Selector != nil && len(group.Spec.TargetNamespaces) == 0
	}
	// Without a selector, nothing is asked and nothing fails.
	scopes, _ := olmv0.ScopesOf(context.Background(), nil, slices.DeleteFunc(slices.Clone(d.groups), hasSelector))

	var namespaces []resolver.Namespace
	for _, name := range slices.Sorted(maps.Keys(scopes)) {
		namespaces = append(namespaces, scopes[name].ForResolver(name))
	}
	return namespaces
}

// kindsOf says what a catalog stands for: a CatalogSource, a ClusterCatalog, or both if the files do not say.
func (d *Declared) kindsOf(name resolver.Name) (isSource bool, clusterCatalog *v1alpha1.CatalogSource) {
	if name.Namespace != "" {
		return true, nil
	}
	hasName := func(source v1alpha1.CatalogSource) bool { return source.Name == name.Name }
	isNamed := slices.ContainsFunc(d.CatalogSources, hasName)
	declared := asSources(d.ClusterCatalogs)
	if i := slices.IndexFunc(declared, hasName); i >= 0 {
		namesIt := func(sub v1alpha1.Subscription) bool { return sub.Spec.Source == name.Name }
		return isNamed || slices.ContainsFunc(d.Subscriptions, namesIt), &declared[i]
	}
	if isNamed || len(d.ClusterExtensions) == 0 {
		return true, nil
	}
	var implied apiv1.ClusterCatalog
	implied.Name = name.Name
	return true, catalogsource.AsSource(&implied)
}

// asDeclared gives a catalog the namespace and the priority of its CatalogSource, if the files have that.
func (d *Declared) asDeclared(c resolver.Catalog) resolver.Catalog {
	for _, source := range d.CatalogSources {
		if c.Name.Name == source.Name && (c.Name.Namespace == "" || c.Name.Namespace == source.Namespace) {
			c.Name.Namespace = source.Namespace
			c.Priority = source.Spec.Priority
		}
	}
	return c
}
