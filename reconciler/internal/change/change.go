// Package change prepares an install's next revision: it renders a bundle and plans the result.
//
// Each kind of change has a method on [Planner]: a [Planner.Group] of new bundles, an
// [Planner.Update] of settings, a [Planner.Rollback], a [Planner.Takeover] and the
// rebuilding of a lost record. The controller and the commands both call them, so a
// preview is what then happens. Nothing here writes to the cluster.
package change

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/render"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A Planner is safe for concurrent use.
type Planner struct {
	plan.Planner
	Site      install.Site
	Templates *Templates

	// appliedFirst are the objects of the dependencies that are approved together with the change being prepared.
	appliedFirst []*unstructured.Unstructured
}

// A Prepared change is a plan, and the revision that carries it out.
type Prepared struct {
	plan.Plan
	Revision *revision.Revision
	Content  revision.Content
}

// Err returns an [install.BlockedError] if the plan has blockers.
func (p *Prepared) Err() error {
	if len(p.Blockers) == 0 {
		return nil
	}
	return &install.BlockedError{Reasons: p.Blockers}
}

// newRevision returns the start of the revision that follows another, or of the first if previous is nil.
func newRevision(owner install.Owner, previous *revision.Revision, reason string) *revision.Revision {
	next := &revision.Revision{Owner: owner, Number: previous.ID().Number + 1, Time: time.Now(), Reason: reason}
	if previous != nil {
		next.Avoid = previous.Avoid
		next.AvoidedFor = previous.AvoidedFor
		next.Patched = previous.Patched
		next.TakenOver = previous.TakenOver
		next.FollowsSetup = previous.HasSetUpNodes()
	}
	return next
}

// copyOf returns the start of a revision that follows previous, with the bundle and the settings of source.
func copyOf(source, previous *revision.Revision, reason string) *revision.Revision {
	next := newRevision(source.Owner, previous, reason)
	next.Bundle = source.Bundle
	next.Catalog = source.Catalog
	next.Channel = source.Channel
	next.Settings = source.Settings
	next.Templates = source.Templates
	next.Patched = source.Patched
	next.Ignored = source.Ignored
	next.Inherited = source.Inherited
	next.FormerCA = source.FormerCA
	next.Skipped = source.Skipped
	next.Notes = source.Notes
	next.Chart = source.Chart
	next.NodeSetup = source.NodeSetup
	return next
}

// renderAndPlan prepares a revision from its bundle. The input has no objects yet.
func (p Planner) renderAndPlan(ctx context.Context, input plan.Input, b *catalog.Bundle) (*Prepared, error) {
	next := input.Next
	next.Bundle = revision.BundleOf(b)
	next.Bundle.Narrowed = !next.WatchesAllNamespaces() && install.Supports(asDeclared(b), catalog.AllNamespaces)
	b, lookups, err := p.withOutput(ctx, input, b)
	if err != nil {
		return preparedIfBlocked(input, err)
	}
	// Nothing is added to a chart's pods, so adoption leaves them as they are anyway.
	if input.Adopt && b.Chart() == nil {
		if err := p.keepAdoptedPods(ctx, input, b); err != nil {
			return nil, err
		}
	}

	rendered, err := p.render(renderInput(next, b))
	if err == nil {
		err = checkServed(b, rendered.Skipped)
	}
	if err != nil {
		return preparedIfBlocked(input, err)
	}
	next.Notes = rendered.Notes
	next.Skipped = rendered.Skipped
	next.Patched = rendered.Patched
	next.Ignored = rendered.Ignored
	next.NodeSetup = rendered.NodeSetup
	next.Chart.Notes = rendered.Chart.Notes
	next.Chart.Hooks = rendered.Chart.Hooks
	next.Chart.HookObjects = revision.Rendered{}
	input.Objects = rendered.Objects
	input.Hooks = rendered.Chart.HookObjects
	input.Generated = rendered.Chart.Generated

	prepared, err := p.prepare(ctx, input, b.Manifests)
	if err != nil {
		return nil, err
	}
	prepared.Notes = slices.Concat(prepared.Notes, lookupNote(lookups))
	return prepared, nil
}

// preparedIfBlocked makes a plan of nothing but blockers of an [install.BlockedError]. It returns any other error.
func preparedIfBlocked(input plan.Input, err error) (*Prepared, error) {
	if _, isBlocked := errors.AsType[*install.BlockedError](err); !isBlocked {
		return nil, err
	}
	prepared := &Prepared{Plan: plan.Heading(input.Next, input.Previous), Revision: input.Next}
	prepared.Blockers = strings.Split(err.Error(), "\n")
	return prepared, nil
}

// prepare plans objects that are rendered already.
func (p Planner) prepare(ctx context.Context, input plan.Input, manifests []catalog.Manifest) (*Prepared, error) {
	if err := p.markNewFields(ctx, input); err != nil {
		return nil, err
	}
	made, err := p.Make(ctx, input)
	if err != nil {
		return nil, err
	}
	return &Prepared{
		Plan:     made,
		Revision: input.Next,
		Content:  revision.Content{Manifests: manifests, Objects: input.Objects, Hooks: input.Hooks},
	}, nil
}

// markNewFields finds which of the next revision's ignored fields have never been written.
func (p Planner) markNewFields(ctx context.Context, input plan.Input) error {
	if len(input.Next.Ignored) == 0 {
		return nil
	}
	var before []*unstructured.Unstructured
	if input.Previous != nil {
		var err error
		before, err = p.Objects(ctx, input.Previous)
		if errors.Is(err, revision.ErrContentLost) {
			// With nothing to go by, a field that is missing is taken to have been deleted on purpose.
			before = input.Objects
		} else if err != nil {
			return err
		}
	}
	input.Next.Ignored = plan.WithNewFields(input.Next.Ignored, input.Objects, before)
	return nil
}

// keepAdoptedPods gives the next revision the pod templates that adoption need not change.
func (p Planner) keepAdoptedPods(ctx context.Context, input plan.Input, b *catalog.Bundle) error {
	plain := renderInput(input.Next, b)
	plain.Plain = true
	rendered, err := p.render(plain)
	if _, ok := errors.AsType[*install.BlockedError](err); ok {
		// Rendering in earnest reports it.
		return nil
	}
	if err != nil {
		return err
	}

	input.Objects = rendered.Objects
	templates, err := p.TemplatesToKeep(ctx, input)
	if err != nil {
		return err
	}
	maps.Copy(templates, input.Next.Templates)
	input.Next.Templates = templates
	return nil
}

func renderInput(r *revision.Revision, b *catalog.Bundle) render.Input {
	return render.Input{
		Owner:         r.Owner,
		Bundle:        b,
		Settings:      r.Settings.Settings,
		Templates:     r.Templates,
		FormerCA:      r.FormerCA,
		Partial:       r.Inherited,
		PatchedBefore: r.Patched,
	}
}

// render returns an [install.BlockedError] for a fault of the bundle, and any other error as it is.
func (p Planner) render(input render.Input) (render.Rendered, error) {
	return renderFor(p.Site, KindScope(p.Cluster.Scope).After(p.appliedFirst), input)
}

func renderFor(site install.Site, kinds KindScope, input render.Input) (render.Rendered, error) {
	rendered, err := renderOnce(site, kinds, input)
	if err != nil || len(rendered.Skipped) == 0 {
		return rendered, err
	}
	// The bundle itself may bring a kind that was skipped.
	return renderOnce(site, kinds.After(rendered.Objects), input)
}

func renderOnce(site install.Site, kinds KindScope, input render.Input) (render.Rendered, error) {
	var errCluster error
	cluster := render.Cluster{
		Allowed: bundle.Kinds(),
		Scope: func(gvk schema.GroupVersionKind) (served, namespaced bool, err error) {
			served, namespaced, err = kinds(gvk)
			if err != nil {
				errCluster = fmt.Errorf("cannot look up the kind %s: %w", gvk.Kind, err)
			}
			return served, namespaced, err
		},
	}
	for _, kind := range site.AllowedKinds {
		cluster.Allowed = append(cluster.Allowed, schema.ParseGroupKind(kind))
	}

	rendered, err := render.Render(input, cluster)
	if errCluster != nil {
		return render.Rendered{}, errCluster
	}
	if err != nil {
		return render.Rendered{}, &install.BlockedError{Reasons: strings.Split(err.Error(), "\n")}
	}
	return rendered, nil
}
