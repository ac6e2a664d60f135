package manifests

import (
	_ "embed"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

//go:embed alerts.yaml
var alerts []byte

// serviceMonitor honours the metrics' own labels, or the namespace of each Subscription would be replaced by olm.
const serviceMonitor = `
selector: {matchLabels: {app.kubernetes.io/name: chandler}}
endpoints: [{port: metrics, honorLabels: true}]
`

// Monitoring returns what the Prometheus Operator needs to scrape the controller, and to alert.
func Monitoring() []runtime.Object {
	service := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: kube.Namespace, Name: controllerName + "-metrics", Labels: podLabels},
		Spec: corev1.ServiceSpec{
			Selector: podLabels,
			Ports:    []corev1.ServicePort{{Name: "metrics", Port: 8080, TargetPort: intstr.FromString("metrics")}},
		},
	}
	return []runtime.Object{
		service,
		monitoringObject("ServiceMonitor", []byte(serviceMonitor)),
		monitoringObject("PrometheusRule", alerts),
	}
}

// monitoringObject takes its spec as YAML, since the Go types would bring a large dependency.
func monitoringObject(kind string, spec []byte) *unstructured.Unstructured {
	var fields map[string]any
	must.Do(yaml.Unmarshal(spec, &fields))

	ref := kube.Ref{APIVersion: "monitoring.coreos.com/v1", Kind: kind, Namespace: kube.Namespace, Name: controllerName}
	o := ref.Object()
	o.SetLabels(podLabels)
	o.Object["spec"] = fields
	return o
}
