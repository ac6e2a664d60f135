package controller

import (
	"context"
	"slices"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/chandler-dev/chandler/reconciler/internal/engine"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// groups keeps each OperatorGroup's status.namespaces, which people and operators read. Chandler itself does not.
type groups struct{ *engine.Engine }

func addGroups(m manager.Manager, e *engine.Engine) error {
	g := groups{e}
	return builder.ControllerManagedBy(m).For(&olmv1.OperatorGroup{}).
		Watches(kube.Metadata(corev1.SchemeGroupVersion.WithKind("Namespace")), handler.EnqueueRequestsFromMapFunc(g.withSelectors)).
		Complete(g)
}

func (g groups) withSelectors(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
	var list olmv1.OperatorGroupList
	// If the cache cannot list yet, the groups' own events are still to come.
	_ = g.Cache.List(ctx, &list, client.UnsafeDisableDeepCopy)
	for i, group := range list.Items {
		if group.Spec.Selector != nil {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
		}
	}
	return requests
}

// Reconcile writes the status, if it has changed.
func (g groups) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	group := &olmv1.OperatorGroup{}
	if err := g.Cache.Get(ctx, request.NamespacedName, group); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	targets, err := g.Targets(ctx, *group)
	if err != nil || slices.Equal(targets, group.Status.Namespaces) {
		return reconcile.Result{}, err
	}
	updated := group.DeepCopy()
	updated.Status.Namespaces, updated.Status.LastUpdated = targets, new(metav1.Now())
	return reconcile.Result{}, kube.PatchStatus(ctx, g.Client, group, updated)
}
