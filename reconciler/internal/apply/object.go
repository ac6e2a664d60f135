package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
)

func (a *Applier) applyObject(
	ctx context.Context, actor client.Client, job Job, desired *unstructured.Unstructured,
) (Outcome, error) {
	r := job.Revision
	ref := kube.RefOf(desired)
	defer a.lock(ref)()
	isAdopted := slices.Contains(r.Adopted, ref)
	isShared := ref.Kind == kube.CRD || len(a.planner.Sharers(r.Owner, ref)) > 0

	// Planning has just looked at the others.
	var before *unstructured.Unstructured
	if job.Repair || isAdopted || isShared {
		var err error
		before, err = kube.Get(ctx, a.cluster, ref)
		if err != nil {
			return Outcome{}, err
		}
	}
	if before != nil && a.planner.LeavesAlone(r, before) != "" {
		return Outcome{Ref: ref, Live: before}, nil
	}

	w := writer{reader: a.cluster, actor: actor, desired: desired, manager: r.Owner.FieldManager(ref)}
	// Besides its applies, a manager has the fields of its resets and migrations.
	w.former = []string{w.manager, r.Owner.OwnFieldManager()}
	if isAdopted {
		w.former = append(w.former, installers...)
	}
	if isAdopted && before != nil && before.GetLabels()[kube.ManagedLabel] == "" {
		w.firstReset = plan.ResetToAdopt(before, desired)
	}

	w.leavesHelm = isAdopted && r.Chart.Imported

	if ignored, ok := r.IgnoredIn(ref); ok {
		if job.Repair {
			ignored.New = nil
		}
		w.ignored = &ignored
	}

	job.Tracker.Applying(ref)
	after, err := w.write(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if after.GetDeletionTimestamp() != nil {
		return Outcome{}, fmt.Errorf("it is being deleted, and waits for %s", strings.Join(after.GetFinalizers(), ", "))
	}

	outcome := Outcome{Ref: ref, Live: after}
	if job.Repair {
		outcome.WasMissing = before == nil
		outcome.WasEdited = before != nil && plan.Differs(before, after)
	}
	return outcome, nil
}

// A writer puts one object in place.
type writer struct {
	reader  client.Reader
	actor   client.Client
	desired *unstructured.Unstructured
	manager string
	// former lists the managers to take fields from.
	former []string
	// firstReset is written before anything is tried.
	firstReset plan.Reset
	// leavesHelm takes away the marks by which Helm knows its own.
	leavesHelm bool
	// ignored is nil if the object has no such fields.
	ignored *install.Ignored
}

func (w writer) write(ctx context.Context) (*unstructured.Unstructured, error) {
	if w.firstReset != "" {
		if _, err := w.firstReset.Write(ctx, w.actor, w.desired, client.FieldOwner(w.manager)); err != nil {
			return nil, err
		}
	}

	var applied *unstructured.Unstructured
	// A controller often writes an object's status just after it is applied.
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		attempt, err := w.keepingIgnored(ctx)
		if err != nil {
			return err
		}
		applied, err = attempt.applyOrReplace(ctx)
		if err != nil {
			return err
		}
		if err := reattach(ctx, w.actor, applied); err != nil {
			return err
		}
		if w.leavesHelm {
			if err := dropHelmAnnotations(ctx, w.actor, applied); err != nil {
				return err
			}
		}
		return takeOverFields(ctx, w.actor, applied, w.manager, w.former)
	})
	return applied, err
}

func dropHelmAnnotations(ctx context.Context, actor client.Client, applied *unstructured.Unstructured) error {
	annotations := applied.GetAnnotations()
	if annotations[kube.HelmReleaseAnnotation] == "" {
		return nil
	}
	patch := client.MergeFromWithOptions(applied.DeepCopy(), client.MergeFromWithOptimisticLock{})
	delete(annotations, kube.HelmReleaseAnnotation)
	delete(annotations, kube.HelmNamespaceAnnotation)
	applied.SetAnnotations(annotations)
	return actor.Patch(ctx, applied, patch)
}

// keepingIgnored returns a writer of the ignored fields as they are now.
// That fails with a conflict if one is edited first.
func (w writer) keepingIgnored(ctx context.Context) (writer, error) {
	if w.ignored == nil {
		return w, nil
	}
	live, err := kube.Get(ctx, w.reader, w.ignored.Ref)
	if err != nil {
		return writer{}, err
	}
	if live != nil {
		w.desired = plan.KeepIgnored(*w.ignored, w.desired, live)
		w.desired.SetResourceVersion(live.GetResourceVersion())
	}
	return w, nil
}

func (w writer) applyOrReplace(ctx context.Context) (*unstructured.Unstructured, error) {
	ref := kube.RefOf(w.desired)
	applied, err := w.applyOrReset(ctx)
	if !plan.NeedsReplacing(ref, err) {
		return applied, err
	}
	if err := kube.Delete(ctx, w.actor, ref); err != nil {
		return nil, err
	}
	replacement := w.desired.DeepCopy()
	replacement.SetResourceVersion("")
	return kube.Apply(ctx, w.actor, replacement, w.manager)
}

func (w writer) applyOrReset(ctx context.Context) (*unstructured.Unstructured, error) {
	applied, errApply := kube.Apply(ctx, w.actor, w.desired, w.manager)
	reset := plan.ResetAfter(kube.RefOf(w.desired), errApply)
	if reset == "" {
		return applied, errApply
	}
	_, err := reset.Write(ctx, w.actor, w.desired, client.FieldOwner(w.manager))
	if apierrors.IsNotFound(err) {
		// No merge took place, so the fault is the object's own.
		return nil, errApply
	}
	if err != nil {
		return nil, err
	}
	return kube.Apply(ctx, w.actor, w.desired, w.manager)
}
