package install

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The type of a step's error picks the retry:
//
//   - A [BlockedError], a [DamagedError] or a [HookError] needs a person. Nothing tells the controller
//     when they have acted, so the step is tried again at long intervals.
//   - A [WaitingError], an [ApprovalError], a [WindowError] or a [FetchError] waits for the event that ends it.
//   - Any other error may pass by itself, and is retried with a backoff.

// A BlockedError says why a change is unsafe. Nothing was written.
type BlockedError struct {
	// Reasons each end with the way out.
	Reasons []string
}

func (e *BlockedError) Error() string { return strings.Join(e.Reasons, "\n") }

// A DamagedError says that an install's record cannot be trusted, so that what runs is left alone.
type DamagedError struct {
	Fault  string
	Remedy string
}

func (e *DamagedError) Error() string { return e.Fault + "; " + e.Remedy }

// A HookError says that one of a chart's hooks has failed. It is not run again unasked.
type HookError struct {
	Phase  Phase
	Reason string
}

func (e *HookError) Error() string {
	remedy := "to try again, change the spec; to give up, change it back, or run chandler rollback"
	if e.Phase == OnDelete.Before() || e.Phase == OnDelete.After() {
		remedy = "run chandler uninstall again, with --no-hooks to go on without it"
	}
	return fmt.Sprintf("the %s hook %s; %s", e.Phase, e.Reason, remedy)
}

// A WaitingError says what has to happen first.
type WaitingError struct {
	Reason string
	// Recheck is when to look again, if no event will report it.
	Recheck time.Duration
}

func (e *WaitingError) Error() string { return e.Reason }

// An ApprovalError says that a change waits for a person's approval.
type ApprovalError struct {
	// Approval is the object to approve, and Request the one that waits for it.
	Approval corev1.ObjectReference
	Request  corev1.ObjectReference
}

func (e *ApprovalError) Error() string {
	arguments := fmt.Sprintf("-n %s %s", e.Request.Namespace, e.Request.Name)
	if e.Request.Namespace == "" {
		arguments = strings.ToLower(e.Request.Kind) + "/" + e.Request.Name
	}
	return fmt.Sprintf("%s %s/%s waits for approval; run chandler approve %s",
		e.Approval.Kind, e.Approval.Namespace, e.Approval.Name, arguments)
}

// A WindowError says that an upgrade waits for a window.
type WindowError struct {
	// Upgrade says what waits, as in "shop/ledger 1.5.0".
	Upgrade string
	Opens   time.Time
	// Delay is the time until then.
	Delay time.Duration
}

func (e *WindowError) Error() string {
	return fmt.Sprintf("the upgrade to %s waits for its window, which opens at %s",
		e.Upgrade, e.Opens.Format(time.RFC3339))
}

// A FetchError is a failure to get a bundle's manifests. The fetch pool keeps trying.
type FetchError struct {
	Bundle string
	Err    error
}

func (e *FetchError) Error() string { return fmt.Sprintf("cannot fetch %s: %v", e.Bundle, e.Err) }
func (e *FetchError) Unwrap() error { return e.Err }
