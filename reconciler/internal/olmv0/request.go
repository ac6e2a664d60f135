package olmv0

import (
	"cmp"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// generatedAnnotation marks the Subscription of a dependency, and names the one that first needed it.
const generatedAnnotation = "olm.generated-by"

// NameOf returns an object's name as the resolver has it.
func NameOf(o metav1.Object) resolver.Name {
	return resolver.Name{Namespace: o.GetNamespace(), Name: o.GetName()}
}

// OwnerOf returns the install that a Subscription asks for.
func OwnerOf(sub *v1alpha1.Subscription) install.Owner {
	return install.Owner{Namespace: sub.Namespace, Package: sub.Spec.Package}
}

// RequestOf returns what a Subscription asks for.
func RequestOf(sub *v1alpha1.Subscription) *install.Request {
	spec := sub.Spec
	return &install.Request{
		Owner:             OwnerOf(sub),
		Object:            referenceTo(sub, olm.SubscriptionKind),
		Generation:        sub.Generation,
		Created:           sub.CreationTimestamp.Time,
		SpecHash:          specHash(spec),
		GeneratedBy:       sub.Annotations[generatedAnnotation],
		Catalog:           resolver.Name{Namespace: cmp.Or(spec.SourceNamespace, sub.Namespace), Name: spec.Source},
		Channel:           spec.Channel,
		Version:           spec.Version,
		StartingBundle:    spec.StartingCSV,
		Config:            fromConfig(spec.Config),
		Patches:           fromPatches(spec.Patches),
		Ignore:            fromIgnore(spec.Ignore),
		Chart:             fromChart(spec.Chart),
		Probe:             (*install.Probe)(spec.Probe),
		Upgrade:           install.NewUpgradePolicy(fromUpgrade(spec.Upgrade)),
		Manual:            !isAutomatic(spec.InstallPlanApproval),
		Paused:            spec.Paused,
		Adopt:             spec.Adopt,
		RollBackOnFailure: spec.OnFailure == v1alpha1.Rollback,
		UninstallOnDelete: spec.DeletionPolicy == v1alpha1.Delete,
		Expected:          expectedRevision(sub),
		Reported:          reportedBy(sub),
	}
}

// isAutomatic is false for a value that is not known, which must never mean the less careful choice.
func isAutomatic(approval olm.Approval) bool {
	return approval == "" || approval == olm.ApprovalAutomatic
}

func referenceTo(o metav1.Object, kind string) corev1.ObjectReference {
	return corev1.ObjectReference{
		APIVersion: v1alpha1.GroupVersion.String(),
		Kind:       kind,
		Namespace:  o.GetNamespace(),
		Name:       o.GetName(),
		UID:        o.GetUID(),
	}
}

// specHash is stored with a rollback, so it must stay the same for the same spec in every release.
func specHash(spec v1alpha1.SubscriptionSpec) string {
	spec.Paused = false
	return kube.Hash(spec)
}

func reportedBy(sub *v1alpha1.Subscription) install.Reported {
	status := sub.Status
	if status.InstalledPackage != "" && status.InstalledPackage != sub.Spec.Package {
		return install.Reported{}
	}
	reported := install.Reported{
		Progress:   install.Progress{Applied: status.Revision, Healthy: status.HealthyRevision},
		Generation: status.ObservedGeneration,
		Bundle:     status.InstalledCSV,
		Rollbacks:  install.Rollbacks(status.Rollbacks),
	}
	for _, sighting := range status.Sightings {
		seen := install.Sighting{Bundle: sighting.Bundle, Time: sighting.Time.Time}
		reported.Sightings = append(reported.Sightings, seen)
	}
	ready := meta.FindStatusCondition(status.Conditions, v1alpha1.Ready)
	if ready != nil && ready.Reason == string(install.Failed) {
		reported.Failed = status.Revision
	}
	return reported
}

// SubscriptionFor returns the object for a generated request.
func SubscriptionFor(request *install.Request) *v1alpha1.Subscription {
	approval := olm.ApprovalAutomatic
	if request.Manual {
		approval = olm.ApprovalManual
	}
	return &v1alpha1.Subscription{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:   request.Owner.Namespace,
			Name:        request.Object.Name,
			Labels:      map[string]string{request.Owner.ComponentLabel(): ""},
			Annotations: map[string]string{generatedAnnotation: request.GeneratedBy},
		},
		Spec: v1alpha1.SubscriptionSpec{
			Package:             request.Owner.Package,
			Source:              request.Catalog.Name,
			SourceNamespace:     request.Catalog.Namespace,
			Channel:             request.Channel,
			StartingCSV:         request.StartingBundle,
			InstallPlanApproval: approval,
			Adopt:               request.Adopt,
			Probe:               (*v1alpha1.Probe)(request.Probe),
			Upgrade:             toUpgrade(request.Upgrade.Written),
		},
	}
}
