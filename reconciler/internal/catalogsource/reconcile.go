package catalogsource

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// podRecheck is how often to ask why a pod is not ready. No watch reports on pods.
const podRecheck = 5 * time.Second

// reconcile is one pass: it starts what a CatalogSource needs, and reports how that stands.
func (s *Sources) reconcile(ctx context.Context, name resolver.Name) (reconcile.Result, error) {
	src := s.currentSource(name)
	if src == nil && name.Namespace == "" {
		// A ClusterCatalog has no PackageManifests.
		return reconcile.Result{}, nil
	}
	if src == nil {
		return reconcile.Result{}, s.removePackages(ctx, name)
	}
	// A poll or a read that ends after this asks for another pass.
	seen := s.observe(src)
	if seen.cluster != nil {
		return reconcile.Result{}, s.reconcileCluster(ctx, src, seen)
	}

	if !src.pod.recalled {
		src.pod = recallPod(seen.object.Status, s.keyID())
	}

	// A failure to serve the catalog belongs in the status, so that is written first.
	choice, serveErr := ChooseImage(s.options.Cluster.Discovery, seen.object)
	if serveErr == nil {
		serveErr = s.serve(ctx, src, seen, choice.Image)
	}
	updated := seen.object.DeepCopy()
	setStatus(updated, outcome{observed: seen, choice: choice, pod: src.pod, err: serveErr}, s.keyID())
	statusErr := kube.PatchStatus(ctx, s.options.Cluster, seen.object, updated)

	if errors.As(serveErr, &connectionError{}) {
		return reconcile.Result{RequeueAfter: failingSecretRecheck}, nil
	}
	if serveErr != nil {
		return reconcile.Result{}, serveErr
	}
	// After a conflict, the event of the newer object is still to come.
	if statusErr != nil && !apierrors.IsConflict(statusErr) {
		return reconcile.Result{}, statusErr
	}
	return reconcile.Result{RequeueAfter: recheckDelay(seen, src.pod)}, nil
}

// recheckDelay says when to look again at what no watch reports on. It is zero if there is nothing of the kind.
func recheckDelay(seen observed, pod podState) time.Duration {
	hasSecret := SecretOf(seen.object.Spec) != ""
	switch {
	case pod.unready != "":
		return podRecheck
	case templateOf(seen.object) != "":
		return templateRecheck
	case hasSecret && seen.readErr != nil:
		return failingSecretRecheck
	case hasSecret:
		return workingSecretRecheck
	default:
		return 0
	}
}

// currentSource returns the source that has a name now, or nil. It stops any that had the name before.
func (s *Sources) currentSource(name resolver.Name) *source {
	s.mutex.Lock()
	defer s.mutex.Unlock()

	current := s.existing[name]
	previous := s.started[name]
	if previous != nil && previous != current {
		previous.stop()
		previous.dropContentLocked()
		delete(s.started, name)
	}
	if current != nil {
		s.started[name] = current
	}
	return current
}

func (src *source) stop() {
	src.poller.stop()
	src.follower.stop()
}

func (s *Sources) serve(ctx context.Context, src *source, seen observed, image string) error {
	cs := seen.object
	switch {
	case validate(cs) != nil:
		src.stop()
		src.pod.unready = ""
		return nil
	case IsStored(cs.Spec):
		return s.serveStored(ctx, src, cs)
	case cs.Spec.Address != "":
		return s.serveAddress(ctx, src, cs)
	case extractsContent(cs):
		s.serveContent(src, seen, image)
		return s.removePod(ctx, cs, &src.pod)
	default:
		return s.serveImage(ctx, src, seen, image)
	}
}

func (s *Sources) serveAddress(ctx context.Context, src *source, cs *v1alpha1.CatalogSource) error {
	s.stopPolling(src)
	if err := s.removePod(ctx, cs, &src.pod); err != nil {
		return err
	}
	access, err := readCredentials(ctx, s.options.Cluster, cs)
	if err != nil {
		return s.cannotConnect(ctx, src, err)
	}
	return s.follow(src, cs, endpoint{address: cs.Spec.Address, interval: readInterval(cs)}, access)
}

// cannotConnect stops reading a source, and returns the cause. Its last good snapshot stays in use.
func (s *Sources) cannotConnect(ctx context.Context, src *source, cause error) error {
	src.follower.stop()
	s.storeRead(ctx, src, catalogclient.Update{Err: cause})
	return cause
}

// serveImage polls the registry, and not the pod. The pod is read again when another takes its place.
func (s *Sources) serveImage(ctx context.Context, src *source, seen observed, image string) error {
	cs := seen.object
	if image == "" {
		// Only a faulty template names it. The last image stays.
		s.stopPolling(src)
	} else {
		s.startPolling(src, cs, image)
	}
	if err := s.runPod(ctx, cs, &src.pod, seen.poll.digest); err != nil {
		return err
	}
	if src.pod.wanted == "" && src.pod.unused != "" {
		return s.withdraw(ctx, src, seen)
	}
	if src.pod.serving == "" {
		return nil
	}
	return s.follow(src, cs, endpoint{address: src.pod.address, image: src.pod.serving}, credentials{})
}
