package installer

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

var (
	repairs = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "chandler_repairs_total",
		Help: "Objects that were edited or deleted, and have been restored.",
	}, []string{"namespace", "package"})

	durations = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "chandler_install_duration_seconds",
		Help:    "The time from plan to ready. The operation is install, upgrade, or update for a change of settings.",
		Buckets: []float64{1, 2.5, 5, 10, 20, 40, 60, 120, 300, 600},
	}, []string{"operation"})
)

// repairsOf returns an install's counter. It starts at zero with the first call, so that a rate shows the first repair.
func repairsOf(owner install.Owner) prometheus.Counter {
	return repairs.WithLabelValues(owner.Namespace, owner.Package)
}

// observeDuration is called as the revision in force first becomes healthy.
func (p *pass) observeDuration() {
	// The time of one that another process recorded includes however long the controller was away.
	if p.ledger.get(p.owner).recorded != p.revision.ID() {
		return
	}
	operation := "install"
	if previous := p.record.Numbered(p.revision.Number - 1); previous != nil {
		operation = "upgrade"
		if previous.Bundle.Name == p.revision.Bundle.Name {
			operation = "update"
		}
	}
	durations.WithLabelValues(operation).Observe(time.Since(p.revision.Time).Seconds())
}
