// Package apply makes a cluster match a revision: it applies the objects, prunes
// what the revision has dropped, and uninstalls. Every step can be done again.
package apply

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// sharedLocks is how many locks the names of shared objects are spread over.
const sharedLocks = 256

// An Applier follows the same rules of ownership as the planner that it is made from. It is safe for concurrent use.
type Applier struct {
	// HookTimeout is how long each of a chart's hooks may run. Zero means for ever.
	HookTimeout time.Duration

	planner    plan.Planner
	cluster    *kube.Connection
	shared     keymutex.KeyMutex
	migrations migrations
}

// New returns an applier for a planner's cluster.
func New(planner plan.Planner) *Applier {
	return &Applier{
		planner:    planner,
		cluster:    planner.Cluster,
		shared:     keymutex.NewHashed(sharedLocks),
		migrations: migrations{byCRD: map[types.UID]*progress{}},
	}
}

// A Job is one revision to apply.
type Job struct {
	Revision *revision.Revision
	Objects  []*unstructured.Unstructured
	// Repair is set if the revision has been applied before. Each object is then read first, to tell what had drifted.
	Repair  bool
	Tracker Tracker
}

// A Tracker remembers how far a revision has been applied, so that only the rest is.
type Tracker interface {
	// IsApplied reports whether an object can be passed over.
	IsApplied(kube.Ref) bool
	// AnchorUID returns that of the revision's anchor, once it is applied.
	AnchorUID() types.UID
	// Applying is called before an object is written, and Applied once it is in place.
	Applying(kube.Ref)
	Applied(Outcome)
}

// An Outcome is what applying did to one object.
type Outcome struct {
	kube.Ref
	// Live is the object afterwards.
	Live *unstructured.Unstructured
	// WasMissing and WasEdited are known only in a repair.
	WasMissing, WasEdited bool
}

// Apply applies a revision's objects in their order. CRDs come first, and are established before the rest.
func (a *Applier) Apply(ctx context.Context, job Job) error {
	r := job.Revision
	actor, err := a.Actor(r)
	if err != nil {
		return err
	}
	// An earlier installer's certificates have to make way first. Its webhooks go on guarding until ours are there.
	inTheWay, webhooks := splitDisplaced(r.Displaced)
	if !job.Repair {
		if err := a.migrateCRDs(ctx, actor, job); err != nil {
			return err
		}
		if err := a.prune(ctx, actor, r, inTheWay); err != nil {
			return err
		}
	}
	if err := a.claimRunningSetup(ctx, actor, job); err != nil {
		return err
	}
	if err := a.applyCRDs(ctx, actor, job); err != nil {
		return err
	}
	if err := a.applyOthers(ctx, actor, job); err != nil {
		return err
	}
	if job.Repair {
		return nil
	}
	return a.prune(ctx, actor, r, webhooks)
}

// ApplyCRDs applies only those of a revision.
func (a *Applier) ApplyCRDs(ctx context.Context, job Job) error {
	actor, err := a.Actor(job.Revision)
	if err != nil {
		return err
	}
	if err := a.migrateCRDs(ctx, actor, job); err != nil {
		return err
	}
	return a.applyCRDs(ctx, actor, job)
}

func splitDisplaced(displaced []kube.Ref) (others, webhooks []kube.Ref) {
	for _, ref := range displaced {
		if strings.HasSuffix(ref.Kind, "WebhookConfiguration") {
			webhooks = append(webhooks, ref)
		} else {
			others = append(others, ref)
		}
	}
	return others, webhooks
}

// applyOthers applies all that comes after the CRDs.
func (a *Applier) applyOthers(ctx context.Context, actor client.Client, job Job) error {
	var unserved []schema.GroupVersionKind
	var firstRefusal error
	for _, o := range job.Objects {
		ref := kube.RefOf(o)
		if job.Tracker.IsApplied(ref) {
			continue
		}
		outcome, err := a.applyObject(ctx, actor, job, plan.Anchored(o, job.Revision, job.Tracker.AnchorUID()))
		if a.isUnserved(ref, err) {
			unserved = append(unserved, ref.GVK())
			continue
		}
		// One object that cannot be repaired, as in a namespace that has gone, must not keep the rest from it.
		isRefused := plan.IsRefusal(err) || apierrors.IsNotFound(err)
		if isRefused && job.Repair && !revision.IsAnchor(ref) {
			firstRefusal = cmp.Or(firstRefusal, fmt.Errorf("%s: %w", ref, err))
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
		job.Tracker.Applied(outcome)
	}
	if firstRefusal != nil {
		return firstRefusal
	}
	if unserved != nil {
		return &UnservedError{Kinds: unserved}
	}
	return nil
}

// Actor returns the client that writes a revision's objects.
func (a *Applier) Actor(r *revision.Revision) (client.Client, error) {
	return a.cluster.As(r.Owner.Namespace, a.planner.AccountOf(r))
}

// Remover returns the client that uninstalls a revision. A request's own account is often deleted along with it.
func (a *Applier) Remover(r *revision.Revision) (client.Client, error) {
	if a.planner.HasOwnAccount(r) {
		return a.cluster, nil
	}
	return a.Actor(r)
}

// lock keeps installs that may share an object from each finding it older than its own. It returns the unlock.
func (a *Applier) lock(ref kube.Ref) func() {
	if ref.Namespace != "" {
		return func() {}
	}
	a.shared.LockKey(ref.Name)
	return func() {
		// It never fails.
		_ = a.shared.UnlockKey(ref.Name)
	}
}

// An UnservedError says that all was applied but the objects of some kinds, which the cluster no longer serves.
type UnservedError struct {
	Kinds []schema.GroupVersionKind
}

func (e *UnservedError) Error() string {
	return fmt.Sprintf("the cluster no longer serves %v", e.Kinds)
}

// isUnserved reports whether an object failed to apply because its optional kind has been taken from the cluster.
func (a *Applier) isUnserved(ref kube.Ref, errApply error) bool {
	if kube.IsRecord(ref.Kind) || !kube.IsAbsent(errApply) {
		return false
	}
	served, _, err := a.cluster.Scope(ref.GVK())
	return err == nil && !served
}
