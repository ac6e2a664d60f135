package install

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A Reason is the first thing that stands between a request and what it asks for.
type Reason string

// The reasons of Ready on a Subscription. It is true, with the reason Installed, once the CRDs are established
// and the workloads are available. With any other reason it is false.
const (
	// Installed means that the package is installed and ready.
	Installed Reason = "Installed"
	// RecordDamaged means that the stored revision is unreadable or lost. What runs is left as it is.
	RecordDamaged Reason = "RecordDamaged"
	// ResolutionFailed means that no choice of bundles fits. The message says why, and what to change.
	ResolutionFailed Reason = "ResolutionFailed"
	// FetchFailed means that the bundle cannot be fetched or verified. It is retried.
	FetchFailed Reason = "BundleUnpackFailed"
	// Blocked means that the plan is unsafe, or an object is in its way. It resumes once that is fixed.
	Blocked Reason = "Blocked"
	// ApplyFailed means that the API server refused a write. It is retried.
	ApplyFailed Reason = "ApplyFailed"
	// RequiresApproval means that the first install waits for `chandler approve`.
	RequiresApproval Reason = "RequiresApproval"
	// Waiting means that the catalog is starting, the bundle is being fetched, or a dependency comes first.
	Waiting Reason = "Waiting"
	// Failed means that it was not ready in time, or a hook of its chart failed.
	Failed Reason = "Failed"
	// Progressing means that pods are starting, or more hops are to come, which `status.upgradePath` lists.
	Progressing Reason = "Progressing"
)

// Progress says how far an install has come. Each field is the number of a revision, or zero.
type Progress struct {
	// Applied is the last revision whose objects were all applied.
	Applied int64
	// Healthy is the last that was seen ready.
	Healthy int64
	// Failed is the last that did not become ready in time.
	Failed int64
}

// Rollbacks is what earlier rollbacks still forbid. A revision holds it, and the status has a copy.
type Rollbacks struct {
	// HeldFor is, after a rollback, the request's SpecHash. Nothing is upgraded
	// or reconfigured while that is the same.
	HeldFor string `json:"heldFor,omitempty"`
	// Avoid lists the bundles that were rolled back because they failed. AvoidedFor is the
	// request's SpecHash at the last such rollback. Under another spec, an exact pin tries its version again.
	Avoid      []string `json:"avoid,omitempty"`
	AvoidedFor string   `json:"avoidedFor,omitempty"`
}

// Reported is what a request's status holds. It is how progress outlasts the controller.
type Reported struct {
	Progress
	// Generation is that of the spec that the status describes.
	Generation int64
	// Bundle names what is installed. If no revision is applied, another installer put it there.
	Bundle    string
	Rollbacks Rollbacks
	Sightings []Sighting
}

// IsForeign reports whether the status names a bundle that no revision has applied, as another installer's does.
func (r Reported) IsForeign() bool { return r.Bundle != "" && r.Applied == 0 }

// A Status is how an install stands.
type Status struct {
	Decision *Decision
	Reason   Reason
	Message  string
	Progress Progress
	// Installed names the bundle of the last revision that was applied. The next three are that revision's.
	Installed string
	Version   string
	Release   string
	Rollbacks Rollbacks

	// Notes are those of a chart, for the last revision that was applied.
	Notes string

	// Revision is the one in force. It is nil if there is none, or its record is damaged.
	Revision *RevisionStatus
	// Approvals lists the records of approval that the kept revisions were made under.
	Approvals []Approval

	// At most one of these says why the next change has not been made.
	AwaitsApproval *ApprovalError
	FetchFault     string
	PlanFault      string
	// AwaitsWindow is set if nothing else keeps the next change from being made.
	AwaitsWindow *WindowError
	// NextUpgrade is when an upgrade that waits for a window, or for its age, may start. It is zero if none does.
	NextUpgrade time.Time
	// ApplyFault says why the revision in force cannot be applied, once that is no passing fault.
	ApplyFault string
}

// An Approval is the record that some changes were approved together.
type Approval struct {
	Object corev1.ObjectReference
	// Done is set once all of them have been applied.
	Done bool
}

// A RevisionStatus is how the revision in force stands.
type RevisionStatus struct {
	Number int64
	Bundle string
	// Approval is the record of approval that it was made under, or nil.
	Approval *corev1.ObjectReference

	// Applied is set if every object is in the cluster as recorded.
	Applied bool
	// Unready says which workload is not available, and why. It is empty if all are.
	Unready string
	// Failed is set if the revision has had its time, and has never been ready.
	Failed bool
	// Nodes is set if it has runtime classes.
	Nodes *Nodes

	// Anchor is the object that owns the others, once it has been applied. Replaced lists
	// the anchors of earlier revisions, until they are pruned.
	Anchor    kube.Ref
	AnchorUID types.UID
	Replaced  []kube.Ref
}
