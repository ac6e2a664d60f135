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
	results := make([]Out, len(items))
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(runtime.GOMAXPROCS(0), len(items)) {
		group.Go(func() (err error) {
			for i := next.Add(1) - 1; i < int64(len(items)) && err == nil; i = next.Add(1) - 1 {
				if err = context.Cause(ctx); err == nil {
					results[i], err = work(items[i])
				}
			}
			return err
		})
	}
	return results, group.Wait()
}
