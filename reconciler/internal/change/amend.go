package change

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// The changes in this file correct the record, and touch no object. So nothing can block them, not even a hold.

// PolicyUpdate prepares a copy of the revision in force with the request's deletion policy, or nil if it has that.
// It also ends a detachment, since there is a request again.
func (p Planner) PolicyUpdate(ctx context.Context, request *install.Request, r *revision.Revision) (*Prepared, error) {
	if r == nil || r.Settings.DeletionPolicy == deletionPolicy(request) && r.Detached == nil {
		return nil, nil
	}
	reason := "the deletion policy changed"
	if r.Detached != nil {
		reason = "it is managed again"
	}
	prepared, err := p.amend(ctx, r, reason)
	if err != nil {
		return nil, err
	}
	prepared.Revision.Settings.DeletionPolicy = deletionPolicy(request)
	prepared.Revision.Detached = nil
	return prepared, nil
}

// Detach prepares a copy of the revision in force under which some requests no longer count, or nil if they do not.
func (p Planner) Detach(ctx context.Context, r *revision.Revision, requests []*install.Request) (*Prepared, error) {
	counts := func(request *install.Request) bool { return !r.IsDetachedFrom(request) }
	if r.Detached != nil && !slices.ContainsFunc(requests, counts) {
		return nil, nil
	}
	prepared, err := p.amend(ctx, r, "it was detached")
	if err != nil {
		return nil, err
	}
	detachment := &revision.Detachment{}
	for _, request := range requests {
		detachment.Requests = append(detachment.Requests, request.Object.UID)
	}
	prepared.Revision.Detached = detachment
	return prepared, nil
}

// WithoutKinds prepares a copy of the revision in force that skips some kinds, until the cluster serves them again.
func (p Planner) WithoutKinds(
	ctx context.Context, r *revision.Revision, kinds []schema.GroupVersionKind,
) (*Prepared, error) {
	prepared, err := p.amend(ctx, r, fmt.Sprintf("the cluster no longer serves the kind %s", kinds[0].Kind))
	if err != nil {
		return nil, err
	}
	isSkipped := func(ref kube.Ref) bool { return slices.Contains(kinds, ref.GVK()) }
	prepared.Content.Objects = slices.DeleteFunc(prepared.Content.Objects, func(o *unstructured.Unstructured) bool {
		return isSkipped(kube.RefOf(o))
	})

	next := prepared.Revision
	next.Objects = slices.DeleteFunc(slices.Clone(r.Objects), isSkipped)
	next.Skipped = slices.Concat(r.Skipped, kinds)
	next.Notes = slices.Clone(r.Notes)
	for _, ref := range r.Objects {
		if isSkipped(ref) {
			next.Notes = append(next.Notes, objectset.SkipNote(ref.GVK(), ref.Name))
		}
	}
	return prepared, nil
}

// amend prepares a revision that is the same as the one in force, for the caller to change.
func (p Planner) amend(ctx context.Context, r *revision.Revision, reason string) (*Prepared, error) {
	objects, err := p.Objects(ctx, r)
	if err != nil {
		return nil, err
	}

	next := *r
	next.Number++
	next.KeepBundleOf(r)
	next.Time = time.Now()
	next.Reason = reason
	next.Summary = plan.Totals(nil)
	next.Ignored = plan.WithNewFields(r.Ignored, objects, objects)
	return &Prepared{
		Plan:     plan.Heading(&next, r),
		Revision: &next,
		Content:  revision.Content{Objects: objects},
	}, nil
}
