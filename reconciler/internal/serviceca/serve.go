package serviceca

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// refusalRecheck is needed because a Secret that is not the CA's is not watched.
const refusalRecheck = 10 * time.Second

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
	due, errUnfit := current.renewal(secret, names, now)
	if errUnfit != nil || !now.Before(due) || !slices.Equal(secret.OwnerReferences, owners) {
		leaf, err := current.issue(names, now)
		if err != nil {
			return 0, err
		}
		certificate, privateKey := authority{leaf}.encode()
		expiry, renewed := leaf.certificate.NotAfter.Format(time.RFC3339), secret.UID != ""
		secret.Data, secret.OwnerReferences, due = map[string][]byte{corev1.TLSCertKey: certificate, corev1.TLSPrivateKeyKey: privateKey}, owners, renewalOf(leaf.certificate)
		metav1.SetMetaDataLabel(&secret.ObjectMeta, madeLabel, "true")
		for annotation, value := range map[string]string{serviceNameAnnotation: service.Name, expiryAnnotation: expiry, signedByAnnotation: leaf.certificate.Issuer.CommonName} {
			metav1.SetMetaDataAnnotation(&secret.ObjectMeta, annotation, value)
		}
		if err := a.store(ctx, secret); err != nil {
			return 0, err
		}
		a.events.Eventf(&service, secret, corev1.EventTypeNormal, "CertificateIssued", "Issue", "the Secret %s holds a certificate for %s until %s", secret.Name, host, expiry)
		if renewed {
			if err := a.restartUsers(ctx, secret, expiry); err != nil {
				return 0, err
			}
		}
	}
	return max(time.Until(due), 100*time.Millisecond), a.annotate(ctx, &service, secret.Annotations[signedByAnnotation], "")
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

// restartUsers rolls the operators that Chandler runs, as OLM does, because many read their certificate only once.
func (a *ca) restartUsers(ctx context.Context, secret *corev1.Secret, expiry string) error {
	var deployments appsv1.DeploymentList
	err := a.client.List(ctx, &deployments, client.InNamespace(secret.Namespace), client.HasLabels{kube.PackageLabel})
	for _, d := range deployments.Items {
		if slices.ContainsFunc(d.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == secret.Name }) {
			patch := client.MergeFrom(d.DeepCopy())
			metav1.SetMetaDataAnnotation(&d.Spec.Template.ObjectMeta, "chandler.dev/certificate-expiry", expiry)
			err = cmp.Or(err, a.client.Patch(ctx, &d, patch, client.FieldOwner(fieldManager)))
		}
	}
	return err
}
