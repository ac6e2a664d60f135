package kube

import "github.com/prometheus/client_golang/prometheus"

// A Gauge is a metric whose values are read from objects as it is scraped.
type Gauge struct{ *prometheus.Desc }

// NewGauge describes one.
func NewGauge(name, help string, labels ...string) Gauge {
	return Gauge{prometheus.NewDesc(name, help, labels, nil)}
}

// Value returns a sample, with a value for each of the gauge's labels.
func (g Gauge) Value(value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(g.Desc, prometheus.GaugeValue, value, labels...)
}

// Bool is [Gauge.Value] for 1 or 0.
func (g Gauge) Bool(value bool, labels ...string) prometheus.Metric {
	if value {
		return g.Value(1, labels...)
	}
	return g.Value(0, labels...)
}
