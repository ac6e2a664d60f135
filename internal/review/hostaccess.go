package review

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// HostAccessPrefix begins a caution that lists [HostAccess], so that it can be shown before any other.
const HostAccessPrefix = "host access: "

// HostAccess lists what a pod may do to its node, the worst first.
func HostAccess(pod *corev1.PodSpec) []string {
	containers := slices.Concat(pod.InitContainers, pod.Containers)
	var access, capabilities []string
	for _, c := range containers {
		security := ptr.Deref(c.SecurityContext, corev1.SecurityContext{})
		if ptr.Deref(security.Privileged, false) {
			access = append(access, fmt.Sprintf("container %s is privileged, and so root on the node", c.Name))
		}
		for _, capability := range ptr.Deref(security.Capabilities, corev1.Capabilities{}).Add {
			// Even the restricted pod standard allows this one.
			if capability != "NET_BIND_SERVICE" {
				capabilities = append(capabilities, string(capability))
			}
		}
	}

	written, read := hostPaths(pod.Volumes, containers)
	for _, path := range written {
		access = append(access, "writes "+path)
	}
	if pod.HostPID {
		access = append(access, "sees the node's processes")
	}
	if pod.HostNetwork {
		access = append(access, "uses the node's network")
	}
	if pod.HostIPC {
		access = append(access, "shares the node's memory segments")
	}
	for _, path := range read {
		access = append(access, "reads "+path)
	}
	if len(capabilities) > 0 {
		slices.Sort(capabilities)
		access = append(access, "has the capabilities "+strings.Join(slices.Compact(capabilities), ", "))
	}
	return access
}

// hostPaths returns those of the node that some containers mount.
func hostPaths(volumes []corev1.Volume, containers []corev1.Container) (written, read []string) {
	var mounts []corev1.VolumeMount
	for _, c := range containers {
		mounts = append(mounts, c.VolumeMounts...)
	}
	for _, volume := range volumes {
		isMount := func(m corev1.VolumeMount) bool { return m.Name == volume.Name }
		isWritable := func(m corev1.VolumeMount) bool { return isMount(m) && !m.ReadOnly }
		switch {
		case volume.HostPath == nil:
		case slices.ContainsFunc(mounts, isWritable):
			written = append(written, volume.HostPath.Path)
		case slices.ContainsFunc(mounts, isMount):
			read = append(read, volume.HostPath.Path)
		}
	}
	return written, read
}
