package plan

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// How OLM marks what it has made.
const (
	olmManagedLabel   = "olm.managed"
	olmOwnerLabel     = "olm.owner"
	olmNamespaceLabel = "olm.owner.namespace"
	olmCopiedLabel    = "olm.copiedFrom"
	olmCAAnnotation   = "olmcahash"
)

const admissionAPI, rbacAPI = "admissionregistration.k8s.io/v1", "rbac.authorization.k8s.io/v1"

var (
	// olmDisplaced are the kinds of which OLM's have to go before Chandler's can work.
	olmDisplaced = []kube.Ref{
		{APIVersion: admissionAPI, Kind: "ValidatingWebhookConfiguration"}, {APIVersion: admissionAPI, Kind: "MutatingWebhookConfiguration"},
		{APIVersion: "v1", Kind: "Secret"}, {APIVersion: v1alpha1.GroupVersion.String(), Kind: kube.CSV},
	}
	// olmRoles stay until the first upgrade, because they cannot be told from those of the bundle.
	olmRoles = []kube.Ref{
		{APIVersion: rbacAPI, Kind: "ClusterRoleBinding"}, {APIVersion: rbacAPI, Kind: "ClusterRole"}, {APIVersion: rbacAPI, Kind: "RoleBinding"}, {APIVersion: rbacAPI, Kind: "Role"},
	}
)

// LeftByOLM reports whether OLM made an object for an operator in a namespace, and nobody has taken it since.
func LeftByOLM(o metav1.Object, namespace string) bool {
	labels := o.GetLabels()
	return labels[olmCopiedLabel] == namespace || labels[kube.ManagedLabel] == "" && (labels[olmNamespaceLabel] == namespace ||
		o.GetNamespace() == namespace && o.GetAnnotations()[olmCAAnnotation] != "" || labels[olmManagedLabel] != "" && labels[olmNamespaceLabel] == "")
}

// leftovers lists what OLM made, of some kinds, for the bundle of an inherited revision.
func (p Planner) leftovers(ctx context.Context, r *revision.Revision, kinds []kube.Ref) (found []kube.Ref, err error) {
	for _, kind := range kinds {
		var where client.ListOption = client.MatchingLabels{olmNamespaceLabel: r.Owner.Namespace}
		belongs := func(o metav1.Object) bool { return o.GetLabels()[olmOwnerLabel] == r.Bundle.Name }
		switch kind.Kind {
		case kube.CSV:
			where, belongs = client.MatchingLabels{olmCopiedLabel: r.Owner.Namespace}, func(o metav1.Object) bool { return o.GetName() == r.Bundle.Name }
		case "Secret":
			where, belongs = client.InNamespace(r.Owner.Namespace), func(o metav1.Object) bool {
				return o.GetAnnotations()[olmCAAnnotation] != "" &&
					slices.ContainsFunc(r.OfKind("Service"), func(service kube.Ref) bool { return service.Name+"-cert" == o.GetName() })
			}
		}
		list := kube.MetadataList(kind.GVK())
		if err := p.Client.List(ctx, list, where); err != nil {
			return nil, err
		}
		for i, o := range list.Items {
			if kind.Namespace, kind.Name = o.Namespace, o.Name; belongs(&list.Items[i]) && LeftByOLM(&list.Items[i], r.Owner.Namespace) && !r.Claims(kind) {
				found = append(found, kind)
			}
		}
	}
	return found, nil
}

// dropLeftovers adds to a takeover what it displaces, and to the first upgrade after one the rest.
func (m *making) dropLeftovers(ctx context.Context, plan *Prepared) (err error) {
	var refs []kube.Ref
	switch {
	case m.next.Inherited && m.previous == nil:
		refs, err = m.leftovers(ctx, m.next, olmDisplaced)
		m.next.Displaced = refs
	case !m.next.Inherited && m.previous != nil && m.previous.Inherited:
		refs, err = m.leftovers(ctx, m.previous, olmRoles)
		refs = slices.DeleteFunc(refs, m.next.Claims)
		m.next.Prune = append(m.next.Prune, refs...)
	}
	for _, ref := range refs {
		plan.Steps = append(plan.Steps, Step{Action: Delete, Ref: ref, Details: []string{"made by OLM"}})
	}
	return err
}

// RetireOLM plans the removal of what a stopped OLM leaves in the way: its package
// server, its catalog pods, and the grant that lets anyone who can edit a namespace subscribe.
func (p Planner) RetireOLM(ctx context.Context) (Plan, error) {
	plan := Plan{Namespace: kube.Namespace, Package: "OLM", Reason: "Chandler takes its place"}
	for _, part := range []struct {
		kind    kube.Ref
		matches func(o metav1.Object) bool
	}{
		{kube.Ref{APIVersion: "apiregistration.k8s.io/v1", Kind: "APIService", Name: "v1.packages.operators.coreos.com"}, func(o metav1.Object) bool {
			return o.GetLabels()[olmOwnerLabel] != ""
		}},
		{kube.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: kube.CSV, Name: "packageserver"}, func(metav1.Object) bool { return true }},
		{kube.Ref{APIVersion: rbacAPI, Kind: "ClusterRole", Name: "aggregate-olm-edit"}, func(metav1.Object) bool { return true }},
		{kube.Ref{APIVersion: "v1", Kind: "Pod"}, func(o metav1.Object) bool {
			return slices.ContainsFunc(o.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind == "CatalogSource" })
		}},
	} {
		ref, list := part.kind, kube.MetadataList(part.kind.GVK())
		var where client.ListOption = client.MatchingFields{"metadata.name": ref.Name}
		if ref.Name == "" {
			where = client.HasLabels{"olm.catalogSource"}
		}
		if err := p.Client.List(ctx, list, where); err != nil && !meta.IsNoMatchError(err) {
			return plan, err
		}
		for i, o := range list.Items {
			if ref.Namespace, ref.Name = o.Namespace, o.Name; part.matches(&list.Items[i]) {
				plan.Steps = append(plan.Steps, Step{Action: Delete, Ref: ref})
			}
		}
	}
	plan.Digest = "sha256:" + kube.Hash(plan.Steps)
	return plan, nil
}
