package reconciler

import (
	"cmp"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"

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
	for _, group := range d.groups {
		// Only a cluster could tell what a selector selects.
		if group.Spec.Selector != nil && len(group.Spec.TargetNamespaces) == 0 {
			continue
		}
		request.Namespaces = append(request.Namespaces, resolver.Namespace{
			Name:         group.Namespace,
			InstallModes: install.RequiredModes(group.Namespace, group.Spec.TargetNamespaces),
			Targets:      group.Spec.TargetNamespaces,
		})
	}
	for i := range d.csvs {
		if csv := &d.csvs[i]; !csv.IsCopied() {
			request.Installed = append(request.Installed, olmv0.Running(csv, d.packageOf(csv)))
		}
	}
	return request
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

// packageOf goes by a ClusterServiceVersion's Subscription, or else by its name.
func (d *Declared) packageOf(csv *olm.ClusterServiceVersion) string {
	for _, sub := range d.requesters() {
		if sub.Namespace == csv.Namespace && sub.Status.InstalledCSV == csv.Name {
			return sub.Spec.Package
		}
	}
	name, _, _ := strings.Cut(csv.Name, ".")
	return name
}

// Lock returns the Subscriptions, and one for each dependency, pinned to where a result's choices lead.
func (d *Declared) Lock(result resolver.Result) []v1alpha1.Subscription {
	subscriptions, _ := byKind(d.lock(result))
	return olmv0.Overlay(subscriptions, nil)
}

// LockExtensions is [Declared.Lock] for the ClusterExtensions.
func (d *Declared) LockExtensions(result resolver.Result) []apiv1.ClusterExtension {
	_, extensions := byKind(d.lock(result))
	return olmv0.Overlay(extensions, nil)
}

func (d *Declared) lock(result resolver.Result) []requester {
	var locked []requester
	for choice := range result.Choices() {
		sub := d.requesterFor(choice)
		spec := sub.Spec
		spec.Channel = choice.Channel
		spec.Version = choice.Bundle.Version.String()
		spec.StartingCSV = ""
		if choice.IsExtension() {
			// Another catalog could come to have the same version.
			spec.Source = choice.Catalog.Name
		}
		pinned := sub.withSpec(spec)
		pinned.object().SetAnnotations(nil)
		locked = append(locked, pinned)
	}
	return locked
}

// requesterFor returns the one that a choice is for, as the files have it or, for a dependency, would.
func (d *Declared) requesterFor(choice resolver.Choice) requester {
	for _, declared := range d.requesters() {
		if declared.name() == choice.Subscription {
			return declared
		}
	}
	sub := newSubscription(choice.Namespace(), choice.Subscription.Name)
	sub.Spec = v1alpha1.SubscriptionSpec{Package: choice.Bundle.Package, Source: choice.Catalog.Name}
	if choice.IsExtension() {
		return newRequester(sub)
	}
	sub.Spec.SourceNamespace = cmp.Or(choice.Catalog.Namespace, kube.Namespace)
	for _, declared := range d.Subscriptions {
		if choice.Generated && declared.Spec.Source == sub.Spec.Source {
			sub.Spec.SourceNamespace = declared.Spec.SourceNamespace
		}
	}
	return requester{Subscription: &sub}
}
