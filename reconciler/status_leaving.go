package reconciler

import (
	"context"
	"fmt"
	"strings"

	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/nodes"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv1"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// unfinishedUninstalls returns a status for each install whose Subscription has gone, and whose removal is held up.
// requesters are those of every namespace.
func (c *Cluster) unfinishedUninstalls(
	ctx context.Context, planner change.Planner, requesters []requester, namespace string,
) ([]Status, error) {
	planner.Requests = requestsOf(requesters)
	isRequested := map[install.Owner]bool{}
	for _, r := range requesters {
		isRequested[r.owner()] = true
	}

	var statuses []Status
	for _, r := range planner.Store.Sorted() {
		isElsewhere := namespace != "" && r.Owner.Namespace != namespace
		if isElsewhere || r.Detached != nil || isRequested[r.Owner] {
			continue
		}
		blocker, err := c.whyNotUninstalled(ctx, planner, r)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Owner, err)
		}
		if blocker == "" {
			continue
		}
		statuses = append(statuses, Status{
			Namespace: r.Owner.Namespace,
			Name:      r.Owner.Package,
			Package:   r.Owner.Package,
			Installed: r.Bundle.Name,
			Revision:  r.Number,
			Reason:    "Uninstalling",
			Stages:    []Stage{{"uninstall", blocker}},
		})
	}
	return statuses, nil
}

// whyNotUninstalled returns nothing for an install that is meant to stay.
func (c *Cluster) whyNotUninstalled(ctx context.Context, planner change.Planner, r *revision.Revision) (string, error) {
	isUndoing, err := c.hasBegunUndo(ctx, r)
	if err != nil {
		return "", err
	}
	if isUndoing {
		progress, err := nodes.Client{Cluster: c.cluster, Owner: r.Owner}.UndoProgress(ctx)
		return progress + "; go on with chandler uninstall " + r.Owner.Package, err
	}

	if !r.Settings.DeletionPolicy.Uninstalls() {
		return "", nil
	}
	if r.Settings.DeletionPolicy == revision.Cascade {
		orphaned, err := olmv1.IsOrphaned(ctx, c.cluster, r.Owner, planner.Store.Record(r.Owner).StoredAt)
		if err != nil || orphaned {
			return "", err
		}
	}
	removal, err := planner.Uninstall(ctx, r, plan.Removal{})
	if err != nil || len(removal.Blockers) == 0 {
		return "", err
	}
	return "it will be uninstalled as soon as this is no longer so: " + strings.Join(removal.Blockers, "; "), nil
}

// hasBegunUndo goes by the runtime classes, which an uninstall deletes before it undoes any node.
func (c *Cluster) hasBegunUndo(ctx context.Context, r *revision.Revision) (bool, error) {
	classes := r.OfKind(kube.RuntimeClass)
	if r.NodeSetup == nil || len(classes) == 0 {
		return false, nil
	}
	live, err := kube.GetMetadata(ctx, c.cluster, classes[0])
	return live == nil, err
}
