package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/engine"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A Proposal is some plans, and the means to carry them out once a person has seen them.
type Proposal struct {
	Preview
	// ForGit is the Subscription's spec that says the same as a rollback.
	ForGit *v1alpha1.SubscriptionSpec
	run    func(context.Context, func(subscription, message string)) error
}

// Run carries the plans out, unless they are blocked.
func (p *Proposal) Run(ctx context.Context, progress func(subscription, message string)) error {
	for _, plan := range p.Plans {
		if len(plan.Blockers) > 0 {
			return errors.New(strings.Join(plan.Blockers, "\n"))
		}
	}
	return p.run(ctx, progress)
}

// PlanRollback plans the return to a revision, or if that is zero to the last
// that differs from the one in force. It needs no catalog. The Subscription then
// stays there until its spec changes.
func (c *Cluster) PlanRollback(ctx context.Context, namespace, name string, number int64) (*Proposal, error) {
	sub, err := c.find(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	history := c.engine.Store.All(kube.OwnerOf(sub))
	var target *revision.Revision
	for _, r := range history[:max(0, len(history)-1)] {
		latest := history[len(history)-1]
		if r.Number == number || number == 0 && (r.Bundle.Name != latest.Bundle.Name || kube.Hash(r.Settings.Settings) != kube.Hash(latest.Settings.Settings)) {
			target = r
		}
	}
	switch {
	case target == nil:
		return nil, fmt.Errorf("there is no such earlier revision of %s; chandler history lists them", sub.Name)
	case sub.Spec.Paused:
		return nil, fmt.Errorf("%s is paused; unset spec.paused first", sub.Name)
	}
	rollback, err := c.engine.PlanRollback(ctx, sub, target, fmt.Sprintf("it was rolled back to revision %d", target.Number))
	if err != nil {
		return nil, err
	}
	rollback.Revision.HeldFor = revision.SpecHash(sub)
	spec := sub.Spec
	if spec.Version, spec.Config = target.Bundle.Version, target.Settings.Config; spec.Channel != "" {
		spec.Channel = target.Channel
	}
	return &Proposal{Preview: Preview{Plans: []Plan{rollback.Plan}}, ForGit: &spec, run: func(ctx context.Context, progress func(string, string)) error {
		if err := c.engine.Store.Save(ctx, rollback.Revision, rollback.Manifests); err != nil {
			return err
		}
		return c.await(ctx, client.ObjectKeyFromObject(sub), Preview{}, rollback.Revision.Number, progress)
	}}, nil
}

// Removal says what an uninstall takes besides the package's own objects.
type Removal struct {
	// Resources takes the custom resources, and CRDs their definitions.
	Resources, CRDs bool
	// Dependencies takes those that nobody subscribed to, and that nothing else needs.
	Dependencies bool
}

// owner finds a Subscription's package, or one that is installed and has none.
func (c *Cluster) owner(ctx context.Context, namespace, name string) (kube.Owner, error) {
	sub, err := c.find(ctx, namespace, name)
	if orphan := (kube.Owner{Namespace: namespace, Package: name}); errors.As(err, &notFound{}) && c.engine.Store.Latest(orphan) != nil {
		return orphan, nil
	} else if err != nil {
		return kube.Owner{}, err
	}
	return kube.OwnerOf(sub), nil
}

// PlanUninstall plans the removal of a Subscription, and of what its revision lists.
func (c *Cluster) PlanUninstall(ctx context.Context, namespace, name string, removal Removal) (*Proposal, error) {
	owner, err := c.owner(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	subscriptions, err := engine.Subscriptions(ctx, c.engine.Client)
	if err != nil {
		return nil, err
	}
	leaving := []kube.Owner{owner}
	if removal.Dependencies {
		leaving = c.withDependencies(leaving, subscriptions)
	}
	proposal := &Proposal{}
	for _, gone := range leaving {
		p := Plan{Namespace: gone.Namespace, Package: gone.Package, Reason: "nothing was installed"}
		if r := c.engine.Store.Latest(gone); r != nil {
			if p, err = c.engine.Uninstall(ctx, r, plan.Removal{Resources: removal.Resources, CRDs: removal.CRDs, With: leaving}); err != nil {
				return nil, err
			}
		}
		p.Dependency = gone != owner
		proposal.Plans = append(proposal.Plans, p)
	}
	proposal.run = func(ctx context.Context, progress func(string, string)) (err error) {
		for i := 0; err == nil && i < len(leaving); i++ {
			if err = c.uninstall(ctx, leaving[i], proposal.Plans[i], subscriptions); err == nil {
				progress(leaving[i].String(), "uninstalled")
			}
		}
		return err
	}
	return proposal, nil
}

func (c *Cluster) withDependencies(leaving []kube.Owner, subscriptions []v1alpha1.Subscription) []kube.Owner {
	for _, sub := range subscriptions {
		r := c.engine.Store.Latest(kube.OwnerOf(&sub))
		if r == nil || sub.Annotations[engine.GeneratedAnnotation] == "" || slices.Contains(leaving, r.Owner) {
			continue
		}
		if len(c.engine.Dependents(r, nil)) > 0 && len(c.engine.Dependents(r, nil, leaving...)) == 0 {
			return c.withDependencies(append(leaving, r.Owner), subscriptions)
		}
	}
	return leaving
}

func (c *Cluster) uninstall(ctx context.Context, owner kube.Owner, removal Plan, subscriptions []v1alpha1.Subscription) error {
	r, actor := c.engine.Store.Latest(owner), c.engine.Client
	var err error
	if r != nil {
		// They go while the Subscription still keeps the operator running.
		if actor, err = c.engine.As(r); err == nil {
			err = apply.RemoveResources(ctx, c.engine.Planner, actor, r, removal)
		}
	}
	for i := 0; err == nil && i < len(subscriptions); i++ {
		if kube.OwnerOf(&subscriptions[i]) == owner {
			err = client.IgnoreNotFound(c.engine.Client.Delete(ctx, &subscriptions[i]))
		}
	}
	if err != nil || r == nil {
		return err
	}
	return apply.Uninstall(ctx, c.engine.Planner, actor, r, removal)
}
