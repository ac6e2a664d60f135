package olmv0

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A subscription is what the adapter remembers of one. The adapter's mutex guards every field.
type subscription struct {
	// object is the newest copy that has been seen, from the watch or from one of the adapter's own writes.
	object  *v1alpha1.Subscription
	request *install.Request
	// inherited is what OLM runs for the request, or nil. inheritedRead is set once that has been looked for.
	inherited     *install.Inherited
	inheritedRead bool
	// csvStatus is the hash of what was last written to its ClusterServiceVersion.
	csvStatus string
	// completed is the last InstallPlan that was marked as complete, which the cache may not show yet.
	completed types.UID
}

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
		a.remove(before)
		return
	}
	if a.put(after) {
		// If the spec is the same, somebody may have edited the status.
		a.Wake(OwnerOf(after))
	}
}

// put notes a copy of a Subscription, and reports whether that was news.
func (a *Adapter) put(sub *v1alpha1.Subscription) bool {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	known := a.subscriptions[NameOf(sub)]
	if known != nil && !isNewer(sub, known.object) {
		return false
	}
	if known != nil && !asksAnew(known.object, sub) {
		known.object = sub
		return true
	}

	fresh := &subscription{object: sub, request: RequestOf(sub)}
	if known != nil {
		a.unindex(known)
	}
	if known != nil && known.object.UID == sub.UID && OwnerOf(known.object) == OwnerOf(sub) {
		fresh.csvStatus = known.csvStatus
	} else if known != nil && known.object.UID == sub.UID {
		// It now names another package, and its status is still about the first.
		fresh.request.Reported = install.Reported{}
	}
	a.index(fresh)
	a.Changed()
	return true
}

// isNewer also says yes if the versions cannot be compared.
func isNewer(sub, known *v1alpha1.Subscription) bool {
	order, err := resourceversion.CompareResourceVersion(sub.ResourceVersion, known.ResourceVersion)
	return err != nil || order > 0
}

// asksAnew reports whether a Subscription has changed in a way that calls for a new request.
func asksAnew(before, after *v1alpha1.Subscription) bool {
	// A restore writes the status after the spec, and OLM's is the only link to what it installed.
	gainedStatus := before.Status.InstalledCSV == "" && after.Status.InstalledCSV != "" && after.Status.Revision == 0
	return gainedStatus ||
		before.UID != after.UID ||
		before.Generation != after.Generation ||
		expectedRevision(before) != expectedRevision(after) ||
		before.Annotations[generatedAnnotation] != after.Annotations[generatedAnnotation]
}

func (a *Adapter) remove(sub *v1alpha1.Subscription) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if known := a.subscriptions[NameOf(sub)]; known != nil && known.object.UID == sub.UID {
		a.unindex(known)
		a.Changed()
	}
}

func (a *Adapter) index(s *subscription) {
	owner := s.request.Owner
	a.subscriptions[s.request.Name()] = s
	a.byOwner[owner] = append(a.byOwner[owner], s)
	slices.SortFunc(a.byOwner[owner], func(a, b *subscription) int { return cmp.Compare(a.object.Name, b.object.Name) })
}

// unindex wakes the install, which may now have no request.
func (a *Adapter) unindex(s *subscription) {
	owner := s.request.Owner
	delete(a.subscriptions, s.request.Name())
	a.byOwner[owner] = slices.DeleteFunc(a.byOwner[owner], func(other *subscription) bool { return other == s })
	if len(a.byOwner[owner]) == 0 {
		delete(a.byOwner, owner)
	}
	a.Wake(owner)
}

// with calls a function, under the mutex, with what is remembered of a request. It does not if that is out of date.
func (a *Adapter) with(request *install.Request, use func(*subscription)) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if s := a.subscriptions[request.Name()]; s != nil && s.request == request {
		use(s)
	}
}

// Requests returns one for each Subscription, in no order.
func (a *Adapter) Requests() []*install.Request {
	a.mutex.RLock()
	defer a.mutex.RUnlock()
	requests := make([]*install.Request, 0, len(a.subscriptions))
	for _, s := range a.subscriptions {
		requests = append(requests, s.request)
	}
	return requests
}

// RequestsFor returns an install's requests, by name.
func (a *Adapter) RequestsFor(owner install.Owner) []*install.Request {
	a.mutex.RLock()
	defer a.mutex.RUnlock()
	var requests []*install.Request
	for _, s := range a.byOwner[owner] {
		requests = append(requests, s.request)
	}
	return requests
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
	return wasRemovedSince(ctx, a.Cluster, lastKnown)
}

// Create makes the Subscription of a dependency.
func (a *Adapter) Create(ctx context.Context, request *install.Request) error {
	sub := subscriptionFor(request)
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
	a.put(sub)
	return nil
}
