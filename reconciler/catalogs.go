package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/spelling"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/catalogsource"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/query"
	"github.com/chandler-dev/chandler/reconciler/internal/relay"
)

func (c *Cluster) listCatalogSources(ctx context.Context) ([]v1alpha1.CatalogSource, error) {
	var list v1alpha1.CatalogSourceList
	if err := kube.List(ctx, c.cluster, &list); err != nil {
		return nil, fmt.Errorf("cannot list the CatalogSources: %w", err)
	}
	return list.Items, nil
}

// localCatalogs returns those that stand in for CatalogSources, by name.
func (c *Cluster) localCatalogs(declared *Declared) map[string]*catalogclient.Client {
	local := map[string]*catalogclient.Client{}
	maps.Copy(local, c.options.Catalogs)
	maps.Copy(local, declared.local)
	return local
}

// A catalogReader reads the catalogs for one command.
type catalogReader struct {
	*Cluster
	local map[string]*catalogclient.Client
	live  []v1alpha1.CatalogSource
	// relayed has, by namespace, those that the controller offers there. It is nil once that is known not to answer.
	relayed map[string][]Catalog
}

// readCatalogs reads each catalog that the cluster has or the files declare, and can be reached from here.
func (c *Cluster) readCatalogs(ctx context.Context, declared *Declared) ([]install.Catalog, error) {
	live, err := c.listAllSources(ctx)
	if err != nil {
		return nil, err
	}
	r := &catalogReader{Cluster: c, local: c.localCatalogs(declared), live: live}
	if c.fetcher.Site.AnswersQueries {
		r.relayed = map[string][]Catalog{}
	}

	var catalogs []install.Catalog
	implied := append(r.impliedBy(declared), c.standIns(declared, live)...)
	for _, source := range olmv0.Overlay(implied, olmv0.Overlay(live, declared.sources())) {
		if source.Namespace == "" && !catalogsource.IsAvailable(&source) {
			continue
		}
		choice, err := catalogsource.ChooseImage(c.cluster.Discovery, &source)
		if err != nil {
			return nil, err
		}
		hasContent := source.Spec.Address != "" || choice.Image != "" || catalogsource.IsStored(source.Spec)
		if r.local[source.Name] == nil && (c.options.Open == nil || !hasContent) {
			continue
		}

		read := catalogsource.Unread(&source)
		if err := r.read(ctx, source, choice.Image, &read); err != nil {
			read.Err = fmt.Errorf("%w; to read a copy of it, pass --catalog %s=SOURCE", err, source.Name)
		}
		catalogs = append(catalogs, read)
	}
	return catalogs, nil
}

// warnOfUnusedCatalogs names each local catalog that stands in for none, since a plan is then made without it.
func (c *Cluster) warnOfUnusedCatalogs(read []install.Catalog) []string {
	var names []string
	for _, used := range read {
		names = append(names, used.Name.Name)
	}

	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(c.options.Catalogs)) {
		if !slices.Contains(names, name) {
			const format = "--catalog %s is not used, since no catalog in the cluster or in the files has that name%s"
			warnings = append(warnings, fmt.Sprintf(format, name, spelling.Hint(name, names)))
		}
	}
	return warnings
}

// impliedBy returns a CatalogSource for each local catalog that a Subscription names, since that needs none.
func (r *catalogReader) impliedBy(declared *Declared) []v1alpha1.CatalogSource {
	var implied []v1alpha1.CatalogSource
	for i := range declared.Subscriptions {
		name := olmv0.RequestOf(&declared.Subscriptions[i]).Catalog
		if r.local[name.Name] != nil {
			var source v1alpha1.CatalogSource
			source.Namespace = name.Namespace
			source.Name = name.Name
			implied = append(implied, source)
		}
	}
	return implied
}

// read prefers the controller's copy of a catalog, since only the cluster may reach it, or have its credentials.
func (r *catalogReader) read(
	ctx context.Context, source v1alpha1.CatalogSource, image string, into *install.Catalog,
) error {
	if local := r.local[source.Name]; local != nil {
		return takeSnapshot(ctx, local, into)
	}
	var errRelay error
	if relayed := r.throughController(ctx, &source); relayed != nil {
		errRelay = takeSnapshot(ctx, relayed, into)
		if errRelay == nil {
			into.Relayed = true
			return nil
		}
	}

	opened, err := r.open(ctx, source, image)
	if err == nil {
		err = takeSnapshot(ctx, opened, into)
	}
	if err != nil {
		return cmp.Or(errRelay, err)
	}
	return nil
}

// throughController returns nil unless the controller has a CatalogSource just as it is given, and answers.
func (r *catalogReader) throughController(ctx context.Context, source *v1alpha1.CatalogSource) *catalogclient.Client {
	isLive := slices.ContainsFunc(r.live, func(live v1alpha1.CatalogSource) bool {
		isObserved := live.Status.ObservedGeneration == live.Generation
		hasName := olmv0.NameOf(&live) == olmv0.NameOf(source)
		return isObserved && hasName && equality.Semantic.DeepEqual(live.Spec, source.Spec)
	})
	if !isLive || r.relayed == nil {
		return nil
	}
	namespace := cmp.Or(source.Namespace, kube.Namespace)
	if r.relayed[namespace] == nil {
		offered, err := r.Catalogs(ctx, namespace)
		if errors.Is(err, query.ErrUnanswered) {
			r.relayed = nil
			return nil
		}
		// After any other failure, such as a lack of rights, the catalog may yet be reached from here.
		r.relayed[namespace] = offered
	}
	for _, offered := range r.relayed[namespace] {
		if offered.Name == olmv0.NameOf(source) {
			return offered.Client
		}
	}
	return nil
}

// open reaches a catalog from this machine.
func (r *catalogReader) open(
	ctx context.Context, source v1alpha1.CatalogSource, image string,
) (*catalogclient.Client, error) {
	if catalogsource.IsStored(source.Spec) {
		stored, err := catalogsource.ReadStored(ctx, r.cluster, &source)
		if err != nil {
			return nil, err
		}
		return relay.Dial(source.Name, relay.Serve(relay.InMemory(stored)))
	}
	if catalogsource.SecretOf(source.Spec) != "" {
		return nil, errors.New("only the controller connects with spec.connection; apply the CatalogSource first")
	}
	source.Spec.Image = cmp.Or(source.Status.Image, r.fetcher.Site.Mirrors.Rewrite(image))
	return r.options.Open(ctx, source.Spec)
}

func takeSnapshot(ctx context.Context, server *catalogclient.Client, into *install.Catalog) error {
	snapshot, err := server.Snapshot(ctx)
	if err != nil {
		return err
	}
	into.Client = server
	into.Snapshot = snapshot
	return nil
}
