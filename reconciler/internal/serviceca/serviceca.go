// Package serviceca issues serving certificates to Services, and gives out the
// bundle that trusts them, on OpenShift's annotations.
//
// It signs only a Service's own names, for server use. It never overwrites a
// Secret that it did not make, and no key reaches a log, an event or a status.
package serviceca

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const (
	fieldManager = "chandler-service-ca"
	// madeLabel marks the Secrets that the CA has made, and so may change.
	madeLabel = "chandler.dev/service-ca"

	prefix                = "service.beta.openshift.io/"
	signedByAnnotation    = prefix + "serving-cert-signed-by"
	errorAnnotation       = prefix + "serving-cert-generation-error"
	expiryAnnotation      = prefix + "expiry"
	serviceNameAnnotation = prefix + "originating-service-name"
)

var (
	authorityRef = kube.Ref{APIVersion: "v1", Kind: "Secret", Namespace: kube.Namespace, Name: "chandler-service-ca"}
	serviceKind  = kube.Ref{APIVersion: "v1", Kind: "Service"}
	expiryGauge  = promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "chandler_service_ca_expiry_timestamp_seconds", Help: "When the newest generation of the service CA expires.",
	})
)

// Options says what to issue.
type Options struct {
	ClusterDomain string
	// Lifetime is that of each generation of the CA.
	Lifetime time.Duration
}

type ca struct {
	Options
	client client.Client
	cache  cache.Cache
	events events.EventRecorder
	// mutex keeps two passes from both making the authority.
	mutex sync.Mutex
}

// Add adds the CA to a manager. c must not read from a cache.
func Add(m manager.Manager, c client.Client, options Options) error {
	informers, err := cache.New(m.GetConfig(), cache.Options{
		Scheme: m.GetScheme(), Mapper: m.GetRESTMapper(), HTTPClient: m.GetHTTPClient(), DefaultTransform: keepRequests,
		ByObject: map[client.Object]cache.ByObject{
			&corev1.Secret{}: {Label: labels.SelectorFromSet(labels.Set{madeLabel: "true"})},
			// Every namespace has one of these, and none asks for anything.
			&corev1.ConfigMap{}: {Field: fields.OneTermNotEqualSelector("metadata.name", "kube-root-ca.crt")},
		},
	})
	if err != nil {
		return err
	}
	a := &ca{Options: options, client: c, cache: informers, events: m.GetEventRecorder(fieldManager)}
	loop, err := controller.NewTyped("service-ca", m, controller.TypedOptions[kube.Ref]{Reconciler: a, MaxConcurrentReconciles: 2})
	if err != nil {
		return err
	}
	for _, kind := range append(slices.Collect(maps.Keys(injectors)), serviceKind, kube.Ref{APIVersion: "v1", Kind: "Secret"}) {
		concerns := handler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, o *metav1.PartialObjectMetadata) []kube.Ref { return a.concerns(ctx, kind, o) })
		if err := loop.Watch(source.TypedKind(informers, kube.Metadata(kind.GVK()), concerns)); err != nil {
			return err
		}
	}
	return m.Add(informers)
}

// keepRequests keeps of each object only its name, and what it asks of the CA.
func keepRequests(object any) (any, error) {
	if o, ok := object.(*metav1.PartialObjectMetadata); ok {
		maps.DeleteFunc(o.Annotations, func(key, _ string) bool {
			return key != kube.ServingCertAnnotation && key != kube.InjectCAAnnotation && key != serviceNameAnnotation
		})
		o.ObjectMeta = metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, ResourceVersion: o.ResourceVersion, Annotations: maps.Collect(maps.All(o.Annotations))}
	}
	return object, nil
}

// concerns returns what has to be looked at when an object of a kind changes.
func (a *ca) concerns(ctx context.Context, kind kube.Ref, o *metav1.PartialObjectMetadata) []kube.Ref {
	ref := kind
	switch ref.Namespace, ref.Name = o.Namespace, o.Name; {
	case ref == authorityRef:
		all := []kube.Ref{authorityRef}
		for _, kind := range append(slices.Collect(maps.Keys(injectors)), serviceKind) {
			// If the cache cannot list yet, the objects' own events are still to come.
			list := kube.MetadataList(kind.GVK())
			_ = a.cache.List(ctx, list)
			for i := range list.Items {
				all = append(all, a.concerns(ctx, kind, &list.Items[i])...)
			}
		}
		return all
	case kind.Kind == "Secret":
		return []kube.Ref{{APIVersion: "v1", Kind: "Service", Namespace: o.Namespace, Name: o.Annotations[serviceNameAnnotation]}}
	case kind == serviceKind && o.Annotations[kube.ServingCertAnnotation] != "", kind != serviceKind && o.Annotations[kube.InjectCAAnnotation] == "true":
		return []kube.Ref{ref}
	default:
		return nil
	}
}

// Reconcile serves one object that asks for something, or rotates the authority.
func (a *ca) Reconcile(ctx context.Context, ref kube.Ref) (result reconcile.Result, err error) {
	current, err := a.authority(ctx)
	switch {
	case err != nil || ref.Name == "":
	case ref == authorityRef:
		result.RequeueAfter = max(time.Until(current.nextChange()), time.Millisecond)
	case ref.Kind == serviceKind.Kind:
		result.RequeueAfter, err = a.serve(ctx, current, ref.Key())
	default:
		bundle, _ := current.encode()
		err = a.inject(ctx, ref, bundle)
	}
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: 50 * time.Millisecond}, nil
	}
	return result, err
}

// authority returns the CA as it should be now, and makes or rotates it if it is not.
func (a *ca) authority(ctx context.Context) (current authority, err error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	secret := &corev1.Secret{Type: corev1.SecretTypeTLS}
	secret.Namespace, secret.Name, secret.Labels = authorityRef.Namespace, authorityRef.Name, map[string]string{madeLabel: "true"}
	if err = a.client.Get(ctx, authorityRef.Key(), secret); err == nil {
		current, err = parseAuthority(secret)
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	if current, err = current.advance(time.Now(), a.Lifetime); err != nil {
		return nil, err
	}
	expiryGauge.Set(float64(current[len(current)-1].certificate.NotAfter.Unix()))
	certificates, keys := current.encode()
	if bytes.Equal(certificates, secret.Data[corev1.TLSCertKey]) {
		return current, nil
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: certificates, corev1.TLSPrivateKeyKey: keys}
	return current, a.store(ctx, secret)
}

func (a *ca) store(ctx context.Context, secret *corev1.Secret) error {
	if secret.UID == "" {
		return a.client.Create(ctx, secret, client.FieldOwner(fieldManager))
	}
	return a.client.Update(ctx, secret, client.FieldOwner(fieldManager))
}

// Expiry returns when a cluster's CA ends unless it is rotated. It is zero if there is no CA yet.
func Expiry(ctx context.Context, c client.Reader) (time.Time, error) {
	var secret corev1.Secret
	if err := c.Get(ctx, authorityRef.Key(), &secret); err != nil {
		return time.Time{}, client.IgnoreNotFound(err)
	}
	a, err := parseAuthority(&secret)
	if err != nil {
		return time.Time{}, err
	}
	return a[len(a)-1].certificate.NotAfter, nil
}
