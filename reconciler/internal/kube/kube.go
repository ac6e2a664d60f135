// Package kube holds the names and small types that the reconciler's steps share.
package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"
	"sync"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	olmv2 "github.com/operator-framework/api/pkg/operators/v2"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

// Namespace is the controller's own. Its catalogs are seen from every other.
const Namespace = "olm"

// The labels and annotations that Chandler writes.
const (
	// ManagedLabel selects what the controller watches. It proves nothing; revisions do.
	ManagedLabel   = "chandler.dev/managed"
	PackageLabel   = "chandler.dev/package"
	NamespaceLabel = "chandler.dev/namespace"
	// CRDSourceAnnotation holds the package and version that a CRD came from.
	CRDSourceAnnotation = "chandler.dev/source"

	ServingCertAnnotation = "service.beta.openshift.io/serving-cert-secret-name"
	InjectCAAnnotation    = "service.beta.openshift.io/inject-cabundle"
)

// The kinds that get treatment of their own.
const (
	CRD          = "CustomResourceDefinition"
	CSV          = "ClusterServiceVersion"
	Deployment   = "Deployment"
	RuntimeClass = "RuntimeClass"
)

// Scheme has every type that Chandler knows.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{
		builtin.AddToScheme, apiextensionsv1.AddToScheme, apiregistrationv1.AddToScheme, v1alpha1.AddToScheme, olmv1.AddToScheme, olmv2.AddToScheme,
	} {
		utilruntime.Must(add(scheme))
	}
	scheme.AddKnownTypes(v1alpha1.GroupVersion, &olm.ClusterServiceVersion{}, &olm.ClusterServiceVersionList{}, &olm.InstallPlan{}, &olm.InstallPlanList{})
	return scheme
})

// An Owner is a package in a namespace. Every object that Chandler installs has one.
type Owner struct {
	Namespace string `json:"namespace"`
	Package   string `json:"package"`
}

func (o Owner) String() string { return o.Namespace + "/" + o.Package }

// FieldManager is the owner's name for server-side apply.
func (o Owner) FieldManager() string { return "chandler-" + Name(o.Package, o.Namespace) }

// OwnerOf returns what a Subscription is for.
func OwnerOf(s *v1alpha1.Subscription) Owner { return Owner{s.Namespace, s.Spec.Package} }

// A Ref names an object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// RefOf names an object that has its kind set.
func RefOf(o *unstructured.Unstructured) Ref {
	return Ref{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName()}
}

// GVK returns the object's kind.
func (r Ref) GVK() schema.GroupVersionKind { return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind) }

// Identity is the same for one object in any version of its API.
func (r Ref) Identity() Ref {
	r.APIVersion = r.GVK().Group
	return r
}

// Key returns the object's namespace and name.
func (r Ref) Key() client.ObjectKey { return client.ObjectKey{Namespace: r.Namespace, Name: r.Name} }

// Path gives the name, after the namespace if there is one.
func (r Ref) Path() string { return strings.TrimPrefix(r.Key().String(), "/") }

func (r Ref) String() string { return r.Kind + " " + r.Path() }

// Object returns an empty object of that kind and name.
func (r Ref) Object() *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	o.SetGroupVersionKind(r.GVK())
	o.SetNamespace(r.Namespace)
	o.SetName(r.Name)
	return o
}

// Metadata returns an object to read only the metadata of a kind into.
func Metadata(gvk schema.GroupVersionKind) *metav1.PartialObjectMetadata {
	o := &metav1.PartialObjectMetadata{}
	o.SetGroupVersionKind(gvk)
	return o
}

// MetadataList is [Metadata] for a list.
func MetadataList(gvk schema.GroupVersionKind) *metav1.PartialObjectMetadataList {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	return list
}

// Hash returns the SHA-256 of a value's JSON, in hexadecimal.
func Hash[T any](value T) string {
	sum := sha256.New()
	utilruntime.Must(json.NewEncoder(sum).Encode(value))
	return hex.EncodeToString(sum.Sum(nil))
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns a DNS label that begins like readable, and differs for any other arguments.
func Name(readable string, distinguishing ...string) string {
	const room = 54
	start := notInLabel.ReplaceAllString(strings.ToLower(readable), "-")
	return strings.TrimLeft(strings.TrimRight(start[:min(len(start), room)], "-")+"-", "-") + Hash(append(distinguishing, readable))[:8]
}
