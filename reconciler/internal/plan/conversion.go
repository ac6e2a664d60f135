package plan

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// checkConversion blocks a CRD that would begin to need a conversion webhook which nothing serves.
// Nobody could then read its objects, or even delete them.
func (c comparison) checkConversion(ctx context.Context, live, desired *crd) ([]string, error) {
	service, needsService := conversionService(desired)
	if !needsService || c.Next.Claims(service) || servedVersion(live) == "" {
		return nil, nil
	}
	if before, needed := conversionService(live); needed && before == service {
		return nil, nil
	}

	existing, err := kube.GetMetadata(ctx, c.Cluster, service)
	if err != nil {
		return nil, err
	}
	if existing != nil {
		return nil, nil
	}
	count, _, err := c.countResources(ctx, live)
	if err != nil {
		return nil, err
	}
	if count == 0 {
		return nil, nil
	}
	const format = "the objects of CRD %s could not be read without %s, " +
		"which neither the bundle nor the cluster has; " +
		"create that, or save the objects, delete them, and create them again after the upgrade"
	return []string{fmt.Sprintf(format, live.Name, service)}, nil
}

// conversionService returns the Service that converts a CRD's objects. With one version, nothing is converted.
func conversionService(c *crd) (kube.Ref, bool) {
	if !convertsByWebhook(c) || len(c.Spec.Versions) < 2 {
		return kube.Ref{}, false
	}
	webhook := c.Spec.Conversion.Webhook
	if webhook == nil || webhook.ClientConfig == nil || webhook.ClientConfig.Service == nil {
		return kube.Ref{}, false
	}
	service := webhook.ClientConfig.Service
	return kube.NewRef(corev1.SchemeGroupVersion.WithKind("Service"), service.Namespace, service.Name), true
}
