package review

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/chandler-dev/chandler/internal/format/bundle"
)

// HostAccessPrefix begins a plan's caution that lists [HostAccess], so that it can be shown before any other.
const HostAccessPrefix = "host access: "

// HostAccess names what a pod takes of its node, the worst first.
func HostAccess(pod *corev1.PodSpec) []string {
	var privileges []string
	var mounts []corev1.VolumeMount
	capabilities := sets.New[string]()
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		mounts = append(mounts, container.VolumeMounts...)
		context := ptr.Deref(container.SecurityContext, corev1.SecurityContext{})
		if ptr.Deref(context.Privileged, false) {
			privileges = []string{"a privileged container"}
		}
		for _, capability := range ptr.Deref(context.Capabilities, corev1.Capabilities{}).Add {
			// Even the restricted pod standard allows this one.
			if capability != "NET_BIND_SERVICE" {
				capabilities.Insert("the capability " + string(capability))
			}
		}
	}

	var namespaces []string
	for name, isShared := range map[string]bool{
		"hostIPC": pod.HostIPC, "hostNetwork": pod.HostNetwork, "hostPID": pod.HostPID,
	} {
		if isShared {
			namespaces = append(namespaces, name)
		}
	}
	slices.Sort(namespaces)
	return slices.Concat(privileges, hostPaths(pod.Volumes, mounts), namespaces, sets.List(capabilities))
}

func hostPaths(volumes []corev1.Volume, mounts []corev1.VolumeMount) []string {
	var written, read []string
	for _, volume := range volumes {
		isReadOnly := func(m corev1.VolumeMount) bool { return m.Name == volume.Name && m.ReadOnly }
		isWritable := func(m corev1.VolumeMount) bool { return m.Name == volume.Name && !m.ReadOnly }
		switch {
		case volume.HostPath == nil:
		case slices.ContainsFunc(mounts, isReadOnly) && !slices.ContainsFunc(mounts, isWritable):
			read = append(read, "the path "+volume.HostPath.Path+" (read-only)")
		default:
			written = append(written, "the path "+volume.HostPath.Path)
		}
	}
	return append(written, read...)
}

// HostAccess names what the bundle's pods take of their nodes.
func (c Contents) HostAccess() sets.Set[string] {
	taken := sets.New[string]()
	for _, pod := range c.pods() {
		taken.Insert(HostAccess(&pod)...)
	}
	return taken
}

// PodTemplate returns the template of a workload's pods. It is empty for any other kind.
func PodTemplate(kind string, object map[string]any) corev1.PodTemplateSpec {
	var template corev1.PodTemplateSpec
	path, isWorkload := bundle.TemplatePaths[kind]
	if !isWorkload {
		return template
	}
	for _, field := range path {
		object, _ = object[field].(map[string]any)
	}
	// It may be a custom resource whose kind is named like a workload's. What does not fit is left out.
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object, &template)
	return template
}

func (c Contents) pods() []corev1.PodSpec {
	var pods []corev1.PodSpec
	for kind := range bundle.TemplatePaths {
		for _, object := range decodeAll[map[string]any](c.bundle, kind) {
			pods = append(pods, PodTemplate(kind, object).Spec)
		}
	}
	if c.csv != nil {
		for _, deployment := range c.csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
			pods = append(pods, deployment.Spec.Template.Spec)
		}
	}
	return pods
}
