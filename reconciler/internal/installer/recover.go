package installer

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-logr/logr"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// errRebuilding ends a step that cannot go on until a record has been rebuilt.
var errRebuilding = &install.WaitingError{Reason: "its record is being rebuilt"}

// restoreOrDrop deals with the deletion of the latest revision's Secret. An uninstall deletes the request and
// the older revisions first. So if any of those is left, the deletion was an accident, and is undone.
func (p *pass) restoreOrDrop(ctx context.Context) error {
	isAccident := len(p.record.Revisions) > 1
	if !isAccident && p.wasServed() {
		requested, err := p.confirmRequest(ctx)
		if err != nil {
			return err
		}
		isAccident = requested
	}
	if isAccident {
		logr.FromContextOrDiscard(ctx).Info("restoring a deleted revision", "secret", p.revision.Secret())
		return p.store.Restore(ctx, p.revision)
	}

	p.state.rollout = nil
	p.state.request = ""
	p.ledger.forget(p.owner)
	p.store.Drop(p.revision)
	return nil
}

// wasServed reports whether the revision in force is known to be this request's, and not an earlier one's.
func (p *pass) wasServed() bool {
	if p.request == nil {
		return false
	}
	uid := p.request.Object.UID
	return p.state.served == uid || p.ledger.get(p.owner).recordedFor == uid || p.request.Reported.Applied > 0
}

// checkRecord fails if the revision in force is unreadable or lost, so that an older one is never applied in its place.
func (p *pass) checkRecord(ctx context.Context) error {
	if err := p.record.Damage(); err != nil {
		return err
	}
	if err := p.awaitRestore(ctx); err != nil {
		return err
	}
	if err := p.takeOverAgain(ctx); err != nil {
		return err
	}
	running, err := p.findUnrecorded(ctx)
	if err != nil {
		return err
	}
	if running == "" {
		return nil
	}
	if p.decision == nil {
		return errRebuilding
	}

	fault := fmt.Sprintf("the record of %s is lost", running)
	b, err := p.fetchAgain(p.decision.Source, running, fault)
	if err != nil {
		return err
	}
	rebuilt, err := p.Planner.RebuildRecord(ctx, p.decision, p.revision, b)
	if err != nil {
		return err
	}
	return p.recordRebuilt(ctx, rebuilt, fault)
}

// takeOverAgain fails if another installer has had the install since the revision in force, which may then be
// older than what runs. It records what does run, if it can.
func (p *pass) takeOverAgain(ctx context.Context) error {
	isInUse := p.state.rollout != nil || p.ledger.get(p.owner).recorded == p.revision.ID()
	if p.revision == nil || isInUse || !p.request.Reported.IsForeign() {
		return nil
	}
	switch {
	case p.decision == nil:
		return errRebuilding
	case p.decision.Inherited == nil:
		return p.decision.Unread
	case p.request.Paused:
		return &install.WaitingError{Reason: "it is paused, and has yet to be taken over from OLM; unset spec.paused"}
	}
	if err := p.takeOver(ctx); err != nil {
		return err
	}
	return errRebuilding
}

// findUnrecorded returns the name of a bundle that runs, if its revision is lost. The request's status
// tells of that. So does its anchor, which still does after the request has been deleted or made again.
func (p *pass) findUnrecorded(ctx context.Context) (string, error) {
	if p.request != nil && p.store.IsLost(p.request) {
		return p.request.Reported.Bundle, nil
	}
	// One look is enough, because a record that is deleted from now on is written back.
	if p.revision == nil || p.state.anchorsChecked || p.ledger.get(p.owner).recorded == p.revision.ID() {
		return "", nil
	}
	anchors, err := p.Planner.UnrecordedAnchors(ctx, p.owner, p.revision)
	if err != nil {
		return "", err
	}
	if len(anchors) > 0 {
		return anchors[0].Name, nil
	}
	p.state.anchorsChecked = true
	return "", nil
}

// rebuildContent records the revision in force again, since some of its content is lost.
func (p *pass) rebuildContent(ctx context.Context, cause error) error {
	b, err := p.store.Bundle(ctx, p.revision)
	fromCatalog := errors.Is(err, revision.ErrContentLost)
	if fromCatalog {
		b, err = p.fetchAgain(p.revision.Catalog, p.revision.Bundle.Name, cause.Error())
	}
	if err != nil {
		return err
	}
	rebuilt, err := p.Planner.RebuildContent(ctx, p.revision, b, fromCatalog)
	if err != nil {
		return err
	}
	return p.recordRebuilt(ctx, rebuilt, cause.Error())
}

// fetchAgain gets a bundle that is installed from its catalog.
func (p *pass) fetchAgain(catalogName resolver.Name, name, fault string) (*catalog.Bundle, error) {
	source := p.Catalog(catalogName)
	if source.IsStarting() {
		return nil, &install.WaitingError{Reason: fault + ", and its catalog is starting", Recheck: firstBlockedDelay}
	}
	light := source.Bundle(p.owner.Package, name)
	if light == nil {
		return nil, &install.DamagedError{
			Fault: fault + ", so what runs is left as it is",
			Remedy: fmt.Sprintf("restore its Secrets from a backup; or have the catalog %s offer %s; "+
				"or delete the Subscription and then the Secrets in %s with the label %s, "+
				"and subscribe again with spec.adopt", catalogName, name, kube.Namespace, revision.Selector(p.owner)),
		}
	}
	bundles, err := p.fetch(install.ContentOf(source, light))
	if err != nil {
		return nil, err
	}
	return bundles[0], nil
}

// recordRebuilt stores a rebuilt revision if it changes nothing that runs, or a person has accepted that it does.
// It always returns an error, since the pass cannot go on with the revision that it began with.
func (p *pass) recordRebuilt(ctx context.Context, rebuilt change.Rebuilt, fault string) error {
	const backup = "restore its Secrets from a backup"
	if err := rebuilt.Err(); err != nil {
		return &install.DamagedError{Fault: fmt.Sprintf("%s, and cannot be rebuilt (%v)", fault, err), Remedy: backup}
	}
	if len(rebuilt.Differences) > 0 && !p.acceptsDifferences() {
		damage := &install.DamagedError{
			Fault:  fmt.Sprintf("%s, and rebuilding it would %s", fault, strings.Join(rebuilt.Differences, ", ")),
			Remedy: backup + ", or make any change to the spec to accept that",
		}
		if rebuilt.Revision.Holds(p.request) {
			damage.Remedy += ", which also ends its rollback"
		}
		return damage
	}

	// An uninstall also takes the content away, and then the record.
	requested, err := p.confirmRequest(ctx)
	if err != nil {
		return err
	}
	if !requested {
		return errBeingRemoved
	}
	if err := p.recordAlone(ctx, rebuilt.Prepared); err != nil {
		return err
	}
	p.state.refusedRebuildFor = 0
	return errRebuilding
}

// acceptsDifferences reports whether the spec has changed since a rebuild was first refused.
func (p *pass) acceptsDifferences() bool {
	if p.state.refusedRebuildFor == 0 {
		p.state.refusedRebuildFor = p.request.Generation
	}
	return p.request.Generation > p.state.refusedRebuildFor
}
