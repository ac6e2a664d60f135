package plan

import (
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// TemplatesToKeep returns, by name, the pod template of each Deployment that is about to be adopted and
// already has all that the bundle asks for. Keeping those leaves their pods running. The input's objects
// are to be rendered plain: without what is added to pods only as a courtesy.
func (p Planner) TemplatesToKeep(ctx context.Context, input Input) (map[string]corev1.PodTemplateSpec, error) {
	actor, err := p.Cluster.As(input.Next.Owner.Namespace, input.Next.Settings.ServiceAccount)
	if err != nil {
		return nil, err
	}
	c := comparison{Planner: p, Input: input, actor: actor}

	templates := map[string]corev1.PodTemplateSpec{}
	for _, o := range input.Objects {
		ref := kube.RefOf(o)
		if ref.Kind != kube.Deployment || input.Previous.Claims(ref) {
			continue
		}
		template, err := c.sufficientTemplate(ctx, o)
		if err != nil {
			return nil, err
		}
		if template != nil {
			templates[ref.Name] = *template
		}
	}
	return templates, nil
}

// sufficientTemplate returns a live Deployment's pod template, or nil if applying the desired one would change it.
func (c comparison) sufficientTemplate(
	ctx context.Context, desired *unstructured.Unstructured,
) (*corev1.PodTemplateSpec, error) {
	ref := kube.RefOf(desired)
	live, err := kube.Get(ctx, c.Cluster, ref)
	if err != nil {
		return nil, err
	}
	if live == nil {
		return nil, nil
	}
	result, err := kube.Apply(ctx, c.actor, desired, c.Next.Owner.FieldManager(ref), client.DryRunAll)
	if IsRefusal(err) {
		// The plan itself reports that.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	running := kube.As[appsv1.Deployment](live).Spec.Template
	applied := kube.As[appsv1.Deployment](result).Spec.Template
	if !equality.Semantic.DeepEqual(running, applied) || !watchesTargets(running, c.Next.Settings.Targets) {
		return nil, nil
	}
	// A pod that serves OLM's certificate has to start again with the service CA's.
	if running.Annotations[kube.OLMCAAnnotation] != "" {
		running.Annotations[kube.OLMCAAnnotation] = kube.OLMCAReplaced
	}
	return &running, nil
}

// watchesTargets reports whether a pod that reads its namespaces from OLM's annotation has the right ones.
func watchesTargets(pod corev1.PodTemplateSpec, targets []string) bool {
	readsAnnotation := strings.Contains(pod.Spec.String(), kube.TargetsAnnotation)
	return !readsAnnotation || pod.Annotations[kube.TargetsAnnotation] == strings.Join(targets, ",")
}
