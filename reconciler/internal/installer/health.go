package installer

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/chandler-dev/chandler/reconciler/internal/health"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Pods are not watched, so an unready workload is looked at again for the cause: often
// while its revision is new, and seldom once that has failed.
const (
	recheckProgressing = 5 * time.Second
	recheckFailed      = time.Minute
)

// checkHealth judges the workloads of a revision that has been applied, and notes its progress.
func (p *pass) checkHealth(ctx context.Context) error {
	rollout := p.state.rollout
	var first health.Health
	for _, ref := range p.revision.Objects {
		if !health.Matters(ref) || p.revision.IsSetup(ref) {
			continue
		}
		found, err := p.judge(ctx, ref)
		if err != nil {
			return err
		}
		if first.Unready == "" {
			first.Unready = found.Unready
		}
		first.Stuck = first.Stuck || found.Stuck
	}
	unready, err := p.tendNodes(ctx, first.Unready == "")
	if err != nil {
		return err
	}
	first.Unready = cmp.Or(first.Unready, unready)
	rollout.health = first

	if first.Unready == "" {
		if p.ledger.get(p.owner).Healthy != p.revision.Number {
			p.observeDuration()
		}
		p.ledger.update(p.owner, func(s *standing) {
			s.Healthy = p.revision.Number
			s.Failed = 0
		})
		return nil
	}
	p.failIfOverdue(first.Stuck)
	p.retry.after(p.recheckInterval())
	return nil
}

func (p *pass) recheckInterval() time.Duration {
	if p.hasFailed() || p.isBare() {
		return recheckFailed
	}
	return recheckProgressing
}

// judge returns an object's health. It reads the object only if that has changed, or is due another look.
func (p *pass) judge(ctx context.Context, ref kube.Ref) (health.Health, error) {
	last := p.state.rollout.judgements[ref]
	if last == nil || p.isOutdated(ctx, ref, last) {
		live, err := kube.Get(ctx, p.cluster, ref)
		if err != nil {
			return health.Health{}, err
		}
		if live == nil {
			delete(p.state.rollout.judgements, ref)
			return health.Missing(ref), nil
		}
		last = &judgement{resourceVersion: live.GetResourceVersion(), pending: live}
		p.state.rollout.judgements[ref] = last
	}

	if last.pending != nil {
		found, err := health.Of(ctx, p.cluster, last.pending)
		if err != nil {
			return health.Health{}, err
		}
		*last = judgement{resourceVersion: last.resourceVersion, health: found, time: time.Now()}
	}
	return last.health, nil
}

func (p *pass) isOutdated(ctx context.Context, ref kube.Ref, last *judgement) bool {
	if last.health.Unready != "" && time.Since(last.time) >= p.recheckInterval() {
		return true
	}
	watched := p.Watcher.ResourceVersion(ctx, ref)
	if watched == "" {
		// Either the watch lags, or the object is gone. Unless the install is paused, repair tells which.
		return p.request.Paused
	}
	order, err := resourceversion.CompareResourceVersion(watched, last.resourceVersion)
	return err != nil || order > 0
}

// failIfOverdue marks a revision as failed if it has never been healthy, and is stuck or has had its time.
func (p *pass) failIfOverdue(stuck bool) {
	if p.request.Paused || !p.podsCanRun() || p.ledger.get(p.owner).Healthy == p.revision.Number {
		return
	}
	remaining := cmp.Or(p.request.Deadline, p.HealthTimeout) - time.Since(p.state.rollout.since)
	// A request's own deadline may be longer than a Deployment's.
	if remaining > 0 && (!stuck || p.request.Deadline > 0) {
		p.retry.after(remaining)
		return
	}
	p.ledger.update(p.owner, func(s *standing) { s.Failed = p.revision.Number })
}

// hasFailed reports whether the revision in force has failed. A paused one has not.
func (p *pass) hasFailed() bool {
	return p.revision != nil && !p.request.Paused && p.ledger.get(p.owner).Failed == p.revision.Number
}
