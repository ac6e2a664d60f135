package reconciler

import (
	"context"
	"time"

	"github.com/chandler-dev/chandler/reconciler/internal/query"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A Revision is one plan that was applied.
type Revision struct {
	Namespace string    `json:"namespace"`
	Package   string    `json:"package"`
	Number    int64     `json:"number"`
	Time      time.Time `json:"time"`
	Bundle    string    `json:"bundle"`
	Version   string    `json:"version"`
	Catalog   string    `json:"catalog"`
	Channel   string    `json:"channel,omitempty"`
	// Reason says why it was made, and Summary what it changed.
	Reason  string `json:"reason"`
	Summary string `json:"summary"`
	// FailedHook says which of a chart's hooks has failed, and how, if one has.
	FailedHook string `json:"failedHook,omitempty"`
	// Objects names what it owns, each as in "Deployment shop/ledger".
	Objects []string `json:"objects"`
}

// History returns the revisions that are kept of a Subscription, oldest first.
// One that cannot be read is left out, and [Cluster.Status] tells of it.
func (c *Cluster) History(ctx context.Context, namespace, name string) ([]Revision, error) {
	if c.isTenant {
		sub, err := c.find(ctx, namespace, name)
		if err != nil {
			return nil, err
		}
		q := query.Question{Method: askHistory, Request: []byte(sub.Spec.Package)}
		return ask[[]Revision](ctx, c, sub.Namespace, q, slowPatience)
	}
	found, err := c.findInstall(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	return historyOf(found.Store.Record(found.owner)), nil
}

func historyOf(record revision.Record) []Revision {
	history := []Revision{}
	for _, r := range record.Revisions {
		history = append(history, revisionOf(r))
	}
	return history
}

func revisionOf(r *revision.Revision) Revision {
	entry := Revision{
		Namespace:  r.Owner.Namespace,
		Package:    r.Owner.Package,
		Number:     r.Number,
		Time:       r.Time,
		Bundle:     r.Bundle.Name,
		Version:    r.Bundle.Version,
		Catalog:    r.Catalog.String(),
		Channel:    r.Channel,
		Reason:     r.Reason,
		Summary:    r.Summary,
		FailedHook: r.Chart.Failure(),
	}
	for _, ref := range r.Objects {
		entry.Objects = append(entry.Objects, ref.String())
	}
	return entry
}
