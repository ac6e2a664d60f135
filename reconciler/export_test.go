package reconciler

import "time"

// WithClock returns options under which windows open, and versions age, by another clock.
func (o Options) WithClock(now func() time.Time) Options {
	o.now = now
	return o
}
