package installer

import (
	"context"
	"time"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/nodes"
)

// tendNodes takes the set-up and the probes of the revision in force one step on.
// It returns why those keep the revision from being healthy, if they do.
func (p *pass) tendNodes(ctx context.Context, workloadsReady bool) (unready string, err error) {
	if !p.revision.ConcernsNodes() {
		return "", nil
	}
	rollout := p.state.rollout
	if rollout.nodeJob == nil {
		rollout.nodeJob, err = nodes.ReadJob(ctx, p.cluster, p.revision)
		if kube.IsAbsent(err) {
			// Repair brings it back, unless the install is paused.
			return err.Error(), nil
		}
		if err != nil {
			return "", err
		}
	}
	job := *rollout.nodeJob
	job.Timeout = p.HealthTimeout
	job.WorkloadsReady = workloadsReady
	job.WasHealthy = p.ledger.get(p.owner).Healthy == p.revision.Number

	snapshot, err := p.Nodes.Read(ctx, job)
	if err != nil {
		return "", err
	}
	actions, report := nodes.Next(job, snapshot)
	p.noteNodes(report)
	if p.request.Paused && report.Unready != "" {
		return "it is paused, so no node is begun until spec.paused is unset; " + report.Unready, nil
	}
	if p.request.Paused || actions.IsEmpty() {
		return report.Unready, nil
	}

	// An uninstall deletes the request first, and must not have its nodes set up again.
	if err := p.checkStillWanted(ctx); err != nil {
		return "", err
	}
	actor, err := p.applier.Actor(p.revision)
	if err != nil {
		return "", err
	}
	errActions := p.applier.Nodes(actor, p.revision).Do(ctx, actions)
	if errActions == nil {
		return report.Unready, nil
	}
	// As with a workload whose pods are refused, the revision gets its time and then fails.
	p.retry.note(errActions)
	return errActions.Error(), nil
}

// noteNodes gives the revision its time anew with each node that is settled, since a large cluster takes long.
func (p *pass) noteNodes(report nodes.Report) {
	rollout := p.state.rollout
	rollout.nodes = report
	p.retry.after(report.Recheck)
	p.ledger.update(p.owner, func(s *standing) { s.usable = report.Usable })

	if rollout.mostSettled == nil {
		rollout.mostSettled = &report.Settled
	}
	if report.Settled > *rollout.mostSettled && !p.request.Paused {
		rollout.mostSettled = &report.Settled
		rollout.since = time.Now()
		p.ledger.update(p.owner, func(s *standing) { s.Failed = 0 })
	}
}
