package installer

import (
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A pass is one look at one install.
type pass struct {
	*Installer
	owner install.Owner
	state *state
	retry retry

	// request is nil if nobody asks for the install.
	request *install.Request
	record  revision.Record
	// revision is the one in force, or nil.
	revision *revision.Revision
	// objects are the revision's, if the last pass has recorded it. Otherwise they are read when needed.
	objects []*unstructured.Unstructured
	// decision is nil until the loop has decided for this very request and revision. Repair does not wait for it.
	decision *install.Decision
	// awaitsRound is set if the decision is for another revision. The store has then asked for a round already.
	awaitsRound bool
	// hasNodes is from the latest decision, current or not. It is nil before the first.
	hasNodes *bool

	// fetches is set if the pass has asked the pool for anything.
	fetches bool
	// awaitsHook is set while one of a chart's runs. Another revision would begin its own beside that.
	awaitsHook bool
	// recorded is set if it has stored a revision. The store then wakes the install for another pass.
	recorded bool
	// superseded is set if the decision has turned out to be out of date.
	superseded bool
}

// run is the outline of a pass.
func (p *pass) run(ctx context.Context) error {
	p.read()
	if p.request == nil && p.revision == nil {
		p.forgetIfUnrequested()
		return nil
	}

	terminating, err := p.namespaceTerminating(ctx, p.owner.Namespace)
	if err != nil {
		return err
	}
	if terminating && p.revision == nil {
		return p.reportNoNamespace(ctx)
	}
	if terminating {
		return p.followNamespace(ctx)
	}
	if p.record.Deleted && p.record.Damage() == nil {
		return p.restoreOrDrop(ctx)
	}
	p.retry.note(p.migrate(ctx))
	if p.request == nil {
		return p.applyDeletionPolicy(ctx)
	}
	if err := p.API.Prepare(ctx, p.request); err != nil {
		return err
	}
	return p.serve(ctx)
}

// forgetIfUnrequested keeps the state for as long as the cache still has a request that is known to be gone.
func (p *pass) forgetIfUnrequested() {
	if p.servedRequest(p.owner) == nil {
		p.forget(p.owner)
	}
}

// serve makes the cluster match the revision in force, records the next one if it is called for, and reports.
// The order matters: a revision is never passed over, because it is applied before another is thought of.
func (p *pass) serve(ctx context.Context) error {
	p.resume()

	var result outcome
	result.errRecord = p.checkRecord(ctx)
	if result.errRecord == nil {
		result.errApply = p.converge(ctx)
		p.retry.note(p.confirmCopy(ctx))
	}
	if result.errRecord == nil && p.mayChange() {
		result.errChange = p.change(ctx)
	}
	if len(p.request.Chart.Sources()) > 0 {
		p.retry.after(recheckValues)
	}
	p.retry.note(result.errRecord)
	p.retry.note(result.errApply)
	p.retry.note(result.errChange)

	if p.recorded || p.awaitsRound {
		return nil
	}
	if p.decision == nil || p.superseded {
		p.Loop.WakeAfterRound(p.owner)
		return nil
	}
	if find[*install.DamagedError](result) == nil && !p.fetches {
		// A person's consent to a rebuild is for one incident.
		p.state.refusedRebuildFor = 0
	}
	return p.report(ctx, result)
}

// mayChange reports whether the pass goes on to the next revision. It does not while the one in force is being rebuilt.
func (p *pass) mayChange() bool {
	return p.decision != nil && !p.recorded && !p.fetches && !p.awaitsHook
}

// wantsNoBundle reports whether the pool may drop what it holds for the install.
// A pass that waits for its decision cannot tell, and the bundle would be pulled again.
func (p *pass) wantsNoBundle() bool {
	isDecided := p.decision != nil && !p.superseded
	return !p.fetches && (isDecided || p.request == nil)
}

// read takes what the pass works from out of memory.
func (p *pass) read() {
	p.request = p.servedRequest(p.owner)
	if p.request == p.state.gone {
		p.request = nil
	}
	p.record = p.store.Record(p.owner)
	p.revision = p.record.Latest()
	if p.request != nil && p.revision.IsDetachedFrom(p.request) {
		p.request = nil
	}
	// They are kept for one pass only, since they can be large.
	if handed := p.state.justRecorded; handed != nil && handed.of == p.revision.ID() {
		p.objects = handed.objects
	}
	p.state.justRecorded = nil

	decisions := p.Loop.For(p.owner)
	if len(decisions) == 0 {
		return
	}
	decision := decisions[0]
	p.hasNodes = &decision.Cluster.HasNodes
	p.awaitsRound = decision.Revision != p.revision.ID()
	if !p.awaitsRound && decision.Request == p.request && p.holds(p.owner, decision.Basis) {
		p.decision = decision
	}
}

// servedRequest returns the first of an install's requests, or nil. Any others are told that it came first.
func (in *Installer) servedRequest(owner install.Owner) *install.Request {
	requests := in.API.RequestsFor(owner)
	if len(requests) == 0 {
		return nil
	}
	return requests[0]
}

// holds reports whether an install is still as a decision found it.
func (in *Installer) holds(owner install.Owner, basis install.Basis) bool {
	return basis.Request == in.servedRequest(owner) &&
		basis.Revision == in.store.Latest(owner).ID() &&
		reflect.DeepEqual(basis.Scope, basis.Request.ScopeIn(in.API.Scope(owner.Namespace)))
}

// resume takes up the progress that a request's status holds, the first time that the request is seen.
func (p *pass) resume() {
	if p.state.request == p.request.Object.UID {
		return
	}
	p.state.request = p.request.Object.UID
	p.state.requestCreated = p.request.Created
	p.state.readyFor = 0

	reported := p.request.Reported
	applied := p.record.Numbered(reported.Applied)
	isAboutThisInstall := applied != nil && applied.Bundle.Name == reported.Bundle
	if !isAboutThisInstall && !p.store.IsLost(p.request) {
		reported = install.Reported{}
	}
	if reported.Healthy != 0 && reported.Healthy == reported.Applied {
		p.state.readyFor = reported.Generation
	}
	p.ledger.update(p.owner, func(s *standing) {
		s.reported = reported.Progress
		if s.Applied == 0 {
			s.Progress = reported.Progress
		}
	})
}

// confirmRequest asks the API server whether the request still exists. If not, it is passed over from now on.
func (p *pass) confirmRequest(ctx context.Context) (bool, error) {
	exists, err := p.API.Exists(ctx, p.request)
	if err != nil {
		return false, err
	}
	if !exists {
		p.state.gone = p.request
	}
	return exists, nil
}

// errBeingRemoved ends a step whose request or record turns out to have been deleted. That deletion's event follows.
var errBeingRemoved = &install.WaitingError{Reason: "it is being removed"}

// podsCanRun is false on a bare control plane, and also until the cluster's facts are known.
func (p *pass) podsCanRun() bool { return p.hasNodes != nil && *p.hasNodes }

// isBare reports whether the cluster is known to have no nodes, so that no pod is worth waiting for.
func (p *pass) isBare() bool { return p.hasNodes != nil && !*p.hasNodes }
