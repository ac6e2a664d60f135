package serviceca

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const (
	// refusalRecheck is needed because a Secret that is not the CA's is not watched.
	refusalRecheck = 10 * time.Second
	// catchUpAfter is in parts of a certificate's lifetime, and by default about nine hours.
	catchUpAfter = 1000
)

// serve keeps a Service's certificate, and returns when to look at it again.
func (a *ca) serve(ctx context.Context, current authority, key client.ObjectKey) (time.Duration, error) {
	var service corev1.Service
	if err := a.client.Get(ctx, key, &service); err != nil || service.DeletionTimestamp != nil || service.Annotations[kube.ServingCertAnnotation] == "" {
		return 0, client.IgnoreNotFound(err)
	}
	secret := &corev1.Secret{Type: corev1.SecretTypeTLS}
	secret.Namespace, secret.Name = key.Namespace, service.Annotations[kube.ServingCertAnnotation]
	if validation.IsDNS1123Subdomain(secret.Name) != nil {
		return 0, a.refuse(ctx, &service, fmt.Sprintf("%q is not a valid name for a Secret", secret.Name))
	}
	if err := a.client.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return 0, err
	}
	if secret.UID != "" && (secret.Labels[madeLabel] == "" || secret.Annotations[serviceNameAnnotation] != service.Name) {
		return refusalRecheck, a.refuse(ctx, &service, fmt.Sprintf("the Secret %s was not made for this Service by the service CA; delete it, or choose another name", secret.Name))
	}
	now, host := time.Now(), service.Name+"."+service.Namespace+".svc"
	names := []string{host, host + "." + a.ClusterDomain}
	owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID}}
	held, errUnfit := current.verify(secret, names, now)
	if errUnfit != nil || !now.Before(renewalOf(held)) || !slices.Equal(secret.OwnerReferences, owners) {
		leaf, err := current.issue(names, now)
		if err != nil {
			return 0, err
		}
		certificate, privateKey := authority{leaf}.encode()
		expiry, renewed := leaf.certificate.NotAfter.Format(time.RFC3339), secret.UID != ""
		secret.Data, secret.OwnerReferences, held = map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: privateKey}, owners, leaf.certificate
		metav1.SetMetaDataLabel(&secret.ObjectMeta, madeLabel, "true")
		for annotation, value := range map[string]string{serviceNameAnnotation: service.Name, expiryAnnotation: expiry, signedByAnnotation: leaf.certificate.Issuer.CommonName} {
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, annotation, value)
		}
		if err := a.store(ctx, secret); err != nil {
			return 0, err
		}
		a.events.Eventf(&service, secret, corev1.EventTypeNormal, "CertificateIssued", "Issue", "the Secret %s holds a certificate for %s until %s", secret.Name, host, expiry)
		if renewed {
			if err := a.restartUsers(ctx, secret, time.Time{}); err != nil {
				return 0, err
			}
		}
	}
	next, err := a.catchUp(ctx, secret, held)
	return max(time.Until(next), 100*time.Millisecond), cmp.Or(err, a.annotate(ctx, &service, secret.Annotations[signedByAnnotation], ""))
}

// catchUp restarts those who missed a certificate, because its Secret was made anew or this
// process was cut short, once any rollout has had time to. It returns when to look again.
func (a *ca) catchUp(ctx context.Context, secret *corev1.Secret, held *x509.Certificate) (time.Time, error) {
	if settled := born(held).Add(lifetime(held) / catchUpAfter); time.Now().Before(settled) {
		return settled, nil
	}
	return renewalOf(held), a.restartUsers(ctx, secret, born(held))
}

func (a *ca) refuse(ctx context.Context, service *corev1.Service, why string) error {
	if service.Annotations[errorAnnotation] != why {
		a.events.Eventf(service, nil, corev1.EventTypeWarning, "CertificateRefused", "Issue", "%s", why)
	}
	return a.annotate(ctx, service, "", why)
}

func (a *ca) annotate(ctx context.Context, service *corev1.Service, signedBy, fault string) error {
	if service.Annotations[signedByAnnotation] == signedBy && service.Annotations[errorAnnotation] == fault {
		return nil
	}
	patch := client.MergeFrom(service.DeepCopy())
	for key, value := range map[string]string{signedByAnnotation: signedBy, errorAnnotation: fault} {
		if service.Annotations[key] = value; value == "" {
			delete(service.Annotations, key)
		}
	}
	return a.client.Patch(ctx, service, patch, client.FieldOwner(fieldManager))
}
