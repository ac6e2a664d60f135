// Package revision keeps the record of what Chandler has installed.
//
// Each plan that is carried out becomes a [Revision]: an immutable Secret in the
// controller's own namespace, where no tenant can forge one. Its [Content] lies beside
// it in more Secrets: the rendered objects, which repair and rollback apply, and the
// bundle, which is rendered again only when the settings change.
//
// A revision is stored before its objects are applied, and an owner's latest is always
// what should be. So work that was cut short only has to be done again.
package revision

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Format is the version of what is stored. A change that an older release would
// misread needs a new one, and must go on reading the older ones.
//
//	1: the record, and the bundle's manifests.
//	2: also the rendered objects. [Store.Migrate] adds them to a revision of format 1.
const Format = 2

// A Revision never changes once it is stored, but for the progress of its hooks.
type Revision struct {
	Format int           `json:"format"`
	Owner  install.Owner `json:"owner"`
	Number int64         `json:"number"`
	Time   time.Time     `json:"time"`
	// Reason says why it was made, and Summary what it changed.
	Reason  string `json:"reason"`
	Summary string `json:"summary"`

	Bundle   Bundle        `json:"bundle"`
	Catalog  resolver.Name `json:"catalog"`
	Channel  string        `json:"channel,omitempty"`
	Settings Settings      `json:"settings"`
	// BundleSince is the number of the revision that brought the bundle, unless that is this one.
	BundleSince int64 `json:"bundleSince,omitempty"`
	// Templates are those of adopted Deployments, kept so that their pods were not restarted.
	Templates map[string]corev1.PodTemplateSpec `json:"templates,omitempty"`
	// Patched lists the bundle's containers that patches name, so that a version which renames one is noticed.
	Patched []string `json:"patched,omitempty"`
	// Ignored lists the fields that are left to whoever edits them.
	Ignored []install.Ignored `json:"ignored,omitempty"`

	Chart Chart `json:"chart,omitzero"`
	// NodeSetup is the DaemonSet that sets nodes up for its runtime classes, if it has one.
	NodeSetup *kube.Ref `json:"nodeSetup,omitempty"`
	// FollowsSetup is set if any earlier revision had one, so that nodes may still be set up.
	FollowsSetup bool `json:"followsSetup,omitempty"`

	// ManifestChunks names the Secrets whose data, joined, is the bundle's manifests.
	ManifestChunks []string `json:"chunks"`
	// Rendered is empty for a revision of format 1 that has not been migrated.
	Rendered Rendered `json:"rendered,omitzero"`

	// Objects is what the owner owns, in the order applied. Prune is what it is to
	// remove once those are healthy, and Adopted what it took over from others.
	Objects []kube.Ref `json:"objects"`
	Prune   []kube.Ref `json:"prune,omitempty"`
	Adopted []kube.Ref `json:"adopted,omitempty"`
	// Migrated lists the CRDs whose objects may be stored again in another version, before anything is applied.
	Migrated []kube.Ref `json:"migrated,omitempty"`
	// Skipped and Notes are what rendering left out or changed.
	Skipped []schema.GroupVersionKind `json:"skipped,omitempty"`
	Notes   []string                  `json:"notes,omitempty"`

	// Inherited marks a bundle that was read from where another installer left it, and so may
	// lack some of its manifests. Displaced is what of that installer's has to make way at once.
	Inherited bool       `json:"inherited,omitempty"`
	Displaced []kube.Ref `json:"displaced,omitempty"`
	// TakenOver is the [install.Inherited.Tended] of the last takeover. Every later revision keeps it.
	TakenOver time.Time `json:"takenOver,omitzero"`
	// FormerCA is that installer's, as PEM. It stays trusted, since pods serve its certificates until they restart.
	FormerCA string `json:"formerCA,omitempty"`

	// After lists the dependencies that are to be applied first.
	After []Dependency `json:"after,omitempty"`
	// Intermediate marks a hop that must have its chance to run before the next.
	Intermediate bool `json:"intermediate,omitempty"`
	// Approval is the record of approval that it was made under, if any,
	// and ApprovedWith lists the other installs that change under the same.
	Approval     *corev1.ObjectReference `json:"installPlan,omitempty"`
	ApprovedWith []install.Owner         `json:"approvedWith,omitempty"`

	// Detached is set while the install is to be left running, whatever becomes of its request and its anchor.
	Detached *Detachment `json:"detached,omitempty"`

	install.Rollbacks
}

// A Detachment lasts until there is a new request.
type Detachment struct {
	// Requests are those that the install had. They no longer count.
	Requests []types.UID `json:"requests,omitempty"`
	// Resumption is what their API needs to take the install back. It is opaque to the engine.
	Resumption json.RawMessage `json:"resumption,omitempty"`
}

// IsDetachedFrom reports whether a request no longer counts. Nothing is detached from a nil revision.
func (r *Revision) IsDetachedFrom(request *install.Request) bool {
	return r != nil && r.Detached != nil && slices.Contains(r.Detached.Requests, request.Object.UID)
}

// Rendered says where a revision's objects are stored.
type Rendered struct {
	// Chunks names the Secrets whose data, joined, is the objects.
	Chunks []string `json:"chunks"`
	// Digest is the [kube.Hash] of the objects.
	Digest string `json:"digest"`
}

// A Dependency is a revision of another install.
type Dependency struct {
	install.Owner
	// Number is zero in format 1, where it stands for the latest.
	Number int64 `json:"number,omitempty"`
}

// Settings is all that a revision takes from its request, its scope and the controller.
type Settings struct {
	install.Settings
	// ServiceAccount, in the owner's namespace, is who applies and removes its objects.
	ServiceAccount string `json:"serviceAccount,omitempty"`
	// OwnAccount is as in [install.Scope].
	OwnAccount bool `json:"ownAccount,omitempty"`
	// DeletionPolicy is recorded so that it outlasts the request, which then needs no finalizer.
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// A DeletionPolicy says what follows the deletion of a request. By default the install stays.
type DeletionPolicy string

// The policies that remove the install. Cascade does so unless the request was deleted with --cascade=orphan.
const (
	Uninstall DeletionPolicy = "Delete"
	Cascade   DeletionPolicy = "Cascade"
)

// Uninstalls reports whether a policy is one of those.
func (p DeletionPolicy) Uninstalls() bool { return p == Uninstall || p == Cascade }

// Bundle is what resolving needs to know of the installed bundle.
type Bundle struct {
	Name       string     `json:"name"`
	Version    string     `json:"version"`
	Image      string     `json:"image,omitempty"`
	Properties []Property `json:"properties"`
	// Narrowed is set if it could watch all namespaces, and is told to watch fewer.
	Narrowed bool `json:"narrowed,omitempty"`

	// light is the same as the catalog's model has it. It is made once, since every resolution reads it.
	light *catalog.Bundle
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
	record.light = record.model(b.Package)
	return record
}

func (b Bundle) model(packageName string) *catalog.Bundle {
	model := &catalog.Bundle{Name: b.Name, Package: packageName, Image: b.Image, Needs: &catalog.Needs{}}
	// Storing escaped some characters. What was a valid bundle then still is, so neither call can fail.
	for _, p := range b.Properties {
		value, _ := catalog.CanonicalJSON(p.Value)
		model.Properties = append(model.Properties, catalog.Property{Type: p.Type, Value: value})
	}
	model.Version, model.Release, _ = catalog.VersionOf(model.Properties)
	return model
}

// Light returns the installed bundle, without its manifests. The caller must not change it.
func (r *Revision) Light() *catalog.Bundle { return r.Bundle.light }

// ID identifies the revision. A nil revision has the zero ID.
func (r *Revision) ID() install.RevisionID {
	if r == nil {
		return install.RevisionID{}
	}
	return install.RevisionID{Number: r.Number, UnixNano: r.Time.UnixNano()}
}

// Claims reports whether an object is the owner's, to keep or to remove. A nil revision claims nothing.
func (r *Revision) Claims(ref kube.Ref) bool {
	return r.Keeps(ref) || r != nil && lists(r.Prune, ref)
}

// Keeps reports whether an object is one that the revision applies. A nil revision keeps nothing.
func (r *Revision) Keeps(ref kube.Ref) bool {
	return r != nil && lists(r.Objects, ref)
}

func lists(refs []kube.Ref, wanted kube.Ref) bool {
	return slices.ContainsFunc(refs, func(ref kube.Ref) bool { return kube.IsSame(ref, wanted) })
}

// KeepBundleOf records that a revision has the bundle of the one before it.
func (r *Revision) KeepBundleOf(previous *Revision) {
	r.BundleSince = cmp.Or(previous.BundleSince, previous.Number)
}

// IgnoredIn returns the ignored fields of one of the revision's objects, if it has any.
func (r *Revision) IgnoredIn(ref kube.Ref) (install.Ignored, bool) {
	i := slices.IndexFunc(r.Ignored, func(ignored install.Ignored) bool { return ignored.Ref == ref })
	if i < 0 {
		return install.Ignored{}, false
	}
	return r.Ignored[i], true
}

// OfKind returns the revision's objects of one kind.
func (r *Revision) OfKind(kind string) []kube.Ref {
	var refs []kube.Ref
	for _, ref := range r.Objects {
		if ref.Kind == kind {
			refs = append(refs, ref)
		}
	}
	return refs
}

// ConcernsNodes reports whether the revision has runtime classes or schedulers.
func (r *Revision) ConcernsNodes() bool {
	return len(r.OfKind(kube.RuntimeClass)) > 0 || len(r.Light().ProvidedSchedulers()) > 0
}

// HasSetUpNodes reports whether this revision or an earlier one has a NodeSetup.
func (r *Revision) HasSetUpNodes() bool { return r.NodeSetup != nil || r.FollowsSetup }

// IsSetup reports whether an object is the revision's NodeSetup. A nil revision has none.
func (r *Revision) IsSetup(ref kube.Ref) bool {
	return r != nil && r.NodeSetup != nil && kube.IsSame(*r.NodeSetup, ref)
}

// IsAnchor reports whether an object is one that stands for a whole install, and owns the others
// in its namespace. An operator's is its ClusterServiceVersion. Other formats have none.
func IsAnchor(ref kube.Ref) bool { return ref.Kind == kube.CSV }

// AnchorKind is the kind of every anchor.
var AnchorKind = schema.GroupVersionKind{Group: "operators.coreos.com", Version: "v1alpha1", Kind: kube.CSV}

// Anchor returns the revision's anchor, if it has one. See [IsAnchor].
func (r *Revision) Anchor() (kube.Ref, bool) {
	i := slices.IndexFunc(r.Objects, IsAnchor)
	if i < 0 {
		return kube.Ref{}, false
	}
	return r.Objects[i], true
}

// ReplacedAnchors returns the anchors of earlier revisions that this one prunes.
func (r *Revision) ReplacedAnchors() []kube.Ref {
	var anchors []kube.Ref
	for _, ref := range r.Prune {
		if IsAnchor(ref) {
			anchors = append(anchors, ref)
		}
	}
	return anchors
}

// Holds reports whether a rollback still holds a request. A nil revision holds none.
func (r *Revision) Holds(request *install.Request) bool {
	return r != nil && r.HeldFor != "" && r.HeldFor == request.SpecHash
}

// WatchesAllNamespaces reports whether the install serves the whole cluster.
func (r *Revision) WatchesAllNamespaces() bool { return len(r.Settings.Targets) == 0 }

// WouldWatchAll reports whether the install serves the whole cluster for a request, if nothing sets its targets.
// Only an extension widens when that ceases. For any other, the loss of a group may be an accident.
func (r *Revision) WouldWatchAll(request *install.Request) bool {
	return r.WatchesAllNamespaces() || request.IsExtension() && r.Bundle.Narrowed
}

// Requirements returns what the revision's bundle and configuration need.
func (r *Revision) Requirements() []catalog.Requirement {
	// A bundle with an unreadable requirement is never chosen.
	requirements, _ := r.Light().Requirements()
	config := r.Settings.Config
	if config != nil && config.RuntimeClassName != "" {
		requirements = append(requirements, catalog.Requirement{RuntimeClass: config.RuntimeClassName})
	}
	if config != nil && config.SchedulerName != "" {
		requirements = append(requirements, catalog.Requirement{Scheduler: config.SchedulerName})
	}
	return requirements
}
