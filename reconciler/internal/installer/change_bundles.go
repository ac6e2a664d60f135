package installer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/decide"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// changeBundles carries out the decision's changes: it fetches, plans, seeks approval and records.
func (p *pass) changeBundles(ctx context.Context) error {
	changes := p.decision.Changes
	if len(changes) == 0 {
		return nil
	}
	if err := p.awaitTurn(changes); err != nil {
		return err
	}
	var contents []install.Content
	for _, c := range changes {
		contents = append(contents, c.Content)
	}
	bundles, err := p.fetch(contents...)
	if err != nil {
		return err
	}

	// Every member of a group has the same changes, and any may be the one to record them.
	planning := &p.stateOf(changes[0].Owner()).planning
	planning.Lock()
	defer planning.Unlock()
	if err := p.checkBases(changes); err != nil {
		return err
	}
	proposal, err := p.Planner.Group(ctx, p.decision, bundles)
	if err != nil {
		return p.supersededOr(err)
	}
	if err := proposal.Err(); err != nil {
		return err
	}
	if proposal.Manual {
		// Nothing is reserved for as long as a person takes.
		if _, err := p.submit(ctx, proposal); err != nil {
			return err
		}
	}
	// This comes last, so that a plan can be approved, and a blocker mended, before the window.
	if err := p.decision.CheckWindows(p.Now()); err != nil {
		return err
	}
	return p.recordGroup(ctx, proposal)
}

// awaitTurn keeps a group back until the revision in force of each member has had its turn.
func (p *pass) awaitTurn(changes []install.Change) error {
	for _, c := range changes {
		current := p.store.Latest(c.Owner())
		hadTurn := func(s standing) bool { return s.allowsSuccessor(current, p.decision.Cluster.HasNodes) }
		if !p.ledger.await(p.owner, c.Owner(), hadTurn) {
			reason := fmt.Sprintf("%s has yet to become ready at %s", c.Owner(), current.Bundle.Version)
			return &install.WaitingError{Reason: reason}
		}
	}
	return nil
}

// fetch asks the pool, which wakes the install when it has an answer.
func (p *pass) fetch(contents ...install.Content) ([]*catalog.Bundle, error) {
	p.fetches = true
	bundles, err := p.Pool.Get(p.owner, contents...)
	if err == nil {
		p.state.fetchingSince = time.Time{}
	}
	return bundles, err
}

// checkBases fails if any member of a group is no longer as the decision found it.
func (p *pass) checkBases(changes []install.Change) error {
	for _, c := range changes {
		if !p.holds(c.Owner(), c.Basis) {
			return p.supersededOr(decide.ErrSuperseded)
		}
	}
	return nil
}

// supersededOr returns an error. If that says that the decision is out of date, nothing is reported from it.
func (p *pass) supersededOr(err error) error {
	if errors.Is(err, decide.ErrSuperseded) || errors.Is(err, revision.ErrSuperseded) {
		p.superseded = true
	}
	return err
}
