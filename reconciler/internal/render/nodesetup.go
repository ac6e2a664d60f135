package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/spelling"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
)

// stageNodeSetup leaves it to the controller when a runtime package's DaemonSet reaches each node, and keeps the
// package's classes to the nodes that are done. It comes after the patches, so that none can undo it.
func stageNodeSetup(set *objectset.Set) {
	i := slices.IndexFunc(set.Objects(), func(o *unstructured.Unstructured) bool {
		return o.GetKind() == kube.DaemonSet && set.SetsUpNodes(o.GetName())
	})
	if i < 0 {
		return
	}
	ref := kube.RefOf(set.Objects()[i])
	daemonSet := kube.As[appsv1.DaemonSet](set.Objects()[i])
	if _, err := bundle.UndoCommand(daemonSet.Annotations); err != nil {
		set.Fail(fmt.Errorf("%s: %s is unreadable; %w", ref, bundle.AnnotationUndoCommand, err))
		return
	}
	name := daemonSet.Spec.Template.Spec.RuntimeClassName
	if name != nil && set.Find(kube.RuntimeClass, "", *name) != nil {
		set.Fail(fmt.Errorf("%s would run under the class %s, which it has to set up first; unset that", ref, *name))
		return
	}
	set.SetNodeSetup(ref)
	if set.Unattended {
		return
	}

	gate(set, daemonSet)
	set.Add(daemonSet)
	for _, o := range set.Objects() {
		if o.GetKind() != kube.RuntimeClass {
			continue
		}
		if set.Settings.Probe.Covers(o.GetName()) {
			set.Add(standIn(kube.As[nodev1.RuntimeClass](o)))
		}
		set.Add(steered(kube.As[nodev1.RuntimeClass](o), set.Owner.ReadyLabel()))
	}
}

// standIn returns a copy of a class for its probes. The class itself keeps pods off a node until those have passed.
func standIn(class *nodev1.RuntimeClass) *nodev1.RuntimeClass {
	class.Annotations = map[string]string{kube.StandsInAnnotation: class.Name}
	class.Name = kube.Name(class.Name + "-probe")
	return class
}

// checkProbeNames fails for a name that the package does not have, since that would prove nothing.
func checkProbeNames(set *objectset.Set) {
	if set.Settings.Probe == nil {
		return
	}
	var known []string
	for _, scheduler := range set.Bundle.ProvidedSchedulers() {
		known = append(known, scheduler.Name)
	}
	for _, o := range set.Objects() {
		if o.GetKind() == kube.RuntimeClass {
			known = append(known, o.GetName())
		}
	}
	for _, name := range set.Settings.Probe.Names {
		if len(known) > 0 && !slices.Contains(known, name) {
			const format = "spec.probe.names has %q, and the package has only %s%s"
			set.Fail(fmt.Errorf(format, name, strings.Join(known, ", "), spelling.Hint(name, known)))
		}
	}
}

// gate has a DaemonSet run only on the nodes that are labelled for it, and replace only the pods that are deleted.
func gate(set *objectset.Set, daemonSet *appsv1.DaemonSet) {
	daemonSet.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType

	template := &daemonSet.Spec.Template
	// The value differs for a DaemonSet of another name, so that one too takes over node by node.
	admitted := map[string]string{set.Owner.SetupLabel(): kube.Name(daemonSet.Name)}
	task := map[string]string{kube.TaskLabel: string(kube.SetupTask)}
	hash := map[string]string{kube.TaskHashAnnotation: setupHash(set, template)}

	template.Spec.NodeSelector = objectset.Merge(template.Spec.NodeSelector, admitted)
	template.Labels = objectset.Merge(template.Labels, set.Owner.Labels(), task)
	template.Annotations = objectset.Merge(template.Annotations, hash)
}

// setupHash covers what a set-up does on a node, and not which nodes it goes to. So adding some repeats it on none.
func setupHash(set *objectset.Set, template *corev1.PodTemplateSpec) string {
	work := template.DeepCopy()
	work.Spec.NodeSelector = nil
	work.Spec.Affinity = nil
	work.Spec.Tolerations = nil

	// An installer is often a script in a ConfigMap.
	files := map[string]string{}
	for _, o := range set.Objects() {
		if o.GetKind() == "ConfigMap" {
			configMap := kube.As[corev1.ConfigMap](o)
			files[o.GetName()] = kube.Hash(configMap.Data) + kube.Hash(configMap.BinaryData)
		}
	}
	return kube.Hash(kube.Hash(work) + kube.Hash(files))[:16]
}

func steered(class *nodev1.RuntimeClass, label string) *nodev1.RuntimeClass {
	class.Scheduling = cmp.Or(class.Scheduling, &nodev1.Scheduling{})
	class.Scheduling.NodeSelector = objectset.Merge(class.Scheduling.NodeSelector, map[string]string{label: "true"})
	return class
}
