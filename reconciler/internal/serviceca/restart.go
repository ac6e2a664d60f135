package serviceca

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// restartAnnotation, in a pod template, holds the expiry of the certificate that it was last rolled for.
const restartAnnotation = "chandler.dev/certificate-expiry"

// restartUsers rolls the operators that Chandler runs, as OLM does, because many read their certificate only once.
// Given a time, it rolls only those with a container that has run since before it.
func (a *ca) restartUsers(ctx context.Context, secret *corev1.Secret, runningBefore time.Time) error {
	var deployments appsv1.DeploymentList
	failure := a.client.List(ctx, &deployments, client.InNamespace(secret.Namespace), client.HasLabels{kube.PackageLabel})
	for _, d := range deployments.Items {
		template, expiry := &d.Spec.Template, secret.Annotations[expiryAnnotation]
		stale := template.Annotations[restartAnnotation] != expiry &&
			slices.ContainsFunc(template.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == secret.Name })
		var err error
		if stale && !runningBefore.IsZero() {
			stale, err = a.ranBefore(ctx, &d, runningBefore)
		}
		if stale {
			patch := client.MergeFrom(d.DeepCopy())
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, restartAnnotation, expiry)
			err = a.client.Patch(ctx, &d, patch, client.FieldOwner(fieldManager))
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

func (a *ca) ranBefore(ctx context.Context, d *appsv1.Deployment, limit time.Time) (bool, error) {
	var pods corev1.PodList
	err := a.client.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabels(d.Spec.Template.Labels))
	return slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Running != nil && c.State.Running.StartedAt.Time.Before(limit)
		})
	}), err
}
