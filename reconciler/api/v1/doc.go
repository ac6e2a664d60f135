// Package v1 holds OLM v1's ClusterCatalog and ClusterExtension, with Chandler's
// additions. Use these in place of upstream's types, which would drop the additions.
//
// +kubebuilder:object:generate=true
package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is OLM v1's.
var GroupVersion = schema.GroupVersion{Group: "olm.operatorframework.io", Version: "v1"}

// The kinds.
const (
	ClusterCatalogKind   = "ClusterCatalog"
	ClusterExtensionKind = "ClusterExtension"
)

// NameLabel is on each ClusterCatalog, and holds its name.
const NameLabel = "olm.operatorframework.io/metadata.name"

// AddToScheme registers the types. Do not also add upstream's of the same names.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&ClusterCatalog{}, &ClusterCatalogList{}, &ClusterExtension{}, &ClusterExtensionList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// The types of condition that are OLM v1's own. A ClusterExtension also has Ready and others of a Subscription's.
const (
	// Serving is true of a ClusterCatalog whose content can be read.
	Serving = "Serving"
	// Progressing is true at rest too. It is false only when a person has to act.
	Progressing = "Progressing"
	// Installed is true once a bundle's objects have been applied, whatever becomes of its pods or its upgrades.
	Installed = "Installed"
)

// The reasons of Progressing on a ClusterExtension. It is true at rest too, and false only when a person has to
// act. Pods count only if `spec.progressDeadlineMinutes` is set.
const (
	// Succeeded means that there is nothing left to do. The status is True.
	Succeeded = "Succeeded"
	// Retrying means that resolving, pulling or applying has failed, and is tried again. The status is True.
	Retrying = "Retrying"
	// RollingOut means that an install or an upgrade is under way. The status is True.
	RollingOut = "RollingOut"
	// Blocked means that a plan waits for approval, a hook has failed, or a record is damaged. The status is False.
	Blocked = "Blocked"
	// InvalidConfiguration means that the spec cannot be used. The status is False.
	InvalidConfiguration = "InvalidConfiguration"
	// ProgressDeadlineExceeded means that it was not ready in time. The status is False.
	ProgressDeadlineExceeded = "ProgressDeadlineExceeded"
)
