package change

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Update prepares a revision of the same bundle, if the settings or the cluster's
// kinds have changed since the one in force, and else returns nil. It needs no catalog.
func (p Planner) Update(ctx context.Context, decision *install.Decision, r *revision.Revision) (*Prepared, error) {
	request := decision.Request
	if r == nil || request.Paused || r.Holds(request) || decision.Scope.Fault != "" {
		return nil, nil
	}
	// Another revision would run the hooks again, for a version that may no longer be wanted.
	if decision.Failure != nil && r.Chart.Unfinished() != "" {
		return nil, nil
	}
	settings := p.settings(decision.Basis, decision.Cluster, r.Light(), r.WouldWatchAll(request))
	hasNewValues, err := p.haveValuesChanged(ctx, r, settings)
	if err != nil {
		return preparedIfBlocked(plan.Input{Next: copyOf(r, r, "its values cannot be read"), Previous: r}, err)
	}
	servesMore := slices.ContainsFunc(decision.Cluster.NewKinds, p.serves)
	reason := whySettingsChanged(r.Settings, settings)
	switch {
	case reason != "":
	case hasNewValues:
		reason = "its values changed"
	case r.Chart.HasFailedBefore(request):
		reason = "its hooks are tried again"
	case servesMore:
		reason = "the cluster now serves a kind that was skipped"
	default:
		return nil, nil
	}

	next := copyOf(r, r, reason)
	next.Settings = settings
	next.Intermediate = r.Intermediate
	next.After = p.StillNeeded(next, r.After)
	rendersDifferently := kube.Hash(settings.Settings) != kube.Hash(r.Settings.Settings)
	if changesPods(r.Settings.Settings, settings.Settings) {
		next.Templates = nil
	}

	b, err := p.Store.Bundle(ctx, r)
	if err != nil {
		return nil, err
	}
	next.Begin(r.Chart.Unfinished())
	if hasNewValues {
		startRelease(next, r)
		b = chart.WithoutOutput(b)
	}
	input := plan.Input{Next: next, Previous: r, Adopt: request.Adopt}
	var prepared *Prepared
	if rendersDifferently || servesMore || hasNewValues {
		prepared, err = p.renderAndPlan(ctx, input, b)
	} else {
		prepared, err = p.planStored(ctx, input, r)
	}
	if err != nil {
		return nil, err
	}
	prepared.Subscription = request.Object.Name
	prepared.Blockers = append(prepared.Blockers, checkInstallModes(b, next)...)
	if decision.TargetConflict != "" {
		prepared.Blockers = append(prepared.Blockers, decision.TargetConflict)
	}
	return prepared, nil
}

// changesPods reports whether new settings may, so that adopted pods cannot be kept as they are.
func changesPods(before, after install.Settings) bool {
	before.Ignore, before.Probe = nil, nil
	after.Ignore, after.Probe = nil, nil
	return kube.Hash(before) != kube.Hash(after)
}

// whySettingsChanged returns nothing if they are the same.
func whySettingsChanged(before, after revision.Settings) string {
	sameGroup := before.OperatorGroup == after.OperatorGroup && before.ServiceAccount == after.ServiceAccount
	switch {
	case kube.Hash(before) == kube.Hash(after):
		return ""
	case kube.Hash(before.Config) != kube.Hash(after.Config):
		return "spec.config changed"
	case kube.Hash(before.Chart) != kube.Hash(after.Chart):
		return "spec.chart changed"
	case !slices.Equal(before.Patches, after.Patches):
		return "spec.patches changed"
	case !equality.Semantic.DeepEqual(before.Ignore, after.Ignore):
		return "spec.ignore changed"
	case kube.Hash(before.Probe) != kube.Hash(after.Probe):
		return "spec.probe changed"
	case before.SchedulerImage != after.SchedulerImage:
		return "the cluster's version changed"
	case before.OwnAccount != after.OwnAccount:
		return "spec.serviceAccount changed"
	case before.OperatorGroup == "" && after.OperatorGroup == "" && !slices.Equal(before.Targets, after.Targets):
		return "the namespaces that it watches changed"
	case !sameGroup || !slices.Equal(before.Targets, after.Targets):
		return "the OperatorGroup changed"
	default:
		return "the deletion policy or the controller's settings changed"
	}
}

// serves takes a failure to find out for a no, since the kind is optional and is asked about again.
func (p Planner) serves(kind schema.GroupVersionKind) bool {
	served, _, err := p.Cluster.Scope(kind)
	return err == nil && served
}
