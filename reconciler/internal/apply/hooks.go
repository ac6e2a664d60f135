package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A hook runs once, whenever the controller is ended. Its object has a stamp, by which it is
// known again while it runs. Its success is in the revision's logbook before that object is deleted.

const (
	stampAnnotation = "chandler.dev/hook-run"
	// recheckHook is how often a running hook is looked at. Hooks are not watched.
	recheckHook = time.Second
)

// A phaseRun is one look at the hooks of one phase.
type phaseRun struct {
	*Applier
	revision *revision.Revision
	phase    install.Phase
	actor    client.Client
	logbook  *revision.Logbook
	progress revision.PhaseProgress
	// indexes are those of the phase's hooks among the revision's.
	indexes []int
}

// RunHooks takes a phase as far as it goes without waiting. It returns an [install.WaitingError] while a
// hook runs, and an [install.HookError] once one has failed. specHash is the request's, if there is one.
func (a *Applier) RunHooks(ctx context.Context, r *revision.Revision, phase install.Phase, specHash string) error {
	if r.Chart.HasPassed(phase) {
		return nil
	}
	run, err := a.openPhase(ctx, r, phase)
	if err != nil {
		return err
	}

	for run.progress.Failure == "" && run.progress.Done < len(run.indexes) {
		err := run.runNext(ctx)
		if failure, ok := errors.AsType[*install.HookError](err); ok {
			run.progress.Failure = failure.Reason
			run.progress.FailedFor = specHash
		} else if err != nil {
			return err
		} else {
			run.progress.Done++
		}
		if err := run.save(ctx); err != nil {
			return err
		}
	}
	if err := run.end(ctx); err != nil {
		return err
	}
	if run.progress.Failure != "" {
		return &install.HookError{Phase: phase, Reason: run.progress.Failure}
	}
	return nil
}

// RetryDeleteHooks begins again each phase of an uninstall that has failed.
func (a *Applier) RetryDeleteHooks(ctx context.Context, r *revision.Revision) error {
	for _, phase := range []install.Phase{install.OnDelete.Before(), install.OnDelete.After()} {
		if !r.Chart.HasFailed(phase) {
			continue
		}
		run, err := a.openPhase(ctx, r, phase)
		if err != nil {
			return err
		}
		run.progress = revision.PhaseProgress{Attempt: run.progress.Attempt + 1}
		if err := run.save(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (a *Applier) openPhase(ctx context.Context, r *revision.Revision, phase install.Phase) (*phaseRun, error) {
	actor, err := a.Actor(r)
	if err != nil {
		return nil, err
	}
	logbook, err := a.planner.Store.OpenLogbook(ctx, r)
	if err != nil {
		return nil, err
	}
	return &phaseRun{
		Applier:  a,
		revision: r,
		phase:    phase,
		actor:    actor,
		logbook:  logbook,
		progress: logbook.Read(phase),
		indexes:  r.Chart.HooksIn(phase),
	}, nil
}

func (p *phaseRun) save(ctx context.Context) error { return p.logbook.Write(ctx, p.phase, p.progress) }

func (p *phaseRun) stamp() string {
	return fmt.Sprintf("%d/%s/%d/%d", p.revision.Chart.Run, p.phase, p.progress.Attempt, p.progress.Done)
}

// runNext returns nil once the first hook that is not done has succeeded.
func (p *phaseRun) runNext(ctx context.Context) error {
	index := p.indexes[p.progress.Done]
	hook := p.revision.Chart.Hooks[index]
	live, err := kube.Get(ctx, p.cluster, hook.Ref)
	if err != nil {
		return fmt.Errorf("%s: %w", hook.Ref, err)
	}
	if live != nil && live.GetAnnotations()[stampAnnotation] == p.stamp() {
		return p.judge(hook, live)
	}

	// This fails if somebody else has run the hook, and deleted it, since the logbook was read.
	if err := p.save(ctx); err != nil {
		return err
	}
	if live != nil {
		if err := p.makeWay(ctx, hook, live); err != nil {
			return err
		}
	}
	objects, err := p.planner.Store.HookObjects(ctx, p.revision)
	if err != nil {
		return err
	}
	desired := objects[index]
	annotations := desired.GetAnnotations()
	annotations[stampAnnotation] = p.stamp()
	desired.SetAnnotations(annotations)
	created, err := kube.Apply(ctx, p.actor, desired, p.revision.Owner.FieldManager(hook.Ref))
	if err != nil {
		return fmt.Errorf("the hook %s: %w", hook.Ref, err)
	}
	return p.judge(hook, created)
}

// makeWay deals with an object that has a hook's name. One that is neither deleted nor in the way is written over.
func (p *phaseRun) makeWay(ctx context.Context, hook install.Hook, live *unstructured.Unstructured) error {
	if obstacle := plan.HookObstacle(p.revision, hook.Ref, live); obstacle != "" {
		return &install.BlockedError{Reasons: []string{obstacle}}
	}
	if !hook.Runs() && (!hook.DeleteBefore || p.isInUse(hook)) {
		return nil
	}
	if err := kube.Delete(ctx, p.actor, hook.Ref); err != nil {
		return fmt.Errorf("the hook %s: %w", hook.Ref, err)
	}
	left, err := kube.GetMetadata(ctx, p.cluster, hook.Ref)
	if err != nil || left == nil {
		return err
	}
	return &install.WaitingError{Reason: fmt.Sprintf("the last %s is being deleted", hook.Ref), Recheck: recheckHook}
}

// isInUse reports whether a hook has the name of an ordinary object, which no hook's policy may delete.
func (p *phaseRun) isInUse(hook install.Hook) bool { return p.revision.Claims(hook.Ref) }

func (p *phaseRun) judge(hook install.Hook, live *unstructured.Unstructured) error {
	if !hook.Runs() {
		return nil
	}
	succeeded, failure := outcomeOf(live)
	if succeeded {
		return nil
	}
	isOverdue := p.HookTimeout > 0 && time.Since(live.GetCreationTimestamp().Time) > p.HookTimeout
	if failure == "" && isOverdue {
		failure = fmt.Sprintf("it has not finished within %s", p.HookTimeout)
	}
	if failure != "" {
		return &install.HookError{Phase: p.phase, Reason: fmt.Sprintf("%s has failed: %s", hook.Ref, failure)}
	}
	reason := fmt.Sprintf("the %s hook %s is running", p.phase, hook.Ref)
	return &install.WaitingError{Reason: reason, Recheck: recheckHook}
}

// outcomeOf returns neither a success nor a failure for a Job or a Pod that has not finished.
func outcomeOf(live *unstructured.Unstructured) (succeeded bool, failure string) {
	if live.GetKind() == "Pod" {
		status := kube.As[corev1.Pod](live).Status
		if status.Phase == corev1.PodFailed {
			return false, cmp.Or(status.Message, "a container has exited with an error")
		}
		return status.Phase == corev1.PodSucceeded, ""
	}
	for _, condition := range kube.As[batchv1.Job](live).Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return true, ""
		case condition.Type == batchv1.JobFailed:
			return false, cmp.Or(condition.Message, condition.Reason, "its pods have")
		}
	}
	return false, ""
}

// end deletes the hooks that ask for it. That waits for the whole phase, since a Job may use an earlier hook's account.
func (p *phaseRun) end(ctx context.Context) error {
	if p.progress.Ended {
		return nil
	}
	for position, index := range slices.Backward(p.indexes) {
		hook := p.revision.Chart.Hooks[index]
		hasSucceeded := position < p.progress.Done
		hasFailed := position == p.progress.Done
		isDue := hasSucceeded && hook.DeleteOnSuccess || hasFailed && hook.DeleteOnFailure
		if !isDue || p.isInUse(hook) {
			continue
		}
		if err := p.release(ctx, p.actor, p.revision.Owner, hook.Ref); err != nil {
			return fmt.Errorf("the hook %s: %w", hook.Ref, err)
		}
	}
	p.progress.Ended = true
	return p.save(ctx)
}
