package reconciler

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// PlanRollback plans the return to a revision, or if that is zero to the last
// that differs from the one in force. It needs no catalog. The Subscription then
// stays there until its spec changes.
func (c *Cluster) PlanRollback(ctx context.Context, namespace, name string, number int64) (*Proposal, error) {
	sub, err := c.find(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	subscriptions, err := c.allRequesters(ctx)
	if err != nil {
		return nil, err
	}
	planner, err := c.planner(ctx)
	if err != nil {
		return nil, err
	}
	planner.Requests = requestsOf(subscriptions)
	if err := checkControllerIsCurrent(planner.Site); err != nil {
		return nil, err
	}
	request := sub.request()
	if err := checkRecord(planner.Store, request); err != nil {
		return nil, err
	}
	record := planner.Store.Record(request.Owner)
	to, err := rollbackTarget(record, number)
	if err != nil {
		return nil, err
	}
	if to == nil {
		return nil, fmt.Errorf("there is no such earlier revision of %s; chandler history lists them", sub.Name)
	}
	if request.Paused {
		return nil, fmt.Errorf("%s is paused; unset spec.paused first", sub.Name)
	}

	// The plan is tried as the account that the controller will apply it as.
	planner.Account, err = c.accounts(ctx)
	if err != nil {
		return nil, err
	}

	reason := fmt.Sprintf("it was rolled back to revision %d", to.Number)
	rollback, err := planner.Rollback(ctx, request, record.Latest(), to, reason)
	if err != nil {
		return nil, err
	}
	rollback.Revision.HeldFor = request.SpecHash

	// The command only records the revision. The controller applies it, as it does any other.
	run := func(ctx context.Context, progress func(subscription, message string)) error {
		rollback.Revision.Time = time.Now()
		if err := planner.Store.Save(ctx, rollback.Revision, rollback.Content); err != nil {
			return err
		}
		f := follower{Cluster: c, key: sub.name(), revision: rollback.Revision.Number, progress: progress}
		return f.awaitReady(ctx)
	}
	proposal := &Proposal{Preview: Preview{Plans: []Plan{rollback.Plan}}, run: run}
	if forGit := pinnedTo(sub, to); forGit.extension != nil {
		proposal.ExtensionForGit = &forGit.extension.Spec
	} else {
		proposal.ForGit = &forGit.Spec
	}
	return proposal, nil
}

// rollbackTarget returns nil if there is no such revision before the one in force.
func rollbackTarget(record revision.Record, number int64) (*revision.Revision, error) {
	latest := record.Latest()
	var found *revision.Revision
	for _, r := range slices.Backward(record.Revisions) {
		sameSettings := kube.Hash(r.Settings.Settings) == kube.Hash(latest.Settings.Settings)
		sameValues := r.Chart.ValuesDigest == latest.Chart.ValuesDigest
		differs := r.Bundle.Name != latest.Bundle.Name || !sameSettings || !sameValues
		if r != latest && (r.Number == number || number == 0 && differs) {
			found = r
			break
		}
	}
	// Going further back than was meant, because the revision between cannot be read, would be a surprise.
	for _, u := range record.Unreadable {
		if u.Number == number || number == 0 && u.Number > found.ID().Number {
			return nil, fmt.Errorf("revision %d, in Secret %s/%s, is unreadable (%w); restore it, or name another",
				u.Number, kube.Namespace, u.Secret, u.Err)
		}
	}
	return found, nil
}

// pinnedTo returns a requester that asks for what a revision has.
func pinnedTo(sub requester, r *revision.Revision) requester {
	spec := olmv0.WithSettings(sub.Spec, r.Settings.Settings)
	spec.Version = r.Bundle.Version
	// A revision that was taken over has no channel.
	if spec.Channel != "" && (sub.extension == nil || r.Channel != "") {
		spec.Channel = r.Channel
	}
	return sub.withSpec(spec)
}
