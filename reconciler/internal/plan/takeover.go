package plan

import (
	"context"
	"slices"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

func (c comparison) isTakeover() bool {
	return c.Release != nil || c.Next.Inherited && c.Previous == nil
}

// addReleased removes what another installer's release has, and the takeover lacks, such as roles of other names.
// Pods use those until the revision is healthy, so they are pruned last. CRDs stay.
func (c comparison) addReleased(ctx context.Context, plan *Plan) error {
	for _, ref := range slices.Backward(c.Release.Objects) {
		if ref.Kind == kube.CRD || c.Next.Claims(ref) {
			continue
		}
		live, err := kube.GetMetadata(ctx, c.Cluster, ref)
		if err != nil {
			return err
		}
		if live == nil || !c.Predecessor.Made(live, c.Next.Owner.Namespace) {
			continue
		}
		if slices.Contains(c.Release.Displaced, ref) {
			c.Next.Displaced = append(c.Next.Displaced, ref)
		}
		c.Next.Prune = append(c.Next.Prune, ref)
		plan.Steps = append(plan.Steps, Step{Action: Delete, Ref: ref, Details: []string{"made by OLM"}})
	}
	return nil
}

// addPredecessors adds to a takeover what it displaces, and to the first upgrade after one the rest.
func (c comparison) addPredecessors(ctx context.Context, plan *Plan) error {
	if c.Release != nil {
		return c.addReleased(ctx, plan)
	}
	inherited := c.Previous
	if c.isTakeover() {
		inherited = c.Next
	}
	if inherited == nil || !inherited.Inherited {
		return nil
	}

	// A takeover that could not be applied whole leaves some of these to the next revision.
	displaced, err := c.Predecessor.Displaced(ctx, inherited)
	if err != nil {
		return err
	}
	c.Next.Displaced = displaced

	var leftovers []kube.Ref
	if !c.Next.Inherited {
		leftovers, err = c.Predecessor.Leftovers(ctx, inherited)
		if err != nil {
			return err
		}
		leftovers = slices.DeleteFunc(leftovers, c.Next.Claims)
		c.Next.Prune = append(c.Next.Prune, leftovers...)
	}
	for _, ref := range slices.Concat(displaced, leftovers) {
		plan.Steps = append(plan.Steps, Step{Action: Delete, Ref: ref, Details: []string{"made by OLM"}})
	}
	return nil
}
