package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/nodes"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Nodes returns what works on nodes for a revision.
func (a *Applier) Nodes(actor client.Client, r *revision.Revision) nodes.Client {
	return nodes.Client{Cluster: a.cluster, Actor: actor, Owner: r.Owner}
}

func (a *Applier) undoSetup(ctx context.Context, actor client.Client, r *revision.Revision) error {
	readSetup := func() (*appsv1.DaemonSet, error) { return a.recordedSetup(ctx, r) }
	return a.Nodes(actor, r).Undo(ctx, readSetup, r.OfKind(kube.RuntimeClass))
}

// recordedSetup returns the DaemonSet as it was recorded, since the live one may have been edited or deleted.
func (a *Applier) recordedSetup(ctx context.Context, r *revision.Revision) (*appsv1.DaemonSet, error) {
	objects, err := a.planner.Store.Objects(ctx, r)
	if errors.Is(err, revision.ErrContentLost) {
		remedy := "restore it from a backup, or uninstall with --no-hooks, which leaves the nodes set up"
		return nil, &install.DamagedError{Fault: err.Error(), Remedy: remedy}
	}
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return r.IsSetup(kube.RefOf(o)) })
	if i < 0 {
		return nil, fmt.Errorf("revision %d does not hold %s", r.Number, r.NodeSetup)
	}
	return kube.As[appsv1.DaemonSet](objects[i]), nil
}

// claimRunningSetup is for a DaemonSet that may be running already, on nodes that nobody has labelled for it.
func (a *Applier) claimRunningSetup(ctx context.Context, actor client.Client, job Job) error {
	r := job.Revision
	if r.NodeSetup == nil || job.Repair || job.Tracker.IsApplied(*r.NodeSetup) {
		return nil
	}
	return a.Nodes(actor, r).Claim(ctx, *r.NodeSetup)
}
