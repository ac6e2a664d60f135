package olmv0

import (
	"context"
	"slices"
	"strings"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	olmv2 "github.com/operator-framework/api/pkg/operators/v2"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A View is the requests and scopes that a cluster would have once some objects were applied.
// It is a command's decide.Source.
type View struct {
	cluster  client.Reader
	requests []*install.Request
	scopes   map[string]install.Scope
}

// ReadView reads a cluster, which need not have the CRDs, and lays the proposed objects over it.
func ReadView(
	ctx context.Context, c client.Reader, subscriptions []v1alpha1.Subscription, groups []olmv1.OperatorGroup,
) (*View, error) {
	view := &View{cluster: c}
	if err := view.readRequests(ctx, subscriptions); err != nil {
		return nil, err
	}
	if err := view.readScopes(ctx, groups); err != nil {
		return nil, err
	}
	return view, nil
}

func (v *View) readRequests(ctx context.Context, proposed []v1alpha1.Subscription) error {
	live, err := ListSubscriptions(ctx, v.cluster)
	if err != nil {
		return err
	}
	existing := map[resolver.Name]*v1alpha1.Subscription{}
	for i := range live {
		existing[NameOf(&live[i])] = &live[i]
	}
	for _, sub := range Overlay(live, proposed) {
		var expected int64
		// Applying a spec leaves the status as it is.
		if old := existing[NameOf(&sub)]; old != nil && old.Spec.Package == sub.Spec.Package {
			sub.Status = old.Status
			sub.Generation = old.Generation
			expected = expectedRevision(old)
		} else {
			sub.Status = v1alpha1.SubscriptionStatus{}
		}
		request := RequestOf(&sub)
		request.Expected = expected
		v.requests = append(v.requests, request)
	}
	return nil
}

func (v *View) readScopes(ctx context.Context, proposed []olmv1.OperatorGroup) error {
	var groups olmv1.OperatorGroupList
	if err := kube.List(ctx, v.cluster, &groups); err != nil {
		return err
	}
	var conditions olmv2.OperatorConditionList
	if err := kube.List(ctx, v.cluster, &conditions); err != nil {
		return err
	}
	tenants, err := readTenants(ctx, v.cluster, groups.Items)
	if err != nil {
		return err
	}

	groupsIn := map[string][]olmv1.OperatorGroup{}
	for _, group := range Overlay(groups.Items, proposed) {
		groupsIn[group.Namespace] = append(groupsIn[group.Namespace], group)
	}
	conditionsIn := map[string][]olmv2.OperatorCondition{}
	for _, condition := range conditions.Items {
		conditionsIn[condition.Namespace] = append(conditionsIn[condition.Namespace], condition)
	}

	v.scopes = map[string]install.Scope{}
	for namespace := range sets.KeySet(groupsIn).Union(sets.KeySet(conditionsIn)).Union(sets.KeySet(tenants)) {
		scope, err := scopeOf(ctx, v.cluster, groupsIn[namespace], conditionsIn[namespace])
		if err != nil {
			return err
		}
		v.scopes[namespace] = confine(scope, namespace, tenants[namespace])
	}
	return nil
}

// Requests returns them in order of namespace and name.
func (v *View) Requests() []*install.Request { return v.requests }

// Scopes returns them by namespace.
func (v *View) Scopes() map[string]install.Scope { return v.scopes }

// Account returns who installs in a namespace. Empty means the controller.
func (v *View) Account(namespace string) string { return v.scopes[namespace].ServiceAccount }

// Inherited returns what OLM runs for a request, or nil.
func (v *View) Inherited(ctx context.Context, request *install.Request) (*install.Inherited, error) {
	return readInherited(ctx, v.cluster, request)
}

// An Object is a pointer to a Kubernetes type.
type Object[T any] interface {
	*T
	client.Object
}

// Overlay returns objects as they would be once some were applied, in order of namespace and name.
func Overlay[T any, P Object[T]](live, proposed []T) []T {
	key := func(o T) string { return client.ObjectKeyFromObject(P(&o)).String() }
	// The sort is stable, so of two with one name the proposed one comes first, and is kept.
	all := slices.Concat(proposed, live)
	slices.SortStableFunc(all, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	return slices.CompactFunc(all, func(a, b T) bool { return key(a) == key(b) })
}
