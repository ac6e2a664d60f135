package catalogsource

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

var (
	readyGauge = kube.NewGauge("chandler_catalog_ready",
		"1 if a CatalogSource's latest content has been read, and else 0. The reason is that of its condition Ready.",
		"namespace", "name", "reason")
	ageGauge = kube.NewGauge("chandler_catalog_age_seconds",
		"The time since a CatalogSource's content last changed.", "namespace", "name")
	errorsCounter = prometheus.NewDesc("chandler_catalog_errors_total",
		"Failures to poll a CatalogSource's registry, or to read its server.", []string{"namespace", "name"}, nil)
)

// Describe is for [prometheus.Collector].
func (*Sources) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- readyGauge.Desc
	descriptions <- ageGauge.Desc
	descriptions <- errorsCounter
}

// Collect is for [prometheus.Collector].
func (s *Sources) Collect(metrics chan<- prometheus.Metric) {
	for _, seen := range s.observeAll() {
		cs := seen.object
		reason := "Unknown"
		if ready := meta.FindStatusCondition(cs.Status.Conditions, v1alpha1.Ready); ready != nil {
			reason = ready.Reason
		}
		isReady := meta.IsStatusConditionTrue(cs.Status.Conditions, v1alpha1.Ready)

		metrics <- readyGauge.Bool(isReady, cs.Namespace, cs.Name, reason)
		metrics <- prometheus.MustNewConstMetric(
			errorsCounter, prometheus.CounterValue, float64(seen.failures), cs.Namespace, cs.Name)
		if changed := cs.Status.LastChangeTime; changed != nil {
			metrics <- ageGauge.Value(time.Since(changed.Time).Seconds(), cs.Namespace, cs.Name)
		}
	}
}

func (s *Sources) observeAll() []observed {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var all []observed
	for _, src := range s.existing {
		all = append(all, src.observed)
	}
	return all
}
