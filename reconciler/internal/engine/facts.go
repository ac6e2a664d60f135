package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// FactsLifetime is how long a change that no watch reports, such as a cluster upgrade, may go unnoticed.
const FactsLifetime = time.Minute

// Facts is what the cluster has by other means than Chandler.
type Facts struct {
	resolver.Cluster
	HasNodes bool
	hash     string
}

type factsMemo struct {
	mutex sync.Mutex
	value *Facts
	read  time.Time
}

// ForgetFacts makes the next survey read the facts again.
func (e *Engine) ForgetFacts() {
	e.facts.mutex.Lock()
	defer e.facts.mutex.Unlock()
	e.facts.value = nil
}

// Facts returns the cluster's facts, as read within [FactsLifetime].
func (e *Engine) Facts(ctx context.Context) (*Facts, error) {
	e.facts.mutex.Lock()
	defer e.facts.mutex.Unlock()
	if e.facts.value == nil || time.Since(e.facts.read) > FactsLifetime {
		facts, err := e.readFacts(ctx)
		if err != nil {
			return nil, err
		}
		facts.hash, e.facts.value, e.facts.read = kube.Hash(facts), facts, time.Now()
	}
	return e.facts.value, nil
}

func (e *Engine) readFacts(ctx context.Context) (*Facts, error) {
	version, err := e.discovery.ServerVersion()
	if err != nil {
		return nil, err
	}
	facts := &Facts{Cluster: resolver.Cluster{Version: version.GitVersion, Schedulers: slices.Clone(e.Site.Schedulers)}}
	nodes := kube.MetadataList(corev1.SchemeGroupVersion.WithKind("Node"))
	classes := kube.MetadataList(nodev1.SchemeGroupVersion.WithKind(kube.RuntimeClass))
	leases := kube.MetadataList(coordinationv1.SchemeGroupVersion.WithKind("Lease"))
	err = cmp.Or(
		e.Client.List(ctx, nodes), e.Client.List(ctx, classes), e.readAPIs(ctx, facts),
		e.Client.List(ctx, leases, client.MatchingFieldsSelector{Selector: fields.OneTermNotEqualSelector("metadata.namespace", corev1.NamespaceNodeLease)}),
	)
	for _, node := range nodes.Items {
		if architecture := node.Labels[corev1.LabelArchStable]; architecture != "" && !slices.Contains(facts.Architectures, architecture) {
			facts.Architectures = append(facts.Architectures, architecture)
		}
	}
	for _, class := range classes.Items {
		if class.Labels[kube.ManagedLabel] == "" {
			facts.RuntimeClasses = append(facts.RuntimeClasses, class.Name)
		}
	}
	// No API lists schedulers, but by custom each holds a lease of its own name.
	for _, lease := range leases.Items {
		facts.Schedulers = append(facts.Schedulers, lease.Name)
	}
	facts.HasNodes = len(nodes.Items) > 0
	return facts, err
}

// readAPIs leaves out the CRDs that a package has brought, even one that has gone, since nothing then serves them.
func (e *Engine) readAPIs(ctx context.Context, facts *Facts) error {
	// One broken aggregated API must not stop everything.
	_, lists, err := e.discovery.ServerGroupsAndResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	crds := kube.MetadataList(apiextensionsv1.SchemeGroupVersion.WithKind(kube.CRD))
	if err := e.Client.List(ctx, crds, client.HasLabels{kube.ManagedLabel}); err != nil {
		return err
	}
	ours := map[string]bool{}
	for _, crd := range crds.Items {
		ours[crd.Name] = true
	}
	for _, r := range e.Store.Installed() {
		for _, service := range r.OfKind("APIService") {
			ours[service.Name] = true
		}
	}
	for _, list := range lists {
		gv, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") && !ours[resource.Name+"."+gv.Group] && !ours[gv.Version+"."+gv.Group] {
				facts.APIs = append(facts.APIs, catalog.GVK{Group: gv.Group, Version: gv.Version, Kind: resource.Kind})
			}
		}
	}
	slices.SortFunc(facts.APIs, func(a, b catalog.GVK) int { return cmp.Compare(a.String(), b.String()) })
	return nil
}
