package plan

import (
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Installs of one package share the objects that belong to no namespace. One of them holds each such object: it has
// its labels on it, and writes it. A higher version takes over, and a holder that leaves passes the object on.

// Sharers returns the other installs that keep one of an owner's objects, the highest version first.
// It is not for CRDs, which stay whoever leaves.
func (p Planner) Sharers(owner install.Owner, ref kube.Ref) []install.Owner {
	if ref.Namespace != "" || ref.Kind == kube.CRD {
		return nil
	}
	var revisions []*revision.Revision
	for _, other := range p.Store.OtherClaimants(ref, owner) {
		if r := p.Store.Latest(other); r.Keeps(ref) && revision.MayShare(ref, owner, other) {
			revisions = append(revisions, r)
		}
	}
	slices.SortStableFunc(revisions, func(a, b *revision.Revision) int {
		return b.Light().Version.Compare(a.Light().Version)
	})

	var sharers []install.Owner
	for _, r := range revisions {
		sharers = append(sharers, r.Owner)
	}
	return sharers
}

// removal returns the step for an object that its holder no longer needs.
func (p Planner) removal(holder install.Owner, ref kube.Ref) Step {
	sharers := p.Sharers(holder, ref)
	holdsData := slices.Contains([]string{"Namespace", "PersistentVolume", "PersistentVolumeClaim"}, ref.Kind)
	if len(sharers) == 0 && holdsData {
		return Step{Action: Delete, Ref: ref, Cautions: []string{"all that it holds goes with it"}}
	}
	if len(sharers) == 0 {
		return Step{Action: Delete, Ref: ref}
	}
	return Step{Action: Update, Ref: ref, Details: []string{"passes to " + sharers[0].String()}}
}

// LeavesAlone says why a revision leaves one of its objects as it is live, if it does.
func (p Planner) LeavesAlone(r *revision.Revision, live *unstructured.Unstructured) string {
	ref := kube.RefOf(live)
	if ref.Kind == kube.CRD {
		return p.leavesCRD(r, live)
	}
	holder := install.LabelledOwner(live)
	if holder == r.Owner || !revision.MayShare(ref, r.Owner, holder) {
		return ""
	}
	holders := p.Store.Latest(holder)
	if holders.Keeps(ref) && holders.Light().Version.GE(r.Light().Version) {
		return "shared with " + holder.String()
	}
	return ""
}

func (p Planner) leavesCRD(r *revision.Revision, live *unstructured.Unstructured) string {
	ref := kube.RefOf(live)
	sourcePackage, sourceVersion := sourceOf(live)
	if sourcePackage != r.Owner.Package {
		for _, other := range p.Store.OtherClaimants(ref, r.Owner) {
			if other.Package == sourcePackage {
				return "shared with " + other.String()
			}
		}
		return ""
	}

	version, err := semver.Parse(sourceVersion)
	if err != nil || version.LT(r.Light().Version) {
		return ""
	}
	if version.GT(r.Light().Version) {
		return "kept at " + sourceVersion + ", since CRDs are never downgraded"
	}
	// A CRD can have only one conversion webhook, so the first install's stays.
	if converter := converterOf(live); converter != r.Owner && p.Store.Latest(converter).Keeps(ref) {
		return "converted by " + converter.String()
	}
	// So do its patches, or two installs would keep undoing each other's.
	patcher := install.Owner{Namespace: live.GetAnnotations()[kube.PatchedInAnnotation], Package: sourcePackage}
	if patcher != r.Owner && p.Store.Latest(patcher).Keeps(ref) {
		return "patched by " + patcher.String()
	}
	return ""
}

// sourceOf returns the package and the version that a live CRD came from.
func sourceOf(live *unstructured.Unstructured) (packageName, version string) {
	packageName, version, _ = strings.Cut(live.GetAnnotations()[kube.CRDSourceAnnotation], " ")
	return packageName, version
}

// converterOf returns the install whose conversion webhook Chandler has set up for a live CRD. It is zero if none.
func converterOf(live *unstructured.Unstructured) install.Owner {
	namespace, _, _ := unstructured.NestedString(live.Object,
		"spec", "conversion", "webhook", "clientConfig", "service", "namespace")
	if namespace == "" || live.GetAnnotations()[kube.InjectCAAnnotation] == "" {
		return install.Owner{}
	}
	packageName, _ := sourceOf(live)
	return install.Owner{Namespace: namespace, Package: packageName}
}
