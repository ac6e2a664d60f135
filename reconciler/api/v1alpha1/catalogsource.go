package v1alpha1

import (
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A CatalogSource makes a catalog available to Subscriptions.
// +kubebuilder:object:root=true
type CatalogSource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              CatalogSourceSpec   `json:"spec"`
	Status            CatalogSourceStatus `json:"status,omitzero"`
}

// CatalogSourceList is a list of CatalogSources.
// +kubebuilder:object:root=true
type CatalogSourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []CatalogSource `json:"items"`
}

// CatalogSourceSpec says where a catalog is. If both are set, Address wins over Image.
type CatalogSourceSpec struct {
	SourceType     olm.SourceType     `json:"sourceType"`
	Address        string             `json:"address,omitempty"`
	Image          string             `json:"image,omitempty"`
	Priority       int                `json:"priority,omitempty"`
	Secrets        []string           `json:"secrets,omitempty"`
	GrpcPodConfig  *olm.GrpcPodConfig `json:"grpcPodConfig,omitempty"`
	UpdateStrategy *UpdateStrategy    `json:"updateStrategy,omitempty"`
	DisplayName    string             `json:"displayName,omitempty"`
	Publisher      string             `json:"publisher,omitempty"`
	Connection     *Connection        `json:"connection,omitempty"`
	// StoredIn names the Secrets whose data, joined, is the content of a source of [SourceTypeStored].
	StoredIn []string `json:"storedIn,omitempty"`
}

// SourceTypeStored is that of a catalog which Chandler's commands have stored in the cluster.
const SourceTypeStored olm.SourceType = "stored"

// A Connection says how to connect to a CatalogSource's address.
type Connection struct {
	// SecretName names a Secret beside it, with any of the keys ca.crt, tls.crt, tls.key and token.
	SecretName string `json:"secretName"`
}

// UpdateStrategy says how a catalog's changes are found.
type UpdateStrategy struct {
	RegistryPoll *RegistryPoll `json:"registryPoll,omitempty"`
}

// RegistryPoll asks for a catalog to be checked regularly.
type RegistryPoll struct {
	// Interval is a duration such as "15m", which is the default.
	Interval string `json:"interval,omitempty"`
}

// CatalogSourceStatus has OLM's fields, and the condition [Ready].
type CatalogSourceStatus struct {
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Digest and Packages describe the content in use, which may be stale.
	Digest   string `json:"digest,omitempty"`
	Packages int    `json:"packages,omitempty"`
	// LastChangeTime is when the digest last changed.
	LastChangeTime *metav1.Time `json:"lastChangeTime,omitempty"`
	// Image is the image that the latest poll found, by digest.
	Image string `json:"image,omitempty"`
	// VerifiedImage has been signed by the public key whose digest is VerifiedWith, as has any older
	// image that still runs. Both are empty if the controller has no key.
	VerifiedImage string `json:"verifiedImage,omitempty"`
	VerifiedWith  string `json:"verifiedWith,omitempty"`

	Reason          string                   `json:"reason,omitempty"`
	Message         string                   `json:"message,omitempty"`
	ConnectionState *olm.GRPCConnectionState `json:"connectionState,omitempty"`
	Conditions      []metav1.Condition       `json:"conditions,omitempty"`
}
