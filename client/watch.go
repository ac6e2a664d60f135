package client

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

const (
	firstRetry = 200 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// An Update is news of a catalog.
type Update struct {
	// Snapshot is the last good one. It is nil until the server has answered once.
	Snapshot *Snapshot
	// Changed names the packages that were added, changed or removed since the last update.
	Changed []string
	// Err is why the server could not be read just now.
	Err error
}

// Poll reads the catalog at once and then every interval, give or take a tenth,
// until ctx is done. It yields an update for the first snapshot, for each change,
// for each failure and for each recovery. After a failure it tries again sooner,
// and backs off. With no interval it reads until it has succeeded once.
func (c *Client) Poll(ctx context.Context, interval time.Duration) iter.Seq[Update] {
	return func(yield func(Update) bool) { c.follow(ctx, interval, nil, yield) }
}

// Watch is [Client.Poll], but Chandler's server also tells it of each change as it happens.
func (c *Client) Watch(ctx context.Context, interval time.Duration) iter.Seq[Update] {
	return func(yield func(Update) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		nudges := make(chan struct{}, 1)
		go c.listen(ctx, nudges)
		c.follow(ctx, interval, nudges, yield)
	}
}

func (c *Client) follow(ctx context.Context, interval time.Duration, nudges <-chan struct{}, yield func(Update) bool) {
	var last Update
	retry := firstRetry
	for {
		s, err := c.Snapshot(ctx)
		if ctx.Err() != nil {
			return
		}
		update, wait := Update{Snapshot: last.Snapshot, Err: err}, interval
		if err == nil {
			update.Snapshot, update.Changed, retry = s, changed(last.Snapshot, s), firstRetry
		} else {
			if interval <= 0 || retry < interval {
				wait = retry
			}
			retry = min(2*retry, lastRetry)
		}
		if (err != nil || last.Err != nil || s != last.Snapshot) && !yield(update) {
			return
		}
		last = update
		var due <-chan time.Time
		if wait > 0 {
			due = time.After(jitter(wait))
		}
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-nudges:
		}
	}
}

// jitter keeps many clients from polling in step.
func jitter(wait time.Duration) time.Duration {
	return time.Duration(float64(wait) * (0.9 + 0.2*rand.Float64()))
}

// listen nudges whenever the server announces a digest, and when it goes away.
func (c *Client) listen(ctx context.Context, nudges chan<- struct{}) {
	nudge := func() {
		select {
		case nudges <- struct{}{}:
		default:
		}
	}
	for retry := firstRetry; ; retry = min(2*retry, maxReconnectDelay) {
		events, err := c.own.WatchCatalog(ctx, &catalogv1.WatchCatalogRequest{})
		for heard := false; err == nil; heard = true {
			if _, err = events.Recv(); err == nil || heard {
				retry = firstRetry
				nudge()
			}
		}
		wait := retry
		if isForeign(err) {
			// Chandler may yet take the other server's place.
			wait = 10 * time.Minute
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(jitter(wait)):
		}
	}
}

func changed(before, after *Snapshot) []string {
	names := after.Catalog.PackageNames()
	switch before {
	case nil:
		return names
	case after:
		return nil
	}
	names = slices.Compact(slices.Sorted(slices.Values(append(names, before.Catalog.PackageNames()...))))
	return slices.DeleteFunc(names, func(name string) bool { return before.PackageDigest(name) == after.PackageDigest(name) })
}
