package kube

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// nonRootUser is the user of that name in distroless images.
const nonRootUser = 65532

// Workload returns a Deployment as Chandler runs its own: under the restricted
// pod standard, spread over nodes, and keeping each old pod until a new one is ready.
func Workload(meta metav1.ObjectMeta, labels map[string]string, container corev1.Container) *appsv1.Deployment {
	selector := &metav1.LabelSelector{MatchLabels: labels}
	pod := RestrictedPod(container)
	pod.NodeSelector = map[string]string{corev1.LabelOSStable: "linux"}
	pod.Affinity = spreadOverNodes(selector)

	return &appsv1.Deployment{
		ObjectMeta: meta,
		Spec: appsv1.DeploymentSpec{
			Replicas:             new(int32(1)),
			RevisionHistoryLimit: new(int32(1)),
			Selector:             selector,
			Strategy: appsv1.DeploymentStrategy{
				Type: appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{
					MaxUnavailable: new(intstr.FromInt32(0)),
					MaxSurge:       new(intstr.FromInt32(1)),
				},
			},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       pod,
			},
		},
	}
}

// RestrictedPod runs one container under the restricted pod standard.
func RestrictedPod(container corev1.Container) corev1.PodSpec {
	container.TerminationMessagePolicy = corev1.TerminationMessageFallbackToLogsOnError
	container.SecurityContext = &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	return corev1.PodSpec{
		Containers: []corev1.Container{container},
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			RunAsUser:      new(int64(nonRootUser)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// NodeSelector returns a test of whether a pod's selector and affinity admit a node, leaving some labels aside.
func NodeSelector(pod corev1.PodSpec, aside ...string) func(*corev1.Node) bool {
	pod.NodeSelector = maps.Clone(pod.NodeSelector)
	for _, key := range aside {
		delete(pod.NodeSelector, key)
	}
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: pod})
	return func(node *corev1.Node) bool {
		// A term that cannot be read admits no node, as in the scheduler.
		admits, _ := required.Match(node)
		return admits
	}
}

// spreadOverNodes is only a preference, so that a cluster of one node still runs every replica.
func spreadOverNodes(pods *metav1.LabelSelector) *corev1.Affinity {
	term := corev1.WeightedPodAffinityTerm{
		Weight:          100,
		PodAffinityTerm: corev1.PodAffinityTerm{LabelSelector: pods, TopologyKey: corev1.LabelHostname},
	}
	return &corev1.Affinity{
		PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{term},
		},
	}
}

// Probe returns a probe that runs every periodSeconds, and gives up after so many failures in a row.
func Probe(handler corev1.ProbeHandler, periodSeconds, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:     handler,
		PeriodSeconds:    periodSeconds,
		TimeoutSeconds:   5,
		FailureThreshold: failures,
	}
}

// Requests returns resource requests for constant amounts.
func Requests(cpu, memory string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{
		Requests: corev1.ResourceList{
			corev1.ResourceCPU:    resource.MustParse(cpu),
			corev1.ResourceMemory: resource.MustParse(memory),
		},
	}
}
