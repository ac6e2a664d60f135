// Package catalogsource keeps a snapshot of each CatalogSource's and ClusterCatalog's content in memory.
//
// A pass runs the catalog's pod if it has an image, and writes its status. It talks only
// to the API server. Whatever waits for a registry or a catalog server is a goroutine of
// that one source, so a slow or frozen server holds up no other catalog:
//
//   - The poller looks up the digest of the source's image.
//   - The follower reads the catalog from its server, whenever that changes, or unpacks its image.
//   - The lister writes a PackageManifest for each package that the follower has read.
package catalogsource

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/fetch"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/unpack"
	"github.com/chandler-dev/chandler/reconciler/internal/watch"
)

const (
	workers      = 3
	fieldManager = "chandler-catalogs"
	// namespaceLocks is how many locks the namespaces are spread over.
	namespaceLocks = 64
)

// Options says what [Sources] works with.
type Options struct {
	Cluster *kube.Connection
	// Cache must have been started before [Sources.Watch] is called.
	Cache cache.Cache
	// Watcher reports on the catalogs' Deployments and Services.
	Watcher *watch.Watcher
	// Fetcher gives registry clients, and the site's mirrors and pull Secret.
	Fetcher fetch.Fetcher
	// Dial is used for every catalog server.
	Dial     []catalogclient.Option
	Endpoint Endpoint
	// Changed is called when a catalog has come or gone, or has another snapshot, error,
	// priority, label or list of Secrets. It must not block.
	Changed func()
}

// Sources is the loop over all CatalogSources. It is safe for concurrent use.
type Sources struct {
	options Options
	queue   *kube.Queue[resolver.Name]

	// lifetime ends the sources' goroutines, which outlast the passes that start them.
	lifetime context.Context
	running  sync.WaitGroup
	// packageNames has a lock for each namespace, whose catalogs compete for the names of PackageManifests.
	packageNames keymutex.KeyMutex
	listener     listener

	// mutex is never held during a request.
	mutex sync.Mutex
	// existing has the CatalogSources as of the last event.
	existing map[resolver.Name]*source
	// started has them as of the last pass, so that the next can stop the goroutines of one that has gone.
	started map[resolver.Name]*source
	// podOwners gives the CatalogSource that a Deployment or a Service would belong to.
	podOwners map[client.ObjectKey]resolver.Name
}

// A source is the state of one CatalogSource. One that is deleted and made again gets a new source.
type source struct {
	name resolver.Name

	// observed is guarded by the mutex of Sources.
	observed observed

	// The rest belongs to the passes, which never overlap for one name.
	poller   task[pollTarget]
	follower task[followTarget]
	pod      podState
}

// observed is what events and a source's goroutines have found out.
type observed struct {
	// object belongs to the cache, and must not be changed.
	object *v1alpha1.CatalogSource
	// cluster is the ClusterCatalog that it stands for, if any.
	cluster *apiv1.ClusterCatalog
	poll    pollResult
	// content is the image that this process serves, if any.
	content *unpack.Catalog
	client  *catalogclient.Client
	// snapshot is the last good one, and readErr says why the latest read failed.
	snapshot *catalogclient.Snapshot
	readErr  error
	// failures counts the polls and the reads that have failed.
	failures int
}

// New returns a loop that knows of no catalog until [Sources.Watch] is called.
func New(options Options) *Sources {
	return &Sources{
		options:      options,
		queue:        kube.NewQueue[resolver.Name]("catalogsource"),
		packageNames: keymutex.NewHashed(namespaceLocks),
		existing:     map[resolver.Name]*source{},
		started:      map[resolver.Name]*source{},
		podOwners:    map[client.ObjectKey]resolver.Name{},
	}
}

// Watch starts to watch CatalogSources. When it returns, [Sources.Catalogs] lists all that
// exist. Each has the error [install.ErrNotRead] until [Sources.Run] has asked its server.
func (s *Sources) Watch(ctx context.Context) error {
	s.options.Watcher.OnChange(s.onManagedObject)
	if err := kube.OnChange(ctx, s.options.Cache, kube.Metadata(namespaceKind), s.onNamespace); err != nil {
		return err
	}
	return kube.OnChange(ctx, s.options.Cache, &v1alpha1.CatalogSource{}, s.onCatalogSource)
}

// Run works until ctx is done. When it returns, its goroutines have ended and its clients are closed.
func (s *Sources) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	s.lifetime = ctx
	err := s.queue.Run(ctx, workers, reconcile.TypedFunc[resolver.Name](s.reconcile))

	cancel()
	s.running.Wait()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, src := range s.started {
		src.dropContentLocked()
	}
	return err
}

// Catalogs returns every catalog, in order of name. A CatalogSource that Chandler cannot
// read at all is left out, since it would keep dependencies from being resolved.
func (s *Sources) Catalogs() []install.Catalog {
	s.mutex.Lock()
	defer s.mutex.Unlock()

	var all []install.Catalog
	for name, src := range s.existing {
		if validate(src.observed.object) == nil {
			all = append(all, s.catalogLocked(name))
		}
	}
	slices.SortFunc(all, func(a, b install.Catalog) int { return strings.Compare(a.Name.String(), b.Name.String()) })
	return all
}

// Catalog returns one of [Sources.Catalogs], or else an [install.MissingCatalog].
func (s *Sources) Catalog(name resolver.Name) install.Catalog {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.catalogLocked(name)
}

func (s *Sources) catalogLocked(name resolver.Name) install.Catalog {
	src := s.existing[name]
	if src == nil || validate(src.observed.object) != nil {
		return install.MissingCatalog(name)
	}
	c := Unread(src.observed.object)
	c.Client = src.observed.client
	c.Snapshot = src.observed.snapshot
	c.Err = src.observed.readErr
	if extractsContent(src.observed.object) && c.Snapshot == nil {
		// It has no server of its own that could fail.
		c.Err = cmp.Or(src.observed.poll.err, c.Err)
	}
	return c
}

// Unread returns a source as a catalog that has no content yet.
func Unread(cs *v1alpha1.CatalogSource) install.Catalog {
	c := install.Catalog{Name: nameOf(cs), Priority: cs.Spec.Priority, Secrets: cs.Spec.Secrets}
	if cs.Namespace == "" {
		c.Labels = cs.Labels
	}
	return c
}

// observe returns a copy of what is known of a source.
func (s *Sources) observe(src *source) observed {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return src.observed
}

// update calls change under the mutex. If that has changed the named catalog, it
// tells the rest of the controller, and asks for a pass to write the status.
func (s *Sources) update(name resolver.Name, change func()) {
	s.mutex.Lock()
	before := s.catalogLocked(name)
	change()
	after := s.catalogLocked(name)
	s.mutex.Unlock()

	if !sameCatalog(before, after) {
		s.options.Changed()
		s.queue.Add(name)
	}
}

func sameCatalog(a, b install.Catalog) bool {
	sameSpec := a.Priority == b.Priority && slices.Equal(a.Secrets, b.Secrets) && maps.Equal(a.Labels, b.Labels)
	return sameSpec && a.Snapshot == b.Snapshot && errorText(a.Err) == errorText(b.Err)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
