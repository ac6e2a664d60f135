package reconciler

import (
	"context"

	"github.com/chandler-dev/chandler/reconciler/internal/pending"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A PendingPod is one that has not started. It has the pod's Namespace and Name, a Reason, a Message with
// the fix, and in Alike the number of other pending pods of its workload.
type PendingPod = pending.Pod

// PendingPods says why one pod has not started. With no name, it does so for the pods of a namespace,
// or of the cluster, that ask for a runtime class or for a scheduler other than the default.
func (c *Cluster) PendingPods(ctx context.Context, namespace, name string) ([]PendingPod, error) {
	var store *revision.Store
	if !c.isTenant {
		planner, err := c.planner(ctx)
		if err != nil {
			return nil, err
		}
		store = planner.Store
	}
	explainer := c.newExplainer(store)
	if name == "" {
		return explainer.In(ctx, namespace)
	}
	return explainer.Named(ctx, namespace, name)
}

// newExplainer takes no store for a tenant.
func (c *Cluster) newExplainer(store *revision.Store) *pending.Explainer {
	return &pending.Explainer{Cluster: c.cluster, Store: store, Schedulers: c.fetcher.Site.Schedulers}
}
