package plan

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// concurrency hides the API server's latency, without holding many large objects at once.
const concurrency = 3

// futureUID stands in for that of an anchor which is still to be made.
const futureUID = "00000000-0000-0000-0000-000000000000"

// A Planner has what planning needs of a cluster. It is safe for concurrent use.
type Planner struct {
	Cluster     *kube.Connection
	Store       *revision.Store
	Predecessor Predecessor
	// Account returns who installs in a namespace now. If it is nil, each revision's own account acts.
	Account func(namespace string) string
	// Requests returns them all. Only uninstalls and downgrades need it, to find the installs whose record is damaged.
	Requests func() []*install.Request
	// NewNamespaces are made before anything is applied. Only a preview has any.
	NewNamespaces []string
	// Diffs asks for field-level diffs.
	Diffs bool
}

// A Predecessor knows the objects of the installer that inherited revisions come from.
type Predecessor interface {
	// Made reports whether that installer made an object for an operator in a namespace, and nobody has taken it since.
	Made(o metav1.Object, namespace string) bool
	// Authority returns, as PEM, the CAs that it has had the API server trust for a bundle's pods.
	Authority(ctx context.Context, namespace string, b *catalog.Bundle) (string, error)
	// Displaced lists what it made for an inherited revision's bundle, and has to go as that is applied.
	Displaced(ctx context.Context, r *revision.Revision) ([]kube.Ref, error)
	// Leftovers lists what it made that stays until the first upgrade, or the uninstall.
	Leftovers(ctx context.Context, r *revision.Revision) ([]kube.Ref, error)
}

// Input is one revision to plan.
type Input struct {
	// Next has its owner, number, bundle and settings. Planning fills in what it does to which objects.
	Next *revision.Revision
	// Previous is the revision in force, or nil.
	Previous *revision.Revision
	// Objects are those of Next, rendered.
	Objects []*unstructured.Unstructured
	// Hooks has one object for each of a chart's, and Generated the values in all of them that no plan shows.
	Hooks     []*unstructured.Unstructured
	Generated kube.Generated
	// Adopt takes over objects that exist, and that no install claims.
	Adopt bool
	// Reclaim counts objects with the owner's labels as its own, for a revision whose record was lost.
	Reclaim bool
	// StrictCRDs is as in [install.Extension].
	StrictCRDs bool
	// Release is set for a takeover from an installer that has a record of its objects.
	Release *install.Release
}

// A comparison is one plan being made.
type comparison struct {
	Planner
	Input
	// actor sends the dry runs, with the rights that will apply the objects.
	actor client.Client
}

// Make plans a revision. What a person has to mend is in the plan's blockers, and is no error.
func (p Planner) Make(ctx context.Context, input Input) (Plan, error) {
	next := input.Next
	actor, err := p.Cluster.As(next.Owner.Namespace, next.Settings.ServiceAccount)
	if err != nil {
		return Plan{}, err
	}
	c := comparison{Planner: p, Input: input, actor: actor}
	for _, o := range input.Objects {
		next.Objects = append(next.Objects, kube.RefOf(o))
	}
	if input.Previous != nil && input.Previous.Bundle.Name == next.Bundle.Name {
		next.KeepBundleOf(input.Previous)
	}

	plan := Heading(next, input.Previous)
	if err := c.compareAll(ctx, &plan); err != nil {
		return Plan{}, err
	}
	if err := c.addPrunes(ctx, &plan); err != nil {
		return Plan{}, err
	}
	if err := c.checkWithdrawn(ctx, &plan); err != nil {
		return Plan{}, err
	}
	if err := c.addPredecessors(ctx, &plan); err != nil {
		return Plan{}, err
	}
	if err := c.addHooks(ctx, &plan); err != nil {
		return Plan{}, err
	}
	if err := c.reviewNodeSetup(ctx, &plan); err != nil {
		return Plan{}, err
	}
	// Many objects can be in the way for one reason.
	plan.Blockers = slices.Compact(plan.Blockers)
	// With what is generated masked, an approval still holds for another rendering.
	approved := input.Generated.Mask(slices.Concat(input.Objects, input.Hooks)...)
	plan.Digest = digest(c.turn(), kube.Hash(approved), plan.Steps)
	next.Summary = Totals(plan.Steps)
	return plan, nil
}

// turn keeps the approval of an upgrade from serving again after a rollback. It is the number that the
// next revision would have without those that only changed settings, so it outlasts new settings that go first.
func (c comparison) turn() int64 {
	isUpgrade := c.Previous != nil && c.Previous.Bundle.Name != c.Next.Bundle.Name
	if isUpgrade && c.Previous.BundleSince != 0 {
		return c.Previous.BundleSince + 1
	}
	return c.Next.Number
}

// Heading returns the plan for a revision, with no steps yet. previous may be nil.
func Heading(next, previous *revision.Revision) Plan {
	plan := Plan{
		Namespace: next.Owner.Namespace,
		Package:   next.Owner.Package,
		To:        next.Bundle.Version,
		Reason:    next.Reason,
		Notes:     next.Notes,
	}
	if previous != nil {
		plan.From = previous.Bundle.Version
	}
	return plan
}

// compareAll adds a step for each object.
func (c comparison) compareAll(ctx context.Context, plan *Plan) error {
	verdicts := make([]verdict, len(c.Objects))

	// The anchor goes first, since the others refer to its UID.
	anchorUID := types.UID(futureUID)
	anchor := slices.IndexFunc(c.Next.Objects, revision.IsAnchor)
	if anchor >= 0 {
		v, err := c.compare(ctx, c.Objects[anchor])
		if err != nil {
			return err
		}
		verdicts[anchor] = v
		if v.liveUID != "" {
			anchorUID = v.liveUID
		}
	}

	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i, o := range c.Objects {
		if i == anchor {
			continue
		}
		group.Go(func() (err error) {
			verdicts[i], err = c.compare(groupCtx, Anchored(o, c.Next, anchorUID))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}

	var refusals []string
	for _, v := range verdicts {
		if v.forbidden {
			refusals = append(refusals, v.blockers...)
		}
		if v.migration != nil {
			plan.Steps = append(plan.Steps, *v.migration)
			c.Next.Migrated = append(c.Next.Migrated, v.migration.Ref)
		}
		plan.Steps = append(plan.Steps, v.step)
		plan.Blockers = append(plan.Blockers, v.blockers...)
		if v.step.Action == Adopt {
			c.Next.Adopted = append(c.Next.Adopted, v.step.Ref)
		}
	}
	return c.summarizeRefusals(ctx, plan, refusals)
}

// addPrunes adds what the owner has and the next revision lacks. CRDs are never pruned.
func (c comparison) addPrunes(ctx context.Context, plan *Plan) error {
	owned, err := c.ownedSoFar(ctx)
	if err != nil {
		return err
	}
	for _, ref := range slices.Backward(owned) {
		if ref.Kind == kube.CRD || c.Next.Claims(ref) {
			continue
		}
		live, err := kube.GetMetadata(ctx, c.Cluster, ref)
		if err != nil {
			return err
		}
		if live == nil || !c.MayRemove(c.Next.Owner, live) {
			continue
		}
		if IsKept(live) {
			plan.Steps = append(plan.Steps, keptStep(ref))
			continue
		}
		step := c.removal(c.Next.Owner, ref)
		// Records are named after the version, so their going is no news.
		if !kube.IsRecord(ref.Kind) {
			step.Details = append([]string{"no longer in the bundle"}, step.Details...)
		}
		plan.Steps = append(plan.Steps, step)
		c.Next.Prune = append(c.Next.Prune, ref)
	}
	return nil
}

// ownedSoFar returns the objects of earlier revisions. Of one that may have been lost it finds only
// the anchor, which takes the others in its namespace along when it goes.
func (c comparison) ownedSoFar(ctx context.Context) ([]kube.Ref, error) {
	var owned []kube.Ref
	if c.Previous != nil {
		owned = slices.Concat(c.Previous.Prune, c.Previous.Objects)
	}
	startsAfresh := c.Adopt && c.Previous == nil
	if !c.Reclaim && !startsAfresh {
		return owned, nil
	}
	unrecorded, err := c.UnrecordedAnchors(ctx, c.Next.Owner, c.Previous)
	if err != nil {
		return nil, err
	}
	return append(owned, unrecorded...), nil
}

// checkWithdrawn blocks a version that drops a runtime class or a scheduler which pods still use.
func (c comparison) checkWithdrawn(ctx context.Context, plan *Plan) error {
	if c.Previous == nil {
		return nil
	}
	withdrawn := &catalog.Bundle{}
	for _, property := range c.Previous.Light().Properties {
		kept := slices.ContainsFunc(c.Next.Light().Properties, func(other catalog.Property) bool {
			return other.Capability() == property.Capability()
		})
		if !kept {
			withdrawn.Properties = append(withdrawn.Properties, property)
		}
	}
	blockers, err := c.checkUnused(ctx, withdrawn, c.Next.Owner)
	if err != nil {
		return err
	}
	plan.Blockers = append(plan.Blockers, blockers...)
	return nil
}
