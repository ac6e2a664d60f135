// Package parallel spreads independent work over the processors.
package parallel

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Map returns the result of work for each item, in order. It starts no more work
// after the first error, or once ctx is done.
func Map[In, Out any](ctx context.Context, items []In, work func(In) (Out, error)) ([]Out, error) {
	return MapN(ctx, runtime.GOMAXPROCS(0), items, work)
}

// MapN is [Map] with a number of workers, for work that mostly waits.
func MapN[In, Out any](ctx context.Context, workers int, items []In, work func(In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	group, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64 // Counts the items that workers have taken.
	worker := func() error {
		for {
			i := int(taken.Add(1)) - 1
			if i >= len(items) {
				return nil
			}
			if err := context.Cause(ctx); err != nil {
				return err
			}
			var err error
			results[i], err = work(items[i])
			if err != nil {
				return err
			}
		}
	}

	for range min(workers, len(items)) {
		group.Go(worker)
	}
	err := group.Wait()
	return results, err
}
