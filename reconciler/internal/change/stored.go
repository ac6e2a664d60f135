package change

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Objects returns a revision's objects as they are stored. Only one of format 1
// that has not been migrated has none stored, and is rendered from its bundle.
func (p Planner) Objects(ctx context.Context, r *revision.Revision) ([]*unstructured.Unstructured, error) {
	if r.HasObjects() {
		return p.Store.Objects(ctx, r)
	}
	b, err := p.Store.Bundle(ctx, r)
	if err != nil {
		return nil, err
	}
	return p.renderAgain(r, b)
}

// renderAgain renders the objects that a revision lists. A kind that it skipped stays out, even if it is served now.
func (p Planner) renderAgain(r *revision.Revision, b *catalog.Bundle) ([]*unstructured.Unstructured, error) {
	input := renderInput(r, b)
	input.AsFirstRelease = r.Format == 1
	rendered, err := p.render(input)
	if err != nil {
		return nil, err
	}
	isUnlisted := func(o *unstructured.Unstructured) bool { return !slices.Contains(r.Objects, kube.RefOf(o)) }
	return slices.DeleteFunc(rendered.Objects, isUnlisted), nil
}

// planStored prepares a revision with the objects of source. It shares that one's manifests, without reading them.
func (p Planner) planStored(ctx context.Context, input plan.Input, source *revision.Revision) (*Prepared, error) {
	objects, err := p.Objects(ctx, source)
	if errors.Is(err, revision.ErrContentLost) {
		objects, err = p.recoverObjects(ctx, source, err)
	}
	if err != nil {
		return nil, err
	}
	input.Objects = objects
	input.Hooks, err = p.Store.HookObjects(ctx, source)
	if err != nil {
		return nil, err
	}
	input.Next.ManifestChunks = source.ManifestChunks
	return p.prepare(ctx, input, nil)
}

// recoverObjects renders a revision's lost objects again, provided that gives the very same. Otherwise it returns lost.
func (p Planner) recoverObjects(
	ctx context.Context, r *revision.Revision, lost error,
) ([]*unstructured.Unstructured, error) {
	b, err := p.Store.Bundle(ctx, r)
	if err != nil {
		return nil, err
	}
	objects, err := p.renderAgain(r, b)
	if err != nil || kube.Hash(objects) != r.Rendered.Digest {
		return nil, lost
	}
	return objects, nil
}

// Rollback prepares the return to an earlier revision, with the objects that it stored. It needs no catalog.
func (p Planner) Rollback(
	ctx context.Context, request *install.Request, from, to *revision.Revision, reason string,
) (*Prepared, error) {
	next := copyOf(to, from, reason)
	next.Begin(install.OnRollback)
	return p.returnTo(ctx, request, next, from, to)
}

// Abandon is [Planner.Rollback] from a revision of which nothing has been applied. So no hook runs.
func (p Planner) Abandon(
	ctx context.Context, request *install.Request, from, to *revision.Revision,
) (*Prepared, error) {
	next := copyOf(to, from, "the change that a hook had stopped is no longer asked for")
	next.Begin("")
	return p.returnTo(ctx, request, next, from, to)
}

func (p Planner) returnTo(
	ctx context.Context, request *install.Request, next, from, to *revision.Revision,
) (*Prepared, error) {
	// Who may act, and what happens on deletion, are never rolled back.
	next.Settings.ServiceAccount = p.AccountOf(from)
	next.Settings.OwnAccount = p.HasOwnAccount(from)
	next.Settings.DeletionPolicy = from.Settings.DeletionPolicy

	next.Chart.Release = from.Chart.Release

	input := plan.Input{Next: next, Previous: from}
	planReturn := p.planStored
	if to.Inherited {
		planReturn = p.planReturnToInherited
	}
	prepared, err := planReturn(ctx, input, to)
	if err != nil {
		return nil, explainLostTarget(err)
	}

	input.Objects = prepared.Content.Objects
	unsafe, err := p.CheckRollback(ctx, input)
	if err != nil {
		return nil, err
	}
	prepared.Subscription = request.Object.Name
	prepared.Blockers = append(prepared.Blockers, unsafe...)
	cautionOfUnignored(prepared, from)
	return prepared, nil
}

// cautionOfUnignored marks each object that a rollback updates under other rules of what to ignore.
func cautionOfUnignored(prepared *Prepared, from *revision.Revision) {
	for i, step := range prepared.Steps {
		before, wasIgnored := from.IgnoredIn(step.Ref)
		after, _ := prepared.Revision.IgnoredIn(step.Ref)
		if step.Action == plan.Update && wasIgnored && kube.Hash(before) != kube.Hash(after) {
			const caution = "that revision has another spec.ignore, so your edits to ignored fields may be undone"
			prepared.Steps[i].Cautions = append(prepared.Steps[i].Cautions, caution)
		}
	}
}

// explainLostTarget makes a blocker of lost content, since only that of the revision in force is rebuilt.
func explainLostTarget(err error) error {
	if !errors.Is(err, revision.ErrContentLost) {
		return err
	}
	reason := fmt.Sprintf("%v; restore it from a backup, or go back to another revision", err)
	return &install.BlockedError{Reasons: []string{reason}}
}
