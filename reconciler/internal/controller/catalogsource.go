package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/engine"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const defaultPollInterval = 15 * time.Minute

var errNotRead = errors.New("it has not been read yet")

// sources keeps a snapshot of each CatalogSource.
type sources struct {
	controller *Controller
	// lifetime ends the followers, which outlive the passes that start them.
	lifetime context.Context
	changed  chan event.GenericEvent

	mutex  sync.Mutex
	states map[client.ObjectKey]*sourceState
	// listing admits one writer of PackageManifests, since catalogs compete for their names.
	listing sync.Mutex
}

type sourceState struct {
	// These are guarded by the mutex.
	client   *catalogclient.Client
	snapshot *catalogclient.Snapshot
	err      error

	// The rest belongs to the source's passes.
	following string
	stop      func()
	pod       podState
}

func addSources(ctx context.Context, m manager.Manager, c *Controller) (*sources, error) {
	s := &sources{controller: c, lifetime: ctx, changed: make(chan event.GenericEvent), states: map[client.ObjectKey]*sourceState{}}
	owner := handler.EnqueueRequestForOwner(m.GetScheme(), m.GetRESTMapper(), &v1alpha1.CatalogSource{})
	return s, builder.ControllerManagedBy(m).For(&v1alpha1.CatalogSource{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, RateLimiter: backoff[reconcile.Request]()}).
		WatchesRawSource(source.Channel(s.changed, &handler.EnqueueRequestForObject{})).
		WatchesRawSource(source.Kind[client.Object](c.managed, kube.Metadata(appsv1.SchemeGroupVersion.WithKind(kube.Deployment)), owner)).
		WatchesRawSource(source.Kind[client.Object](c.managed, kube.Metadata(corev1.SchemeGroupVersion.WithKind("Service")), owner)).
		Complete(s)
}

func (s *sources) list(ctx context.Context) ([]engine.Source, error) {
	var list v1alpha1.CatalogSourceList
	err := s.controller.Cache.List(ctx, &list)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var all []engine.Source
	for _, cs := range engine.Overlay(list.Items, nil) {
		// One that Chandler cannot read at all must not keep dependencies from being resolved.
		if state := cmp.Or(s.states[client.ObjectKeyFromObject(&cs)], &sourceState{err: errNotRead}); unsupported(&cs) == "" {
			all = append(all, engine.Source{
				Name: engine.NameOf(&cs), Priority: cs.Spec.Priority, Secrets: cs.Spec.Secrets, Client: state.client, Snapshot: state.snapshot, Err: state.err,
			})
		}
	}
	return all, err
}

func unsupported(cs *v1alpha1.CatalogSource) string {
	switch {
	case cs.Spec.SourceType != olm.SourceTypeGrpc:
		return fmt.Sprintf("the sourceType %q is not supported; build its content into an image with chandler build, and use grpc", cs.Spec.SourceType)
	case cs.Spec.Address == "" && cs.Spec.Image == "":
		return "it has neither an address nor an image; set one"
	default:
		return ""
	}
}

// pollInterval is zero for no polling. As in OLM, one that is unreadable means the default.
func pollInterval(cs *v1alpha1.CatalogSource) (interval time.Duration, complaint string) {
	if cs.Spec.UpdateStrategy == nil || cs.Spec.UpdateStrategy.RegistryPoll == nil {
		return 0, ""
	}
	text := cs.Spec.UpdateStrategy.RegistryPoll.Interval
	if interval, err := time.ParseDuration(text); err == nil && interval >= 0 {
		return max(interval, 100*time.Millisecond), ""
	}
	return defaultPollInterval, fmt.Sprintf("the interval %q is not a duration such as 45m or 24h; using %s", text, defaultPollInterval)
}

// Reconcile runs the catalog's pod if it has an image, follows the catalog, and reports.
func (s *sources) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	cs := &v1alpha1.CatalogSource{}
	if err := s.controller.Cache.Get(ctx, request.NamespacedName, cs); apierrors.IsNotFound(err) {
		return reconcile.Result{}, s.forget(ctx, request.NamespacedName)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	s.mutex.Lock()
	state := cmp.Or(s.states[request.NamespacedName], &sourceState{err: errNotRead, stop: func() {}})
	s.states[request.NamespacedName] = state
	s.mutex.Unlock()

	interval, complaint := pollInterval(cs)
	var result reconcile.Result
	var err error
	switch {
	case unsupported(cs) != "":
	case cs.Spec.Address != "":
		err = cmp.Or(s.follow(cs, state, cs.Spec.Address, "", interval), s.removePod(ctx, cs, &state.pod))
	default:
		// The registry is polled, and the pod is read again when another takes its place.
		if result.RequeueAfter, err = s.runPod(ctx, cs, &state.pod, interval); state.pod.serving != "" {
			err = cmp.Or(err, s.follow(cs, state, state.pod.address, state.pod.serving, 0))
		}
	}
	s.controller.wakeAllIfChanged(ctx, cs)
	if errStatus := s.report(ctx, cs, state, complaint, err); err == nil && !apierrors.IsConflict(errStatus) {
		err = errStatus
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return result, nil
}

func (c *Controller) wakeAllIfChanged(ctx context.Context, cs *v1alpha1.CatalogSource) {
	if cs.Generation != cs.Status.ObservedGeneration {
		c.wakeAll(ctx)
	}
}

func (s *sources) forget(ctx context.Context, key client.ObjectKey) error {
	s.mutex.Lock()
	state := s.states[key]
	delete(s.states, key)
	s.mutex.Unlock()
	if state != nil {
		state.stop()
	}
	s.controller.wakeAll(ctx)
	gone := &v1alpha1.CatalogSource{}
	gone.Namespace, gone.Name = key.Namespace, key.Name
	return s.listPackages(ctx, gone, nil, nil)
}

// follow keeps the state's snapshot current, unless that is being done already.
func (s *sources) follow(cs *v1alpha1.CatalogSource, state *sourceState, address, image string, interval time.Duration) error {
	following := fmt.Sprint(cs.UID, address, image, interval, cs.Spec.DisplayName, cs.Spec.Publisher)
	if following == state.following {
		return nil
	}
	server, err := catalogclient.Dial(address)
	if err != nil {
		return err
	}
	state.stop()
	ctx, cancel := context.WithCancel(s.lifetime)
	var running sync.WaitGroup
	state.following, state.stop = following, func() { cancel(); running.Wait(); server.Close() }
	s.mutex.Lock()
	state.client = server
	s.mutex.Unlock()
	latest := make(chan *catalogclient.Snapshot, 1)
	running.Go(func() { s.keepListed(ctx, cs, server, latest) })
	running.Go(func() {
		for update := range server.Watch(ctx, interval) {
			s.mutex.Lock()
			state.snapshot, state.err = cmp.Or(update.Snapshot, state.snapshot), update.Err
			s.mutex.Unlock()
			if s.controller.wakeAll(ctx); update.Err == nil {
				select {
				case <-latest:
				default:
				}
				latest <- update.Snapshot
			}
			select {
			case s.changed <- event.GenericEvent{Object: cs}:
			case <-ctx.Done():
			}
		}
	})
	return nil
}

func (s *sources) report(ctx context.Context, cs *v1alpha1.CatalogSource, state *sourceState, complaint string, errPod error) error {
	s.mutex.Lock()
	snapshot, errRead := state.snapshot, state.err
	s.mutex.Unlock()
	updated := cs.DeepCopy()
	status, c := &updated.Status, conditions{&updated.Status.Conditions, cs.Generation}
	status.ObservedGeneration, status.Image, status.Reason, status.Message = cs.Generation, state.pod.wanted, "", complaint
	status.ConnectionState = &olm.GRPCConnectionState{Address: cmp.Or(cs.Spec.Address, state.pod.address), LastObservedState: "READY"}
	if complaint != "" {
		status.Reason = string(olm.CatalogSourceIntervalInvalidError)
	}
	if errRead != nil {
		status.ConnectionState.LastObservedState = "TRANSIENT_FAILURE"
	}
	var stale string
	if snapshot != nil {
		status.Digest, status.Packages, stale = snapshot.Digest, len(snapshot.Catalog.Packages), "; the last good content is still in use"
	}
	switch {
	case unsupported(cs) != "":
		status.Reason, status.Message, status.ConnectionState = string(olm.CatalogSourceSpecInvalidError), unsupported(cs), nil
		c.set(v1alpha1.Ready, false, "Unsupported", status.Message)
	case errPod != nil:
		c.set(v1alpha1.Ready, false, "ImageUnusable", errPod.Error()+stale)
	case state.pod.waiting != "":
		c.set(v1alpha1.Ready, false, "Progressing", state.pod.waiting+stale)
	case errRead != nil:
		c.set(v1alpha1.Ready, false, "Unreachable", errRead.Error()+stale)
	default:
		c.set(v1alpha1.Ready, true, "Read", "")
	}
	return kube.PatchStatus(ctx, s.controller.Client, cs, updated)
}
