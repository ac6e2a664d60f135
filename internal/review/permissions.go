package review

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/chandler-dev/chandler/internal/format/bundle"
)

func comparePermissions(before, after Contents) []Impact {
	found := impacts{topic: Permissions}
	old := holdingsOf(before)
	current := holdingsOf(after)
	oldTotal := old.of(old.holders()...)
	total := current.of(current.holders()...)

	gains := total.beyond(oldTotal)
	for _, text := range gains {
		found.cautionf("gains, %s", text)
	}
	found.compareHolders(old, current, gains)
	for _, name := range sets.List(after.HostAccess().Difference(before.HostAccess())) {
		found.cautionf("gains, on its nodes: %s", name)
	}
	for _, text := range oldTotal.beyond(total) {
		found.notef("loses, %s", text)
	}
	return found.list
}

// compareHolders finds access that reaches somebody new. gains have been reported for the package as a whole.
func (i *impacts) compareHolders(old, current holdings, gains []string) {
	departed := slices.DeleteFunc(old.holders(), func(who holder) bool {
		_, stays := current[who]
		return stays || !who.isOwn
	})
	for _, who := range current.holders() {
		had, existed := old[who]
		if !existed && who.isOwn {
			// An account may only have been renamed.
			had = old.of(departed...)
		}
		// All is news in a first version, and it is enough to say that once.
		if who == (holder{}) || who.isOwn && len(old) == 0 {
			continue
		}
		for _, text := range current[who].beyond(had) {
			if !who.isOwn || !slices.Contains(gains, text) {
				i.cautionf("%s gains, %s", who.name, text)
			}
		}
	}
}

// HostAccess names what the bundle's pods take of their nodes.
func (c Contents) HostAccess() sets.Set[string] {
	taken := sets.New[string]()
	for _, pod := range c.pods() {
		shared := map[string]bool{"hostIPC": pod.HostIPC, "hostNetwork": pod.HostNetwork, "hostPID": pod.HostPID}
		for name, isTaken := range shared {
			if isTaken {
				taken.Insert(name)
			}
		}
		for _, volume := range pod.Volumes {
			if volume.HostPath != nil {
				taken.Insert("the path " + volume.HostPath.Path)
			}
		}
		for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
			context := ptr.Deref(container.SecurityContext, corev1.SecurityContext{})
			if ptr.Deref(context.Privileged, false) {
				taken.Insert("a privileged container")
			}
			for _, capability := range ptr.Deref(context.Capabilities, corev1.Capabilities{}).Add {
				// Even the restricted pod standard allows this one.
				if capability != "NET_BIND_SERVICE" {
					taken.Insert("the capability " + string(capability))
				}
			}
		}
	}
	return taken
}

func (c Contents) pods() []corev1.PodSpec {
	type workload struct {
		Spec struct{ Template corev1.PodTemplateSpec }
	}
	var pods []corev1.PodSpec
	for _, kind := range bundle.WorkloadKinds {
		for _, w := range decodeAll[workload](c.bundle, kind) {
			pods = append(pods, w.Spec.Template.Spec)
		}
	}
	if c.csv != nil {
		for _, deployment := range c.csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
			pods = append(pods, deployment.Spec.Template.Spec)
		}
	}
	return pods
}
