package serviceca

import (
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const bundleKey = "service-ca.crt"

// An injector puts the bundle in the objects of one kind.
type injector struct {
	empty func() client.Object
	put   func(client.Object, []byte)
}

func into[T any, P interface {
	*T
	client.Object
}](put func(P, []byte)) injector {
	return injector{func() client.Object { return P(new(T)) }, func(o client.Object, bundle []byte) { put(o.(P), bundle) }}
}

var injectors = map[kube.Ref]injector{
	{APIVersion: "v1", Kind: "ConfigMap"}: into(func(o *corev1.ConfigMap, bundle []byte) {
		if o.Data == nil {
			o.Data = map[string]string{}
		}
		o.Data[bundleKey] = string(bundle)
	}),
	{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration"}: into(func(o *admissionv1.ValidatingWebhookConfiguration, bundle []byte) {
		for i := range o.Webhooks {
			o.Webhooks[i].ClientConfig.CABundle = bundle
		}
	}),
	{APIVersion: "admissionregistration.k8s.io/v1", Kind: "MutatingWebhookConfiguration"}: into(func(o *admissionv1.MutatingWebhookConfiguration, bundle []byte) {
		for i := range o.Webhooks {
			o.Webhooks[i].ClientConfig.CABundle = bundle
		}
	}),
	{APIVersion: "apiextensions.k8s.io/v1", Kind: kube.CRD}: into(func(o *apiextensionsv1.CustomResourceDefinition, bundle []byte) {
		if conversion := o.Spec.Conversion; conversion != nil && conversion.Webhook != nil && conversion.Webhook.ClientConfig != nil {
			conversion.Webhook.ClientConfig.CABundle = bundle
		}
	}),
	{APIVersion: "apiregistration.k8s.io/v1", Kind: "APIService"}: into(func(o *apiregistrationv1.APIService, bundle []byte) {
		if o.Spec.Service != nil && !o.Spec.InsecureSkipTLSVerify {
			o.Spec.CABundle = bundle
		}
	}),
}

func (a *ca) inject(ctx context.Context, ref kube.Ref, bundle []byte) error {
	kind := injectors[kube.Ref{APIVersion: ref.APIVersion, Kind: ref.Kind}]
	o := kind.empty()
	if err := a.client.Get(ctx, ref.Key(), o); err != nil || o.GetAnnotations()[kube.InjectCAAnnotation] != "true" {
		return client.IgnoreNotFound(err)
	}
	before := o.DeepCopyObject().(client.Object)
	if kind.put(o, bundle); equality.Semantic.DeepEqual(before, o) {
		return nil
	}
	// A strategic patch touches only the bundle of each webhook, and not the whole list.
	return client.IgnoreNotFound(a.client.Patch(ctx, o, client.StrategicMergeFrom(before, client.MergeFromWithOptimisticLock{}), client.FieldOwner(fieldManager)))
}
