package bundle

import (
	"encoding/json"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// AnnotationUndoCommand goes on a DaemonSet that sets nodes up. It holds the command that undoes that, as a JSON list.
const AnnotationUndoCommand = "chandler.dev/undo-command"

// setupImageName is what the images of such a DaemonSet are called among a bundle's related images.
const setupImageName = "node-setup"

// NodeSetup returns the DaemonSet with which a package of runtime classes sets its nodes up, if it has one.
// An operator or a chart never has, since its DaemonSets may be for anything.
func NodeSetup(b *catalog.Bundle) (catalog.Manifest, bool) {
	counts := map[string]int{}
	var found catalog.Manifest
	for _, m := range b.Manifests {
		counts[m.Kind]++
		if m.Kind == kindDaemonSet {
			found = m
		}
	}
	isRuntimePackage := counts[KindRuntimeClass] > 0 && counts[kindCSV] == 0 && b.Chart() == nil
	return found, isRuntimePackage && counts[kindDaemonSet] == 1
}

// SetsUpNodes reports whether a bundle has a [NodeSetup]. It needs no manifests.
func SetsUpNodes(b *catalog.Bundle) bool {
	return slices.ContainsFunc(b.RelatedImages, func(r catalog.RelatedImage) bool { return r.Name == setupImageName })
}

// UndoCommand returns the command in a DaemonSet's annotations, or nil if they have none.
func UndoCommand(annotations map[string]string) ([]string, error) {
	text, ok := annotations[AnnotationUndoCommand]
	if !ok {
		return nil, nil
	}
	var command []string
	if err := json.Unmarshal([]byte(text), &command); err != nil || len(command) == 0 {
		return nil, errors.New(`write a JSON list in quotes, as in '["/install", "undo"]'`)
	}
	return command, nil
}

// SignalsDone reports whether a pod becomes ready only once its work is done, and not as soon as it starts.
func SignalsDone(pod *corev1.PodSpec) bool {
	hasProbe := func(c corev1.Container) bool { return c.ReadinessProbe != nil || c.StartupProbe != nil }
	return len(pod.InitContainers) > 0 || slices.ContainsFunc(pod.Containers, hasProbe)
}

// setupFacts is what a DaemonSet says. It counts only if that turns out to be its bundle's [NodeSetup].
type setupFacts struct {
	images   []string
	class    string
	findings catalog.Findings
}

func (f *parsedFile) readDaemonSet(d *yamldoc.Document, o *object) []byte {
	_, data := decode[anyObject](f, d, yamldoc.IgnoreUnknown)

	checked := &parsedFile{}
	set, repaired := decode[appsv1.DaemonSet](checked, d, catalog.Warning)
	if !checked.hasErrors() {
		data = repaired
		checked.checkSetup(d, &set)
	}

	o.setup = &setupFacts{findings: checked.findings}
	pod := set.Spec.Template.Spec
	o.setup.class = ptr.Deref(pod.RuntimeClassName, "")
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		if !slices.Contains(o.setup.images, container.Image) {
			o.setup.images = append(o.setup.images, container.Image)
		}
	}
	return data
}

// useNodeSetup is for a bundle that has no ClusterServiceVersion.
func (b *builder) useNodeSetup() {
	inline := b.bundle.Inline
	daemonSets := slices.DeleteFunc(slices.Clone(b.objects), func(o object) bool { return o.setup == nil })
	if _, ok := NodeSetup(inline); !ok {
		if len(daemonSets) > 1 && len(inline.ProvidedRuntimeClasses()) > 0 {
			b.add(catalog.Warning, daemonSets[1].at, "with a second DaemonSet, neither is rolled out node by node",
				"make one DaemonSet of the two")
		}
		return
	}

	setup := daemonSets[0]
	for _, finding := range setup.setup.findings {
		finding.File = setup.at.File
		b.findings = append(b.findings, finding)
	}
	for _, class := range inline.ProvidedRuntimeClasses() {
		if class.Name == setup.setup.class {
			b.add(catalog.Error, setup.at, "the DaemonSet runs under the class that it has to set up first",
				"delete its runtimeClassName")
		}
	}
	for _, image := range setup.setup.images {
		inline.RelatedImages = append(inline.RelatedImages, catalog.RelatedImage{Name: setupImageName, Image: image})
	}
}
