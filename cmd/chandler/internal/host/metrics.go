package host

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	registry  *prometheus.Registry
	durations *prometheus.HistogramVec
	reloads   *prometheus.CounterVec
	catalog   *prometheus.GaugeVec
	stale     prometheus.Gauge
}

func newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)

	factory := promauto.With(registry)
	return &metrics{
		registry: registry,
		durations: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "chandler_request_duration_seconds",
			Help:    "How long requests took.",
			Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
		}, []string{"protocol", "method", "code"}),
		reloads: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "chandler_reloads_total",
			Help: "Reloads of the catalog. The result is success or failure.",
		}, []string{"result"}),
		catalog: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "chandler_catalog_info",
			Help: "1 for the catalog being served.",
		}, []string{"digest"}),
		stale: factory.NewGauge(prometheus.GaugeOpts{
			Name: "chandler_catalog_stale",
			Help: "1 while the last reload has failed, so that an older catalog is served.",
		}),
	}
}

func (m *metrics) observeRequest(protocol, method, code string, took time.Duration) {
	m.durations.WithLabelValues(protocol, method, code).Observe(took.Seconds())
}

func (m *metrics) setDigest(digest string) {
	m.catalog.Reset()
	m.catalog.WithLabelValues(digest).Set(1)
}

func (m *metrics) reloadSucceeded() {
	m.reloads.WithLabelValues("success").Inc()
	m.stale.Set(0)
}

func (m *metrics) reloadFailed() {
	m.reloads.WithLabelValues("failure").Inc()
	m.stale.Set(1)
}
