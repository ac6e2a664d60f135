package olmv0

import (
	"context"
	"sync"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
	"github.com/chandler-dev/chandler/reconciler/internal/roster"
)

// Options is what an [Adapter] reads, and whom it tells. Neither function may block.
type Options struct {
	Cluster *kube.Connection
	// Cache is made with [CacheRules].
	Cache cache.Cache
	Store *revision.Store
	Site  install.Site
	// Changed is called when a request or a scope has changed.
	Changed func()
	// Wake is called for an install whose plan was approved, or whose status somebody has edited.
	Wake func(install.Owner)
}

// An Adapter keeps the requests and the scopes in memory, and writes OLM's records.
// It is safe for concurrent use.
type Adapter struct {
	Options
	*roster.Roster[*v1alpha1.Subscription]
	// groupStatuses has the OperatorGroups whose status is to be looked at.
	groupStatuses *kube.Queue[client.ObjectKey]
	// tenantRecords has the namespaces whose record is to be looked at.
	tenantRecords *kube.Queue[string]

	// scopesMutex is held while a scope is worked out, so that an older answer never replaces a newer.
	scopesMutex sync.RWMutex
	scopes      map[string]install.Scope
	// tenants has, by namespace, the last account that each tenant has had.
	tenants map[string]string
}

// New returns an adapter that knows nothing until [Adapter.Watch] has returned.
func New(options Options) *Adapter {
	return &Adapter{
		Options:       options,
		groupStatuses: kube.NewQueue[client.ObjectKey]("operatorgroup"),
		tenantRecords: kube.NewQueue[string]("tenant"),
		Roster: roster.New(roster.Options[*v1alpha1.Subscription]{
			RequestOf: RequestOf,
			AsksAnew:  AsksAnew,
			Changed:   options.Changed,
			Wake:      options.Wake,
		}),
		scopes:  map[string]install.Scope{},
		tenants: map[string]string{},
	}
}

// CacheRules returns how the controller's cache is to hold the adapter's kinds.
func CacheRules() map[client.Object]cache.ByObject {
	return map[client.Object]cache.ByObject{
		&olm.InstallPlan{}:  {Label: ourInstallPlans, Transform: shrinkInstallPlan},
		&corev1.ConfigMap{}: tenantRecordCacheRule(),
	}
}

// Watch follows the cluster from now on. It returns once it has read all that exists.
func (a *Adapter) Watch(ctx context.Context) error {
	if err := a.watchScopes(ctx); err != nil {
		return err
	}
	if err := kube.OnChange(ctx, a.Cache, &v1alpha1.Subscription{}, a.observeSubscription); err != nil {
		return err
	}
	return kube.OnChange(ctx, a.Cache, &olm.InstallPlan{}, a.observeInstallPlan)
}

// Run keeps the status of each OperatorGroup, and the record of each tenant, until ctx is done.
func (a *Adapter) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return a.groupStatuses.Run(ctx, 1, groupReporter{a.Cluster, a.Cache}) })
	group.Go(func() error { return a.tenantRecords.Run(ctx, 1, reconcile.TypedFunc[string](a.syncTenantRecord)) })
	return group.Wait()
}
