package installer

import (
	"fmt"
	"time"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// awaitDependencies keeps a new revision back until those that it needs are in place. An
// operator has only to be applied, since its APIs then exist. A scheduler or a chart has to be running,
// and a runtime class that is set up or probed has to work on some node.
func (p *pass) awaitDependencies() error {
	if p.isApplied() {
		return nil
	}
	for _, dependency := range p.revision.After {
		provider := p.store.Latest(dependency.Owner)
		if provider == nil || p.servedRequest(dependency.Owner) == nil {
			// It has been uninstalled, or nobody will apply it.
			continue
		}
		// A provider that was installed anew has started its numbers again.
		number := provider.Number
		if dependency.Number != 0 {
			number = min(number, dependency.Number)
		}

		if !p.ledger.await(p.owner, dependency.Owner, func(s standing) bool { return s.Applied >= number }) {
			return &install.WaitingError{Reason: fmt.Sprintf("its dependency %s is not yet installed", provider.Owner)}
		}
		if err := p.awaitUsable(provider); err != nil {
			return err
		}
		role := "dependency"
		if len(provider.Light().ProvidedSchedulers()) > 0 {
			role = "scheduler"
		} else if provider.Light().Chart() == nil {
			continue
		}
		if p.isBare() {
			continue
		}
		if !p.ledger.await(p.owner, dependency.Owner, func(s standing) bool { return s.Healthy >= number }) {
			return &install.WaitingError{Reason: fmt.Sprintf("its %s %s is not ready", role, dependency.Owner)}
		}
	}
	return nil
}

// awaitUsable does not wait for a class that is neither set up nor probed. Its nodes may start only for a pending pod.
func (p *pass) awaitUsable(provider *revision.Revision) error {
	isChecked := provider.ConcernsNodes() && (provider.NodeSetup != nil || provider.Settings.Probe != nil)
	if !isChecked || p.isBare() || p.ledger.await(p.owner, provider.Owner, func(s standing) bool { return s.usable }) {
		return nil
	}
	const format = "its dependency %s has not been shown to work; run chandler status -n %s %s"
	owner := provider.Owner
	return &install.WaitingError{Reason: fmt.Sprintf(format, owner, owner.Namespace, owner.Package)}
}

// giveWayIfOverdue lets a later version supersede a revision whose dependencies do not come.
func (p *pass) giveWayIfOverdue() {
	remaining := p.HealthTimeout - time.Since(p.state.rollout.began)
	if remaining > 0 {
		p.retry.after(remaining)
		return
	}
	p.ledger.update(p.owner, func(s *standing) { s.refused = p.revision.Number })
}
