package install

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A RevisionID tells one revision of an owner from every other, even after a
// reinstall has started the numbers again. The zero value stands for no revision.
type RevisionID struct {
	Number   int64
	UnixNano int64
}

// A Basis is the state of one install that a decision was made from.
// Nothing is done on a decision whose basis no longer holds.
type Basis struct {
	// Request is nil for a dependency that has none yet.
	Request  *Request
	Scope    Scope
	Revision RevisionID
}

// A Decision is the resolver's answer for one request, and all else that the install
// needs to know of the rest of the cluster. The install is woken when it changes.
type Decision struct {
	Basis

	// Either Choice or Failure is set.
	Choice  *resolver.Choice
	Failure *resolver.Explanation
	// Hold says why the install stays as it is whatever its catalog offers, if it does.
	Hold string
	// TargetConflict says why the bundle that runs may not take up the scope's targets, if it may not.
	TargetConflict string
	// Changes is what to carry out next, dependencies first. They are approved and recorded
	// together. Either the request's own change is among them, or a dependency that it has lost.
	Changes []Change

	// Inherited is what another installer runs for the request, and is still to be taken over.
	Inherited *Inherited
	// Unread says why that could not be found out, if it could not.
	Unread error

	Newer NewerVersions
	// Sightings has each newer bundle, if the request has a minimum age. Matures
	// is when the first that was passed over for its age is old enough, or zero.
	Sightings []Sighting
	Matures   time.Time

	// Source is the request's catalog. For an extension it is the likeliest of those selected, or zero.
	Source resolver.Name
	// Deprecations are what that says of an extension's package, channels and installed bundle, or nil if unknown.
	Deprecations *resolver.Deprecations

	Catalog CatalogHealth
	Cluster ClusterFacts
}

// Inherited is a bundle that another installer runs.
type Inherited struct {
	resolver.Installed
	// Tended is when that installer last wrote its record of it, by the API server's clock. It may be zero.
	Tended time.Time
	// Release is set if it has kept a record of the bundle's image, and of what it made of that.
	Release *Release
}

// A Release is another installer's record of one install.
type Release struct {
	// Objects are all that it made. Displaced are those that have to go as the takeover is applied.
	Objects, Displaced []kube.Ref
	// CA, as PEM, is what the API server trusts the pods by.
	CA string
}

// Content returns where to fetch a bundle that has a Release.
func (i *Inherited) Content() Content { return Content{Bundle: i.Bundle, Digest: i.Bundle.Image} }

// NewerVersions are above that of the revision in force. Each is empty if there is none.
type NewerVersions struct {
	// Allowed is where the upgrade that has been chosen ends, and Available the newest in the channel.
	Allowed   string
	Available string
}

// A Change gives one install another bundle.
type Change struct {
	Basis
	Choice  resolver.Choice
	Content Content
	// Requires lists the installs that meet the new bundle's requirements.
	Requires []Owner
}

// Owner returns the install that changes.
func (c Change) Owner() Owner {
	return Owner{Namespace: c.Choice.Namespace(), Package: c.Choice.Bundle.Package}
}

// Content says where a bundle's manifests are to be fetched.
type Content struct {
	Catalog resolver.Name
	// Bundle is light: it has no manifests.
	Bundle *catalog.Bundle
	// Digest changes when the catalog publishes other content under the bundle's name.
	Digest string
}

// ContentOf returns where to fetch one of a catalog's bundles.
func ContentOf(c Catalog, b *catalog.Bundle) Content {
	return Content{Catalog: c.Name, Bundle: b, Digest: c.Snapshot.PackageDigest(b.Package)}
}

// CatalogHealth is how the request's own catalog stands, or the worst of those that it selects.
type CatalogHealth struct {
	// Name is zero if nothing is wrong.
	Name resolver.Name
	// Error says why the latest read failed. It is empty if that succeeded.
	Error string
	// Stale is set if an earlier snapshot is in use, and Starting if no read has ended yet.
	Stale    bool
	Starting bool
}

// ClusterFacts is what an install needs to know of the cluster itself.
type ClusterFacts struct {
	// Version is the API server's.
	Version string
	// HasNodes is false on a bare control plane, where no pod can start and so none is waited for.
	HasNodes bool
	// NewKinds lists the kinds that the revision in force skipped, and that the cluster may now serve.
	NewKinds []schema.GroupVersionKind
}
