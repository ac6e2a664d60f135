package bundle

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// checkSetup finds what would keep a DaemonSet from setting nodes up, or from being undone.
func (f *parsedFile) checkSetup(d *yamldoc.Document, set *appsv1.DaemonSet) {
	f.checkAPIVersion(d, appsv1.SchemeGroupVersion.String())
	f.field(d, "metadata", "name").check(set.Name, validation.IsDNS1123Subdomain)
	f.checkUndo(d, set)

	spec := f.field(d, "spec")
	selector, err := metav1.LabelSelectorAsSelector(set.Spec.Selector)
	if err != nil || selector.Empty() || !selector.Matches(labels.Set(set.Spec.Template.Labels)) {
		spec.child("selector").fail("does not select the template", "give both the same labels")
	}
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil && update.MaxUnavailable != nil {
		if _, err := intstr.GetScaledValueFromIntOrPercent(update.MaxUnavailable, 1, true); err != nil {
			limit := spec.child("updateStrategy", "rollingUpdate", "maxUnavailable")
			limit.reject(update.MaxUnavailable.String(), "give a number of nodes, or a percentage")
		}
	}
	f.checkSetupPod(spec.child("template", "spec"), &set.Spec.Template.Spec)
}

// checkUndo also finds an annotation that is misspelt or misplaced, since nothing would then be undone.
func (f *parsedFile) checkUndo(d *yamldoc.Document, set *appsv1.DaemonSet) {
	annotations := f.field(d, "metadata", "annotations")
	if _, err := UndoCommand(set.Annotations); err != nil {
		annotations.child(AnnotationUndoCommand).reject(set.Annotations[AnnotationUndoCommand], err.Error())
	}
	for _, key := range slices.Sorted(maps.Keys(set.Annotations)) {
		if _, isNear := spelling.Nearest(key, []string{AnnotationUndoCommand}); isNear && key != AnnotationUndoCommand {
			f.add(catalog.Warning, annotations.child(key).position(), fmt.Sprintf("%q has no effect", key),
				fmt.Sprintf("did you mean %q?", AnnotationUndoCommand))
		}
	}
	if metav1.HasAnnotation(set.Spec.Template.ObjectMeta, AnnotationUndoCommand) {
		misplaced := f.field(d, "spec", "template", "metadata", "annotations", AnnotationUndoCommand)
		misplaced.fail("has no effect there", "move it to the DaemonSet's own annotations")
	}
}

func (f *parsedFile) checkSetupPod(at field, pod *corev1.PodSpec) {
	checkOneOf(at.child("restartPolicy"), pod.RestartPolicy, corev1.RestartPolicyAlways)
	containers := at.child("containers")
	if len(pod.Containers) == 0 {
		containers.fail("is empty", "add the container that sets a node up")
		return
	}
	for i, container := range pod.Containers {
		if container.Image == "" {
			containers.item(i).fail("has no image", "name one")
		}
		for j, mount := range container.VolumeMounts {
			if !slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }) {
				containers.item(i).child("volumeMounts").item(j).fail("names no volume", "add the volume "+mount.Name)
			}
		}
	}
	if !SignalsDone(pod) {
		f.add(catalog.Warning, containers.position(),
			"the pod is ready as soon as it starts, so an upgrade cannot tell when a node is done",
			"add a startupProbe that passes once the node is set up")
	}
}
