package olmv1

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/roster"
	"github.com/chandler-dev/chandler/reconciler/internal/watch"
)

// The kinds.
var (
	ExtensionKind = apiv1.GroupVersion.WithKind(apiv1.ClusterExtensionKind)
	CatalogKind   = apiv1.GroupVersion.WithKind(apiv1.ClusterCatalogKind)
)

const extensionCRD = "clusterextensions.olm.operatorframework.io"

// IsInstalled reports whether a cluster has Chandler's definition of an extension. With
// OLM v1's own, the API server would drop the fields in which progress is kept.
func IsInstalled(ctx context.Context, c client.Reader) (bool, error) {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := c.Get(ctx, client.ObjectKey{Name: extensionCRD}, &definition); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	keepsProgress := func(version apiextensionsv1.CustomResourceDefinitionVersion) bool {
		// The API server demands a schema.
		_, found := version.Schema.OpenAPIV3Schema.Properties["status"].Properties["healthyRevision"]
		return found
	}
	return slices.ContainsFunc(definition.Spec.Versions, keepsProgress), nil
}

// An Adapter keeps the extensions' requests in memory, and writes their statuses. It is safe for concurrent use.
type Adapter struct {
	*roster.Roster[*apiv1.ClusterExtension]
	cluster *kube.Connection
	watcher *watch.Watcher
	// v0 writes the records that every install has.
	v0 *olmv0.Adapter

	markersMutex sync.Mutex
	// markers holds the install of each marker that a request has been given.
	markers map[kube.Ref]install.Owner
}

// New returns an adapter that works with v0's options. It knows nothing until [Adapter.Watch] has returned.
func New(v0 *olmv0.Adapter, watcher *watch.Watcher) *Adapter {
	extensions := roster.New(roster.Options[*apiv1.ClusterExtension]{
		RequestOf: RequestOf,
		AsksAnew:  asksAnew,
		Changed:   v0.Changed,
		Wake:      v0.Wake,
	})
	a := &Adapter{
		Roster:  extensions,
		cluster: v0.Cluster,
		watcher: watcher,
		v0:      v0,
		markers: map[kube.Ref]install.Owner{},
	}
	watcher.OnChange(a.recheckMarker)
	return a
}

func asksAnew(before, after *apiv1.ClusterExtension) bool {
	// An install goes with its namespace, and its extension then starts afresh.
	lostInstall := before.Status.Install != nil && after.Status.Install == nil
	return lostInstall || olmv0.AsksAnew(AsSubscription(before), AsSubscription(after))
}

// Watch follows the cluster from now on. It returns once it has read all that exists.
func (a *Adapter) Watch(ctx context.Context) error {
	return kube.OnChange(ctx, a.v0.Cache, &apiv1.ClusterExtension{}, func(before, after *apiv1.ClusterExtension) {
		if after == nil {
			a.Remove(before)
			return
		}
		a.Observe(after)
	})
}

// ListExtensions reads them from the API server. There are none if the cluster lacks the CRD.
func ListExtensions(ctx context.Context, c client.Reader) ([]apiv1.ClusterExtension, error) {
	var list apiv1.ClusterExtensionList
	if err := kube.List(ctx, c, &list); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("cannot list the ClusterExtensions: %w", err)
	}
	return list.Items, nil
}

// ReadRequests returns those that a cluster would have once some extensions were applied, in order of name.
func ReadRequests(ctx context.Context, c client.Reader, proposed []apiv1.ClusterExtension) ([]*install.Request, error) {
	live, err := ListExtensions(ctx, c)
	if err != nil {
		return nil, err
	}
	existing := map[string]*install.Request{}
	for i := range live {
		existing[live[i].Name] = RequestOf(&live[i])
	}

	var requests []*install.Request
	for _, extension := range olmv0.Overlay(live, proposed) {
		request := RequestOf(&extension)
		request.Reported = install.Reported{}
		request.Expected = 0
		// Applying a spec leaves the status as it is.
		if old := existing[extension.Name]; old != nil {
			if old.Owner != request.Owner {
				const format = "ClusterExtension %s is for %s, and neither its namespace nor its package " +
					"can change; give the new one another name"
				return nil, fmt.Errorf(format, extension.Name, old.Owner)
			}
			request.Generation = old.Generation
			request.Reported = old.Reported
			request.Expected = old.Expected
		}
		requests = append(requests, request)
	}
	return requests, nil
}

// Exists asks the API server whether a request's extension is still there.
func (a *Adapter) Exists(ctx context.Context, request *install.Request) (bool, error) {
	live, err := kube.GetMetadata(ctx, a.cluster, kube.NewRef(ExtensionKind, "", request.Object.Name))
	if err != nil {
		return false, fmt.Errorf("cannot read ClusterExtension %s: %w", request.Name(), err)
	}
	return live != nil && live.UID == request.Object.UID, nil
}

// IsRequested asks the API server whether an install has any extension.
func (a *Adapter) IsRequested(ctx context.Context, owner install.Owner) (bool, error) {
	extensions, err := ListExtensions(ctx, a.cluster)
	isFor := func(extension apiv1.ClusterExtension) bool { return OwnerOf(&extension) == owner }
	return slices.ContainsFunc(extensions, isFor), err
}

// Create makes the extension of a dependency.
func (a *Adapter) Create(ctx context.Context, request *install.Request) error {
	extension := extensionFor(request)
	err := a.cluster.Create(ctx, extension)
	if apierrors.IsAlreadyExists(err) {
		extension = &apiv1.ClusterExtension{}
		err = a.cluster.Get(ctx, client.ObjectKey{Name: request.Object.Name}, extension)
	}
	if err != nil {
		return fmt.Errorf("cannot create ClusterExtension %s: %w", request.Name(), err)
	}
	if OwnerOf(extension) != request.Owner {
		reason := fmt.Sprintf("the dependency %s needs the name of ClusterExtension %s, which is for %s; "+
			"write one for %[1]s yourself, under another name", request.Owner, request.Name(), OwnerOf(extension))
		return &install.BlockedError{Reasons: []string{reason}}
	}
	extension.ManagedFields = nil
	a.Put(extension)
	return nil
}

// Inherited is [ReadInherited], from memory if it has been asked before.
func (a *Adapter) Inherited(ctx context.Context, request *install.Request) (*install.Inherited, error) {
	return a.Roster.Inherited(ctx, a.cluster, request, ReadInherited)
}
