package apply

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
)

// RetireOLM carries out [plan.Planner.RetireOLM], and returns its plan.
func RetireOLM(ctx context.Context, p plan.Planner) (plan.Plan, error) {
	retirement, err := p.RetireOLM(ctx)
	for _, step := range retirement.Steps {
		// Only OLM would have lifted its finalizer.
		if err == nil && step.Kind == kube.CSV {
			err = client.IgnoreNotFound(p.Client.Patch(ctx, step.Object(), client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
		}
		if err == nil {
			err = remove(ctx, p.Client, step.Ref)
		}
		if err != nil {
			return retirement, fmt.Errorf("cannot remove OLM's %s: %w", step.Ref, err)
		}
	}
	return retirement, err
}
