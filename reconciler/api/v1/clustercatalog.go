package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// A ClusterCatalog makes the content of an image available to ClusterExtensions.
// +kubebuilder:object:root=true
type ClusterCatalog struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              ClusterCatalogSpec   `json:"spec"`
	Status            ClusterCatalogStatus `json:"status,omitzero"`
}

// ClusterCatalogList is a list of ClusterCatalogs.
// +kubebuilder:object:root=true
type ClusterCatalogList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []ClusterCatalog `json:"items"`
}

// ClusterCatalogSpec says where a catalog is.
type ClusterCatalogSpec struct {
	Source CatalogSource `json:"source"`
	// Priority decides between catalogs that have the same package. The higher wins.
	Priority         int32            `json:"priority,omitempty"`
	AvailabilityMode AvailabilityMode `json:"availabilityMode,omitempty"`
}

// An AvailabilityMode says whether a catalog counts.
type AvailabilityMode string

// The modes. Available is the default.
const (
	Available   AvailabilityMode = "Available"
	Unavailable AvailabilityMode = "Unavailable"
)

// SourceTypeImage is the only type of a [CatalogSource].
const SourceTypeImage = "Image"

// A CatalogSource is an image that holds a file-based catalog. It is never run.
type CatalogSource struct {
	Type  string      `json:"type"`
	Image ImageSource `json:"image,omitzero"`
}

// An ImageSource names an image.
type ImageSource struct {
	// Ref has a host, and a tag or a digest.
	Ref string `json:"ref"`
	// PollIntervalMinutes is zero for no polling.
	PollIntervalMinutes int `json:"pollIntervalMinutes,omitempty"`
}

// ClusterCatalogStatus has the conditions [Serving] and [Progressing].
type ClusterCatalogStatus struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// ResolvedSource has the image that is served, by digest.
	ResolvedSource *CatalogSource `json:"resolvedSource,omitempty"`
	URLs           *URLs          `json:"urls,omitempty"`
	LastUnpacked   *metav1.Time   `json:"lastUnpacked,omitempty"`
}

// URLs says where a catalog is served.
type URLs struct {
	// Base has /api/v1/all and /api/v1/metas below it.
	Base string `json:"base"`
}
