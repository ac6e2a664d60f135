package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/engine"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// maxMessage is below the limit on a condition's message.
const maxMessage = 8 << 10

// conditions edits a list of them, and keeps each one's time while its status is the same.
type conditions struct {
	list       *[]metav1.Condition
	generation int64
}

func (c conditions) set(conditionType string, holds bool, reason, message string) {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(c.list, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: strings.ToValidUTF8(message[:min(len(message), maxMessage)], ""), ObservedGeneration: c.generation,
	})
}

// flag sets a condition that, as in OLM, is present only while there is something to say.
func (c conditions) flag(conditionType, reason, message string) {
	if message == "" {
		meta.RemoveStatusCondition(c.list, conditionType)
	} else {
		c.set(conditionType, true, reason, message)
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// report settles the status from what the steps found. If that has not changed, it writes nothing.
func (p *pass) report(ctx context.Context, errChange error) error {
	// A revision that this pass has recorded has made the survey out of date.
	if fresh, err := p.Controller.survey(ctx); err == nil && fresh.Subscription(engine.NameOf(p.sub)) != nil && fresh.Subscription(engine.NameOf(p.sub)).Generation == p.sub.Generation {
		p.survey = fresh
	}
	updated := p.sub.DeepCopy()
	status, c := &updated.Status, conditions{&updated.Status.Conditions, p.sub.Generation}
	choice, failure := p.survey.Outcome(engine.NameOf(p.sub))
	p.describeProgress(status, choice)
	describeChoice(c, cmp.Or(choice, &resolver.Choice{}), p.survey.Hold(engine.NameOf(p.sub)))
	c.flag(v1alpha1.BundleUnpackFailed, "BundleUnpackFailed", errorText(p.errFetch))
	c.flag(v1alpha1.InstallPlanFailed, "Blocked", cmp.Or(strings.Join(p.blockers, "\n"), errorText(errChange)))
	c.flag(v1alpha1.InstallPlanPending, string(olm.InstallPlanPhaseRequiresApproval), p.approvalMessage())
	if failure == nil {
		c.flag(v1alpha1.ResolutionFailed, "", "")
	} else {
		c.flag(v1alpha1.ResolutionFailed, resolutionReason(failure), failure.Error())
	}
	switch source := p.survey.Source(engine.Subscribe(p.sub).Catalog); {
	case source.Err == nil:
		c.set(v1alpha1.CatalogSourcesUnhealthy, false, "AllCatalogSourcesHealthy", "")
	case source.Snapshot != nil:
		c.set(v1alpha1.CatalogSourcesUnhealthy, true, "Stale", fmt.Sprintf("using the last good snapshot of %s: %v", source.Name, source.Err))
	default:
		c.set(v1alpha1.CatalogSourcesUnhealthy, true, "Unreachable", source.Err.Error())
	}
	if p.revision != nil && len(p.revision.OfKind(kube.RuntimeClass)) > 0 {
		if ok, message, err := apply.CheckNodes(ctx, p.Client, p.revision); err == nil {
			c.set(v1alpha1.NodesAvailable, ok, map[bool]string{true: "NodesMatch", false: "NoNodeCanRunIt"}[ok], message)
		}
	}
	reason, message := p.readiness(choice, failure, errChange)
	c.set(v1alpha1.Ready, reason == "Installed", reason, message)
	if status.ObservedGeneration = p.sub.Generation; !equality.Semantic.DeepEqual(p.sub.Status, *status) {
		status.LastUpdated = metav1.Now()
	}
	return kube.PatchStatus(ctx, p.Client, p.sub, updated)
}

func resolutionReason(failure *resolver.Explanation) string {
	if failure.Cause == resolver.Unsatisfiable || failure.Cause == resolver.Invalid {
		return "ConstraintsNotSatisfiable"
	}
	return "ErrorPreventedResolution"
}

func (p *pass) approvalMessage() string {
	if p.awaiting == nil {
		return ""
	}
	return fmt.Sprintf("InstallPlan %s/%s waits for approval; run chandler approve -n %s %s", p.awaiting.Namespace, p.awaiting.Name, p.sub.Namespace, p.sub.Name)
}

func (p *pass) describeProgress(status *v1alpha1.SubscriptionStatus, choice *resolver.Choice) {
	r := p.revision
	status.State, status.CurrentCSV, status.UpgradePath, status.InstallPlanRef = "", "", nil, p.awaiting
	if r == nil {
		// What OLM recorded is the only link to what it installed.
		if status.Revision, status.HealthyRevision = 0, 0; !p.survey.Inherits(engine.NameOf(p.sub)) {
			status.InstalledCSV = ""
		}
	} else {
		status.CurrentCSV, status.InstallPlanRef = r.Bundle.Name, cmp.Or(p.awaiting, r.InstallPlan)
		if status.State = olm.SubscriptionStateUpgradePending; p.waitingFor == "" && p.errApply == nil {
			status.State, status.InstalledCSV, status.Revision = olm.SubscriptionStateAtLatest, r.Bundle.Name, r.Number
		}
		if p.failed() {
			status.State = olm.SubscriptionStateFailed
		} else if status.State == olm.SubscriptionStateAtLatest && p.health.Waiting == "" {
			status.HealthyRevision = r.Number
		}
	}
	if choice != nil && choice.Changes() {
		status.State, status.CurrentCSV = olm.SubscriptionStateUpgradePending, choice.Bundle.Name
		for _, hop := range choice.Path {
			status.UpgradePath = append(status.UpgradePath, hop.Name)
		}
	}
}

func describeChoice(c conditions, choice *resolver.Choice, hold string) {
	var all []string
	for level, message := range []string{choice.Deprecations.Package, choice.Deprecations.Channel, choice.Deprecations.Bundle} {
		if c.flag([]string{"Package", "Channel", "Bundle"}[level]+v1alpha1.Deprecated, v1alpha1.Deprecated, message); message != "" {
			all = append(all, message)
		}
	}
	c.flag(v1alpha1.Deprecated, v1alpha1.Deprecated, strings.Join(all, "; "))
	if hold != "" {
		c.flag(v1alpha1.UpgradeHeld, "Held", hold)
		return
	}
	held := resolver.Choice{Available: choice.Available, PassedOver: choice.PassedOver, HeldBack: choice.HeldBack}
	c.flag(v1alpha1.UpgradeHeld, "NewerVersionExists", strings.Join(held.Notes(), "\n"))
}

// readiness gives the first thing that stands between the Subscription and what it asks for.
func (p *pass) readiness(choice *resolver.Choice, failure *resolver.Explanation, errChange error) (reason, message string) {
	switch r, source := p.revision, p.survey.Source(engine.Subscribe(p.sub).Catalog); {
	case r == nil && errors.Is(source.Err, errNotRead):
		return "Waiting", fmt.Sprintf("CatalogSource %s has not been read yet; if that lasts, see its status", source.Name)
	// What is running is not made unready by a catalog that is away.
	case failure != nil && (r == nil || failure.Cause != resolver.CatalogUnavailable):
		return v1alpha1.ResolutionFailed, failure.Error()
	case p.errFetch != nil:
		return v1alpha1.BundleUnpackFailed, p.errFetch.Error()
	case p.blockers != nil:
		return "Blocked", strings.Join(p.blockers, "\n")
	case errChange != nil || p.errApply != nil:
		return "ApplyFailed", cmp.Or(p.errApply, errChange).Error()
	case r == nil && p.awaiting != nil:
		return string(olm.InstallPlanPhaseRequiresApproval), p.approvalMessage()
	case r == nil || p.waitingFor != "":
		return "Waiting", cmp.Or(p.waitingFor, "the plan is being made")
	case p.failed():
		return "Failed", p.health.Waiting
	case p.health.Waiting != "":
		return "Progressing", p.health.Waiting
	case p.awaiting == nil && !p.sub.Spec.Paused && choice != nil && (choice.Changes() || r.Intermediate && p.sub.Status.HealthyRevision != r.Number):
		return "Progressing", r.Bundle.Name + " is installed, and the upgrade goes on"
	case choice != nil && !choice.Changes():
		return "Installed", strings.Join(append([]string{r.Bundle.Name + " is installed: " + choice.Reason}, r.Notes...), "\n")
	default:
		return "Installed", r.Bundle.Name + " is installed"
	}
}
