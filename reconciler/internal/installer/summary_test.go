package installer

import (
	"errors"
	"fmt"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/fetch"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// There is one error of each type that a step may end with.
var (
	errBlocked    = &install.BlockedError{Reasons: []string{"in the way"}}
	errDamaged    = &install.DamagedError{Fault: "unreadable", Remedy: "restore it"}
	errWaiting    = &install.WaitingError{Reason: "queue goes first"}
	errApproval   = &install.ApprovalError{}
	errFetch      = &install.FetchError{Bundle: "ledger.v2", Err: errors.New("refused")}
	errUnexpected = errors.New("timeout")
)

func TestSummarize(t *testing.T) {
	running := &catalog.Bundle{}
	head := &resolver.Choice{Bundle: running, Installed: running, Reason: "it is the head"}
	upToDate := install.Decision{Choice: head}
	upgrading := install.Decision{Choice: &resolver.Choice{Bundle: &catalog.Bundle{}, Installed: running}}
	unsatisfiable := install.Decision{Failure: &resolver.Explanation{Cause: resolver.Unsatisfiable}}
	catalogAway := install.Decision{Failure: &resolver.Explanation{Cause: resolver.CatalogUnavailable}}
	catalogStarting := catalogAway
	catalogStarting.Catalog = install.CatalogHealth{Name: resolver.Name{Namespace: "olm", Name: "main"}, Starting: true}

	healthy := &install.RevisionStatus{}
	unready := &install.RevisionStatus{Unready: "no pods"}
	failed := &install.RevisionStatus{Unready: "no pods", Failed: true}

	tests := map[string]struct {
		decision install.Decision
		// revision is nil if nothing is installed.
		revision *install.RevisionStatus
		outcome  outcome
		reason   install.Reason
		message  string
	}{
		"nothing has happened yet": {
			reason:  install.Waiting,
			message: "the plan is being made",
		},
		"a catalog's first read is no failure": {
			decision: catalogStarting,
			reason:   install.Waiting,
			message:  "CatalogSource olm/main has not been read yet; if that lasts, see its status",
		},
		"a first install fails without its catalog": {
			decision: catalogAway,
			reason:   install.ResolutionFailed,
			message:  catalogAway.Failure.Error(),
		},
		"what runs stays ready without its catalog": {
			decision: catalogAway,
			revision: healthy,
			reason:   install.Installed,
			message:  "ledger.v1 is installed",
		},
		"what runs is not ready with an impossible spec": {
			decision: unsatisfiable,
			revision: healthy,
			reason:   install.ResolutionFailed,
			message:  unsatisfiable.Failure.Error(),
		},
		"a first install waits for approval": {
			outcome: outcome{errChange: errApproval},
			reason:  install.RequiresApproval,
			message: errApproval.Error(),
		},
		"what runs stays ready while an upgrade waits for approval": {
			decision: upgrading,
			revision: healthy,
			outcome:  outcome{errChange: errApproval},
			reason:   install.Installed,
			message:  "ledger.v1 is installed",
		},
		"a hop on the way is not ready": {
			decision: upgrading,
			revision: healthy,
			reason:   install.Progressing,
			message:  "ledger.v1 is installed, and the upgrade goes on",
		},
		"an upgrade waits for its bundle": {
			decision: upgrading,
			revision: healthy,
			outcome:  outcome{errChange: fetch.ErrPending},
			reason:   install.Progressing,
			message:  "ledger.v1 is installed, and the next bundle is being fetched from its catalog or registry",
		},
		"a change of settings waits": {
			decision: upToDate,
			revision: healthy,
			outcome:  outcome{errChange: errWaiting},
			reason:   install.Progressing,
			message:  "ledger.v1 is installed, and queue goes first",
		},
		"damage comes before all else": {
			decision: unsatisfiable,
			outcome:  outcome{errApply: errDamaged, errChange: errFetch},
			reason:   install.RecordDamaged,
			message:  "unreadable; restore it",
		},
		"a fetch fails": {
			revision: healthy,
			outcome:  outcome{errChange: errFetch},
			reason:   install.FetchFailed,
			message:  "cannot fetch ledger.v2: refused",
		},
		"a wrapped blocker comes before an error that may pass": {
			revision: healthy,
			outcome:  outcome{errApply: errUnexpected, errChange: fmt.Errorf("ledger: %w", errBlocked)},
			reason:   install.Blocked,
			message:  "ledger: in the way",
		},
		"applying fails": {
			revision: unready,
			outcome:  outcome{errApply: errUnexpected},
			reason:   install.ApplyFailed,
			message:  "timeout",
		},
		"applying waits": {
			revision: unready,
			outcome:  outcome{errApply: errWaiting},
			reason:   install.Waiting,
			message:  "queue goes first",
		},
		"pods are starting": {
			revision: unready,
			reason:   install.Progressing,
			message:  "no pods",
		},
		"pods have had their time": {
			revision: failed,
			reason:   install.Failed,
			message:  "no pods",
		},
		"all is done": {
			decision: upToDate,
			revision: healthy,
			reason:   install.Installed,
			message:  "ledger.v1 is installed: it is the head\na note",
		},
	}
	for name, test := range tests {
		test.decision.Request = &install.Request{Catalog: resolver.Name{Namespace: "olm", Name: "main"}}
		var r *revision.Revision
		if test.revision != nil {
			r = &revision.Revision{Bundle: revision.Bundle{Name: "ledger.v1"}, Notes: []string{"a note"}}
		}

		got := summarize(install.Status{Decision: &test.decision, Revision: test.revision}, r, test.outcome)
		if got.Reason != test.reason || got.Message != test.message {
			t.Errorf("%s: got %s %q, want %s %q", name, got.Reason, got.Message, test.reason, test.message)
		}
	}
}

func TestOnlyALastingFailureToApplyIsAFault(t *testing.T) {
	faultOf := func(err error, overdue bool) string {
		status := install.Status{Decision: &install.Decision{}, Revision: &install.RevisionStatus{Failed: overdue}}
		return summarize(status, nil, outcome{errApply: err}).ApplyFault
	}
	if fault := faultOf(errUnexpected, false) + faultOf(errWaiting, true) + faultOf(nil, true); fault != "" {
		t.Errorf("%q counts as lasting", fault)
	}
	if fault := faultOf(errUnexpected, true); fault != errUnexpected.Error() {
		t.Errorf("once the revision has had its time, the fault is %q", fault)
	}
}

func TestSummarizeSaysWhyAChangeIsNotMade(t *testing.T) {
	type why struct {
		approval    *install.ApprovalError
		fetch, plan string
	}
	for err, want := range map[error]why{
		errApproval:   {approval: errApproval},
		errFetch:      {fetch: errFetch.Error()},
		errBlocked:    {plan: errBlocked.Error()},
		errUnexpected: {plan: errUnexpected.Error()},
		errWaiting:    {},
	} {
		status := summarize(install.Status{Decision: &install.Decision{}}, nil, outcome{errChange: err})
		if got := (why{status.AwaitsApproval, status.FetchFault, status.PlanFault}); got != want {
			t.Errorf("after %q: got %+v, want %+v", err, got, want)
		}
	}
}
