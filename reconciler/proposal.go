package reconciler

import (
	"context"
	"errors"
	"strings"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

// A Proposal is some plans, and the means to carry them out once a person has seen them.
type Proposal struct {
	Preview
	// ForGit is the Subscription's spec that says the same as a rollback.
	ForGit *v1alpha1.SubscriptionSpec
	// ExtensionForGit takes its place for a ClusterExtension.
	ExtensionForGit *apiv1.ClusterExtensionSpec
	run             func(context.Context, func(subscription, message string)) error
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
