package olmv0

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

var (
	readyGauge = kube.NewGauge("chandler_subscription_ready",
		"1 if a Subscription is ready, and else 0. The reason is that of its condition Ready.",
		"namespace", "name", "reason")
	infoGauge = kube.NewGauge("chandler_subscription_info",
		"Always 1. The available version is empty unless the Subscription's channel has a newer one.",
		"namespace", "name", "package", "installed_version", "available_version")
	approvalGauge = kube.NewGauge("chandler_subscription_approval_pending",
		"1 while a plan of a Subscription waits for approval, and else 0.",
		"namespace", "name")
	nextUpgradeGauge = kube.NewGauge("chandler_subscription_next_upgrade_timestamp_seconds",
		"When an upgrade that waits for a window, or for its minimum age, may start.",
		"namespace", "name")
)

// Metrics is a [prometheus.Collector] of the Subscriptions that it returns. It reads the
// statuses as it is scraped, so a metric never disagrees with one, or outlasts its Subscription.
type Metrics func() []*v1alpha1.Subscription

// Describe is for [prometheus.Collector].
func (Metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, gauge := range []kube.Gauge{readyGauge, infoGauge, approvalGauge, nextUpgradeGauge} {
		descriptions <- gauge.Desc
	}
}

// Collect is for [prometheus.Collector].
func (subscriptions Metrics) Collect(metrics chan<- prometheus.Metric) {
	for _, sub := range subscriptions() {
		status := sub.Status
		reason := "Unknown"
		if ready := meta.FindStatusCondition(status.Conditions, v1alpha1.Ready); ready != nil {
			reason = cmp.Or(ready.Reason, reason)
		}
		isReady := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.Ready)
		isPending := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.InstallPlanPending)

		metrics <- readyGauge.Bool(isReady, sub.Namespace, sub.Name, reason)
		metrics <- approvalGauge.Bool(isPending, sub.Namespace, sub.Name)
		metrics <- infoGauge.Value(1, sub.Namespace, sub.Name,
			sub.Spec.Package, status.Versions.Installed, status.Versions.Available)
		if next := status.NextUpgradeTime; next != nil {
			metrics <- nextUpgradeGauge.Value(float64(next.Unix()), sub.Namespace, sub.Name)
		}
	}
}
