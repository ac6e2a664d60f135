// Package v1alpha1 holds OLM's Subscription and CatalogSource, with Chandler's
// additions. Use these in place of upstream's types, which would drop the
// additions. The other kinds are upstream's, unchanged.
//
// +kubebuilder:object:generate=true
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is OLM's.
var GroupVersion = schema.GroupVersion{Group: "operators.coreos.com", Version: "v1alpha1"}

// AddToScheme registers the types. Do not also add upstream's of the same names.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Subscription{}, &SubscriptionList{}, &CatalogSource{}, &CatalogSourceList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// The types of condition.
const (
	// Ready is true of a Subscription whose CRDs are established and whose workloads
	// are available, and of a CatalogSource whose latest content has been read.
	Ready = "Ready"
	// ResolutionFailed holds the explanation of a Subscription that cannot be met.
	ResolutionFailed = "ResolutionFailed"
	// InstallPlanPending is set while a change waits for approval or for an earlier step.
	InstallPlanPending = "InstallPlanPending"
	// InstallPlanFailed says why a change cannot be made, or why the API server keeps refusing one that was begun.
	InstallPlanFailed = "InstallPlanFailed"
	// BundleUnpackFailed says why the bundle's manifests could not be fetched.
	BundleUnpackFailed = "BundleUnpackFailed"
	// CatalogSourcesUnhealthy is true while the Subscription's catalog is stale or missing.
	CatalogSourcesUnhealthy = "CatalogSourcesUnhealthy"
	// UpgradeHeld says what keeps a Subscription from a newer version.
	UpgradeHeld = "UpgradeHeld"
	// UpgradeScheduled is set while an upgrade waits only for its window.
	UpgradeScheduled = "UpgradeScheduled"
	// NodesAvailable says which nodes can run the package's runtime classes.
	NodesAvailable = "NodesAvailable"
	// Deprecated joins the messages of PackageDeprecated, ChannelDeprecated and BundleDeprecated.
	Deprecated = "Deprecated"
)
