package installer

import (
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// A step that needs a person is tried again after a delay that doubles between these.
const (
	firstBlockedDelay = time.Second
	lastBlockedDelay  = time.Minute
)

// maxWindowDelay keeps a clock that is corrected, or a machine that sleeps, from missing a window by much.
const maxWindowDelay = time.Hour

// A retry gathers, during a pass, the reasons to make another without being woken.
type retry struct {
	// delay is the shortest that was asked for, or zero.
	delay   time.Duration
	blocked bool
	errs    []error
}

// after asks for another pass, no later than this.
func (r *retry) after(delay time.Duration) {
	if delay > 0 && (r.delay == 0 || delay < r.delay) {
		r.delay = delay
	}
}

// note lets an error's type pick the retry, as package install describes.
func (r *retry) note(err error) {
	switch {
	case err == nil:
	case needsPerson(err):
		r.blocked = true
	case waitsForEvent(err):
		if waiting, ok := errors.AsType[*install.WaitingError](err); ok {
			r.after(waiting.Recheck)
		}
		if closed, ok := errors.AsType[*install.WindowError](err); ok {
			r.after(min(closed.Delay, maxWindowDelay))
		}
	default:
		r.errs = append(r.errs, err)
	}
}

// result returns the errors to back off for, or else the delay. blockedDelay carries over from pass to pass.
func (r *retry) result(blockedDelay *time.Duration) (reconcile.Result, error) {
	if len(r.errs) > 0 {
		return reconcile.Result{}, errors.Join(r.errs...)
	}
	if r.blocked {
		*blockedDelay = min(max(2**blockedDelay, firstBlockedDelay), lastBlockedDelay)
		r.after(*blockedDelay)
	} else {
		*blockedDelay = 0
	}
	return reconcile.Result{RequeueAfter: r.delay}, nil
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

func needsPerson(err error) bool {
	return is[*install.BlockedError](err) || is[*install.DamagedError](err) || is[*install.HookError](err)
}

func waitsForEvent(err error) bool {
	return is[*install.WaitingError](err) ||
		is[*install.ApprovalError](err) ||
		is[*install.WindowError](err) ||
		is[*install.FetchError](err)
}
