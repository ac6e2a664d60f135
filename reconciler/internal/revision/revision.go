// Package revision keeps the record of what Chandler has installed.
//
// Each applied plan is a revision: an immutable Secret in the controller's own
// namespace, where no tenant can forge one. The bundle's manifests lie beside it
// as compressed, content-addressed chunks, so repair and rollback need no catalog.
// A revision is written before its objects are, and an owner's latest is always
// what should be; so work that was cut short only has to be done again.
package revision

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render"
)

// Format is the version of what is stored. A change that an older release would
// misread needs a new one, and must go on reading the older ones.
//
//	1: the first.
const Format = 1

// A Revision never changes once it is stored.
type Revision struct {
	Format int        `json:"format"`
	Owner  kube.Owner `json:"owner"`
	Number int64      `json:"number"`
	Time   time.Time  `json:"time"`
	// Reason says why it was made, and Summary what it changed.
	Reason  string `json:"reason"`
	Summary string `json:"summary"`

	Bundle  Bundle        `json:"bundle"`
	Catalog resolver.Name `json:"catalog"`
	Channel string        `json:"channel,omitempty"`
	// Chunks names the Secrets whose data, joined, is the bundle's manifests.
	Chunks []string `json:"chunks"`

	Settings Settings `json:"settings"`
	// Templates are those of adopted Deployments, kept so that their pods were not restarted.
	Templates map[string]corev1.PodTemplateSpec `json:"templates,omitempty"`

	// Objects is what the owner owns, in the order applied. Prune is what it is to
	// remove once those are healthy, and Adopted what it took over from others.
	Objects []kube.Ref                `json:"objects"`
	Prune   []kube.Ref                `json:"prune,omitempty"`
	Adopted []kube.Ref                `json:"adopted,omitempty"`
	Skipped []schema.GroupVersionKind `json:"skipped,omitempty"`
	Notes   []string                  `json:"notes,omitempty"`

	// Inherited marks a bundle that was read from where OLM left it, and so has only
	// its ClusterServiceVersion and CRDs. Displaced is what of OLM's is to be removed first.
	Inherited bool       `json:"inherited,omitempty"`
	Displaced []kube.Ref `json:"displaced,omitempty"`

	// After lists the owners that are to be applied first.
	After []kube.Owner `json:"after,omitempty"`
	// Intermediate marks a hop that must have its chance to run before the next.
	Intermediate bool `json:"intermediate,omitempty"`
	// InstallPlan is the one that recorded it, if any did.
	InstallPlan *corev1.ObjectReference `json:"installPlan,omitempty"`
	// HeldFor is, after a rollback, the hash of the Subscription's spec. Nothing
	// is upgraded or reconfigured while the spec is the same.
	HeldFor string `json:"heldFor,omitempty"`
	// Avoid lists the bundles that were rolled back because they failed.
	Avoid []string `json:"avoid,omitempty"`
}

// Settings is all that a revision takes from its Subscription, its OperatorGroup and the controller.
type Settings struct {
	render.Settings
	// ServiceAccount, in the owner's namespace, is who applies and removes its objects.
	ServiceAccount string                  `json:"serviceAccount,omitempty"`
	DeletionPolicy v1alpha1.DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// Bundle is what resolving needs to know of the installed bundle.
type Bundle struct {
	Name       string     `json:"name"`
	Version    string     `json:"version"`
	Image      string     `json:"image,omitempty"`
	Properties []Property `json:"properties"`
}

// A Property is a [catalog.Property].
type Property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// BundleOf returns the record of a bundle.
func BundleOf(b *catalog.Bundle) Bundle {
	record := Bundle{Name: b.Name, Version: b.Version.String(), Image: b.Image}
	for _, p := range b.Properties {
		record.Properties = append(record.Properties, Property(p))
	}
	return record
}

// Light returns the installed bundle, without its manifests.
func (r *Revision) Light() *catalog.Bundle {
	b := &catalog.Bundle{Name: r.Bundle.Name, Package: r.Owner.Package, Image: r.Bundle.Image}
	for _, p := range r.Bundle.Properties {
		// Storing escaped some characters. What was a valid bundle then still is.
		value, _ := catalog.CanonicalJSON(p.Value)
		b.Properties = append(b.Properties, catalog.Property{Type: p.Type, Value: value})
	}
	b.Version, b.Release, _ = catalog.VersionOf(b.Properties)
	return b
}

// Claims reports whether the object is the owner's, to keep or to remove.
func (r *Revision) Claims(ref kube.Ref) bool {
	same := func(other kube.Ref) bool { return other.Name == ref.Name && other.Identity() == ref.Identity() }
	return r != nil && (slices.ContainsFunc(r.Objects, same) || slices.ContainsFunc(r.Prune, same))
}

// OfKind returns the revision's objects of one kind.
func (r *Revision) OfKind(kind string) []kube.Ref {
	return slices.DeleteFunc(slices.Clone(r.Objects), func(ref kube.Ref) bool { return ref.Kind != kind })
}

// Holds reports whether a rollback still holds this Subscription.
func (r *Revision) Holds(s *v1alpha1.Subscription) bool { return r != nil && r.HeldFor == SpecHash(s) }

// SpecHash changes with anything in a Subscription that could ask for another revision.
func SpecHash(s *v1alpha1.Subscription) string {
	spec := s.Spec
	spec.Paused = false
	return kube.Hash(spec)
}
