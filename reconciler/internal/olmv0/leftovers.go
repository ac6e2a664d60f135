package olmv0

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// How OLM marks what it has made. Chandler sets the owner labels too, so they alone prove nothing.
const (
	managedLabel        = "olm.managed"
	ownerLabel          = kube.OLMOwnerLabel
	ownerNamespaceLabel = kube.OLMOwnerNamespaceLabel
	copiedFromLabel     = "olm.copiedFrom"
)

// OLM knows what OLM has made for each operator. It is the [plan.Predecessor].
type OLM struct{ Cluster client.Reader }

// Made reports whether OLM made an object for an operator in a namespace, and nobody has taken it since.
func (OLM) Made(o metav1.Object, namespace string) bool {
	labels := o.GetLabels()
	if labels[copiedFromLabel] == namespace {
		// A copy of a ClusterServiceVersion has the labels of its original, Chandler's among them.
		return true
	}
	if labels[kube.ManagedLabel] != "" {
		return false
	}
	isCertificate := o.GetNamespace() == namespace && o.GetAnnotations()[kube.OLMCAAnnotation] != ""
	isFromBundle := labels[managedLabel] != "" && labels[ownerNamespaceLabel] == ""
	return labels[ownerNamespaceLabel] == namespace || isCertificate || isFromBundle
}

// A search finds the objects of one kind that OLM made for one bundle.
type search struct {
	kind    schema.GroupVersionKind
	where   client.ListOption
	belongs func(metav1.Object) bool
}

// ownedBy searches by OLM's owner labels.
func ownedBy(r *revision.Revision, kind schema.GroupVersionKind) search {
	return search{
		kind:    kind,
		where:   client.MatchingLabels{ownerNamespaceLabel: r.Owner.Namespace},
		belongs: func(o metav1.Object) bool { return o.GetLabels()[ownerLabel] == r.Bundle.Name },
	}
}

// Displaced lists OLM's webhooks, certificates and copies of the ClusterServiceVersion,
// in whose place Chandler has its own.
func (p OLM) Displaced(ctx context.Context, r *revision.Revision) ([]kube.Ref, error) {
	certificates := search{
		kind:  corev1.SchemeGroupVersion.WithKind("Secret"),
		where: client.InNamespace(r.Owner.Namespace),
		belongs: func(o metav1.Object) bool {
			return o.GetAnnotations()[kube.OLMCAAnnotation] != "" && isNamedAsCertificate(o, r)
		},
	}
	copies := search{
		kind:    csvKind,
		where:   client.MatchingLabels{copiedFromLabel: r.Owner.Namespace},
		belongs: func(o metav1.Object) bool { return o.GetName() == r.Bundle.Name },
	}
	return p.find(ctx, r,
		ownedBy(r, admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration")),
		ownedBy(r, admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration")),
		certificates,
		copies,
	)
}

// Leftovers lists OLM's roles and bindings. They stay until the first
// upgrade, because they cannot be told from those of the bundle.
func (p OLM) Leftovers(ctx context.Context, r *revision.Revision) ([]kube.Ref, error) {
	var searches []search
	for _, kind := range []string{"ClusterRoleBinding", "ClusterRole", "RoleBinding", "Role"} {
		searches = append(searches, ownedBy(r, rbacv1.SchemeGroupVersion.WithKind(kind)))
	}
	// The role for reading a certificate has no owner labels, and would go unseen with the ClusterServiceVersion.
	for _, kind := range []string{"RoleBinding", "Role"} {
		searches = append(searches, search{
			kind:  rbacv1.SchemeGroupVersion.WithKind(kind),
			where: client.InNamespace(r.Owner.Namespace),
			belongs: func(o metav1.Object) bool {
				return o.GetLabels()[ownerLabel] == "" && isNamedAsCertificate(o, r)
			},
		})
	}
	return p.find(ctx, r, searches...)
}

// isNamedAsCertificate reports whether an object has OLM's name for the certificate of one of a revision's Services.
func isNamedAsCertificate(o metav1.Object, r *revision.Revision) bool {
	isFor := func(service kube.Ref) bool { return o.GetName() == service.Name+"-cert" }
	return slices.ContainsFunc(r.OfKind("Service"), isFor)
}

func (p OLM) find(ctx context.Context, r *revision.Revision, searches ...search) ([]kube.Ref, error) {
	var found []kube.Ref
	for _, s := range searches {
		list := kube.MetadataList(s.kind)
		if err := p.Cluster.List(ctx, list, s.where); err != nil {
			return nil, err
		}
		for i := range list.Items {
			o := &list.Items[i]
			ref := kube.NewRef(s.kind, o.Namespace, o.Name)
			if s.belongs(o) && p.Made(o, r.Owner.Namespace) && !r.Claims(ref) {
				found = append(found, ref)
			}
		}
	}
	return found, nil
}
