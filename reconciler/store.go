package reconciler

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/catalogsource"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
)

// catalogsToStore returns a copy of each local catalog that the files subscribe to, and that the controller
// would have no other way to read. Each has only the packages that are asked for, and their dependencies.
func (c *Cluster) catalogsToStore(ctx context.Context, declared *Declared) ([]*catalogsource.Stored, error) {
	local := c.localCatalogs(declared)
	if len(local) == 0 {
		return nil, nil
	}
	live, err := c.listCatalogSources(ctx)
	if err != nil {
		return nil, err
	}
	existing := map[resolver.Name]*v1alpha1.CatalogSource{}
	for _, source := range olmv0.Overlay(live, declared.CatalogSources) {
		existing[olmv0.NameOf(&source)] = &source
	}

	var names []resolver.Name
	wanted := map[resolver.Name][]catalog.Selector{}
	for i := range declared.Subscriptions {
		request := olmv0.RequestOf(&declared.Subscriptions[i])
		name := request.Catalog
		if local[name.Name] == nil || existing[name] != nil && !catalogsource.IsStored(existing[name].Spec) {
			continue
		}
		if wanted[name] == nil {
			names = append(names, name)
		}
		wanted[name] = append(wanted[name], catalog.Selector{Package: request.Owner.Package})
	}

	var all []*catalogsource.Stored
	for _, name := range names {
		packages, err := c.packagesToStore(ctx, local[name.Name], wanted[name], existing[name])
		if err != nil {
			return nil, fmt.Errorf("cannot store the catalog %s: %w", name, err)
		}
		stored, err := catalogsource.NewStored(name, packages)
		if err != nil {
			return nil, err
		}
		all = append(all, stored)
	}
	return all, nil
}

// packagesToStore keeps those that an existing source has besides, since other Subscriptions may need them.
func (c *Cluster) packagesToStore(
	ctx context.Context, local *catalogclient.Client, wanted []catalog.Selector, existing *v1alpha1.CatalogSource,
) ([]*catalog.Package, error) {
	whole, err := local.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	needed, _, err := whole.Filter(wanted...)
	if err != nil {
		return nil, err
	}
	// A later version may need more of a dependency than the filter keeps.
	var packages []*catalog.Package
	for _, name := range needed.PackageNames() {
		packages = append(packages, whole.Package(name))
	}
	if existing == nil {
		return packages, nil
	}

	// Storing it again is the remedy for content that cannot be read.
	before, err := catalogsource.ReadStored(ctx, c.cluster, existing)
	if catalogsource.IsLost(err) {
		return packages, nil
	}
	if err != nil {
		return nil, err
	}
	isReplaced := func(p *catalog.Package) bool { return needed.Package(p.Name) != nil }
	return append(packages, slices.DeleteFunc(before.Packages, isReplaced)...), nil
}

// noteStored tells, in the first plan, of each catalog that applying the files would store.
func (c *Cluster) noteStored(ctx context.Context, declared *Declared, preview Preview) error {
	if len(preview.Plans) == 0 || preview.Blocked() {
		return nil
	}
	all, err := c.catalogsToStore(ctx, declared)
	if err != nil {
		// The plan itself holds, and may be all that is wanted.
		preview.Plans[0].Notes = append(preview.Plans[0].Notes, err.Error())
		return ctx.Err()
	}
	for _, stored := range all {
		const format = "applying this stores the packages that it needs in the cluster, as CatalogSource %s, " +
			"in place of any versions of them that are there"
		preview.Plans[0].Notes = append(preview.Plans[0].Notes, fmt.Sprintf(format, olmv0.NameOf(stored.Source)))
	}
	return nil
}

// awaitRead waits until the controller has a stored catalog's latest content.
func (c *Cluster) awaitRead(ctx context.Context, stored *catalogsource.Stored) error {
	key := client.ObjectKeyFromObject(stored.Source)
	isRead := func(ctx context.Context) (bool, error) {
		var source v1alpha1.CatalogSource
		err := c.cluster.Get(ctx, key, &source)
		return source.Status.Digest == stored.Digest, err
	}
	err := wait.PollUntilContextCancel(ctx, progressInterval, true, isRead)
	if ctx.Err() != nil {
		return fmt.Errorf("the controller has not read CatalogSource %s; see its status, and check that it runs", key)
	}
	return err
}
