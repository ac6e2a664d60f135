package manifests

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const name = "chandler"

// namespace only warns of a pod standard, since a CatalogSource may ask for the legacy one.
func namespace(name, standard string) *corev1.Namespace {
	n := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if standard != "" {
		n.Labels = map[string]string{"pod-security.kubernetes.io/warn": standard}
	}
	return n
}

// Controller returns what runs the controller in a cluster, with some more arguments and variables.
func Controller(image string, args []string, env []corev1.EnvVar) []runtime.Object {
	meta, labels := metav1.ObjectMeta{Namespace: kube.Namespace, Name: name}, map[string]string{"app.kubernetes.io/name": name}
	probe := func(path string, period, failures int32) *corev1.Probe {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("health")}}, PeriodSeconds: period, FailureThreshold: failures, TimeoutSeconds: 5}
	}
	d := kube.Workload(meta, labels, corev1.Container{
		Name: "controller", Image: image, Env: env, Resources: kube.Requests("20m", "100Mi"),
		Args:           append([]string{"controller", "--leader-elect", "--metrics=:8080", "--health=:8081"}, args...),
		Ports:          []corev1.ContainerPort{{Name: "metrics", ContainerPort: 8080}, {Name: "health", ContainerPort: 8081}},
		ReadinessProbe: probe("/readyz", 2, 3), LivenessProbe: probe("/healthz", 10, 6),
	})
	d.Spec.Replicas, d.Spec.Template.Spec.ServiceAccountName = new(int32(2)), name
	return []runtime.Object{
		&corev1.ServiceAccount{ObjectMeta: meta},
		// It installs whatever a bundle holds, RBAC included, so nothing less would be less.
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: name}, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: kube.Namespace, Name: name}},
		},
		// Writing a Subscription equals cluster-admin, so the built-in roles gain only reading.
		&rbacv1.ClusterRole{
			ObjectMeta: metav1.ObjectMeta{Name: name + "-view", Labels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-view": "true"}},
			Rules:      []rbacv1.PolicyRule{{APIGroups: []string{"operators.coreos.com", "packages.operators.coreos.com"}, Resources: []string{"*"}, Verbs: []string{"get", "list", "watch"}}},
		},
		d,
		&policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: d.Spec.Selector, MaxUnavailable: new(intstr.FromInt32(1))}},
	}
}
