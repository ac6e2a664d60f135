package decide

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

var (
	nodeKind         = corev1.SchemeGroupVersion.WithKind("Node")
	runtimeClassKind = nodev1.SchemeGroupVersion.WithKind(kube.RuntimeClass)
	crdKind          = apiextensionsv1.SchemeGroupVersion.WithKind(kube.CRD)
)

// leaseGrace is far longer than a scheduler takes to renew its lease. One
// that is only restarting must not have a rival of the same name installed.
const leaseGrace = 5 * time.Minute

// Facts is what the cluster has by other means than Chandler.
type Facts struct {
	resolver.Cluster
	// Leases are those in use. No API lists schedulers, but by custom each holds a lease of its own name.
	Leases []resolver.Name
	// HasNodes is as in [install.ClusterFacts].
	HasNodes bool
}

// ReadFacts asks the API server. It takes a fixed number of requests.
func ReadFacts(
	ctx context.Context, cluster *kube.Connection, store *revision.Store, site install.Site,
) (*Facts, error) {
	version, err := cluster.Discovery.ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("cannot read the cluster's version: %w", err)
	}
	facts := &Facts{Cluster: resolver.Cluster{Version: version.GitVersion, Schedulers: slices.Clone(site.Schedulers)}}
	if err := facts.readNodes(ctx, cluster); err != nil {
		return nil, fmt.Errorf("cannot list the nodes: %w", err)
	}
	if err := facts.readRuntimeClasses(ctx, cluster); err != nil {
		return nil, fmt.Errorf("cannot list the runtime classes: %w", err)
	}
	if err := facts.readLeases(ctx, cluster); err != nil {
		return nil, fmt.Errorf("cannot list the leases: %w", err)
	}
	if err := facts.readAPIs(ctx, cluster, store); err != nil {
		return nil, fmt.Errorf("cannot list the cluster's APIs: %w", err)
	}
	return facts, nil
}

func (f *Facts) readNodes(ctx context.Context, c client.Reader) error {
	nodes := kube.MetadataList(nodeKind)
	if err := c.List(ctx, nodes); err != nil {
		return err
	}
	architectures := sets.New[string]()
	for _, node := range nodes.Items {
		architectures.Insert(node.Labels[corev1.LabelArchStable])
	}
	f.Architectures = sets.List(architectures.Delete(""))
	f.HasNodes = len(nodes.Items) > 0
	return nil
}

func (f *Facts) readRuntimeClasses(ctx context.Context, c client.Reader) error {
	classes := kube.MetadataList(runtimeClassKind)
	if err := c.List(ctx, classes); err != nil {
		return err
	}
	for _, class := range classes.Items {
		if class.Labels[kube.ManagedLabel] == "" {
			f.RuntimeClasses = append(f.RuntimeClasses, class.Name)
		}
	}
	return nil
}

func (f *Facts) readLeases(ctx context.Context, c client.Reader) error {
	var leases coordinationv1.LeaseList
	notOfNodes := fields.OneTermNotEqualSelector("metadata.namespace", corev1.NamespaceNodeLease)
	if err := c.List(ctx, &leases, client.MatchingFieldsSelector{Selector: notOfNodes}); err != nil {
		return err
	}
	for _, lease := range leases.Items {
		// Only a holder sets this time. One that gives the lease up as it restarts does so too.
		renewed := lease.Spec.RenewTime
		if renewed != nil && time.Since(renewed.Time).Abs() < leaseGrace {
			f.Leases = append(f.Leases, resolver.Name{Namespace: lease.Namespace, Name: lease.Name})
		}
	}
	return nil
}

// readAPIs leaves out those that a package has brought, even one that has gone, since nothing then serves its CRDs.
func (f *Facts) readAPIs(ctx context.Context, cluster *kube.Connection, store *revision.Store) error {
	_, groups, err := cluster.Discovery.ServerGroupsAndResources()
	// One broken aggregated API must not stop everything.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	crds := kube.MetadataList(crdKind)
	if err := cluster.List(ctx, crds, client.HasLabels{kube.ManagedLabel}); err != nil {
		return err
	}
	// These are named "resource.group" and "version.group".
	fromPackages := sets.New[string]()
	for _, crd := range crds.Items {
		fromPackages.Insert(crd.Name)
	}
	for _, r := range store.Installed() {
		for _, service := range r.OfKind(kube.APIService) {
			fromPackages.Insert(service.Name)
		}
	}

	for _, group := range groups {
		gv, err := schema.ParseGroupVersion(group.GroupVersion)
		if err != nil || fromPackages.Has(gv.Version+"."+gv.Group) {
			continue
		}
		for _, resource := range group.APIResources {
			isSubresource := strings.Contains(resource.Name, "/")
			if !isSubresource && !fromPackages.Has(resource.Name+"."+gv.Group) {
				f.APIs = append(f.APIs, catalog.GVK(gv.WithKind(resource.Kind)))
			}
		}
	}
	f.APIsComplete = true
	// The order of discovery may vary, and facts are compared.
	slices.SortFunc(f.APIs, func(a, b catalog.GVK) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Version, b.Version), cmp.Compare(a.Kind, b.Kind))
	})
	return nil
}
