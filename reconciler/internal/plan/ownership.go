package plan

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Anchored returns an object with a reference to its revision's anchor, where Kubernetes allows one.
func Anchored(o *unstructured.Unstructured, r *revision.Revision, anchorUID types.UID) *unstructured.Unstructured {
	anchor, ok := r.Anchor()
	if !ok || o.GetNamespace() != anchor.Namespace || kube.RefOf(o) == anchor {
		return o
	}
	anchored := o.DeepCopy()
	anchored.SetOwnerReferences([]metav1.OwnerReference{
		{APIVersion: anchor.APIVersion, Kind: anchor.Kind, Name: anchor.Name, UID: anchorUID},
	})
	return anchored
}

// claim decides on what terms the owner may write an object, or says why it may not. live is nil if there is none.
func (c comparison) claim(ref kube.Ref, live *unstructured.Unstructured) (action Action, obstacle string) {
	owner := c.Next.Owner
	others := c.Store.OtherClaimants(ref, owner)
	for _, other := range others {
		if !revision.MayShare(ref, owner, other) && c.owns(other, ref, live) {
			return Update, revision.Conflict(ref, other)
		}
	}
	if live == nil {
		return Create, ""
	}

	labelled := install.LabelledOwner(live)
	isSharedCRD := ref.Kind == kube.CRD && (len(others) > 0 || live.GetLabels()[kube.ManagedLabel] != "")
	wasHook := live.GetLabels()[kube.ChartLabel] != "" && live.GetAnnotations()[kube.HookAnnotation] != ""
	isReclaimed := labelled == owner && (c.Reclaim || IsKept(live) || wasHook)
	isOwn := c.Previous.Keeps(ref) || c.Previous.Claims(ref) && c.MayRemove(owner, live)
	isShared := isSharedCRD || slices.Contains(c.Sharers(owner, ref), labelled)
	if isOwn || isShared || isReclaimed {
		return Update, ""
	}
	if detachedAt := live.GetAnnotations()[kube.DetachedAnnotation]; detachedAt != "" && labelled == owner {
		if detachedAt == c.Next.Bundle.Name {
			return Update, ""
		}
		if !c.Adopt {
			const format = "%s was left running as %s; so that no upgrade is skipped, " +
				"subscribe to it with that startingCSV"
			return Update, fmt.Sprintf(format, owner, detachedAt)
		}
	}
	// A takeover lacks the bundle's plain objects. They are OLM's, or are from a time before OLM had the install back.
	followsTakeover := c.Previous != nil && c.Previous.Inherited
	if followsTakeover && (labelled == owner || c.Predecessor.Made(live, owner.Namespace)) {
		return Adopt, ""
	}
	// The claims of an install whose record is damaged are unknown, so its labels have to do.
	if labelled != owner && c.Store.Record(labelled).Damage() != nil {
		return Update, revision.Conflict(ref, labelled)
	}
	if !c.Adopt {
		return Update, fmt.Sprintf("%s exists, and %s; to take it over, run chandler import %s, or set spec.adopt",
			ref, origin(live), owner.Package)
	}
	return Adopt, c.adoptionObstacle(ref, live)
}

// owns reports whether an object that an install claims is really its own. Its claim on
// one that it has dropped ends with the pruning, after which anyone may use the name.
func (p Planner) owns(claimant install.Owner, ref kube.Ref, live *unstructured.Unstructured) bool {
	latest := p.Store.Latest(claimant)
	isDropped := latest.Claims(ref) && !latest.Keeps(ref)
	return !isDropped || live != nil && p.MayRemove(claimant, live)
}

// MayRemove reports whether an object that an install has claimed is still the one that it, or its predecessor, made.
func (p Planner) MayRemove(owner install.Owner, live metav1.Object) bool {
	return install.LabelledOwner(live) == owner || p.Predecessor.Made(live, owner.Namespace)
}

func (c comparison) adoptionObstacle(ref kube.Ref, live *unstructured.Unstructured) string {
	namespaces := append([]string{metav1.NamespaceNone, c.Next.Owner.Namespace}, c.Next.Settings.Targets...)
	wasOwn := c.isTakeover() && install.LabelledOwner(live) == c.Next.Owner
	if !slices.Contains(namespaces, ref.Namespace) && !wasOwn && !isOfImportedRelease(c.Next, live) {
		return fmt.Sprintf("%s exists outside the install's namespaces, and cannot be adopted; delete it", ref)
	}
	// OLM's own kinds control nothing once it has been stopped.
	ofOLM := []string{kube.CSV, "ClusterExtension", "ClusterObjectSet"}
	if controller := metav1.GetControllerOf(live); controller != nil && !slices.Contains(ofOLM, controller.Kind) {
		return fmt.Sprintf("%s is controlled by %s %s, and cannot be adopted; remove that first",
			ref, controller.Kind, controller.Name)
	}
	return ""
}

// origin says where an object that is not Chandler's came from.
func origin(live *unstructured.Unstructured) string {
	if release := live.GetAnnotations()[kube.HelmReleaseAnnotation]; release != "" {
		return "belongs to the Helm release " + release
	}
	if live.GetLabels()["olm.managed"] != "" {
		return "belongs to OLM"
	}
	if managers := live.GetManagedFields(); len(managers) > 0 {
		return "was made by " + managers[0].Manager
	}
	return "is not Chandler's"
}
