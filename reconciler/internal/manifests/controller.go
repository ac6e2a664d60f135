package manifests

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const controllerName = "chandler"

// FilesDir is where the controller's pods have the files of its settings.
const FilesDir = "/etc/chandler"

// CatalogsURL is that of the Service in front of the ClusterCatalogs.
const CatalogsURL = "http://" + catalogsService + "." + kube.Namespace + ".svc"

const catalogsService = controllerName + "-catalogs"

var podLabels = map[string]string{"app.kubernetes.io/name": controllerName}

// Settings say how the controller is run.
type Settings struct {
	Image string
	// Args and Env are added to its own.
	Args []string
	Env  []corev1.EnvVar
	// Files are by name.
	Files map[string][]byte
}

// Controller returns what runs the controller in a cluster.
func Controller(settings Settings) []runtime.Object {
	meta := metav1.ObjectMeta{Namespace: kube.Namespace, Name: controllerName}
	d := deployment(meta, settings)
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: meta,
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       d.Spec.Selector,
			MaxUnavailable: new(intstr.FromInt32(1)),
		},
	}
	objects := []runtime.Object{
		&corev1.ServiceAccount{ObjectMeta: meta},
		adminBinding(),
		viewRole(),
		controllerPolicy(d),
		catalogPolicy(),
		serviceForCatalogs(),
	}
	objects = append(objects, tenantRoles()...)
	if len(settings.Files) > 0 {
		objects = append(objects, mountFiles(d, settings.Files))
	}
	return append(objects, d, budget)
}

// serviceForCatalogs selects a label that the controller gives to the pod which leads.
func serviceForCatalogs() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: kube.Namespace, Name: catalogsService},
		Spec: corev1.ServiceSpec{
			Selector: labels.Merge(podLabels, labels.Set{kube.ServingLabel: "true"}),
			Ports:    []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("catalogs")}},
		},
	}
}

// mountFiles gives the controller's pods some files, and returns the Secret that holds them.
func mountFiles(d *appsv1.Deployment, files map[string][]byte) *corev1.Secret {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: kube.Namespace, Name: controllerName + "-files"},
		Data:       files,
	}
	source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret.Name}}

	pod := &d.Spec.Template
	pod.Spec.Volumes = []corev1.Volume{{Name: "files", VolumeSource: source}}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "files", MountPath: FilesDir, ReadOnly: true}}
	// The controller reads them only as it starts, so a change has to restart it.
	pod.Annotations = map[string]string{kube.Prefix + "files": kube.Hash(files)}
	return secret
}

func deployment(meta metav1.ObjectMeta, settings Settings) *appsv1.Deployment {
	args := []string{
		"controller", "--leader-elect", "--metrics=:8080", "--health=:8081",
		"--catalogs=:8082", "--catalogs-url=" + CatalogsURL,
	}
	d := kube.Workload(meta, podLabels, corev1.Container{
		Name:      "controller",
		Image:     settings.Image,
		Args:      append(args, settings.Args...),
		Env:       settings.Env,
		Resources: kube.Requests("20m", "100Mi"),
		Ports: []corev1.ContainerPort{
			{Name: "metrics", ContainerPort: 8080},
			{Name: "health", ContainerPort: 8081},
			{Name: "catalogs", ContainerPort: 8082},
		},
		ReadinessProbe: kube.Probe(healthCheck("/readyz"), 2, 3),
		LivenessProbe:  kube.Probe(healthCheck("/healthz"), 10, 6),
	})
	d.Spec.Replicas = new(int32(2))
	d.Spec.Template.Spec.ServiceAccountName = controllerName
	return d
}

func healthCheck(path string) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("health")}}
}

// adminBinding makes the controller cluster-admin. It installs whatever a bundle holds, RBAC
// included, so any narrower role would have to let it grant itself the rest.
func adminBinding() *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: controllerName},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects: []rbacv1.Subject{
			{Kind: rbacv1.ServiceAccountKind, Namespace: kube.Namespace, Name: controllerName},
		},
	}
}

// viewRole adds to the built-in roles. They gain only reading, since writing a Subscription equals cluster-admin.
func viewRole() *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{
		ObjectMeta: metav1.ObjectMeta{
			Name:   controllerName + "-view",
			Labels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-view": "true"},
		},
		Rules: []rbacv1.PolicyRule{{
			APIGroups: []string{"operators.coreos.com", "packages.operators.coreos.com", "olm.operatorframework.io"},
			Resources: []string{"*"},
			Verbs:     []string{"get", "list", "watch"},
		}},
	}
}
