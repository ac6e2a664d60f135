package installer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A restored install waits up to restoreGrace for what it needs, since that may also be gone for good.
const (
	restoreGrace   = 10 * time.Minute
	restoreRecheck = 2 * time.Second
)

// mayAwaitRequest reports whether the revision in force is a restored copy, whose request may be still to come.
func (p *pass) mayAwaitRequest() bool { return p.record.IsCopy && p.state.request == "" }

// awaitRestore keeps an install as it is while a restore is under way, since a part of its past would mislead it.
func (p *pass) awaitRestore(ctx context.Context) error {
	if err := p.store.Awaited(p.request); err != nil {
		return err
	}
	hasBeenServed := p.state.rollout != nil
	if !p.record.IsCopy || hasBeenServed || time.Since(p.record.StoredAt) > restoreGrace {
		return nil
	}

	missing, err := p.missingFromRestore(ctx)
	if err != nil {
		return err
	}
	if missing == "" {
		return nil
	}
	until := p.record.StoredAt.Add(restoreGrace).UTC().Format(time.RFC3339)
	reason := fmt.Sprintf("revision %d has been restored, and waits until %s for %s", p.revision.Number, until, missing)
	return &install.WaitingError{Reason: reason, Recheck: restoreRecheck}
}

// missingFromRestore names something that the revision in force had, and that the cluster lacks so far.
func (p *pass) missingFromRestore(ctx context.Context) (string, error) {
	if p.decision == nil {
		return "its decision", nil
	}
	if group := p.revision.Settings.OperatorGroup; group != "" && p.decision.Scope.Group == "" {
		return "the OperatorGroup " + group, nil
	}
	for _, change := range p.decision.Changes {
		// An upgrade may need a new one. What runs needs only those that it had.
		if change.Choice.Generated && p.needsNow(change.Choice.Bundle) {
			return "its dependency " + change.Owner().String(), nil
		}
	}
	for _, ref := range p.revision.Secrets() {
		secret, err := kube.GetMetadata(ctx, p.cluster, ref)
		if err != nil {
			return "", err
		}
		if secret == nil {
			return "the " + ref.String(), nil
		}
	}
	return "", nil
}

// needsNow reports whether a bundle meets one of the requirements of the revision in force.
func (p *pass) needsNow(provider *catalog.Bundle) bool {
	isMet := func(r catalog.Requirement) bool { return r.MetBy(provider, nil) }
	return slices.ContainsFunc(p.revision.Requirements(), isMet)
}

// confirmCopy makes a restored revision this cluster's own, so that deleting its request counts from now on.
func (p *pass) confirmCopy(ctx context.Context) error {
	if !p.record.IsCopy {
		return nil
	}
	return p.store.Confirm(ctx, p.record)
}
