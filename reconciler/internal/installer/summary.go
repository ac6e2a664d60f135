package installer

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/fetch"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// An outcome is how the three steps of a pass have ended.
type outcome struct {
	errRecord error
	errApply  error
	errChange error
}

// find returns the first of an outcome's errors that has a type, or nil.
func find[E error](o outcome) error {
	for _, err := range []error{o.errRecord, o.errApply, o.errChange} {
		if is[E](err) {
			return err
		}
	}
	return nil
}

// unexpected returns the first error that has none of the types of package install, or nil.
func unexpected(errs ...error) error {
	for _, err := range errs {
		if err != nil && !needsPerson(err) && !waitsForEvent(err) {
			return err
		}
	}
	return nil
}

// summarize adds to a status what the errors of a pass mean for it. r is the revision in force, or nil.
func summarize(status install.Status, r *revision.Revision, o outcome) install.Status {
	status.AwaitsApproval, _ = errors.AsType[*install.ApprovalError](o.errChange)
	status.AwaitsWindow, _ = errors.AsType[*install.WindowError](o.errChange)
	status.NextUpgrade = nextUpgrade(status)
	if err := find[*install.FetchError](o); err != nil {
		status.FetchFault = err.Error()
	}
	if is[*install.BlockedError](o.errChange) || unexpected(o.errChange) != nil {
		status.PlanFault = o.errChange.Error()
	}
	if isLasting(o.errApply, status.Revision) {
		status.ApplyFault = o.errApply.Error()
	}

	status.Reason, status.Message = obstacle(status, r, o)
	if status.Reason == "" {
		status.Reason, status.Message = readiness(status, r, o)
	}
	return status
}

func nextUpgrade(status install.Status) time.Time {
	decision := status.Decision
	switch {
	case status.AwaitsWindow != nil:
		return status.AwaitsWindow.Opens
	case len(decision.Changes) == 0 && !decision.Matures.IsZero():
		return decision.Request.Upgrade.NextStart(decision.Matures)
	default:
		return time.Time{}
	}
}

// isLasting reports whether applying was refused, or has failed for as long as the revision had to become ready.
func isLasting(errApply error, r *install.RevisionStatus) bool {
	isOverdue := r != nil && r.Failed && unexpected(errApply) != nil
	isStopped := is[*install.BlockedError](errApply) || is[*install.HookError](errApply)
	return isOverdue || isStopped || plan.IsRefusal(errApply)
}

// obstacle gives the first thing that keeps an install from its revision or from the next, if anything does.
func obstacle(status install.Status, r *revision.Revision, o outcome) (install.Reason, string) {
	decision := status.Decision
	if err := find[*install.DamagedError](o); err != nil {
		return install.RecordDamaged, err.Error()
	}
	if is[*install.WaitingError](o.errRecord) {
		return install.Waiting, o.errRecord.Error()
	}
	if r == nil && decision.Catalog.Starting {
		const format = "%s has not been read yet; if that lasts, see its status"
		return install.Waiting, fmt.Sprintf(format, install.CatalogTitle(decision.Catalog.Name))
	}
	// What is running is not made unready by a catalog that is away.
	if failure := decision.Failure; failure != nil && (r == nil || failure.Cause != resolver.CatalogUnavailable) {
		return install.ResolutionFailed, failure.Error()
	}
	if status.FetchFault != "" {
		return install.FetchFailed, status.FetchFault
	}
	if err := find[*install.BlockedError](o); err != nil {
		return install.Blocked, err.Error()
	}
	if err := find[*install.HookError](o); err != nil {
		return install.Failed, err.Error()
	}
	if err := unexpected(o.errRecord, o.errApply, o.errChange); err != nil {
		return install.ApplyFailed, err.Error()
	}
	if o.errApply != nil {
		return install.Waiting, o.errApply.Error()
	}

	switch {
	case r != nil:
		return "", ""
	case status.AwaitsApproval != nil:
		return install.RequiresApproval, status.AwaitsApproval.Error()
	case o.errChange != nil:
		return install.Waiting, o.errChange.Error()
	default:
		return install.Waiting, "the plan is being made"
	}
}

// readiness judges an install whose revision is in place.
func readiness(status install.Status, r *revision.Revision, o outcome) (install.Reason, string) {
	choice := status.Decision.Choice
	upgrades := choice != nil && choice.Changes()
	installed := r.Bundle.Name + " is installed"
	switch {
	case status.Revision.Failed:
		return install.Failed, status.Revision.Unready
	case status.Revision.Unready != "":
		return install.Progressing, status.Revision.Unready
	case status.Decision.Cluster.HasNodes && status.Revision.Nodes != nil && !status.Revision.Nodes.Available:
		return install.Waiting, installed + ", and no pod can use it: " + status.Revision.Nodes.Message
	case upgrades && errors.Is(o.errChange, fetch.ErrPending):
		return install.Progressing, installed + ", and the next bundle is being fetched from its catalog or registry"
	case status.AwaitsWindow != nil:
		return install.Installed, installed + ", and " + status.AwaitsWindow.Error()
	case upgrades && status.AwaitsApproval == nil:
		return install.Progressing, installed + ", and the upgrade goes on"
	case is[*install.WaitingError](o.errChange):
		return install.Progressing, installed + ", and " + o.errChange.Error()
	case choice != nil && !upgrades:
		return install.Installed, strings.Join(append([]string{installed + ": " + choice.Reason}, r.Notes...), "\n")
	default:
		return install.Installed, installed
	}
}
