package reconciler

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/reconciler/internal/adapters"
	"github.com/chandler-dev/chandler/reconciler/internal/catalogsource"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/decide"
	"github.com/chandler-dev/chandler/reconciler/internal/fetch"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/installer"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/nodes"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv1"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/query"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
	"github.com/chandler-dev/chandler/reconciler/internal/watch"
)

// A step of starting is tried again after a delay that doubles between these.
const (
	firstStartRetry = 50 * time.Millisecond
	lastStartRetry  = 10 * time.Second
)

// An engine wires the parts of the controller together, and runs them. docs/architecture.md has the picture.
type engine struct {
	cluster       *kube.Connection
	fetcher       fetch.Fetcher
	dial          []client.Option
	healthTimeout time.Duration
	events        events.EventRecorder
	log           logr.Logger
	now           func() time.Time
	// servesV1 is set if the cluster has Chandler's definitions of OLM v1's kinds.
	servesV1 bool
	endpoint catalogsource.Endpoint
}

// parts is what an engine is made of.
type parts struct {
	informers cache.Cache
	watcher   *watch.Watcher
	nodes     *nodes.Watcher
	store     *revision.Store
	api       adapters.Both
	catalogs  *catalogsource.Sources
	loop      *decide.Loop
	pool      *fetch.Pool
	installer *installer.Installer
	// guardDue asks for a look at whether Chandler's own removal is safe.
	guardDue *kube.Queue[struct{}]
}

// Start runs the engine until ctx is done, and returns when all of it has stopped.
func (e *engine) Start(ctx context.Context) error {
	group, ctx := errgroup.WithContext(logr.NewContext(ctx, e.log))
	p, err := e.assemble(ctx)
	if err != nil {
		return err
	}
	defer p.pool.Wait()

	group.Go(func() error { return p.informers.Start(ctx) })
	group.Go(func() error { return p.watcher.Run(ctx) })
	group.Go(func() error { return p.nodes.Run(ctx) })
	group.Go(func() error {
		// Nothing is decided until all has been read, or a missing record would be taken for a lost one.
		for _, step := range e.startingSteps(p) {
			if !retryUntilDone(ctx, step) {
				return nil
			}
		}
		for _, run := range []func(context.Context) error{p.catalogs.Run, p.api.Run, p.loop.Run, p.installer.Run} {
			group.Go(func() error { return run(ctx) })
		}
		group.Go(func() error { return p.guardDue.Run(ctx, 1, &olmv0.Guard{Cluster: e.cluster, Store: p.store}) })
		group.Go(func() error { return e.answerQueries(ctx, p) })
		return exportMetrics(ctx, p.api.Metrics(), p.catalogs)
	})
	return group.Wait()
}

func (e *engine) assemble(ctx context.Context) (*parts, error) {
	informers, err := e.cluster.NewCache(cacheOptions())
	if err != nil {
		return nil, err
	}
	watcher, err := watch.New(e.cluster)
	if err != nil {
		return nil, err
	}

	// Every event ends in one of these two: the loop is due, or an install is woken.
	due := decide.NewDue()
	installs := kube.NewQueue[install.Owner]("install")

	p := &parts{informers: informers, watcher: watcher, guardDue: kube.NewQueue[struct{}]("guard")}
	p.guardDue.Add(struct{}{})
	p.nodes, err = nodes.NewWatcher(e.cluster, installs.AddAfter)
	if err != nil {
		return nil, err
	}
	p.store = revision.NewStore(e.cluster, func(owner install.Owner) {
		due.Mark()
		p.guardDue.Add(struct{}{})
		if owner != (install.Owner{}) {
			installs.Add(owner)
		}
	})
	p.api = adapters.New(olmv0.Options{
		Cluster: e.cluster,
		Cache:   informers,
		Store:   p.store,
		Site:    e.fetcher.Site,
		Changed: due.Mark,
		Wake:    installs.Add,
	}, watcher)
	p.catalogs = catalogsource.New(catalogsource.Options{
		Cluster:  e.cluster,
		Cache:    informers,
		Watcher:  watcher,
		Fetcher:  e.fetcher,
		Dial:     e.dial,
		Endpoint: e.endpoint,
		Changed:  due.Mark,
	})
	p.loop = decide.NewLoop(due, decide.Options{
		Cluster:  e.cluster,
		Site:     e.fetcher.Site,
		Store:    p.store,
		Source:   p.api,
		Catalogs: p.catalogs.Catalogs,
		Wake:     installs.Add,
		Now:      e.now,
	})
	p.pool = fetch.NewPool(ctx, e.fetcher, p.catalogs.Catalog, installs.Add)
	planner := newPlanner(e.cluster, p.store, e.fetcher.Site, change.NewTemplates())
	planner.Account = p.api.Account
	planner.Requests = p.api.Requests
	p.installer = installer.New(installs, installer.Options{
		API:           p.api,
		Planner:       planner,
		Loop:          p.loop,
		Pool:          p.pool,
		Watcher:       watcher,
		Nodes:         p.nodes,
		Catalog:       p.catalogs.Catalog,
		Cache:         informers,
		Events:        e.events,
		HealthTimeout: e.healthTimeout,
		Now:           e.now,
	})
	return p, nil
}

func newPlanner(
	cluster *kube.Connection, store *revision.Store, site install.Site, templates *change.Templates,
) change.Planner {
	predecessor := adapters.OLM{OLM: olmv0.OLM{Cluster: cluster}}
	return change.Planner{
		Planner:   plan.Planner{Cluster: cluster, Store: store, Predecessor: predecessor},
		Site:      site,
		Templates: templates,
	}
}

// startingSteps can each be tried again, so that a bad moment of the API server's does not end the controller.
func (e *engine) startingSteps(p *parts) []func(context.Context) error {
	steps := []func(context.Context) error{
		e.retiring(olmv0.Retire),
		func(ctx context.Context) error { return publishSite(ctx, e.cluster, e.fetcher.Site) },
		func(ctx context.Context) error { return p.store.Watch(ctx, p.informers) },
		func(ctx context.Context) error { return p.loop.Watch(ctx, p.informers) },
		p.api.Watch,
		p.catalogs.Watch,
		p.installer.Watch,
	}
	if e.servesV1 {
		steps = append(steps, e.retiring(olmv1.Retire), p.api.V1.Watch, p.catalogs.WatchClusterCatalogs)
	}
	return steps
}

// answerQueries never fails, since installs go on without it.
func (e *engine) answerQueries(ctx context.Context, p *parts) error {
	commands := &Cluster{cluster: e.cluster, fetcher: e.fetcher, templates: change.NewTemplates()}
	a := answerer{parts: p, commands: commands}
	retryUntilDone(ctx, query.Answerer{Cluster: e.cluster, Cache: p.informers, Answer: a.answer}.Run)
	return nil
}

// retiring returns the step that ends one version of OLM.
func (e *engine) retiring(retire func(context.Context, kubeclient.Client) (Plan, error)) func(context.Context) error {
	return func(ctx context.Context) error {
		retirement, err := retire(ctx, e.cluster)
		if err != nil {
			return err
		}
		for _, step := range retirement.Steps {
			e.log.Info("retired a part of OLM", "action", step.Action, "object", step.String())
		}
		for _, note := range retirement.Notes {
			e.log.Info(note)
		}
		return nil
	}
}

// retryUntilDone returns false if ctx ends first.
func retryUntilDone(ctx context.Context, step func(context.Context) error) bool {
	for delay := firstStartRetry; ; delay = min(2*delay, lastStartRetry) {
		err := step(ctx)
		if ctx.Err() != nil {
			return false
		}
		if err == nil {
			return true
		}
		logr.FromContextOrDiscard(ctx).Error(err, "cannot start yet")
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return false
		}
	}
}

// cacheOptions keeps other people's Secrets, and bulky metadata, out of memory.
func cacheOptions() cache.Options {
	rules := olmv0.CacheRules()
	rules[&corev1.Secret{}] = cache.ByObject{
		Namespaces: map[string]cache.Config{kube.Namespace: {}},
		Label:      labels.SelectorFromSet(labels.Set{revision.RoleLabel: revision.RoleRecord}),
	}
	return cache.Options{ByObject: rules, DefaultTransform: dropBulk}
}

func dropBulk(object any) (any, error) {
	if o, ok := object.(metav1.Object); ok {
		o.SetManagedFields(nil)
	}
	if o, ok := object.(*metav1.PartialObjectMetadata); ok {
		o.Annotations = nil
	}
	return object, nil
}
