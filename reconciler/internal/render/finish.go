package render

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render/customise"
	"github.com/chandler-dev/chandler/reconciler/internal/render/helm"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
)

// finish does what is the same for every format.
func finish(set *objectset.Set) {
	// A target may select by the labels that people see in the cluster.
	label(set.Objects(), set.Input)
	labelAsOLM(set.Objects(), set.Input)

	// A faulty bundle lacks objects, and a patch for one of those is not to blame.
	if !set.HasFailed() {
		customise.Patch(set)
		keepTemplates(set)
		checkProbeNames(set)
		stageNodeSetup(set)
		customise.Ignore(set)
	}

	// No patch can take Chandler's own labels away.
	label(set.Objects(), set.Input)
	trustFormerCA(set.Objects(), set.FormerCA)
	if set.FormerCA != "" {
		dropFormerCertificates(set.Objects())
	}
	// A chart's objects are in Helm's order already.
	if set.Bundle.Chart() != nil {
		helm.SeparateHooks(set)
	} else {
		sortForApply(set.Objects())
	}
}

// keepTemplates gives adopted Deployments the pods that they run. Those have all that the patches ask for.
func keepTemplates(set *objectset.Set) {
	for name, template := range set.Templates {
		o := set.Find(kube.Deployment, set.Owner.Namespace, name)
		if o == nil {
			continue
		}
		d := kube.As[appsv1.Deployment](o)
		d.Spec.Template = template
		set.Add(d)
	}
}

// label marks each object as Chandler's. A CRD is shared between owners, so it names its source instead of one.
func label(objects []*unstructured.Unstructured, input Input) {
	managed := map[string]string{kube.ManagedLabel: "true"}
	owner := map[string]string{kube.PackageLabel: input.Owner.Package, kube.NamespaceLabel: input.Owner.Namespace}
	source := map[string]string{kube.CRDSourceAnnotation: input.Bundle.Package + " " + input.Bundle.Version.String()}

	for _, o := range objects {
		if o.GetKind() == kube.CRD {
			o.SetLabels(objectset.Merge(o.GetLabels(), managed))
			o.SetAnnotations(objectset.Merge(o.GetAnnotations(), source))
		} else {
			o.SetLabels(objectset.Merge(o.GetLabels(), managed, owner))
		}
	}
}

// trustFormerCA adds a CA to each object that asks for the service CA's bundle.
func trustFormerCA(objects []*unstructured.Unstructured, formerCA string) {
	if formerCA == "" {
		return
	}
	for _, o := range objects {
		annotations := o.GetAnnotations()
		if annotations[kube.InjectCAAnnotation] != "" {
			annotations[kube.AlsoTrustAnnotation] = formerCA
			o.SetAnnotations(annotations)
		}
	}
}

// dropFormerCertificates changes the pods that serve a certificate of OLM's, so that they start again with ours.
func dropFormerCertificates(objects []*unstructured.Unstructured) {
	secrets := sets.New[string]()
	for _, o := range objects {
		secrets.Insert(o.GetAnnotations()[kube.ServingCertAnnotation])
	}
	isCertificate := func(v corev1.Volume) bool { return v.Secret != nil && secrets.Has(v.Secret.SecretName) }

	for _, o := range objects {
		if o.GetKind() != kube.Deployment {
			continue
		}
		if slices.ContainsFunc(kube.As[appsv1.Deployment](o).Spec.Template.Spec.Volumes, isCertificate) {
			// It cannot fail, since a Deployment has passed through its Go type.
			_ = unstructured.SetNestedField(o.Object, kube.OLMCAReplaced,
				"spec", "template", "metadata", "annotations", kube.OLMCAAnnotation)
		}
	}
}

// A phase is a place in the order of applying. Definitions come before their users,
// the owner before what it owns, and whatever sends calls to a pod after that pod.
type phase int

const (
	definitions phase = iota
	anchor
	podPrerequisites
	others
	workloads
	callers
)

func phaseOf(o *unstructured.Unstructured) phase {
	switch o.GetKind() {
	case kube.CRD:
		return definitions
	case kube.CSV:
		return anchor
	case "ServiceAccount", "Role", "ClusterRole", "PriorityClass", kube.RuntimeClass:
		return podPrerequisites
	case kube.Deployment, kube.DaemonSet:
		return workloads
	case kube.APIService, "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
		return callers
	default:
		return others
	}
}

func sortForApply(objects []*unstructured.Unstructured) {
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int {
		if order := cmp.Compare(phaseOf(a), phaseOf(b)); order != 0 {
			return order
		}
		return cmp.Compare(kube.RefOf(a).String(), kube.RefOf(b).String())
	})
}
