package v1alpha1

import (
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Subscription keeps a package installed and up to date.
// +kubebuilder:object:root=true
type Subscription struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              SubscriptionSpec   `json:"spec"`
	Status            SubscriptionStatus `json:"status,omitzero"`
}

// SubscriptionList is a list of Subscriptions.
// +kubebuilder:object:root=true
type SubscriptionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []Subscription `json:"items"`
}

// SubscriptionSpec is what the user asks for. Chandler never writes it.
type SubscriptionSpec struct {
	Package         string `json:"name"`
	Source          string `json:"source"`
	SourceNamespace string `json:"sourceNamespace"`
	// Channel may be empty, for every channel with the default one first.
	Channel     string `json:"channel,omitempty"`
	StartingCSV string `json:"startingCSV,omitempty"`
	// Version is an exact version or a range.
	Version             string       `json:"version,omitempty"`
	InstallPlanApproval olm.Approval `json:"installPlanApproval,omitempty"`
	Config              *Config      `json:"config,omitempty"`
	// Patches change the rendered objects, in order, after Config.
	// It and Ignore are pointers, so that specs can be compared with ==.
	Patches *[]Patch `json:"patches,omitempty"`
	// Ignore names fields that are written once, and then left to whoever edits them.
	Ignore *[]Ignore `json:"ignore,omitempty"`
	// Chart is for a package that is a Helm chart.
	Chart *Chart `json:"chart,omitempty"`
	// Probe asks for proof that the package's runtime classes and schedulers work.
	Probe *Probe `json:"probe,omitempty"`
	// Upgrade says when upgrades may start.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	// Paused stops all change and repair.
	Paused bool `json:"paused,omitempty"`
	// Adopt takes over matching objects that already exist.
	Adopt          bool           `json:"adopt,omitempty"`
	OnFailure      FailurePolicy  `json:"onFailure,omitempty"`
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// A FailurePolicy says what follows an upgrade that does not become healthy.
type FailurePolicy string

// The failure policies. Hold is the default.
const (
	Hold     FailurePolicy = "Hold"
	Rollback FailurePolicy = "Rollback"
)

// A DeletionPolicy says what follows the deletion of a Subscription.
type DeletionPolicy string

// The deletion policies. Orphan is the default, as in OLM.
const (
	Orphan DeletionPolicy = "Orphan"
	Delete DeletionPolicy = "Delete"
)

// Config is applied to each of the package's Deployments.
type Config struct {
	olm.SubscriptionConfig `json:",inline"`

	Replicas          *int32                        `json:"replicas,omitempty"`
	RuntimeClassName  string                        `json:"runtimeClassName,omitempty"`
	SchedulerName     string                        `json:"schedulerName,omitempty"`
	PriorityClassName string                        `json:"priorityClassName,omitempty"`
	ImagePullSecrets  []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}

// Chart has the settings of a Helm chart.
type Chart struct {
	// ReleaseName is the package's name by default. It cannot change once the chart is installed.
	ReleaseName string `json:"releaseName,omitempty"`
	// Values are laid over the chart's own, and those of ValuesFrom.
	Values *runtime.RawExtension `json:"values,omitempty"`
	// ValuesFrom are each laid over the one before.
	ValuesFrom []ValuesSource `json:"valuesFrom,omitempty"`
}

// A ValuesSource is a file of values, in the Subscription's namespace.
type ValuesSource struct {
	// Kind is Secret or ConfigMap.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Key is values.yaml by default.
	Key string `json:"key,omitempty"`
}

// A Probe is a pod that runs under a runtime class on each of its nodes, or that a scheduler has to bind.
type Probe struct {
	// Image is Kubernetes's pause image by default.
	Image string `json:"image,omitempty"`
	// Command has to end well. Without one, the pod only has to start.
	Command []string `json:"command,omitempty"`
	// Names picks some of the classes and schedulers. It is empty for all.
	Names []string `json:"names,omitempty"`
}

// A Target selects some of a package's objects. An empty field matches any.
type Target struct {
	Group string `json:"group,omitempty"`
	Kind  string `json:"kind,omitempty"`
	// Name is a regular expression for the whole name.
	Name          string `json:"name,omitempty"`
	LabelSelector string `json:"labelSelector,omitempty"`
}

// A Patch changes the objects of its target, as in Kustomize.
type Patch struct {
	// Target may be left out of a strategic merge patch that has a kind and a name.
	Target Target `json:"target,omitzero"`
	// Patch is a strategic merge patch or a JSON patch, in YAML or JSON.
	Patch string `json:"patch"`
}

// An Ignore names some fields of the objects of its target.
type Ignore struct {
	Target Target `json:"target"`
	// Paths are JSON pointers. An item of a list may be given by its name.
	Paths []string `json:"paths"`
}

// Upgrade says when upgrades may start. Each duration is written as in 90m, 2h30m or 7d.
type Upgrade struct {
	// Windows are the only times at which they do, if there are any.
	Windows []Window `json:"windows,omitempty"`
	// MinAge is how long a version must have been seen in the catalog.
	MinAge string `json:"minAge,omitempty"`
}

// A Window opens on a schedule, and stays open for a duration.
type Window struct {
	// Schedule has the five fields of cron, as in "0 2 * * SAT".
	Schedule string `json:"schedule"`
	Duration string `json:"duration"`
	// TimeZone is a name such as Europe/Paris. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

// SubscriptionStatus has OLM's fields, and the condition [Ready].
type SubscriptionStatus struct {
	ObservedGeneration int64                 `json:"observedGeneration,omitempty"`
	State              olm.SubscriptionState `json:"state,omitempty"`
	// CurrentCSV is the bundle that is installed, or that is about to be.
	CurrentCSV   string `json:"currentCSV,omitempty"`
	InstalledCSV string `json:"installedCSV,omitempty"`
	// InstalledPackage is the package that this status is about. It differs from spec.name just after that has changed.
	InstalledPackage string   `json:"installedPackage,omitempty"`
	Versions         Versions `json:"versions,omitzero"`
	// NextUpgradeTime is when an upgrade that waits for a window, or for its age, may start.
	NextUpgradeTime *metav1.Time `json:"nextUpgradeTime,omitempty"`
	// Sightings has each newer bundle, if the spec has a minimum age.
	Sightings []Sighting `json:"sightings,omitempty"`
	// UpgradePath lists the bundles still to come, in order.
	UpgradePath    []string                `json:"upgradePath,omitempty"`
	InstallPlanRef *corev1.ObjectReference `json:"installPlanRef,omitempty"`
	// InstallPlan names the same as InstallPlanRef, for tools that read OLM's older field.
	InstallPlan *olm.InstallPlanReference `json:"installplan,omitempty"`
	// Revision is the one in force, and HealthyRevision the last that was seen ready.
	Revision        int64 `json:"revision,omitempty"`
	HealthyRevision int64 `json:"healthyRevision,omitempty"`
	// Notes are those of a Helm chart, without the values of its Secrets.
	Notes string `json:"notes,omitempty"`
	// Rollbacks is set once it has been rolled back, so that this still holds if the revisions are lost.
	Rollbacks   Rollbacks          `json:"rollbacks,omitzero"`
	Conditions  []metav1.Condition `json:"conditions,omitempty"`
	LastUpdated metav1.Time        `json:"lastUpdated,omitzero"`
}

// Versions says what is installed, and what is newer.
type Versions struct {
	Installed string `json:"installed,omitempty"`
	// Allowed is as far as it may be upgraded now, and Available the newest in its channel. Each is set only if newer.
	Allowed   string `json:"allowed,omitempty"`
	Available string `json:"available,omitempty"`
}

// A Sighting is when a bundle was first seen in the catalog.
type Sighting struct {
	Bundle string      `json:"bundle"`
	Time   metav1.Time `json:"time"`
}

// Rollbacks is what earlier rollbacks still forbid.
type Rollbacks struct {
	// HeldFor is a hash of the spec under which nothing changes.
	HeldFor string `json:"heldFor,omitempty"`
	// Avoid lists the bundles that failed, and AvoidedFor is a hash of the spec when the last of them did.
	Avoid      []string `json:"avoid,omitempty"`
	AvoidedFor string   `json:"avoidedFor,omitempty"`
}
