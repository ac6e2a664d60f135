package reconciler

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/serviceca"
)

// ServiceCAExpiry returns when the service CA ends unless it is rotated. It is zero if none has been needed yet.
func (c *Cluster) ServiceCAExpiry(ctx context.Context) (time.Time, error) {
	return serviceca.Expiry(ctx, c.cluster)
}

// State is all that Chandler knows of a cluster.
// It holds no Secret's data, spec.config, spec.patches or spec.chart.values.
type State struct {
	// Version is that of this format. Fields may be added without a new one.
	Version           int                      `json:"version"`
	CatalogSources    []v1alpha1.CatalogSource `json:"catalogSources"`
	Subscriptions     []v1alpha1.Subscription  `json:"subscriptions"`
	ClusterCatalogs   []apiv1.ClusterCatalog   `json:"clusterCatalogs,omitempty"`
	ClusterExtensions []apiv1.ClusterExtension `json:"clusterExtensions,omitempty"`
	Statuses          []Status                 `json:"statuses"`
	Revisions         []Revision               `json:"revisions"`
	ServiceCAExpiry   time.Time                `json:"serviceCAExpiry,omitzero"`
}

// State gathers it.
func (c *Cluster) State(ctx context.Context) (State, error) {
	subscriptions, err := c.allRequesters(ctx)
	if err != nil {
		return State{}, err
	}
	sources, err := c.listCatalogSources(ctx)
	if err != nil {
		return State{}, err
	}
	catalogs, err := c.listClusterCatalogs(ctx)
	if err != nil {
		return State{}, err
	}
	planner, err := c.planner(ctx)
	if err != nil {
		return State{}, err
	}
	expiry, err := c.ServiceCAExpiry(ctx)
	if err != nil {
		return State{}, err
	}

	state := State{Version: 1, ServiceCAExpiry: expiry}
	for _, source := range sources {
		source.ObjectMeta = withoutAnnotations(source.ObjectMeta)
		state.CatalogSources = append(state.CatalogSources, source)
	}
	for _, c := range catalogs {
		c.ObjectMeta = withoutAnnotations(c.ObjectMeta)
		state.ClusterCatalogs = append(state.ClusterCatalogs, c)
	}
	sources = append(sources, asSources(catalogs)...)
	for _, sub := range subscriptions {
		state.Statuses = append(state.Statuses, statusOf(sub, sources, planner.Store.Record(sub.owner())))
		// Variables, patches and values may hold credentials, and kubectl's annotation repeats them.
		sub.Spec.Config = nil
		sub.Spec.Patches = nil
		// An extension shares its chart with the Subscription that it is read as.
		if sub.Spec.Chart != nil {
			sub.Spec.Chart.Values = nil
		}
		sub.ObjectMeta = withoutAnnotations(sub.ObjectMeta)
		if extension := sub.extension; extension != nil {
			extension.Spec.Config = nil
			extension.Spec.Patches = nil
			extension.ObjectMeta = withoutAnnotations(extension.ObjectMeta)
		}
	}
	state.Subscriptions, state.ClusterExtensions = byKind(subscriptions)
	for _, r := range planner.Store.Sorted() {
		state.Revisions = append(state.Revisions, historyOf(planner.Store.Record(r.Owner))...)
	}
	return state, nil
}

func withoutAnnotations(m metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace:         m.Namespace,
		Name:              m.Name,
		Labels:            m.Labels,
		Generation:        m.Generation,
		CreationTimestamp: m.CreationTimestamp,
	}
}
