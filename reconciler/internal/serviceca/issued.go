package serviceca

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// AuthoritySecret returns where the CA is stored, with its keys.
func AuthoritySecret() kube.Ref { return authorityRef }

// A Certificate is one that the CA has issued.
type Certificate struct {
	Service kube.Ref
	Expiry  time.Time
}

// Certificates returns those that some Services have now.
func Certificates(ctx context.Context, c client.Reader, services []kube.Ref) ([]Certificate, error) {
	var found []Certificate
	for _, service := range services {
		secrets := kube.MetadataList(secretKind)
		if err := c.List(ctx, secrets, client.InNamespace(service.Namespace), client.HasLabels{madeLabel}); err != nil {
			return nil, err
		}
		for _, secret := range secrets.Items {
			expiry, err := time.Parse(time.RFC3339, secret.Annotations[expiryAnnotation])
			if err == nil && secret.Annotations[serviceNameAnnotation] == service.Name {
				found = append(found, Certificate{Service: service, Expiry: expiry})
			}
		}
	}
	return found, nil
}
