package v1

import (
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

// A ClusterExtension keeps a package installed and up to date.
// +kubebuilder:object:root=true
type ClusterExtension struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              ClusterExtensionSpec   `json:"spec"`
	Status            ClusterExtensionStatus `json:"status,omitzero"`
}

// ClusterExtensionList is a list of ClusterExtensions.
// +kubebuilder:object:root=true
type ClusterExtensionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ClusterExtension `json:"items"`
}

// ClusterExtensionSpec is what the user asks for. Chandler never writes it.
type ClusterExtensionSpec struct {
	// Namespace is where the package is installed. It cannot change.
	Namespace string `json:"namespace"`
	// ServiceAccount, in that namespace, is who applies the objects. Without one, the controller does.
	ServiceAccount ServiceAccount `json:"serviceAccount,omitzero"`
	Source         Source         `json:"source"`
	Install        InstallConfig  `json:"install,omitzero"`
	Config         *Config        `json:"config,omitempty"`
	// ProgressDeadlineMinutes is how long a rollout has to become ready.
	ProgressDeadlineMinutes int32 `json:"progressDeadlineMinutes,omitempty"`

	// The rest are Chandler's, and are as in a Subscription, except that DeletionPolicy is Delete by default.
	StartingCSV         string                  `json:"startingCSV,omitempty"`
	InstallPlanApproval olm.Approval            `json:"installPlanApproval,omitempty"`
	Patches             *[]v1alpha1.Patch       `json:"patches,omitempty"`
	Ignore              *[]v1alpha1.Ignore      `json:"ignore,omitempty"`
	Chart               *v1alpha1.Chart         `json:"chart,omitempty"`
	Probe               *v1alpha1.Probe         `json:"probe,omitempty"`
	Upgrade             *v1alpha1.Upgrade       `json:"upgrade,omitempty"`
	Paused              bool                    `json:"paused,omitempty"`
	Adopt               bool                    `json:"adopt,omitempty"`
	OnFailure           v1alpha1.FailurePolicy  `json:"onFailure,omitempty"`
	DeletionPolicy      v1alpha1.DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// A ServiceAccount names one.
type ServiceAccount struct {
	Name string `json:"name,omitempty"`
}

// SourceTypeCatalog is the only type of a [Source].
const SourceTypeCatalog = "Catalog"

// A Source says where a package comes from.
type Source struct {
	SourceType string        `json:"sourceType"`
	Catalog    CatalogFilter `json:"catalog,omitzero"`
}

// A CatalogFilter says which bundles of which catalogs will do.
type CatalogFilter struct {
	// PackageName cannot change.
	PackageName string `json:"packageName"`
	// Version is a range, as Masterminds/semver reads it.
	Version string `json:"version,omitempty"`
	// Channels is empty for all.
	Channels []string `json:"channels,omitempty"`
	// Selector is nil for all ClusterCatalogs.
	Selector                *metav1.LabelSelector   `json:"selector,omitempty"`
	UpgradeConstraintPolicy UpgradeConstraintPolicy `json:"upgradeConstraintPolicy,omitempty"`
}

// An UpgradeConstraintPolicy says whether a change of version has to follow the catalog's edges.
type UpgradeConstraintPolicy string

// The policies. CatalogProvided is the default.
const (
	CatalogProvided UpgradeConstraintPolicy = "CatalogProvided"
	SelfCertified   UpgradeConstraintPolicy = "SelfCertified"
)

// InstallConfig says how a bundle is installed.
type InstallConfig struct {
	Preflight Preflight `json:"preflight,omitzero"`
}

// Preflight says what is checked before anything is applied.
type Preflight struct {
	CRDUpgradeSafety CRDUpgradeSafety `json:"crdUpgradeSafety,omitzero"`
}

// CRDUpgradeSafety compares each CRD's schema with the cluster's.
type CRDUpgradeSafety struct {
	Enforcement Enforcement `json:"enforcement"`
}

// An Enforcement says whether a check is made.
type Enforcement string

// The enforcements. Strict is the default.
const (
	Strict Enforcement = "Strict"
	None   Enforcement = "None"
)

// ConfigTypeInline is the only type of a [Config].
const ConfigTypeInline = "Inline"

// Config holds the settings of a bundle.
type Config struct {
	ConfigType string `json:"configType"`
	// Inline is an [InlineConfig]. The API server accepts anything here, so it may not decode as one.
	Inline *runtime.RawExtension `json:"inline,omitempty"`
}

// InlineConfig is what [Config] may hold.
type InlineConfig struct {
	// WatchNamespace is the only one that the operator watches.
	WatchNamespace   string           `json:"watchNamespace,omitempty"`
	DeploymentConfig *v1alpha1.Config `json:"deploymentConfig,omitempty"`
}

// ClusterExtensionStatus has OLM v1's fields and conditions, and the condition Ready.
type ClusterExtensionStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Install    *InstallStatus     `json:"install,omitempty"`

	// The rest are Chandler's, and are as in a Subscription.
	ObservedGeneration int64                   `json:"observedGeneration,omitempty"`
	Versions           v1alpha1.Versions       `json:"versions,omitzero"`
	NextUpgradeTime    *metav1.Time            `json:"nextUpgradeTime,omitempty"`
	Sightings          []v1alpha1.Sighting     `json:"sightings,omitempty"`
	UpgradePath        []string                `json:"upgradePath,omitempty"`
	InstallPlanRef     *corev1.ObjectReference `json:"installPlanRef,omitempty"`
	Revision           int64                   `json:"revision,omitempty"`
	HealthyRevision    int64                   `json:"healthyRevision,omitempty"`
	Notes              string                  `json:"notes,omitempty"`
	Rollbacks          v1alpha1.Rollbacks      `json:"rollbacks,omitzero"`
}

// InstallStatus says what is installed.
type InstallStatus struct {
	Bundle Bundle `json:"bundle"`
}

// A Bundle is one version of a package.
type Bundle struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Release string `json:"release,omitempty"`
}
