// Package plain renders a bundle of plain manifests, such as a runtime class or a scheduler.
// Other formats use it for the manifests that they ship as they are.
package plain

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
)

// Format is the format of plain manifests.
type Format struct{}

// Accepts is true of any bundle.
func (Format) Accepts(*catalog.Bundle) bool { return true }

// Render adds each of the bundle's manifests.
func (Format) Render(set *objectset.Set) {
	for _, m := range set.Bundle.Manifests {
		AddManifest(set, m)
	}
}

// AddManifest adds the objects that one manifest stands for, or a fault that names it.
func AddManifest(set *objectset.Set, m catalog.Manifest) {
	if err := addManifest(set, m); err != nil {
		set.Fail(fmt.Errorf("%s %s: %w", m.Kind, m.Name, err))
	}
}

func addManifest(set *objectset.Set, m catalog.Manifest) error {
	data, err := m.JSON()
	if err != nil {
		return err
	}
	if m.Kind == bundle.KindScheduler {
		return addScheduler(set, data)
	}
	if m.Kind == "ServiceAccount" && m.Name == objectset.DefaultAccount {
		set.Notef("ServiceAccount default belongs to its namespace; leaving it as it is")
		return nil
	}

	gvk, err := admittedKind(set, m)
	if err != nil {
		return err
	}
	served, namespaced, err := set.Cluster.Scope(gvk)
	if err != nil {
		return err
	}
	if !served {
		set.Skip(gvk, m.Name)
		return nil
	}

	o, err := Decode(set, gvk, m.Name, data)
	if err != nil {
		return err
	}
	resetMetadata(o, m.Name)
	if namespaced {
		o.SetNamespace(set.Owner.Namespace)
	}

	if set.Find(m.Kind, o.GetNamespace(), m.Name) != nil {
		set.Notef("the bundle holds %s %s twice; using the later", m.Kind, m.Name)
	}
	set.Put(o)
	return nil
}

var errBetaCRD = errors.New("it is written in apiextensions.k8s.io/v1beta1, " +
	"which Kubernetes has not served since 1.22; choose a newer version of the package")

// admittedKind returns the kind to apply a manifest as, or why a bundle may not hold it.
func admittedKind(set *objectset.Set, m catalog.Manifest) (schema.GroupVersionKind, error) {
	written := schema.FromAPIVersionAndKind(m.APIVersion, m.Kind)
	if written.Kind == kube.CRD && written.Version == "v1beta1" {
		return written, errBetaCRD
	}

	gvk := currentVersion(written)
	if gvk != written {
		set.Notef("%s %s has the apiVersion %q; applying it as %s", m.Kind, m.Name, m.APIVersion, gvk.GroupVersion())
	}
	isNodeSetup := gvk == appsv1.SchemeGroupVersion.WithKind(kube.DaemonSet) && set.SetsUpNodes(m.Name)
	if !isNodeSetup && !slices.Contains(set.Cluster.Allowed, gvk.GroupKind()) {
		return gvk, fmt.Errorf("bundles may not hold this kind; to admit it, run the controller with --allow-kind %s",
			gvk.GroupKind())
	}
	return gvk, nil
}

// currentVersion moves a built-in kind from an old or missing version of its API to v1, as OLM does.
func currentVersion(written schema.GroupVersionKind) schema.GroupVersionKind {
	for _, known := range bundle.Kinds() {
		groupFits := written.Group == known.Group || written.Group == ""
		if written.Kind != known.Kind || !groupFits {
			continue
		}
		current := known.WithVersion("v1")
		if kube.Scheme().Recognizes(current) {
			return current
		}
	}
	return written
}

// resetMetadata keeps the name, labels and annotations. The rest, and the status, mean nothing in another cluster.
func resetMetadata(o *unstructured.Unstructured, name string) {
	labels := o.GetLabels()
	annotations := o.GetAnnotations()
	delete(o.Object, "metadata")
	delete(o.Object, "status")

	o.SetName(name)
	o.SetLabels(labels)
	o.SetAnnotations(annotations)
}
