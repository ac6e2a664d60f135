package change

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Standalone stands in for a cluster, where a change is only rendered.
type Standalone struct {
	Site  install.Site
	Facts install.ClusterFacts
	Kinds KindScope
	// APIs are served besides Kubernetes's own, and are written as a chart asks for them.
	APIs []string
	// Unattended is set if the objects are for a cluster that has no controller.
	Unattended bool
}

// A Rendering is the objects of a change, and what a chart would have read from a cluster.
type Rendering struct {
	render.Rendered
	// Sources are those of its values. Among Lookups, one with no name is for all of a kind.
	Sources, Lookups []kube.Ref
}

// Render returns the objects that a change would apply, with no cluster and no record. b has its manifests.
func (s Standalone) Render(ctx context.Context, change install.Change, b *catalog.Bundle) (Rendering, error) {
	p := Planner{Site: s.Site}
	next := newRevision(change.Owner(), nil, change.Choice.Reason)
	next.Settings = p.settings(change.Basis, s.Facts, b, watchesAllNamespaces(change, b))
	if blockers := append(checkInstallModes(b, next), checkScope(change.Scope)...); blockers != nil {
		return Rendering{}, &install.BlockedError{Reasons: blockers}
	}
	if err := checkChartSettings(next, nil, b); err != nil {
		return Rendering{}, err
	}
	if b.Chart() != nil {
		return s.renderChart(ctx, next, b, change.Choice.Installed != nil)
	}
	input := renderInput(next, b)
	input.Unattended = s.Unattended
	rendered, err := renderFor(s.Site, s.Kinds, input)
	return Rendering{Rendered: rendered}, err
}

func (s Standalone) renderChart(
	ctx context.Context, next *revision.Revision, b *catalog.Bundle, isUpgrade bool,
) (Rendering, error) {
	startRelease(next, nil)
	release := releaseOf(next)
	release.IsUpgrade = isUpgrade
	release.KubeVersion = s.Facts.Version
	release.APIs = s.APIs
	var err error
	release.Values, err = mergeValues(nil, next.Settings.Chart)
	if err != nil {
		return Rendering{}, err
	}
	output, err := NewTemplates().run(ctx, b, release)
	if err != nil {
		return Rendering{}, err
	}
	b, err = chart.WithOutput(b, output)
	if err != nil {
		return Rendering{}, err
	}

	var r Rendering
	for _, source := range next.Settings.Chart.Sources() {
		r.Sources = append(r.Sources, source.Ref(next.Owner.Namespace))
	}
	for _, query := range output.Lookups {
		r.Lookups = append(r.Lookups, kube.Ref(query))
	}
	// Every kind that a chart prints is needed, and whether a cluster has it cannot be known here.
	kinds := KindScope(func(kind schema.GroupVersionKind) (served, namespaced bool, err error) {
		served, namespaced, err = s.Kinds(kind)
		return true, namespaced || !served, err
	})
	// The chart's own CRDs say which of its kinds have a namespace.
	r.Rendered, err = renderOnce(s.Site, kinds, renderInput(next, b))
	isCustom := func(o *unstructured.Unstructured) bool { return !kube.Scheme().Recognizes(o.GroupVersionKind()) }
	if err == nil && slices.ContainsFunc(r.Objects, isCustom) {
		r.Rendered, err = renderOnce(s.Site, kinds.After(r.Objects), renderInput(next, b))
	}
	return r, err
}
