package plain

import (
	"cmp"
	"strings"

	"github.com/blang/semver/v4"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/chandler-dev/chandler/internal/format/kubeversion"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
	"github.com/chandler-dev/chandler/reconciler/internal/render/overrides"
)

const schedulerPort = 10259

var firstWithReadyz = semver.Version{Major: 1, Minor: 31}

// addScheduler adds what runs a kube-scheduler with a KubeSchedulerConfiguration. It is all named after the package.
func addScheduler(set *objectset.Set, configuration []byte) error {
	name := set.Owner.Package
	lease := kube.SchedulerLease(set.Owner.Namespace, set.Owner.Package)
	text, err := withLeaderElection(configuration, set.Owner.Namespace, lease)
	if err != nil {
		return err
	}

	// A new name rolls the pods, and leaves the old ones their configuration until they have gone.
	configMap := kube.Name(name+"-config", text)
	set.Add(&corev1.ConfigMap{ObjectMeta: set.Meta(configMap), Data: map[string]string{"config.yaml": text}})
	addSchedulerAccount(set, name, lease)

	d := schedulerDeployment(set, name, configMap)
	overrides.Apply(set, d)
	set.Add(d)

	if *d.Spec.Replicas > 1 {
		set.Add(&policyv1.PodDisruptionBudget{
			ObjectMeta: set.Meta(name),
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector:       d.Spec.Selector,
				MaxUnavailable: new(intstr.FromInt32(1)),
			},
		})
	}
	return nil
}

// withLeaderElection returns a configuration as YAML, with a lease that no other scheduler uses.
func withLeaderElection(configuration []byte, namespace, lease string) (string, error) {
	// The author's settings are not decoded into a Go type, since a newer scheduler may have more of them.
	config := &unstructured.Unstructured{}
	if err := config.UnmarshalJSON(configuration); err != nil {
		return "", err
	}

	election := map[string]any{"leaderElect": true, "resourceName": lease, "resourceNamespace": namespace}
	for field, value := range election {
		if err := unstructured.SetNestedField(config.Object, value, "leaderElection", field); err != nil {
			return "", err
		}
	}

	text, err := yamlout.Marshal(config.Object)
	return string(text), err
}

func addSchedulerAccount(set *objectset.Set, name, lease string) {
	account := set.Account(name)
	account.Create()
	account.BindClusterRole(set.GeneratedName("scheduler"), "system:kube-scheduler")
	account.BindClusterRole(set.GeneratedName("volume-scheduler"), "system:volume-scheduler")
	account.BindAuthenticationReader(set.GeneratedName("auth-reader"))
	account.Grant(set.Owner.Namespace, []rbacv1.PolicyRule{
		{
			APIGroups: []string{coordinationv1.GroupName},
			Resources: []string{"leases"},
			Verbs:     []string{"create"},
		},
		{
			APIGroups:     []string{coordinationv1.GroupName},
			Resources:     []string{"leases"},
			ResourceNames: []string{lease},
			Verbs:         []string{"get", "update"},
		},
	})
}

func schedulerDeployment(set *objectset.Set, name, configMap string) *appsv1.Deployment {
	labels := map[string]string{"app.kubernetes.io/name": name, "app.kubernetes.io/component": "scheduler"}
	image := cmp.Or(set.Bundle.SchedulerImage(), set.Settings.SchedulerImage)
	d := kube.Workload(set.Meta(name), labels, corev1.Container{
		Name:           "scheduler",
		Image:          image,
		Command:        []string{"kube-scheduler", "--config=/etc/scheduler/config.yaml"},
		VolumeMounts:   []corev1.VolumeMount{{Name: "config", MountPath: "/etc/scheduler", ReadOnly: true}},
		ReadinessProbe: kube.Probe(schedulerCheck(readinessPath(image, set.AsFirstRelease)), 2, 3),
		LivenessProbe:  kube.Probe(schedulerCheck("/healthz"), 10, 8),
		Resources:      kube.Requests("100m", "64Mi"),
	})

	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}}
	pod := &d.Spec.Template.Spec
	pod.ServiceAccountName = name
	pod.Volumes = []corev1.Volume{{Name: "config", VolumeSource: corev1.VolumeSource{ConfigMap: source}}}
	return d
}

// readinessPath gives /readyz only for an image that is known to serve it. Every version serves /healthz.
// The first release asked every image, and one that may be running well is not restarted for that.
func readinessPath(image string, asFirstRelease bool) string {
	tagged, _, _ := strings.Cut(image, "@")
	_, tag, _ := strings.Cut(tagged, "/kube-scheduler:")
	version, err := kubeversion.Parse(tag)
	isKnown := err == nil && version.Major == 1
	if isKnown && version.GE(firstWithReadyz) || !isKnown && asFirstRelease {
		return "/readyz"
	}
	return "/healthz"
}

func schedulerCheck(path string) corev1.ProbeHandler {
	return corev1.ProbeHandler{
		HTTPGet: &corev1.HTTPGetAction{
			Scheme: corev1.URISchemeHTTPS,
			Port:   intstr.FromInt32(schedulerPort),
			Path:   path,
		},
	}
}
