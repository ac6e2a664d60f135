package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// An operator has finalizeTimeout to finalize each custom resource that an uninstall deletes.
const (
	finalizePoll    = 250 * time.Millisecond
	finalizeTimeout = time.Minute
)

// stopConverting is the patch for a CRD that outlasts its conversion webhook.
const stopConverting = `{"metadata":{"annotations":{"` + kube.InjectCAAnnotation + `":null}},` +
	`"spec":{"conversion":{"strategy":"None","webhook":null}}}`

// Prune removes the objects that a revision has dropped, but not one that has since become somebody else's.
func (a *Applier) Prune(ctx context.Context, r *revision.Revision) error {
	actor, err := a.Actor(r)
	if err != nil {
		return err
	}
	return a.prune(ctx, actor, r, r.Prune)
}

func (a *Applier) prune(ctx context.Context, actor client.Client, r *revision.Revision, refs []kube.Ref) error {
	for _, ref := range refs {
		if err := a.release(ctx, actor, r.Owner, ref); err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
	}
	return nil
}

// release deletes an object that is still the owner's, or passes it to an install that shares it.
func (a *Applier) release(ctx context.Context, actor client.Client, owner install.Owner, ref kube.Ref) error {
	defer a.lock(ref)()
	live, err := kube.GetMetadata(ctx, a.cluster, ref)
	if err != nil {
		return err
	}
	if live == nil || live.DeletionTimestamp != nil || !a.planner.MayRemove(owner, live) || plan.IsKept(live) {
		return nil
	}
	sharers := a.planner.Sharers(owner, ref)
	if len(sharers) == 0 {
		return kube.Delete(ctx, actor, ref)
	}

	// The new label wakes the heir, which then applies its own version of the object.
	patch := client.MergeFrom(live.DeepCopy())
	metav1.SetMetaDataLabel(&live.ObjectMeta, kube.NamespaceLabel, sharers[0].Namespace)
	return actor.Patch(ctx, live, patch, client.FieldOwner(owner.FieldManager(ref)))
}

// DeleteResources deletes the custom resources of an uninstall's plan, and waits until each has gone.
// Only a command calls it, since it can take minutes.
func (a *Applier) DeleteResources(ctx context.Context, actor client.Client, r *revision.Revision, p plan.Plan) error {
	for _, step := range p.Steps {
		if step.Action != plan.Delete || r.Claims(step.Ref) {
			continue
		}
		if err := kube.Delete(ctx, actor, step.Ref); err != nil {
			return fmt.Errorf("%s: %w", step.Ref, err)
		}
		if err := a.awaitGone(ctx, step.Ref); err != nil {
			return fmt.Errorf("%s: %w", step.Ref, err)
		}
	}
	return nil
}

func (a *Applier) awaitGone(ctx context.Context, ref kube.Ref) error {
	isGone := func(ctx context.Context) (bool, error) {
		live, err := kube.GetMetadata(ctx, a.cluster, ref)
		return live == nil, err
	}
	err := wait.PollUntilContextTimeout(ctx, finalizePoll, finalizeTimeout, true, isGone)
	if wait.Interrupted(err) {
		return errors.New("its operator has not finalized it; see to that, and try again")
	}
	return err
}

// Uninstall carries out the plan of an uninstall, and then forgets the owner.
// While a hook runs, or nodes are being undone, it returns an [install.WaitingError], and is to be called again.
func (a *Applier) Uninstall(ctx context.Context, actor client.Client, r *revision.Revision, p plan.Plan) error {
	if err := a.runPlannedHooks(ctx, r, p, install.OnDelete.Before()); err != nil {
		return err
	}
	var deleted []kube.Ref
	for _, step := range p.Steps {
		if step.Action == plan.Run && r.IsSetup(step.Ref) {
			if err := a.undoSetup(ctx, actor, r); err != nil {
				return err
			}
		}
		if err := a.uninstallObject(ctx, actor, r, step); err != nil {
			return fmt.Errorf("%s: %w", step.Ref, err)
		}
		if step.Action == plan.Delete {
			deleted = append(deleted, step.Ref)
		}
	}
	if err := a.runPlannedHooks(ctx, r, p, install.OnDelete.After()); err != nil {
		return err
	}
	if err := a.sweepHooks(ctx, actor, r); err != nil {
		return err
	}
	if r.ConcernsNodes() || r.HasSetUpNodes() {
		if err := a.Nodes(actor, r).Leave(ctx, r.HasSetUpNodes()); err != nil {
			return err
		}
	}
	if err := a.planner.Store.Forget(ctx, r.Owner); err != nil {
		return err
	}

	// A controller that was in the middle of applying may have made some objects again.
	// What it makes from now on, it discards itself, since it finds the revision gone.
	var remade []kube.Ref
	for _, ref := range r.Objects {
		if ref.Kind != kube.CRD || slices.Contains(deleted, ref) {
			remade = append(remade, ref)
		}
	}
	return a.Discard(ctx, actor, r.Owner, remade)
}

func (a *Applier) runPlannedHooks(ctx context.Context, r *revision.Revision, p plan.Plan, phase install.Phase) error {
	if !slices.ContainsFunc(p.Steps, func(step plan.Step) bool { return step.Action == plan.Run }) {
		return nil
	}
	return a.RunHooks(ctx, r, phase, "")
}

func (a *Applier) sweepHooks(ctx context.Context, actor client.Client, r *revision.Revision) error {
	for _, hook := range slices.Backward(r.Chart.Hooks) {
		if !plan.IsSwept(hook) {
			continue
		}
		live, err := kube.GetMetadata(ctx, a.cluster, hook.Ref)
		if err == nil && live != nil && plan.HookObstacle(r, hook.Ref, live) == "" && !plan.IsKept(live) {
			err = kube.Delete(ctx, actor, hook.Ref)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", hook.Ref, err)
		}
	}
	return nil
}

func (a *Applier) uninstallObject(
	ctx context.Context, actor client.Client, r *revision.Revision, step plan.Step,
) error {
	switch {
	case step.Action == plan.Unchanged || step.Action == plan.Run:
		return nil
	case step.Kind == kube.CRD && step.Action == plan.Update:
		patch := client.RawPatch(types.MergePatchType, []byte(stopConverting))
		return actor.Patch(ctx, step.Object(), patch, client.FieldOwner(r.Owner.FieldManager(step.Ref)))
	case step.Kind != kube.CRD && r.Claims(step.Ref):
		return a.release(ctx, actor, r.Owner, step.Ref)
	default:
		return kube.Delete(ctx, actor, step.Ref)
	}
}

// Discard deletes those of some objects that are CRDs, and releases the others.
func (a *Applier) Discard(ctx context.Context, actor client.Client, owner install.Owner, refs []kube.Ref) error {
	for _, ref := range slices.Backward(refs) {
		var err error
		if ref.Kind == kube.CRD {
			err = kube.Delete(ctx, actor, ref)
		} else {
			err = a.release(ctx, actor, owner, ref)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
	}
	return nil
}
