package reconciler

import (
	"context"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// exportMetrics serves those of a running engine until ctx is done. A replica that does not lead has none of them.
func exportMetrics(ctx context.Context, collectors ...prometheus.Collector) error {
	leading := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "chandler_controller_leading",
		Help: "1 in the replica that is the leader. The other replicas do not have this metric.",
	})
	leading.Set(1)

	for _, collector := range append(collectors, leading) {
		// A process has one registry, and an embedder may run Chandler in it more than once.
		if err := metrics.Registry.Register(collector); err != nil {
			logr.FromContextOrDiscard(ctx).Info("another controller in this process exports the metrics")
			return nil
		}
		defer metrics.Registry.Unregister(collector)
	}
	<-ctx.Done()
	return nil
}
