// Package resolver decides which bundles some Subscriptions should run.
//
// [Resolve] is a pure function. It follows OLM's rules, and adds version pins. Its
// search is complete: if any set of bundles meets every requirement it finds one,
// and the most preferred. The order of the input makes no difference, nothing is
// downgraded unasked, and Subscriptions that no dependency links succeed or fail apart.
// A dependency is installed only in a namespace that needs it, even where another would do.
// Each choice has a reason, and each failure an [Explanation].
//
// An [Extension] takes part in the same search. Only its options and their order are OLM v1's,
// so it leaves a deprecated bundle by any edge that the catalog has, even one that leads down.
//
// Where preferences conflict, what is installed comes first, and then the
// Subscription that sorts first by namespace and name.
package resolver

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
)

// searchBudget bounds the steps spent on one set of linked Subscriptions, at a few seconds.
const searchBudget = 300_000_000

// Resolve returns a choice or a failure for each Subscription. It returns an error only if ctx ends.
func Resolve(ctx context.Context, request Request) (Result, error) {
	return resolve(ctx, request, searchBudget)
}

// resolve withdraws each Subscription that cannot be decided, and solves the rest again without it.
func resolve(ctx context.Context, request Request, budget int) (Result, error) {
	matcher := newMatcher()
	withdrawn := map[Name]*Explanation{}
	for {
		p, err := newProblem(ctx, request, matcher, withdrawn)
		if err != nil {
			return Result{}, err
		}
		result, undecided, err := p.solve(ctx, budget)
		if err != nil {
			return Result{}, err
		}
		if len(undecided) == 0 {
			return result, nil
		}
		maps.Copy(withdrawn, undecided)
	}
}

// solve searches each set of linked Subscriptions by itself. It also returns the Subscriptions that passed
// the budget, or whose answer depends on something unreadable. The result counts only if there are none.
func (p *problem) solve(ctx context.Context, budget int) (Result, map[Name]*Explanation, error) {
	var result Result
	undecided := map[Name]*Explanation{}
	for _, wishes := range p.solver.Split(p.wishes) {
		chosen, err := p.solver.Solve(ctx, wishes, budget)
		if errors.Is(err, sat.ErrBudget) {
			p.recordTooHard(wishes, budget, undecided)
			continue
		}
		if err != nil {
			return Result{}, nil, err
		}
		p.markUnshared(chosen)
		p.recordGaps(wishes, undecided)
		if len(undecided) > 0 {
			continue
		}
		failures, err := p.explainFailures(ctx, wishes)
		if err != nil {
			return Result{}, nil, err
		}
		result.Failures = append(result.Failures, failures...)
		result.Groups = p.appendGroups(result.Groups, chosen)
	}

	result.Failures = append(result.Failures, p.refused...)
	slices.SortFunc(result.Failures, func(a, b *Explanation) int {
		return a.Subscription.compare(b.Subscription)
	})
	slices.SortFunc(result.Groups, func(a, b Group) int {
		return a.Choices[0].Subscription.compare(b.Choices[0].Subscription)
	})
	return result, undecided, nil
}
