package plan

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Removal says what an uninstall takes besides the package's own objects.
type Removal struct {
	// Resources takes the custom resources, and CRDs their definitions.
	Resources, CRDs bool
	// NoHooks passes over a chart's, and leaves nodes as they were set up.
	NoHooks bool
	// With lists the other owners that are being removed too.
	With []install.Owner
}

// Uninstall plans the removal of what a revision lists.
func (p Planner) Uninstall(ctx context.Context, r *revision.Revision, removal Removal) (Plan, error) {
	plan := Plan{
		Namespace: r.Owner.Namespace,
		Package:   r.Owner.Package,
		From:      r.Bundle.Version,
		Reason:    "it was asked for",
	}
	inUse, err := p.checkUnused(ctx, r.Light(), append([]install.Owner{r.Owner}, removal.With...)...)
	if err != nil {
		return Plan{}, err
	}
	dependents, err := p.allDependents(ctx, r, nil, removal.With...)
	if err != nil {
		return Plan{}, err
	}
	plan.Blockers = slices.Concat(dependents, inUse)

	var leftovers []kube.Ref
	if r.Inherited {
		leftovers, err = p.Predecessor.Leftovers(ctx, r)
		if err != nil {
			return Plan{}, err
		}
	}

	var resources []Step
	for _, ref := range slices.Backward(slices.Concat(leftovers, r.Objects, r.Prune)) {
		live, err := kube.Get(ctx, p.Cluster, ref)
		if err != nil {
			return Plan{}, err
		}
		if live == nil {
			continue
		}
		if ref.Kind != kube.CRD {
			plan.Steps = append(plan.Steps, p.uninstallObject(r.Owner, live))
			continue
		}
		outcome, err := p.uninstallCRD(ctx, r.Owner, live, removal)
		if err != nil {
			return Plan{}, err
		}
		plan.Steps = append(plan.Steps, outcome.step)
		plan.Blockers = append(plan.Blockers, outcome.blockers...)
		resources = append(resources, outcome.resources...)
	}

	if r.HasSetUpNodes() {
		if err := p.addUndo(ctx, r, removal, &plan); err != nil {
			return Plan{}, err
		}
	}
	if !removal.NoHooks {
		before := deleteHookSteps(r, install.OnDelete.Before())
		plan.Steps = slices.Concat(before, plan.Steps, deleteHookSteps(r, install.OnDelete.After()))
	}
	if slices.ContainsFunc(r.Chart.Hooks, IsSwept) {
		plan.Notes = append(plan.Notes, "any Job, pod, account or role that a hook has left is deleted too")
	}
	// Custom resources go first, while the operator is there to finalize them.
	plan.Steps = append(resources, plan.Steps...)
	plan.Digest = "sha256:" + kube.Hash(plan.Steps)
	return plan, nil
}

func (p Planner) uninstallObject(owner install.Owner, live *unstructured.Unstructured) Step {
	ref := kube.RefOf(live)
	if IsKept(live) {
		return keptStep(ref)
	}
	if p.MayRemove(owner, live) {
		return p.removal(owner, ref)
	}
	if sharers := p.Sharers(owner, ref); len(sharers) > 0 {
		return Step{Action: Unchanged, Ref: ref, Details: []string{"shared with " + sharers[0].String()}}
	}
	return Step{Action: Unchanged, Ref: ref, Details: []string{"is now somebody else's"}}
}

// A crdRemoval is what an uninstall does to one CRD and its objects.
type crdRemoval struct {
	step      Step
	resources []Step
	blockers  []string
}

func (p Planner) uninstallCRD(
	ctx context.Context, owner install.Owner, live *unstructured.Unstructured, removal Removal,
) (crdRemoval, error) {
	ref := kube.RefOf(live)
	step := Step{Action: Unchanged, Ref: ref, Details: []string{"CRDs are kept"}}
	if converterOf(live) == owner {
		step.Action = Update
		step.Cautions = []string{"stops converting, since its webhook goes"}
	}
	for _, other := range p.Store.OtherClaimants(ref, owner) {
		if !slices.Contains(removal.With, other) {
			step.Details = []string{"shared with " + other.String()}
			return crdRemoval{step: step}, nil
		}
	}

	if removal.CRDs {
		step = Step{Action: Delete, Ref: ref}
	}
	if !removal.CRDs && !removal.Resources {
		return crdRemoval{step: step}, nil
	}

	definition := kube.As[crd](live)
	if servedVersion(definition) == "" {
		const format = "CRD %s serves no version, so it may have objects that cannot be seen; have it serve one"
		return crdRemoval{step: step, blockers: []string{fmt.Sprintf(format, ref.Name)}}, nil
	}
	resources, err := p.deletionsOfResources(ctx, definition)
	if err != nil {
		return crdRemoval{}, err
	}
	if len(resources) > 0 && !removal.Resources {
		blocker := fmt.Sprintf("CRD %s still has objects, such as %s; delete them, or add --delete-resources",
			ref.Name, resources[0].Path())
		return crdRemoval{step: step, blockers: []string{blocker}}, nil
	}
	return crdRemoval{step: step, resources: resources}, nil
}

func (p Planner) deletionsOfResources(ctx context.Context, definition *crd) ([]Step, error) {
	version := servedVersion(definition)
	var steps []Step
	err := p.eachResource(ctx, definition, version, func(o *unstructured.Unstructured) error {
		steps = append(steps, Step{Action: Delete, Ref: kube.RefOf(o), Cautions: []string{"a custom resource"}})
		return nil
	})
	return steps, err
}
