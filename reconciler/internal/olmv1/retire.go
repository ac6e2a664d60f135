package olmv1

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
)

// catalogWebhook would refuse every write of a ClusterCatalog, once nothing answers it.
var catalogWebhook = kube.NewRef(admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"),
	"", "catalogd-mutating-webhook-configuration")

// CheckStopped fails if OLM v1 is running in a cluster.
func CheckStopped(ctx context.Context, c client.Client) error {
	return olmv0.CheckStopped(ctx, c, "app.kubernetes.io/name", "operator-controller", "catalogd")
}

// A retirement is one plan being made.
type retirement struct {
	plan.Plan
	cluster client.Reader
}

// PlanRetirement plans to undo the ties of a stopped OLM v1. Its owner references go first, and those of CRDs before
// any, since deleting an extension would delete every custom resource. Its finalizers go last, and mark what is to do.
func PlanRetirement(ctx context.Context, c client.Reader) (plan.Plan, error) {
	r := &retirement{cluster: c}
	r.Plan = plan.Plan{Verb: "retire OLM v1", Namespace: systemNamespace, Reason: "Chandler takes its place"}

	crds, err := r.find(ctx, kube.CRDRef(""), client.HasLabels{ownerKindLabel})
	if err != nil {
		return plan.Plan{}, err
	}
	r.addUpdates(crds, isOwned, "loses its owner, so that it outlasts its extension")

	extensions, err := r.find(ctx, kube.NewRef(ExtensionKind, "", ""))
	if err != nil {
		return plan.Plan{}, err
	}
	for _, extension := range extensions {
		if err := r.addExtension(ctx, extension); err != nil {
			return plan.Plan{}, err
		}
	}
	if err := r.addCatalogs(ctx); err != nil {
		return plan.Plan{}, err
	}
	r.Digest = "sha256:" + kube.Hash(r.Steps)
	return r.Plan, nil
}

// find lists the objects of a reference's kind.
func (r *retirement) find(
	ctx context.Context, like kube.Ref, where ...client.ListOption,
) ([]*metav1.PartialObjectMetadata, error) {
	list := kube.MetadataList(like.GVK())
	if err := kube.List(ctx, r.cluster, list, where...); err != nil {
		return nil, err
	}
	var found []*metav1.PartialObjectMetadata
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(like.GVK())
		found = append(found, &list.Items[i])
	}
	return found, nil
}

func (r *retirement) addUpdates(objects []*metav1.PartialObjectMetadata, needsIt func(metav1.Object) bool, why string) {
	for _, o := range objects {
		if needsIt(o) {
			ref := kube.NewRef(o.GroupVersionKind(), o.Namespace, o.Name)
			r.Steps = append(r.Steps, plan.Step{Action: plan.Update, Ref: ref, Details: []string{why}})
		}
	}
}

const losesFinalizers = "loses OLM v1's finalizers"

func (r *retirement) addExtension(ctx context.Context, extension *metav1.PartialObjectMetadata) error {
	if !hasFinalizers(extension) {
		return nil
	}
	// The objects of one that is being deleted are meant to go.
	if extension.DeletionTimestamp == nil {
		objects, err := r.objectsOf(ctx, extension.Name)
		if err != nil {
			return err
		}
		r.addUpdates(objects, isOwned, "loses its owner")
	}
	sets, err := r.find(ctx, kube.NewRef(objectSetKind, "", ""), client.MatchingLabels{ownerNameLabel: extension.Name})
	if err != nil {
		return err
	}
	r.addUpdates(append(sets, extension), hasFinalizers, losesFinalizers)
	return nil
}

// objectsOf returns those of an extension's release that exist, but for CRDs.
func (r *retirement) objectsOf(ctx context.Context, extension string) ([]*metav1.PartialObjectMetadata, error) {
	found, err := readRelease(ctx, r.cluster, extension)
	if isDamage(err) {
		// Its takeover reports that, and no other extension has to wait for it.
		r.Notes = append(r.Notes, fmt.Sprintf("the release of ClusterExtension %s is unreadable: %v", extension, err))
		return r.labelledFor(ctx, extension)
	}
	if err != nil {
		return nil, err
	}
	if found == nil {
		return r.labelledFor(ctx, extension)
	}
	var objects []*metav1.PartialObjectMetadata
	for _, o := range found.all() {
		live, err := kube.GetMetadata(ctx, r.cluster, kube.RefOf(o))
		if err != nil {
			return nil, err
		}
		if live != nil && o.GetKind() != kube.CRD {
			live.SetGroupVersionKind(o.GroupVersionKind())
			objects = append(objects, live)
		}
	}
	return objects, nil
}

// installedKinds has, by API version, the kinds that OLM v1 makes of a bundle, but for CRDs.
var installedKinds = map[string][]string{
	"v1":                              {"ConfigMap", "Secret", "Service", "ServiceAccount"},
	"admissionregistration.k8s.io/v1": {"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"},
	"apps/v1":                         {"Deployment"},
	"autoscaling.k8s.io/v1":           {"VerticalPodAutoscaler"},
	"cert-manager.io/v1":              {"Certificate", "Issuer"},
	"monitoring.coreos.com/v1":        {"PodMonitor", "PrometheusRule", "ServiceMonitor"},
	"networking.k8s.io/v1":            {"NetworkPolicy"},
	"policy/v1":                       {"PodDisruptionBudget"},
	"rbac.authorization.k8s.io/v1":    {"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"},
	"scheduling.k8s.io/v1":            {"PriorityClass"},
}

// labelledFor finds the objects of an extension that has no release to list them.
func (r *retirement) labelledFor(ctx context.Context, extension string) ([]*metav1.PartialObjectMetadata, error) {
	var objects []*metav1.PartialObjectMetadata
	for _, apiVersion := range slices.Sorted(maps.Keys(installedKinds)) {
		for _, kind := range installedKinds[apiVersion] {
			like := kube.Ref{APIVersion: apiVersion, Kind: kind}
			found, err := r.find(ctx, like, client.MatchingLabels{ownerNameLabel: extension})
			if err != nil {
				return nil, err
			}
			objects = append(objects, found...)
		}
	}
	return objects, nil
}

func (r *retirement) addCatalogs(ctx context.Context) error {
	webhook, err := kube.GetMetadata(ctx, r.cluster, catalogWebhook)
	if err != nil {
		return err
	}
	if webhook != nil {
		r.Steps = append(r.Steps, plan.Step{Action: plan.Delete, Ref: catalogWebhook})
	}
	catalogs, err := r.find(ctx, kube.NewRef(CatalogKind, "", ""))
	r.addUpdates(catalogs, hasFinalizers, losesFinalizers)
	return err
}

func isOLMs(owner metav1.OwnerReference) bool { return owner.APIVersion == apiv1.GroupVersion.String() }
func isOLMFinalizer(finalizer string) bool    { return strings.HasPrefix(finalizer, keyPrefix) }

func isOwned(o metav1.Object) bool { return slices.ContainsFunc(o.GetOwnerReferences(), isOLMs) }
func hasFinalizers(o metav1.Object) bool {
	return slices.ContainsFunc(o.GetFinalizers(), isOLMFinalizer)
}

// Retire carries out [PlanRetirement], and returns its plan. It can be cut short, and run again.
func Retire(ctx context.Context, c client.Client) (plan.Plan, error) {
	retirement, err := PlanRetirement(ctx, c)
	if err != nil {
		return plan.Plan{}, err
	}
	for _, step := range retirement.Steps {
		if step.Action == plan.Delete {
			err = kube.Delete(ctx, c, step.Ref)
		} else {
			err = retry.RetryOnConflict(retry.DefaultBackoff, func() error { return untie(ctx, c, step.Ref) })
		}
		if err != nil {
			return plan.Plan{}, fmt.Errorf("cannot retire OLM v1 from %s: %w", step.Ref, err)
		}
	}
	return retirement, nil
}

// untie takes the finalizers off one of OLM v1's own objects, and the owners off any other.
func untie(ctx context.Context, c client.Client, ref kube.Ref) error {
	live, err := kube.GetMetadata(ctx, c, ref)
	if err != nil || live == nil {
		return err
	}
	patch := client.MergeFromWithOptions(live.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if ref.APIVersion == apiv1.GroupVersion.String() {
		live.Finalizers = slices.DeleteFunc(live.Finalizers, isOLMFinalizer)
	} else {
		live.OwnerReferences = slices.DeleteFunc(live.OwnerReferences, isOLMs)
	}
	return client.IgnoreNotFound(c.Patch(ctx, live, patch, client.FieldOwner("chandler-takeover")))
}
