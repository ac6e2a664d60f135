package controller

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

func logger(ctx context.Context) logr.Logger { return log.FromContext(ctx) }

// managed watches the metadata of the objects that Chandler has applied, and of no others.
type managed struct {
	cache.Cache
	controller *Controller
	mutex      sync.Mutex
	watched    map[schema.GroupVersionKind]cache.Informer
}

func newManaged(m manager.Manager, c *Controller) (*managed, error) {
	informers, err := cache.New(m.GetConfig(), cache.Options{
		Scheme: m.GetScheme(), Mapper: m.GetRESTMapper(), HTTPClient: m.GetHTTPClient(), DefaultTransform: slim,
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{kube.ManagedLabel: "true"}),
	})
	if err != nil {
		return nil, err
	}
	return &managed{Cache: informers, controller: c, watched: map[schema.GroupVersionKind]cache.Informer{}}, m.Add(informers)
}

const annotationsHash = "chandler.dev/annotations-hash"

// slim drops field managers and, from bare metadata, replaces the annotations with their hash.
func slim(object any) (any, error) {
	if o, ok := object.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	if o, ok := object.(*metav1.PartialObjectMetadata); ok && o.Annotations[annotationsHash] == "" {
		o.Annotations = map[string]string{annotationsHash: kube.Hash(o.Annotations)}
	}
	return object, nil
}

// fingerprint changes with anything that could be drift, but not with a status.
func fingerprint(o metav1.Object) string {
	if o.GetGeneration() == 0 {
		return fmt.Sprint(o.GetUID(), o.GetResourceVersion())
	}
	annotations := o.GetAnnotations()[annotationsHash]
	if annotations == "" {
		annotations = kube.Hash(o.GetAnnotations())
	}
	return kube.Hash(fmt.Sprint(o.GetUID(), o.GetGeneration(), o.GetLabels(), annotations, kube.Hash(o.GetOwnerReferences())))[:16]
}

// watch starts to watch a kind, if that has not begun, and reports whether its cache can be read yet.
func (m *managed) watch(ctx context.Context, gvk schema.GroupVersionKind) (synced bool, err error) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if informer := m.watched[gvk]; informer != nil {
		return informer.HasSynced(), nil
	}
	informer, err := m.GetInformer(ctx, kube.Metadata(gvk), cache.BlockUntilSynced(false))
	if err != nil {
		return false, err
	}
	wake := func(object any) {
		name, _ := toolscache.DeletionHandlingObjectToName(object)
		ref := kube.Ref{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Namespace: name.Namespace, Name: name.Name}
		for _, r := range m.controller.Store.Installed() {
			if r.Claims(ref) {
				m.controller.queue.Add(r.Owner)
			}
		}
	}
	m.watched[gvk] = informer
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: wake, DeleteFunc: wake, UpdateFunc: func(_, object any) { wake(object) }})
	return false, err
}

// matches reports whether an object still has a fingerprint. The cache may lag, so only its yes is trusted.
func (m *managed) matches(ctx context.Context, ref kube.Ref, want string) (bool, error) {
	synced, err := m.watch(ctx, ref.GVK())
	o := kube.Metadata(ref.GVK())
	if err != nil || want == "" || synced && m.Get(ctx, ref.Key(), o) == nil && fingerprint(o) == want {
		return want != "" && err == nil, err
	}
	o = kube.Metadata(ref.GVK())
	err = m.controller.Client.Get(ctx, ref.Key(), o)
	return err == nil && fingerprint(o) == want, client.IgnoreNotFound(err)
}
