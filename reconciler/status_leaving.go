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

// This file is about the installs whose Subscription or ClusterExtension has gone.

// Orphans returns the last revision of each install that was left running when its Subscription or ClusterExtension
// was deleted. An empty namespace means all. A detached install is no orphan.
func (c *Cluster) Orphans(ctx context.Context, namespace string) ([]Revision, error) {
	planner, err := c.planner(ctx)
	if err != nil {
		return nil, err
	}
	requesters, err := c.allRequesters(ctx)
	if err != nil {
		return nil, err
	}

	var orphans []Revision
	for _, r := range unrequested(planner.Store, requesters, namespace) {
		isUndoing, err := c.hasBegunUndo(ctx, r)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Owner, err)
		}
		stays, err := c.isLeftRunning(ctx, planner.Store, r)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.Owner, err)
		}
		if stays && !isUndoing {
			orphans = append(orphans, revisionOf(r))
		}
	}
	return orphans, nil
}

// unrequested returns the last revision of each install that nothing asks for, unless it is detached.
func unrequested(store *revision.Store, requesters []requester, namespace string) []*revision.Revision {
	isRequested := map[install.Owner]bool{}
	for _, r := range requesters {
		isRequested[r.owner()] = true
	}

	var found []*revision.Revision
	for _, r := range store.Sorted() {
		isInScope := namespace == "" || r.Owner.Namespace == namespace
		if isInScope && r.Detached == nil && !isRequested[r.Owner] {
			found = append(found, r)
		}
	}
	return found
}

// unfinishedUninstalls returns a status for each install whose removal is held up.
// requesters are those of every namespace.
func (c *Cluster) unfinishedUninstalls(
	ctx context.Context, planner change.Planner, requesters []requester, namespace string,
) ([]Status, error) {
	planner.Requests = requestsOf(requesters)

	var statuses []Status
	for _, r := range unrequested(planner.Store, requesters, namespace) {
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

	stays, err := c.isLeftRunning(ctx, planner.Store, r)
	if err != nil || stays {
		return "", err
	}
	removal, err := planner.Uninstall(ctx, r, plan.Removal{})
	if err != nil || len(removal.Blockers) == 0 {
		return "", err
	}
	return "it will be uninstalled as soon as this is no longer so: " + strings.Join(removal.Blockers, "; "), nil
}

// isLeftRunning reports whether an install's policy, or the way its request was deleted, keeps it.
func (c *Cluster) isLeftRunning(ctx context.Context, store *revision.Store, r *revision.Revision) (bool, error) {
	policy := r.Settings.DeletionPolicy
	if policy != revision.Cascade {
		return !policy.Uninstalls(), nil
	}
	return olmv1.IsOrphaned(ctx, c.cluster, r.Owner, store.Record(r.Owner).StoredAt)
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
