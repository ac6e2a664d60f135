// Package apply makes a cluster match a revision, and says how healthy the result is.
package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/csaupgrade"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

const (
	pollInterval = 25 * time.Millisecond
	waitTimeout  = time.Minute
)

// An Outcome is what applying did to one object.
type Outcome struct {
	kube.Ref
	// Live is the object afterwards.
	Live metav1.Object
	// Created and Changed are both false if it was as it should be.
	Created, Changed bool
}

// Objects applies those of a revision's objects that stale selects, in order, and
// reports each as it lands. CRDs are established before anything else is applied.
func Objects(ctx context.Context, p plan.Planner, r *revision.Revision, stale func(kube.Ref) bool, report func(Outcome)) error {
	b, err := p.Store.Bundle(ctx, r)
	if err != nil {
		return err
	}
	rendered, err := p.Render(r, b)
	if err != nil {
		return err
	}
	actor, err := p.As(r)
	if err != nil {
		return err
	}
	for _, ref := range r.Displaced {
		if err := Prune(ctx, p, r, ref); err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
	}
	var csv types.UID
	var crds []kube.Ref
	for _, o := range rendered.Objects {
		ref := kube.RefOf(o)
		for ; ref.Kind != kube.CRD && len(crds) > 0; crds = crds[1:] {
			if err := awaitEstablished(ctx, p.Client, crds[0]); err != nil {
				return err
			}
		}
		// Only what was planned may be written. Everything else needs the UID of the ClusterServiceVersion.
		if !slices.Contains(r.Objects, ref) || !stale(ref) && ref.Kind != kube.CSV {
			continue
		}
		outcome, err := object(ctx, p, actor, r, plan.OwnedBy(o, r, csv))
		if err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
		switch report(outcome); ref.Kind {
		case kube.CRD:
			crds = append(crds, ref)
		case kube.CSV:
			// A new ClusterServiceVersion leaves every reference to the last one dangling.
			if csv = outcome.Live.GetUID(); outcome.Created {
				stale = func(kube.Ref) bool { return true }
			}
		}
	}
	return nil
}

func object(ctx context.Context, p plan.Planner, actor client.Client, r *revision.Revision, desired *unstructured.Unstructured) (Outcome, error) {
	ref := kube.RefOf(desired)
	manager := plan.FieldManager(r, ref)
	live, err := kube.Get(ctx, p.Client, ref)
	if err != nil || p.KeepsCRD(r, live) != "" {
		return Outcome{Ref: ref, Live: live}, err
	}
	if live != nil && live.GetDeletionTimestamp() != nil {
		return Outcome{}, fmt.Errorf("it is being deleted, and waits for %s", strings.Join(live.GetFinalizers(), ", "))
	}
	if live != nil && slices.Contains(r.Adopted, ref) && live.GetLabels()[kube.ManagedLabel] == "" {
		if err := takeOver(ctx, actor, live.DeepCopy(), manager); err != nil {
			return Outcome{}, err
		}
	}
	applied, err := kube.Apply(ctx, actor, desired, manager)
	if plan.NeedsReplacing(ref, err) {
		if err = remove(ctx, actor, ref); err == nil {
			applied, err = kube.Apply(ctx, actor, desired, manager)
		}
	}
	return Outcome{Ref: ref, Live: applied, Created: live == nil, Changed: live != nil && plan.Differs(live, applied)}, err
}

// installers are the field managers of the tools that install things. Others, such as an autoscaler, keep their fields.
var installers = sets.New("kubectl", "kubectl-client-side-apply", "kubectl-create", "before-first-apply", "helm", "olm", "catalog")

// takeOver makes the earlier installer's fields ours, so that an upgrade can remove them.
func takeOver(ctx context.Context, actor client.Client, live *unstructured.Unstructured, manager string) error {
	entries := live.GetManagedFields()
	for i, entry := range entries {
		if installers.Has(entry.Manager) {
			// The library looks only at updates.
			entries[i].Operation = metav1.ManagedFieldsOperationUpdate
		}
	}
	live.SetManagedFields(entries)
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, installers, manager)
	if err != nil || patch == nil {
		return err
	}
	return actor.Patch(ctx, live, client.RawPatch(types.JSONPatchType, patch))
}

func awaitEstablished(ctx context.Context, c client.Client, ref kube.Ref) error {
	why := "the API server has not answered"
	err := wait.PollUntilContextTimeout(ctx, pollInterval, waitTimeout, true, func(ctx context.Context) (bool, error) {
		var crd apiextensionsv1.CustomResourceDefinition
		err := c.Get(ctx, ref.Key(), &crd)
		for _, condition := range crd.Status.Conditions {
			switch {
			case condition.Type == apiextensionsv1.Established && condition.Status == apiextensionsv1.ConditionTrue:
				return true, nil
			case condition.Type == apiextensionsv1.NamesAccepted && condition.Status == apiextensionsv1.ConditionFalse:
				why, err = condition.Message, context.Canceled
			}
		}
		return false, err
	})
	if err != nil {
		return fmt.Errorf("%s is not established: %s", ref, why)
	}
	return nil
}

func remove(ctx context.Context, actor client.Client, ref kube.Ref) error {
	err := actor.Delete(ctx, ref.Object(), client.PropagationPolicy(metav1.DeletePropagationBackground))
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// Prune removes an object that a revision has dropped, unless it has since become somebody else's.
func Prune(ctx context.Context, p plan.Planner, r *revision.Revision, ref kube.Ref) error {
	actor, err := p.As(r)
	if err != nil {
		return err
	}
	return removeIf(ctx, p, actor, ref, func(live metav1.Object) bool {
		return labelledFor(live, r.Owner) || plan.LeftByOLM(live, r.Owner.Namespace)
	})
}

func removeIf(ctx context.Context, p plan.Planner, actor client.Client, ref kube.Ref, unwanted func(metav1.Object) bool) error {
	live := kube.Metadata(ref.GVK())
	switch err := p.Client.Get(ctx, ref.Key(), live); {
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		return nil
	case err != nil || live.DeletionTimestamp != nil || !unwanted(live):
		return err
	}
	return remove(ctx, actor, ref)
}

func labelledFor(o metav1.Object, owner kube.Owner) bool {
	return o.GetLabels()[kube.PackageLabel] == owner.Package && o.GetLabels()[kube.NamespaceLabel] == owner.Namespace
}

// RemoveResources deletes the custom resources of a removal, and waits until they have gone.
func RemoveResources(ctx context.Context, p plan.Planner, actor client.Client, r *revision.Revision, removal plan.Plan) error {
	for _, step := range removal.Steps {
		if step.Action == plan.Delete && !r.Claims(step.Ref) {
			if err := cmp.Or(remove(ctx, actor, step.Ref), awaitGone(ctx, p.Client, step.Ref)); err != nil {
				return fmt.Errorf("%s: %w", step.Ref, err)
			}
		}
	}
	return nil
}

// Uninstall carries out a removal, and then forgets the owner.
func Uninstall(ctx context.Context, p plan.Planner, actor client.Client, r *revision.Revision, removal plan.Plan) error {
	for _, step := range removal.Steps {
		var err error
		switch step.Action {
		case plan.Update:
			patch := `{"metadata":{"annotations":{"` + kube.InjectCAAnnotation + `":null}},"spec":{"conversion":{"strategy":"None","webhook":null}}}`
			err = actor.Patch(ctx, step.Object(), client.RawPatch(types.MergePatchType, []byte(patch)), client.FieldOwner(plan.FieldManager(r, step.Ref)))
		case plan.Delete:
			err = remove(ctx, actor, step.Ref)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", step.Ref, err)
		}
	}
	if err := p.Store.Forget(ctx, r.Owner); err != nil {
		return err
	}
	// A controller that was in the middle of applying may have made some since. What it makes from now on, it takes back itself.
	return Discard(ctx, p, actor, slices.DeleteFunc(slices.Clone(r.Objects), func(ref kube.Ref) bool {
		return ref.Kind == kube.CRD && !slices.ContainsFunc(removal.Steps, func(s plan.Step) bool { return s.Ref == ref && s.Action == plan.Delete })
	}), r.Owner)
}

// Discard removes those of some objects that exist, and are CRDs or are labelled as an owner's.
func Discard(ctx context.Context, p plan.Planner, actor client.Client, refs []kube.Ref, owner kube.Owner) error {
	for _, ref := range slices.Backward(refs) {
		if err := removeIf(ctx, p, actor, ref, func(live metav1.Object) bool { return ref.Kind == kube.CRD || labelledFor(live, owner) }); err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
	}
	return nil
}

func awaitGone(ctx context.Context, c client.Client, ref kube.Ref) error {
	err := wait.PollUntilContextTimeout(ctx, 10*pollInterval, waitTimeout, true, func(ctx context.Context) (bool, error) {
		live, err := kube.Get(ctx, c, ref)
		return live == nil, err
	})
	if wait.Interrupted(err) {
		return errors.New("its operator has not finalized it; see to that, and try again")
	}
	return err
}
