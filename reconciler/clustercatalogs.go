package reconciler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/catalogsource"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv1"
)

func (c *Cluster) listClusterCatalogs(ctx context.Context) ([]apiv1.ClusterCatalog, error) {
	var list apiv1.ClusterCatalogList
	if err := kube.List(ctx, c.cluster, &list); err != nil {
		return nil, fmt.Errorf("cannot list the ClusterCatalogs: %w", err)
	}
	return list.Items, nil
}

// listAllSources returns the CatalogSources, and each ClusterCatalog as one that has no namespace.
func (c *Cluster) listAllSources(ctx context.Context) ([]v1alpha1.CatalogSource, error) {
	sources, err := c.listCatalogSources(ctx)
	if err != nil {
		return nil, err
	}
	catalogs, err := c.listClusterCatalogs(ctx)
	return append(sources, asSources(catalogs)...), err
}

func asSources(catalogs []apiv1.ClusterCatalog) []v1alpha1.CatalogSource {
	var sources []v1alpha1.CatalogSource
	for i := range catalogs {
		sources = append(sources, *catalogsource.AsSource(&catalogs[i]))
	}
	return sources
}

// standIns returns a ClusterCatalog for each local catalog that could only be meant for the files' extensions.
func (c *Cluster) standIns(declared *Declared, live []v1alpha1.CatalogSource) []v1alpha1.CatalogSource {
	if len(declared.ClusterExtensions) == 0 {
		return nil
	}
	local := c.localCatalogs(declared)
	for _, source := range slices.Concat(live, declared.sources()) {
		delete(local, source.Name)
	}
	for _, sub := range declared.Subscriptions {
		delete(local, sub.Spec.Source)
	}
	var implied []apiv1.ClusterCatalog
	for _, name := range slices.Sorted(maps.Keys(local)) {
		var c apiv1.ClusterCatalog
		c.Name = name
		implied = append(implied, c)
	}
	return asSources(implied)
}

// checkExtensionsCanRun fails if the controller could not do what a plan of the files has shown.
func (c *Cluster) checkExtensionsCanRun(ctx context.Context, declared *Declared) error {
	if len(declared.ClusterExtensions)+len(declared.ClusterCatalogs) == 0 {
		return nil
	}
	installed, err := olmv1.IsInstalled(ctx, c.cluster)
	if err != nil {
		return err
	}
	if !installed {
		return errors.New("the cluster lacks Chandler's CRD for ClusterExtensions; apply chandler manifests again")
	}
	live, err := c.listAllSources(ctx)
	if err != nil {
		return err
	}
	if implied := c.standIns(declared, live); len(implied) > 0 {
		const format = "the cluster has no ClusterCatalog %s, and only a Subscription's catalog can be stored there; " +
			"push it with chandler build, and add a ClusterCatalog"
		return fmt.Errorf(format, olmv0.NameOf(&implied[0]))
	}
	return nil
}

// awaitUnpacked waits until the controller has a ClusterCatalog as its spec says.
func (c *Cluster) awaitUnpacked(ctx context.Context, name string) error {
	why := "check that it runs"
	isRead := func(ctx context.Context) (bool, error) {
		var live apiv1.ClusterCatalog
		if err := c.cluster.Get(ctx, client.ObjectKey{Name: name}, &live); err != nil {
			return false, err
		}
		source := catalogsource.AsSource(&live)
		if source.Status.ObservedGeneration != live.Generation {
			return false, nil
		}
		why = conditions(source.Status.Conditions).unready()
		return why == "", nil
	}
	err := wait.PollUntilContextCancel(ctx, progressInterval, true, isRead)
	if ctx.Err() != nil {
		return fmt.Errorf("the controller has not read ClusterCatalog %s: %s", name, why)
	}
	return err
}
