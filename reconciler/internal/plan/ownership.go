package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// OwnedBy returns an object with a reference to its revision's ClusterServiceVersion, where Kubernetes allows one.
func OwnedBy(o *unstructured.Unstructured, r *revision.Revision, csv types.UID) *unstructured.Unstructured {
	if csv == "" || o.GetNamespace() != r.Owner.Namespace || o.GetKind() == kube.CSV {
		return o
	}
	owned := o.DeepCopy()
	owned.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: kube.CSV, Name: r.OfKind(kube.CSV)[0].Name, UID: csv}})
	return owned
}

// claim decides on what terms the owner may write an object, or says why it may not.
func (m *making) claim(ref kube.Ref, live *unstructured.Unstructured) (action Action, obstacle string) {
	other := m.Store.Claimant(ref, m.next.Owner)
	switch {
	case other != nil && ref.Kind != kube.CRD:
		return Update, fmt.Sprintf("%s belongs to the package %s in %s; uninstall that first", ref, other.Owner.Package, other.Owner.Namespace)
	case live == nil:
		return Create, ""
	case m.previous.Claims(ref), ref.Kind == kube.CRD && (other != nil || live.GetLabels()[kube.ManagedLabel] != ""):
		return Update, ""
	case m.previous != nil && m.previous.Inherited && LeftByOLM(live, m.next.Owner.Namespace):
		return Adopt, ""
	case !m.adopt:
		return Update, fmt.Sprintf("%s exists, and %s; to take it over, run chandler import %s, or set spec.adopt", ref, madeBy(live), m.next.Owner.Package)
	case ref.Namespace != "" && ref.Namespace != m.next.Owner.Namespace && !slices.Contains(m.next.Settings.Targets, ref.Namespace):
		return Adopt, fmt.Sprintf("%s exists outside the install's namespaces, and cannot be adopted; delete it", ref)
	}
	if controller := metav1.GetControllerOf(live); controller != nil && controller.Kind != kube.CSV {
		return Adopt, fmt.Sprintf("%s is controlled by %s %s, and cannot be adopted; remove that first", ref, controller.Kind, controller.Name)
	}
	return Adopt, ""
}

func madeBy(live *unstructured.Unstructured) string {
	switch release := live.GetAnnotations()["meta.helm.sh/release-name"]; {
	case release != "":
		return "belongs to the Helm release " + release
	case live.GetLabels()[olmManagedLabel] != "":
		return "belongs to OLM"
	case len(live.GetManagedFields()) > 0:
		return "was made by " + live.GetManagedFields()[0].Manager
	default:
		return "is not Chandler's"
	}
}

// KeepsCRD says why a revision leaves a live CRD as it is, if it does.
func (p Planner) KeepsCRD(r *revision.Revision, live *unstructured.Unstructured) string {
	if live == nil || live.GetKind() != kube.CRD {
		return ""
	}
	source, versionText, _ := strings.Cut(live.GetAnnotations()[kube.CRDSourceAnnotation], " ")
	version, err := semver.Parse(versionText)
	if err == nil && source == r.Owner.Package && version.GT(semver.MustParse(r.Bundle.Version)) {
		return "kept at " + versionText + ", since CRDs are never downgraded"
	}
	for _, other := range p.Store.Installed() {
		if other.Owner.Package == source && source != r.Owner.Package && other.Claims(kube.RefOf(live)) {
			return "shared with " + other.Owner.String()
		}
	}
	return ""
}

// keepAdoptedPods keeps the pod template of each Deployment that is about to be
// adopted and already has all that the bundle asks for, so that its pods go on running.
func (m *making) keepAdoptedPods(ctx context.Context, b *catalog.Bundle) error {
	if !m.adopt {
		return nil
	}
	plain := input(m.next, b)
	plain.Plain = true
	// Rendering in earnest reports any fault.
	rendered, _ := render.Render(plain, m.Cluster)
	for _, o := range rendered.Objects {
		ref := kube.RefOf(o)
		if ref.Kind != kube.Deployment || m.previous.Claims(ref) {
			continue
		}
		live, err := m.get(ctx, ref)
		if err != nil || live == nil {
			if err != nil {
				return err
			}
			continue
		}
		result, err := kube.Apply(ctx, m.actor, o, FieldManager(m.next, ref), client.DryRunAll)
		running := kube.As[appsv1.Deployment](live).Spec.Template
		if err == nil && equality.Semantic.DeepEqual(running, kube.As[appsv1.Deployment](result).Spec.Template) && watchesTargets(running, m.next.Settings.Targets) {
			// A pod that serves OLM's certificate has to start again with the service CA's.
			if running.Annotations[olmCAAnnotation] != "" {
				running.Annotations[olmCAAnnotation] = "replaced"
			}
			m.next.Templates = maps.Collect(maps.All(m.next.Templates))
			m.next.Templates[ref.Name] = running
		}
	}
	return nil
}

// watchesTargets reports whether a pod that reads its namespaces from OLM's annotation has the right ones.
func watchesTargets(pod corev1.PodTemplateSpec, targets []string) bool {
	return pod.Annotations[render.TargetsAnnotation] == strings.Join(targets, ",") || !strings.Contains(pod.Spec.String(), render.TargetsAnnotation)
}
