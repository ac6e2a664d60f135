package reconciler

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Manifests are what a controller would apply, for a cluster that has none.
type Manifests struct {
	// Objects are in the order to apply them, dependencies first.
	Objects []*unstructured.Unstructured
	// Notes say what was left out, and what does not work without a controller.
	Notes []string
}

// Export renders what some files would install on an empty cluster. It leaves out
// ClusterServiceVersions and OperatorConditions, which are records, and need CRDs of their own.
func (o Offline) Export(ctx context.Context, declared *Declared) (Manifests, error) {
	// What is installed somewhere has no bearing on manifests that have to stand alone.
	standalone := *declared
	standalone.csvs = nil
	standalone.Subscriptions = slices.Clone(declared.Subscriptions)
	for i := range standalone.Subscriptions {
		standalone.Subscriptions[i].Spec.Paused = false
	}
	standalone.ClusterExtensions = slices.Clone(declared.ClusterExtensions)
	for i := range standalone.ClusterExtensions {
		standalone.ClusterExtensions[i].Spec.Paused = false
	}
	r, err := o.newRenderer(ctx, &standalone)
	if err != nil {
		return Manifests{}, err
	}
	r.isExport = true
	renderings, err := r.next(ctx)
	if err != nil {
		return Manifests{}, err
	}

	var m Manifests
	for _, o := range declared.objects {
		if o.GetKind() == namespaceKind.Kind {
			m.Objects = append(m.Objects, o)
		}
	}
	seen := sets.New[kube.Ref]()
	for _, rendered := range renderings {
		if len(rendered.Sources) > 0 {
			const format = "%s takes values from %s, and no cluster is read here; put them in spec.chart.values"
			return Manifests{}, fmt.Errorf(format, rendered.owner, rendered.Sources[0])
		}
		for _, o := range rendered.Chart.Generated.Mask(rendered.Objects...) {
			// Of an object that several installs share, the first one's stays.
			if ref := kube.RefOf(o).Identity(); !kube.IsRecord(ref.Kind) && !seen.Has(ref) {
				seen.Insert(ref)
				m.Objects = append(m.Objects, o)
			}
		}
		m.Objects = append(m.Objects, rendered.Chart.Generated.Mask(rendered.Chart.HookObjects...)...)
		for _, note := range slices.Concat(rendered.Notes, limitsOf(rendered)) {
			m.Notes = append(m.Notes, fmt.Sprintf("%s: %s", rendered.owner, note))
		}
	}
	return m, nil
}

// limitsOf says what of an install only a controller could do.
func limitsOf(rendered rendering) []string {
	var limits []string
	for _, o := range rendered.Objects {
		if secret := o.GetAnnotations()[kube.ServingCertAnnotation]; secret != "" {
			const format = "%s needs a certificate in the Secret %s, and its callers the CA; " +
				"run chandler controller --service-ca-only, or issue them yourself"
			limits = append(limits, fmt.Sprintf(format, kube.RefOf(o), secret))
		}
		if o.GetKind() == kube.Deployment && lacksImage(kube.As[appsv1.Deployment](o)) {
			limits = append(limits, fmt.Sprintf("%s has no image; a scheduler's follows --kube-version", kube.RefOf(o)))
		}
	}
	if setup := rendered.NodeSetup; setup != nil {
		const format = "%s reaches all its nodes at once, its classes may send pods to nodes that are not done, " +
			"and nothing undoes it"
		limits = append(limits, fmt.Sprintf(format, setup))
	}
	if len(rendered.Ignored) > 0 {
		limits = append(limits, "spec.ignore has no effect here; tell whatever applies these which fields to leave")
	}
	return append(limits, chartLimitsOf(rendered)...)
}

func chartLimitsOf(rendered rendering) []string {
	var limits []string
	if len(rendered.Chart.Hooks) > 0 {
		limits = append(limits, "its hooks come last; only a tool that knows helm.sh/hook runs each at its time")
	}
	if len(rendered.Chart.Generated) > 0 {
		limits = append(limits, "what it generates is masked as (generated); give it values of your own for those")
	}
	if len(rendered.Lookups) > 0 {
		limits = append(limits, "it looks up objects, and finds none without a cluster")
	}
	return limits
}

func lacksImage(d *appsv1.Deployment) bool {
	return slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return c.Image == "" })
}
