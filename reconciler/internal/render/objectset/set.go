// Package objectset holds what every format renders from, and the set that it renders into.
package objectset

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Input is one thing to render.
type Input struct {
	Owner    install.Owner
	Bundle   *catalog.Bundle
	Settings install.Settings
	// Plain leaves out of pod templates what OLM adds to them: its annotations, and the proxy and condition variables.
	Plain bool
	// Templates stand in for the pod templates of the Deployments that they name.
	Templates map[string]corev1.PodTemplateSpec
	// Partial is set if the bundle may lack some of its manifests.
	Partial bool
	// PatchedBefore is the last rendering's [Rendered.Patched].
	PatchedBefore []string
	// FormerCA is trusted beside the service CA.
	FormerCA string
	// AsFirstRelease keeps pod templates as that release had them, for its revisions, which stored no objects.
	AsFirstRelease bool
	// Unattended is set if no controller will take a set-up from node to node.
	Unattended bool
}

// SetsUpNodes reports whether a DaemonSet is the one with which the bundle does that.
func (in Input) SetsUpNodes(daemonSet string) bool {
	setup, ok := bundle.NodeSetup(in.Bundle)
	return ok && setup.Name == daemonSet && !in.AsFirstRelease
}

// A Cluster is what rendering must know of where it will be applied.
type Cluster struct {
	// Scope reports whether a kind is served, and whether it is namespaced.
	Scope func(schema.GroupVersionKind) (served, namespaced bool, err error)
	// Allowed lists the kinds that a bundle may hold.
	Allowed []schema.GroupKind
}

// Rendered is a bundle's objects.
type Rendered struct {
	Objects []*unstructured.Unstructured
	// Notes say what was dropped, changed or skipped on the way.
	Notes []string
	// Skipped lists the optional kinds that the cluster does not serve.
	Skipped []schema.GroupVersionKind
	// Patched lists the bundle's own containers that patches name, each as "workload/container".
	Patched []string
	Ignored []install.Ignored
	Chart   Chart
	// NodeSetup is the DaemonSet that sets nodes up, if there is one.
	NodeSetup *kube.Ref
}

// Chart is what only a Helm chart is rendered to.
type Chart struct {
	Notes     string
	Generated kube.Generated
	// Hooks are in the order in which they run, and HookObjects has one object for each.
	Hooks       []install.Hook
	HookObjects []*unstructured.Unstructured
}

// A Set gathers the objects of one rendering. It also gathers faults, so that one run reports them all.
type Set struct {
	Input
	Cluster Cluster

	rendered Rendered
	faults   []error
}

// New returns an empty set.
func New(input Input, cluster Cluster) *Set { return &Set{Input: input, Cluster: cluster} }

// Result returns what has been added, and all the faults as one error.
func (s *Set) Result() (Rendered, error) { return s.rendered, errors.Join(s.faults...) }

// Notef tells the user of something that was dropped or changed.
func (s *Set) Notef(format string, args ...any) {
	s.rendered.Notes = append(s.rendered.Notes, fmt.Sprintf(format, args...))
}

// Fail records a fault that keeps the bundle from being installed.
func (s *Set) Fail(err error) { s.faults = append(s.faults, err) }

// Skip records that an object is left out because the cluster lacks its kind.
func (s *Set) Skip(gvk schema.GroupVersionKind, name string) {
	s.rendered.Notes = append(s.rendered.Notes, SkipNote(gvk, name))
	s.rendered.Skipped = append(s.rendered.Skipped, gvk)
}

// SkipNote tells the user of an object that is left out because the cluster lacks its kind.
func SkipNote(gvk schema.GroupVersionKind, name string) string {
	return fmt.Sprintf("%s %s is skipped, because the cluster does not serve %s", gvk.Kind, name, gvk.GroupVersion())
}

// Skipped returns the kinds that have been left out.
func (s *Set) Skipped() []schema.GroupVersionKind { return s.rendered.Skipped }

// NotePatched adds a container to [Rendered.Patched].
func (s *Set) NotePatched(container string) {
	if !slices.Contains(s.rendered.Patched, container) {
		s.rendered.Patched = append(s.rendered.Patched, container)
	}
}

// Ignore adds a field to [Rendered.Ignored].
func (s *Set) Ignore(ref kube.Ref, field kube.Pointer) {
	i := slices.IndexFunc(s.rendered.Ignored, func(ignored install.Ignored) bool { return ignored.Ref == ref })
	if i < 0 {
		s.rendered.Ignored = append(s.rendered.Ignored, install.Ignored{Ref: ref, Paths: []kube.Pointer{field}})
		return
	}
	s.rendered.Ignored[i].Paths = append(s.rendered.Ignored[i].Paths, field)
}

// SetChart sets [Rendered.Chart].
func (s *Set) SetChart(chart Chart) { s.rendered.Chart = chart }

// SetNodeSetup sets [Rendered.NodeSetup].
func (s *Set) SetNodeSetup(ref kube.Ref) { s.rendered.NodeSetup = &ref }

// AddHook adds one to [Rendered.Chart].
func (s *Set) AddHook(o *unstructured.Unstructured, hook install.Hook) {
	s.rendered.Chart.Hooks = append(s.rendered.Chart.Hooks, hook)
	s.rendered.Chart.HookObjects = append(s.rendered.Chart.HookObjects, o)
}

// Objects returns those that have been added.
func (s *Set) Objects() []*unstructured.Unstructured { return s.rendered.Objects }

// Remove takes out one of [Set.Objects].
func (s *Set) Remove(o *unstructured.Unstructured) {
	s.rendered.Objects = slices.DeleteFunc(s.rendered.Objects, func(other *unstructured.Unstructured) bool {
		return other == o
	})
}

// HasFailed reports whether any fault has been recorded.
func (s *Set) HasFailed() bool { return len(s.faults) > 0 }

// Find returns an object that has been added, or nil.
func (s *Set) Find(kind, namespace, name string) *unstructured.Unstructured {
	i := s.index(kind, namespace, name)
	if i < 0 {
		return nil
	}
	return s.rendered.Objects[i]
}

func (s *Set) index(kind, namespace, name string) int {
	return slices.IndexFunc(s.rendered.Objects, func(o *unstructured.Unstructured) bool {
		return o.GetKind() == kind && o.GetName() == name && o.GetNamespace() == namespace
	})
}

// Put adds an object, in place of any other of its kind and name.
func (s *Set) Put(o *unstructured.Unstructured) {
	i := s.index(o.GetKind(), o.GetNamespace(), o.GetName())
	if i < 0 {
		s.rendered.Objects = append(s.rendered.Objects, o)
		return
	}
	s.rendered.Objects[i] = o
}

// Append adds an object, even if another has its kind and name.
func (s *Set) Append(o *unstructured.Unstructured) {
	s.rendered.Objects = append(s.rendered.Objects, o)
}

// Replace puts an object in the place of one of [Set.Objects].
func (s *Set) Replace(old, o *unstructured.Unstructured) {
	s.rendered.Objects[slices.Index(s.rendered.Objects, old)] = o
}

// Add is [Set.Put] for a copy of a typed object. A type that is not Kubernetes's own must have its kind set.
func (s *Set) Add(typed runtime.Object) {
	o, err := kube.Unstructured(typed)
	if err != nil {
		s.Fail(err)
		return
	}
	s.Put(o)
}

// Meta returns the metadata of an object in the owner's namespace.
func (s *Set) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Owner.Namespace, Name: name}
}

// GeneratedName names an object that Chandler makes up. The name is the same in
// every version of the package, so that an upgrade changes the object in place.
func (s *Set) GeneratedName(purpose string) string {
	return kube.Name(s.Owner.Package+"-"+purpose, s.Owner.Namespace, s.Owner.Package)
}

// Merge returns the entries of all the maps, or nil if there are none. The later map wins.
func Merge(all ...map[string]string) map[string]string {
	merged := map[string]string{}
	for _, m := range all {
		maps.Copy(merged, m)
	}
	if len(merged) == 0 {
		return nil
	}
	return merged
}
