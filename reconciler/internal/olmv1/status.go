package olmv1

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/roster"
)

// Report writes what has changed in an install's records, and then in its extension.
func (a *Adapter) Report(ctx context.Context, status install.Status) error {
	request := status.Decision.Request
	known, isCurrent := a.Get(request)
	if !isCurrent {
		return olmv0.ErrRequestChanged
	}

	errRecords := a.v0.ReportOnRecords(ctx, &status, &known.Written)
	a.Update(request, func(e *roster.Entry[*apiv1.ClusterExtension]) { e.Written = known.Written })
	extension, errLabel := olmv0.Label(ctx, a.cluster, status, known.Object)
	a.NoteWritten(request, extension)
	return cmp.Or(a.writeStatus(ctx, status, extension), errRecords, errLabel)
}

func (a *Adapter) writeStatus(ctx context.Context, status install.Status, extension *apiv1.ClusterExtension) error {
	updated := extension.DeepCopy()
	updated.Status = describe(updated.Status, status)

	err := kube.PatchStatus(ctx, a.cluster, extension, updated)
	if apierrors.IsConflict(err) {
		return olmv0.ErrRequestChanged
	}
	if err != nil {
		return fmt.Errorf("cannot write the status of ClusterExtension %s: %w", extension.Name, err)
	}
	if asksAnew(extension, updated) {
		a.Put(updated)
		return nil
	}
	a.NoteWritten(status.Decision.Request, updated)
	return nil
}

func asSubscriptionStatus(status apiv1.ClusterExtensionStatus) v1alpha1.SubscriptionStatus {
	sub := v1alpha1.SubscriptionStatus{
		Conditions:         status.Conditions,
		ObservedGeneration: status.ObservedGeneration,
		Versions:           status.Versions,
		NextUpgradeTime:    status.NextUpgradeTime,
		Sightings:          status.Sightings,
		UpgradePath:        status.UpgradePath,
		InstallPlanRef:     status.InstallPlanRef,
		Revision:           status.Revision,
		HealthyRevision:    status.HealthyRevision,
		Notes:              status.Notes,
		Rollbacks:          status.Rollbacks,
	}
	if status.Install != nil {
		sub.InstalledCSV = status.Install.Bundle.Name
	}
	return sub
}

// describe returns an extension's status, brought up to date with its install's. It may change the conditions of old.
func describe(old apiv1.ClusterExtensionStatus, status install.Status) apiv1.ClusterExtensionStatus {
	sub := asSubscriptionStatus(old)
	olmv0.DescribeShared(&sub, status)
	if meta.IsStatusConditionFalse(sub.Conditions, v1alpha1.CatalogSourcesUnhealthy) {
		meta.RemoveStatusCondition(&sub.Conditions, v1alpha1.CatalogSourcesUnhealthy)
	}

	described := apiv1.ClusterExtensionStatus{
		Conditions:         sub.Conditions,
		ObservedGeneration: sub.ObservedGeneration,
		Versions:           sub.Versions,
		NextUpgradeTime:    sub.NextUpgradeTime,
		Sightings:          sub.Sightings,
		UpgradePath:        sub.UpgradePath,
		InstallPlanRef:     sub.InstallPlanRef,
		Revision:           sub.Revision,
		HealthyRevision:    sub.HealthyRevision,
		Notes:              sub.Notes,
		Rollbacks:          sub.Rollbacks,
	}
	switch {
	case status.Installed != "":
		bundle := apiv1.Bundle{Name: status.Installed, Version: status.Version, Release: status.Release}
		described.Install = &apiv1.InstallStatus{Bundle: bundle}
	case sub.InstalledCSV != "":
		// It is the only link to what runs.
		described.Install = old.Install
	}

	conditions := kube.Conditions{List: &described.Conditions, Generation: described.ObservedGeneration}
	describeInstalled(conditions, status, described.Install)
	describeProgressing(conditions, status)
	describeDeprecations(conditions, status.Decision.Deprecations, described.Install)
	return described
}
