package olmv0

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// ListSubscriptions reads them from the API server. There are none if the cluster lacks the CRD.
func ListSubscriptions(
	ctx context.Context, c client.Reader, options ...client.ListOption,
) ([]v1alpha1.Subscription, error) {
	var list v1alpha1.SubscriptionList
	if err := kube.List(ctx, c, &list, options...); err != nil {
		return nil, fmt.Errorf("cannot list the Subscriptions: %w", err)
	}
	return list.Items, nil
}

func (a *Adapter) observeSubscription(before, after *v1alpha1.Subscription) {
	if after == nil {
		a.Remove(before)
		return
	}
	a.Observe(after)
}

// AsksAnew reports whether a Subscription of the same spec has changed in a way that calls for a new request.
func AsksAnew(before, after *v1alpha1.Subscription) bool {
	// A restore writes the status after the spec, and OLM's is the only link to what it installed.
	gainedStatus := before.Status.InstalledCSV == "" && after.Status.InstalledCSV != "" && after.Status.Revision == 0
	return gainedStatus ||
		expectedRevision(before) != expectedRevision(after) ||
		before.Annotations[generatedAnnotation] != after.Annotations[generatedAnnotation]
}

// Exists asks the API server whether a request's Subscription is still there, and still for the same package.
func (a *Adapter) Exists(ctx context.Context, request *install.Request) (bool, error) {
	var sub v1alpha1.Subscription
	err := a.Cluster.Get(ctx, client.ObjectKey(request.Name()), &sub)
	if kube.IsAbsent(err) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("cannot read Subscription %s: %w", request.Name(), err)
	}
	return sub.UID == request.Object.UID && OwnerOf(&sub) == request.Owner, nil
}

// IsRequested asks the API server whether an install has any Subscription. lastKnown is a time at which it had one.
// If that has gone with its CRD, nobody has asked for an uninstall, so the answer is still yes.
func (a *Adapter) IsRequested(ctx context.Context, owner install.Owner, lastKnown time.Time) (bool, error) {
	subscriptions, err := ListSubscriptions(ctx, a.Cluster, client.InNamespace(owner.Namespace))
	if err != nil {
		return false, err
	}
	isFor := func(sub v1alpha1.Subscription) bool { return OwnerOf(&sub) == owner }
	if slices.ContainsFunc(subscriptions, isFor) {
		return true, nil
	}
	return kube.WasRemovedSince(ctx, a.Cluster, subscriptionCRD, lastKnown)
}

// Create makes the Subscription of a dependency.
func (a *Adapter) Create(ctx context.Context, request *install.Request) error {
	sub := SubscriptionFor(request)
	err := a.Cluster.Create(ctx, sub)
	if apierrors.IsAlreadyExists(err) {
		err = a.Cluster.Get(ctx, client.ObjectKeyFromObject(sub), sub)
	}
	if err != nil {
		return fmt.Errorf("cannot create Subscription %s: %w", request.Name(), err)
	}
	if sub.Spec.Package != request.Owner.Package {
		reason := fmt.Sprintf("the dependency %s needs the name of Subscription %s, which is for %s; "+
			"subscribe to %[1]s yourself, under another name", request.Owner.Package, request.Name(), sub.Spec.Package)
		return &install.BlockedError{Reasons: []string{reason}}
	}
	sub.ManagedFields = nil
	a.Put(sub)
	return nil
}
