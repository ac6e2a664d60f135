package change

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// runWithoutRecord renders a chart that has no stored output, though its objects may be running: they may have been
// detached, kept or adopted, or have lost their record. What was generated for those stays.
func (p Planner) runWithoutRecord(
	ctx context.Context, reader *reader, next *revision.Revision, b *catalog.Bundle, release chart.Release,
) (*chart.Output, error) {
	output, err := p.Templates.run(ctx, b, release)
	if err != nil {
		return nil, err
	}
	running, err := reader.running(ctx, output)
	if err != nil {
		return nil, err
	}

	wasDetached := func(o *unstructured.Unstructured) bool {
		isOwn := o != nil && install.LabelledOwner(o) == next.Owner
		return isOwn && o.GetAnnotations()[kube.DetachedAnnotation] == b.Name
	}
	if !release.IsUpgrade && slices.ContainsFunc(running, wasDetached) {
		// This is no install, and its hooks have run.
		next.Begin("")
		release.IsUpgrade = true
		return p.runWithoutRecord(ctx, reader, next, b, release)
	}

	for i, o := range running {
		if o == nil || len(output.Generated) == 0 {
			continue
		}
		if err := output.KeepGenerated(i, withStringData(o)); err != nil {
			return nil, err
		}
	}
	return output, nil
}

// running returns the live object for each that has been rendered. It is nil for a CRD, and where there is none.
func (r *reader) running(ctx context.Context, output *chart.Output) ([]*unstructured.Unstructured, error) {
	live := make([]*unstructured.Unstructured, len(output.Objects))
	for i, data := range output.Objects {
		rendered := &unstructured.Unstructured{}
		// Rendering reports an object that cannot be read, or has no name.
		if rendered.UnmarshalJSON(data) != nil || rendered.GetName() == "" || rendered.GetKind() == kube.CRD {
			continue
		}
		ref := kube.RefOf(rendered)
		ref.Namespace = cmp.Or(ref.Namespace, r.namespace)

		var err error
		live[i], err = kube.Get(ctx, r.client, ref)
		// An account may be allowed to write what it may not read.
		if err != nil && !plan.IsRefusal(err) {
			return nil, err
		}
	}
	return live, nil
}

// withStringData returns an object's content. A Secret's data is there in both the forms that a chart may write.
func withStringData(o *unstructured.Unstructured) map[string]any {
	if o.GetKind() != "Secret" {
		return o.Object
	}
	texts := map[string]any{}
	for key, value := range kube.As[corev1.Secret](o).Data {
		texts[key] = string(value)
	}
	o.Object["stringData"] = texts
	return o.Object
}
