// Package adapters stands in front of olmv0 and olmv1, so that the engine sees one API.
package adapters

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv1"
	"github.com/chandler-dev/chandler/reconciler/internal/watch"
)

// Both is the controller's decide.Source and installer.API. Scopes and approvals are v0's, for every install.
type Both struct {
	*olmv0.Adapter
	V1 *olmv1.Adapter
}

// New returns the two adapters. Each knows nothing until it has been told to watch.
func New(options olmv0.Options, watcher *watch.Watcher) Both {
	v0 := olmv0.New(options)
	return Both{Adapter: v0, V1: olmv1.New(v0, watcher)}
}

// An adapter is what each does for its own requests.
type adapter interface {
	Exists(context.Context, *install.Request) (bool, error)
	Inherited(context.Context, *install.Request) (*install.Inherited, error)
	Create(context.Context, *install.Request) error
	Report(context.Context, install.Status) error
}

func (b Both) of(request *install.Request) adapter {
	if request.IsExtension() {
		return b.V1
	}
	return b.Adapter
}

// Requests returns them all, in no order.
func (b Both) Requests() []*install.Request { return append(b.V1.Requests(), b.Adapter.Requests()...) }

// RequestsFor returns an install's, in the order of [install.CompareRequests].
func (b Both) RequestsFor(owner install.Owner) []*install.Request {
	return append(b.V1.RequestsFor(owner), b.Adapter.RequestsFor(owner)...)
}

// Exists asks the API server whether a request is still there.
func (b Both) Exists(ctx context.Context, request *install.Request) (bool, error) {
	return b.of(request).Exists(ctx, request)
}

// Inherited returns what OLM runs for a request, or nil.
func (b Both) Inherited(ctx context.Context, request *install.Request) (*install.Inherited, error) {
	return b.of(request).Inherited(ctx, request)
}

// Create makes the object of a dependency.
func (b Both) Create(ctx context.Context, request *install.Request) error {
	return b.of(request).Create(ctx, request)
}

// Report writes what has changed in an install's status.
func (b Both) Report(ctx context.Context, status install.Status) error {
	return b.of(status.Decision.Request).Report(ctx, status)
}

// IsRequested asks the API server whether an install has a request of either kind.
func (b Both) IsRequested(ctx context.Context, owner install.Owner, lastKnown time.Time) (bool, error) {
	requested, err := b.Adapter.IsRequested(ctx, owner, lastKnown)
	if err != nil || requested {
		return requested, err
	}
	return b.V1.IsRequested(ctx, owner)
}

// Prepare has nothing to do for a Subscription.
func (b Both) Prepare(ctx context.Context, request *install.Request) error {
	if !request.IsExtension() {
		return nil
	}
	return b.V1.Prepare(ctx, request)
}

// IsOrphaned is asked only of an install that an extension had.
func (b Both) IsOrphaned(ctx context.Context, owner install.Owner, lastKnown time.Time) (bool, error) {
	return olmv1.IsOrphaned(ctx, b.Cluster, owner, lastKnown)
}

// Metrics counts each extension as a Subscription that has no namespace.
func (b Both) Metrics() prometheus.Collector {
	return olmv0.Metrics(func() []*v1alpha1.Subscription {
		all := b.Objects()
		for _, extension := range b.V1.Objects() {
			sub := olmv1.AsSubscription(extension)
			sub.Namespace = ""
			all = append(all, sub)
		}
		return all
	})
}

// A View is [olmv0.View] with the extensions too. It is a command's decide.Source.
type View struct {
	*olmv0.View
	cluster    client.Reader
	extensions []*install.Request
}

// WithExtensions adds those that a cluster would have once the proposed ones were applied.
func WithExtensions(
	ctx context.Context, c client.Reader, v0 *olmv0.View, proposed []apiv1.ClusterExtension,
) (*View, error) {
	extensions, err := olmv1.ReadRequests(ctx, c, proposed)
	if err != nil {
		return nil, err
	}
	return &View{View: v0, cluster: c, extensions: extensions}, nil
}

// Requests returns them in order of namespace and name.
func (v *View) Requests() []*install.Request { return slices.Concat(v.extensions, v.View.Requests()) }

// Inherited returns what OLM runs for a request, or nil.
func (v *View) Inherited(ctx context.Context, request *install.Request) (*install.Inherited, error) {
	if request.IsExtension() {
		return olmv1.ReadInherited(ctx, v.cluster, request)
	}
	return v.View.Inherited(ctx, request)
}

// OLM is the plan.Predecessor for both versions. Only v0's objects have to be searched for.
type OLM struct{ olmv0.OLM }

// Made reports whether either made an object for an operator in a namespace, and nobody has taken it since.
func (p OLM) Made(o metav1.Object, namespace string) bool {
	return p.OLM.Made(o, namespace) || olmv1.Made(o, namespace)
}
