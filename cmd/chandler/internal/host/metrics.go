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
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	return &metrics{
		registry: registry,
		durations: add.NewHistogramVec(prometheus.HistogramOpts{
			Name: "chandler_request_duration_seconds", Help: "How long requests took.", Buckets: prometheus.ExponentialBuckets(0.0001, 4, 10),
		}, []string{"protocol", "method", "code"}),
		reloads: add.NewCounterVec(prometheus.CounterOpts{Name: "chandler_reloads_total", Help: "Reloads, by their result."}, []string{"result"}),
		catalog: add.NewGaugeVec(prometheus.GaugeOpts{Name: "chandler_catalog_info", Help: "1 for the catalog being served."}, []string{"digest"}),
		stale:   add.NewGauge(prometheus.GaugeOpts{Name: "chandler_catalog_stale", Help: "1 while the last reload has failed."}),
	}
}

func (m *metrics) answered(protocol, method, code string, began time.Time) {
	m.durations.WithLabelValues(protocol, method, code).Observe(time.Since(began).Seconds())
}

func (m *metrics) serving(digest string) {
	m.catalog.Reset()
	m.catalog.WithLabelValues(digest).Set(1)
}

func (m *metrics) reloaded(err error) {
	result, stale := "success", 0.0
	if err != nil {
		result, stale = "failure", 1
	}
	m.reloads.WithLabelValues(result).Inc()
	m.stale.Set(stale)
}
