package olmv0

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/roster"
)

// ErrRequestChanged needs no retry, since the newer object's event is on its way.
var ErrRequestChanged = &install.WaitingError{Reason: "its request has changed"}

// Report writes what has changed in an install's InstallPlans, ClusterServiceVersion and Subscription.
// The Subscription goes last, so that whoever sees it ready finds the others up to date.
func (a *Adapter) Report(ctx context.Context, status install.Status) error {
	request := status.Decision.Request
	known, isCurrent := a.Get(request)
	if !isCurrent {
		return ErrRequestChanged
	}

	errRecords := a.ReportOnRecords(ctx, &status, &known.Written)
	a.Update(request, func(e *roster.Entry[*v1alpha1.Subscription]) { e.Written = known.Written })
	sub, errLabel := Label(ctx, a.Cluster, status, known.Object)
	a.NoteWritten(request, sub)
	return cmp.Or(a.reportOnSubscription(ctx, status, sub), errRecords, errLabel)
}

// ReportOnRecords writes an install's InstallPlans and ClusterServiceVersion. A failure
// also goes into the status, since the request is where people look for what is wrong.
func (a *Adapter) ReportOnRecords(ctx context.Context, status *install.Status, written *roster.Written) error {
	if status.Decision.Request.Paused {
		return nil
	}
	err := a.reportOnInstallPlans(ctx, *status, written)
	if err == nil {
		err = a.reportOnCSV(ctx, *status, written)
	}
	if err != nil && status.Reason == install.Installed {
		status.Reason = install.ApplyFailed
		status.Message = err.Error()
	}
	return err
}

func (a *Adapter) reportOnSubscription(ctx context.Context, status install.Status, sub *v1alpha1.Subscription) error {
	updated := sub.DeepCopy()
	describe(&updated.Status, status)
	if equality.Semantic.DeepEqual(sub.Status, updated.Status) {
		return nil
	}
	updated.Status.LastUpdated = metav1.Now()

	err := kube.PatchStatus(ctx, a.Cluster, sub, updated)
	if apierrors.IsConflict(err) {
		return ErrRequestChanged
	}
	if err != nil {
		return fmt.Errorf("cannot write the status of Subscription %s: %w", NameOf(sub), err)
	}
	a.NoteWritten(status.Decision.Request, updated)
	return nil
}

// describe brings a Subscription's status up to date with its install's.
func describe(sub *v1alpha1.SubscriptionStatus, status install.Status) {
	conditions := kube.Conditions{List: &sub.Conditions, Generation: status.Decision.Request.Generation}
	describeDeprecations(conditions, status.Decision.Choice)
	DescribeShared(sub, status)
}

// DescribeShared writes all of that but for deprecations, of which an extension tells in another way.
func DescribeShared(sub *v1alpha1.SubscriptionStatus, status install.Status) {
	decision := status.Decision
	sub.ObservedGeneration = decision.Request.Generation
	describeProgress(sub, status)
	describeNewer(sub, status)
	sub.Notes = status.Notes

	conditions := kube.Conditions{List: &sub.Conditions, Generation: decision.Request.Generation}
	describeHold(conditions, decision)
	describeNextChange(conditions, status)
	describeCatalog(conditions, decision)
	if status.Revision != nil && status.Revision.Nodes != nil {
		describeNodes(conditions, status.Revision.Nodes)
	}
	conditions.Set(v1alpha1.Ready, status.Reason == install.Installed, string(status.Reason), status.Message)
}

func describeProgress(sub *v1alpha1.SubscriptionStatus, status install.Status) {
	sub.Revision = status.Progress.Applied
	sub.HealthyRevision = status.Progress.Healthy
	sub.State = ""
	sub.CurrentCSV = ""
	sub.UpgradePath = nil
	sub.InstallPlanRef = nil

	// Where the record is lost, or is OLM's, installedCSV is the only link to what runs.
	isOnlyLink := status.Progress.Applied != 0 || status.Decision.Hold != "" || status.Revision != nil
	packageName := status.Decision.Request.Owner.Package
	isOfOtherPackage := sub.InstalledPackage != "" && sub.InstalledPackage != packageName
	if status.Installed != "" || !isOnlyLink || isOfOtherPackage {
		sub.InstalledCSV = status.Installed
		sub.Rollbacks = v1alpha1.Rollbacks(status.Rollbacks)
	}
	sub.InstalledPackage = ""
	if sub.Revision != 0 {
		sub.InstalledPackage = packageName
	}

	if r := status.Revision; r != nil {
		sub.CurrentCSV = r.Bundle
		sub.InstallPlanRef = r.Approval
		switch {
		case r.Failed:
			sub.State = olm.SubscriptionStateFailed
		case r.Applied:
			sub.State = olm.SubscriptionStateAtLatest
		default:
			sub.State = olm.SubscriptionStateUpgradePending
		}
	}
	if status.AwaitsApproval != nil {
		sub.InstallPlanRef = &status.AwaitsApproval.Approval
	}
	sub.InstallPlan = nil
	if ref := sub.InstallPlanRef; ref != nil {
		sub.InstallPlan = olm.NewInstallPlanReference(ref)
	}
	if choice := status.Decision.Choice; choice != nil && choice.Changes() {
		sub.State = olm.SubscriptionStateUpgradePending
		sub.CurrentCSV = choice.Bundle.Name
		for _, hop := range choice.Path {
			sub.UpgradePath = append(sub.UpgradePath, hop.Name)
		}
	}
}

func describeNewer(sub *v1alpha1.SubscriptionStatus, status install.Status) {
	decision := status.Decision
	sub.Versions = v1alpha1.Versions{
		Installed: status.Version,
		Allowed:   decision.Newer.Allowed,
		Available: decision.Newer.Available,
	}
	sub.NextUpgradeTime = nil
	if !status.NextUpgrade.IsZero() {
		sub.NextUpgradeTime = new(metav1.NewTime(status.NextUpgrade))
	}
	sub.Sightings = nil
	for _, seen := range decision.Sightings {
		sub.Sightings = append(sub.Sightings, v1alpha1.Sighting{Bundle: seen.Bundle, Time: metav1.NewTime(seen.Time)})
	}
}

func describeDeprecations(conditions kube.Conditions, choice *resolver.Choice) {
	var deprecations resolver.Deprecations
	if choice != nil {
		deprecations = choice.Deprecations
	}
	levels := []struct{ name, message string }{
		{"Package", deprecations.Package},
		{"Channel", deprecations.Channel},
		{"Bundle", deprecations.Bundle},
	}
	var messages []string
	for _, level := range levels {
		conditions.Flag(level.name+v1alpha1.Deprecated, deprecated, level.message)
		if level.message != "" {
			messages = append(messages, level.message)
		}
	}
	conditions.Flag(v1alpha1.Deprecated, deprecated, strings.Join(messages, "; "))
}

func describeHold(conditions kube.Conditions, decision *install.Decision) {
	choice := decision.Choice
	if decision.Hold != "" || choice == nil {
		conditions.Flag(v1alpha1.UpgradeHeld, held, decision.Hold)
		return
	}
	notTaken := *choice
	notTaken.Path = nil
	notTaken.Deprecations = resolver.Deprecations{}
	notes := notTaken.Notes()
	if choice.HeldBack != nil {
		notes = append(notes, "to go on, change one of these; nothing is downgraded, "+
			"so what is too new must be uninstalled and subscribed to again")
	}
	conditions.Flag(v1alpha1.UpgradeHeld, newerVersionExists, strings.Join(notes, "\n"))
}

// describeNextChange sets the conditions with which OLM says why a change has not been made.
func describeNextChange(conditions kube.Conditions, status install.Status) {
	conditions.Flag(v1alpha1.BundleUnpackFailed, bundleUnpackFailed, status.FetchFault)
	if status.ApplyFault != "" {
		conditions.Flag(v1alpha1.InstallPlanFailed, planApplyFailed, status.ApplyFault)
	} else {
		conditions.Flag(v1alpha1.InstallPlanFailed, planBlocked, status.PlanFault)
	}

	var pending string
	if status.AwaitsApproval != nil {
		pending = status.AwaitsApproval.Error()
	}
	conditions.Flag(v1alpha1.InstallPlanPending, planRequiresApproval, pending)

	var scheduled string
	if status.AwaitsWindow != nil {
		scheduled = status.AwaitsWindow.Error()
	}
	conditions.Flag(v1alpha1.UpgradeScheduled, outsideWindow, scheduled)

	failure := status.Decision.Failure
	switch {
	case failure == nil:
		conditions.Flag(v1alpha1.ResolutionFailed, "", "")
	case failure.Cause == resolver.Unsatisfiable || failure.Cause == resolver.Invalid:
		conditions.Flag(v1alpha1.ResolutionFailed, constraintsNotSatisfiable, failure.Error())
	default:
		conditions.Flag(v1alpha1.ResolutionFailed, errorPreventedResolution, failure.Error())
	}
}

func describeCatalog(conditions kube.Conditions, decision *install.Decision) {
	health := decision.Catalog
	switch {
	case health.Error == "":
		conditions.Set(v1alpha1.CatalogSourcesUnhealthy, false, catalogHealthy, "")
	case health.Stale:
		message := fmt.Sprintf("using the last good snapshot of %s: %s", health.Name, health.Error)
		conditions.Set(v1alpha1.CatalogSourcesUnhealthy, true, catalogStale, message)
	default:
		conditions.Set(v1alpha1.CatalogSourcesUnhealthy, true, catalogUnreachable, health.Error)
	}
}

func describeNodes(conditions kube.Conditions, nodes *install.Nodes) {
	reason := nodesMatch
	switch {
	case !nodes.Available:
		reason = noNodeCanRunIt
	case nodes.SomeFail:
		reason = someNodesFail
	}
	conditions.Set(v1alpha1.NodesAvailable, nodes.Available, reason, nodes.Message)
}
