package reconciler

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/fetch"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
)

// Offline stands in for a cluster and its controller, for the commands that need neither.
type Offline struct {
	Registry
	// Catalogs stand in for the CatalogSources of their names.
	Catalogs map[string]*client.Client
	// KubeVersion may be empty, unless a package has a scheduler.
	KubeVersion string
	// APIVersions, each as "monitoring.coreos.com/v1", are served besides Kubernetes's own and the packages'.
	APIVersions []string
	// Mirrors and AllowedKinds are as in [Options].
	Mirrors, AllowedKinds []string
}

// A renderer resolves and renders some files, and compares them with no cluster.
type renderer struct {
	declared *Declared
	// index is made with the question.
	index    declaredIndex
	catalogs []install.Catalog
	fetcher  fetch.Fetcher
	question resolver.Request
	scopes   map[string]install.Scope
	// kinds includes those of the CRDs that have been rendered so far.
	kinds change.KindScope
	// apis are served besides Kubernetes's own, for a chart that asks.
	apis []string
	// isExport is set if the objects are for a cluster that has no controller.
	isExport bool
}

// A rendering is the objects of one version of one install.
type rendering struct {
	change.Rendering
	owner install.Owner
}

func (o Offline) newRenderer(ctx context.Context, declared *Declared) (*renderer, error) {
	images, err := o.client()
	if err != nil {
		return nil, err
	}
	mirrors, err := registry.ParseMirrors(o.Mirrors)
	if err != nil {
		return nil, err
	}
	scopes, err := olmv0.ScopesOf(ctx, nil, declared.groups)
	if err != nil {
		return nil, err
	}
	r := &renderer{
		declared: declared,
		fetcher:  fetch.Fetcher{Registry: images, Site: install.Site{Mirrors: mirrors, AllowedKinds: o.AllowedKinds}},
		scopes:   scopes,
		kinds:    o.kindScope,
		apis:     slices.Clone(o.APIVersions),
	}
	for _, name := range slices.Sorted(maps.Keys(o.Catalogs)) {
		source := install.Catalog{Name: resolver.Name{Name: name}}
		source.Err = takeSnapshot(ctx, o.Catalogs[name], &source)
		r.catalogs = append(r.catalogs, source)
	}
	r.ask(resolver.Cluster{Version: o.KubeVersion})
	return r, nil
}

// ask sets the question that the files put to the catalogs.
func (r *renderer) ask(cluster resolver.Cluster) {
	var indexed []resolver.Catalog
	for _, c := range r.catalogs {
		indexed = append(indexed, c.ForResolver())
	}
	r.index = r.declared.index()
	r.question = r.declared.Request(indexed, cluster)
}

// clusterScoped lists the kinds in no namespace, of those that a bundle may hold or is likely to be allowed.
var clusterScoped = []string{
	kube.APIService, kube.CRD, kube.RuntimeClass, "CSIDriver", "ClusterRole", "ClusterRoleBinding",
	"ConsoleCLIDownload", "ConsoleLink", "ConsolePlugin", "ConsoleQuickStart", "ConsoleYAMLSample",
	"FlowSchema", "IngressClass", "MutatingWebhookConfiguration", "Namespace", "PersistentVolume",
	"PriorityClass", "PriorityLevelConfiguration", "StorageClass",
	"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
}

func (o Offline) kindScope(kind schema.GroupVersionKind) (served, namespaced bool, err error) {
	served = kube.Scheme().Recognizes(kind) || slices.Contains(o.APIVersions, kind.GroupVersion().String())
	return served, !slices.Contains(clusterScoped, kind.Kind), nil
}

// next renders each change that the question calls for, dependencies first, and counts it as installed from then on.
func (r *renderer) next(ctx context.Context) ([]rendering, error) {
	result, err := resolver.Resolve(ctx, r.question)
	if err != nil {
		return nil, err
	}
	if err := result.Err(); err != nil {
		return nil, err
	}

	var all []rendering
	for choice := range result.Choices() {
		if !choice.Changes() {
			continue
		}
		rendered, err := r.renderChoice(ctx, choice)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", choice.Subscription, err)
		}
		all = append(all, rendered)
		r.countAsInstalled(choice)
	}
	return all, nil
}

func (r *renderer) renderChoice(ctx context.Context, choice resolver.Choice) (rendering, error) {
	c := install.Change{Choice: choice}
	c.Request = &install.Request{Owner: c.Owner()}
	if declared, found := r.index.byOwner[c.Owner()]; found {
		c.Request = declared.request()
	}
	c.Scope = c.Request.ScopeIn(r.scopes[choice.Namespace()])

	if choice.Generated && r.index.probed[c.Owner().Namespace] {
		// A dependency inherits the probe, which takes rights of its own.
		c.Request.Probe = &install.Probe{}
	}

	source := r.catalog(choice.Catalog)
	b, err := r.fetcher.Fetch(ctx, source, install.ContentOf(source, choice.Bundle))
	if err != nil {
		return rendering{}, err
	}
	standalone := change.Standalone{
		Site:  r.fetcher.Site,
		Facts: install.ClusterFacts{Version: r.question.Cluster.Version},
		Kinds: r.kinds,
		APIs:  r.apis,
	}
	standalone.Unattended = r.isExport
	rendered, err := standalone.Render(ctx, c, b)
	if err != nil {
		return rendering{}, err
	}
	r.kinds = r.kinds.After(rendered.Objects)
	r.apis = append(r.apis, change.APIsOf(rendered.Objects)...)
	return rendering{Rendering: rendered, owner: c.Owner()}, nil
}

// catalog returns one that the resolver has chosen from. One that has no namespace stands for any of its name.
func (r *renderer) catalog(name resolver.Name) install.Catalog {
	for _, wanted := range []resolver.Name{name, {Name: name.Name}} {
		if i := slices.IndexFunc(r.catalogs, func(c install.Catalog) bool { return c.Name == wanted }); i >= 0 {
			return r.catalogs[i]
		}
	}
	return install.MissingCatalog(name)
}

func (r *renderer) countAsInstalled(choice resolver.Choice) {
	q := &r.question
	namespace := choice.Namespace()
	q.Installed = slices.DeleteFunc(q.Installed, func(i resolver.Installed) bool {
		return i.Namespace == namespace && i.Bundle.Package == choice.Bundle.Package
	})
	scope := r.scopes[namespace]
	if !choice.Generated {
		scope = r.index.requesterFor(choice).request().ScopeIn(scope)
	}
	q.Installed = append(q.Installed, resolver.Installed{
		Namespace:     namespace,
		Bundle:        choice.Bundle,
		AllNamespaces: choice.AllNamespaces,
		Scope:         &resolver.Scope{Targets: scope.Targets},
	})
	if choice.Generated {
		q.Subscriptions = append(q.Subscriptions, choice.Dependency())
	}
}
