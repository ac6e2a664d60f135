package olmv0

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

func subscriptionGauge(name, help string, labels ...string) kube.Gauge {
	return kube.NewGauge("chandler_subscription_"+name, help, append([]string{"namespace", "name"}, labels...)...)
}

var (
	readyGauge = subscriptionGauge("ready",
		"Whether a Subscription is ready, with the reason of that condition.", "reason")
	infoGauge = subscriptionGauge("info",
		"The versions of a Subscription. Only a newer one counts as available. The value is always 1.",
		"package", "installed_version", "available_version")
	approvalGauge = subscriptionGauge("approval_pending",
		"Whether a plan of a Subscription waits for approval.")
	nextUpgradeGauge = subscriptionGauge("next_upgrade_timestamp_seconds",
		"When an upgrade that waits for a window, or for its age, may start.")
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
