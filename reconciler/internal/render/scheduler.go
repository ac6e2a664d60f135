package render

import (
	"cmp"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const schedulerPort = 10259

func (r *renderer) addScheduler(data []byte) error {
	name, lease := r.Owner.Package, r.name("lease")
	// The author's settings are not decoded, since a newer scheduler may have more of them.
	config := &unstructured.Unstructured{}
	err := errors.Join(
		config.UnmarshalJSON(data),
		unstructured.SetNestedField(config.Object, true, "leaderElection", "leaderElect"),
		unstructured.SetNestedField(config.Object, lease, "leaderElection", "resourceName"),
		unstructured.SetNestedField(config.Object, r.Owner.Namespace, "leaderElection", "resourceNamespace"),
	)
	text, errText := yaml.Marshal(config.Object)
	if err := errors.Join(err, errText); err != nil {
		return err
	}
	// A new name rolls the pods, and leaves the old ones their configuration until they have gone.
	configMap := &corev1.ConfigMap{ObjectMeta: r.local(kube.Name(name+"-config", string(text))), Data: map[string]string{"config.yaml": string(text)}}
	r.addAccount(name)
	r.bind(name, "", r.name("scheduler"), "ClusterRole", "system:kube-scheduler")
	r.bind(name, "", r.name("volume-scheduler"), "ClusterRole", "system:volume-scheduler")
	r.bind(name, metav1.NamespaceSystem, r.name("auth-reader"), "Role", "extension-apiserver-authentication-reader")
	r.grant(name, r.Owner.Namespace, []rbacv1.PolicyRule{
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"create"}},
		{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: []string{lease}, Verbs: []string{"get", "update"}},
	})
	d := r.schedulerDeployment(name, configMap.Name)
	r.configure(d)
	if r.add(configMap, d); *d.Spec.Replicas > 1 {
		r.add(&policyv1.PodDisruptionBudget{ObjectMeta: r.local(name), Spec: policyv1.PodDisruptionBudgetSpec{Selector: d.Spec.Selector, MaxUnavailable: new(intstr.FromInt32(1))}})
	}
	return nil
}

func (r *renderer) schedulerDeployment(name, configMap string) *appsv1.Deployment {
	probe := func(path string, period, failures int32) *corev1.Probe {
		get := &corev1.HTTPGetAction{Scheme: corev1.URISchemeHTTPS, Port: intstr.FromInt32(schedulerPort), Path: path}
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: get}, PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: failures}
	}
	d := kube.Workload(r.local(name), map[string]string{"app.kubernetes.io/name": name, "app.kubernetes.io/component": "scheduler"}, corev1.Container{
		Name: "scheduler", Image: cmp.Or(r.Bundle.SchedulerImage(), r.SchedulerImage),
		Command:        []string{"kube-scheduler", "--config=/etc/scheduler/config.yaml"},
		VolumeMounts:   []corev1.VolumeMount{{Name: "config", MountPath: "/etc/scheduler", ReadOnly: true}},
		ReadinessProbe: probe("/readyz", 2, 3), LivenessProbe: probe("/healthz", 10, 8),
		Resources: kube.Requests("100m", "64Mi"),
	})
	pod := &d.Spec.Template.Spec
	pod.ServiceAccountName = name
	pod.Volumes = []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}},
	}}}
	return d
}
