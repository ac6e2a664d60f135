package olmv1

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/roster"
)

// If an extension owned its objects, the garbage collector would take an operator from those that depend on it, and
// run no hook. So it owns only a marker, and the controller uninstalls. Deleting the extension with --cascade=orphan
// leaves the marker with no owner, which tells the controller so even if it was not running then.

// markedAnnotation holds the UID of the extension that a marker is for.
const markedAnnotation = kube.Prefix + "extension"

var markerKind = corev1.SchemeGroupVersion.WithKind("ConfigMap")

func markerOf(owner install.Owner) kube.Ref {
	name := kube.Name("extension-"+owner.Package, owner.Namespace, owner.Package)
	return kube.NewRef(markerKind, kube.Namespace, name)
}

// Prepare gives a request its marker. It asks the API server once for each spec, and again if the marker changes.
func (a *Adapter) Prepare(ctx context.Context, request *install.Request) error {
	if known, _ := a.Get(request); known.Written.Prepared {
		return nil
	}
	if err := a.watcher.Watch(ctx, markerKind); err != nil {
		return err
	}
	// These come first, so that a deletion during the write is not missed.
	a.rememberMarker(request.Owner)
	a.setPrepared(request, true)
	if err := a.mark(ctx, request); err != nil {
		a.setPrepared(request, false)
		return fmt.Errorf("cannot write %s: %w", markerOf(request.Owner), err)
	}
	return nil
}

func (a *Adapter) setPrepared(request *install.Request, prepared bool) {
	a.Update(request, func(e *roster.Entry[*apiv1.ClusterExtension]) { e.Written.Prepared = prepared })
}

// recheckMarker has a deleted marker written again. Without one, --cascade=orphan would uninstall.
func (a *Adapter) recheckMarker(changed kube.Ref) {
	a.markersMutex.Lock()
	defer a.markersMutex.Unlock()
	owner, isMarker := a.markers[changed]
	if !isMarker {
		return
	}

	requests := a.RequestsFor(owner)
	if len(requests) == 0 {
		delete(a.markers, changed)
	}
	for _, request := range requests {
		a.setPrepared(request, false)
		a.v0.Wake(owner)
	}
}

func (a *Adapter) rememberMarker(owner install.Owner) {
	a.markersMutex.Lock()
	defer a.markersMutex.Unlock()
	a.markers[markerOf(owner)] = owner
}

func (a *Adapter) mark(ctx context.Context, request *install.Request) error {
	extension := request.Object
	live, err := kube.GetMetadata(ctx, a.cluster, markerOf(request.Owner))
	if err != nil {
		return err
	}
	// If it has no owner, the extension is being deleted just now.
	if live != nil && live.Annotations[markedAnnotation] == string(extension.UID) {
		return nil
	}

	marker := markerOf(request.Owner).Object()
	marker.SetLabels(map[string]string{kube.ManagedLabel: "true"})
	marker.SetAnnotations(map[string]string{markedAnnotation: string(extension.UID)})
	marker.SetOwnerReferences([]metav1.OwnerReference{
		{APIVersion: extension.APIVersion, Kind: extension.Kind, Name: extension.Name, UID: extension.UID},
	})
	_, err = kube.Apply(ctx, a.cluster, marker, "chandler")
	return err
}

// IsOrphaned reports whether an install's extension was deleted with --cascade=orphan, or went with its CRD.
// lastKnown is a time at which it had one.
func IsOrphaned(ctx context.Context, cluster *kube.Connection, owner install.Owner, lastKnown time.Time) (bool, error) {
	marker, err := kube.GetMetadata(ctx, cluster, markerOf(owner))
	if err != nil {
		return false, err
	}
	if marker != nil && len(marker.OwnerReferences) == 0 {
		return true, nil
	}
	return kube.WasRemovedSince(ctx, cluster, extensionCRD, lastKnown)
}
