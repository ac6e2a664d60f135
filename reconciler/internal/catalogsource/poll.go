package catalogsource

import (
	"context"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

// pollJitter keeps many catalogs from polling in step.
const pollJitter = 0.1

// A pollResult is the outcome of the latest poll of a registry.
type pollResult struct {
	// image is what was asked for, as the spec or the template has it.
	image string
	// digest is the last image that was found and verified, by digest. A failed poll keeps it.
	digest string
	err    error
}

// A pollTarget is all that a poller is started again for.
type pollTarget struct {
	generation int64
	image      string
}

// startPolling polls at once after any change to the spec or the image, and then at the spec's interval.
func (s *Sources) startPolling(src *source, cs *v1alpha1.CatalogSource, image string) {
	target := pollTarget{generation: cs.Generation, image: image}
	if src.poller.isRunning(target) {
		return
	}
	ctx := src.poller.restart(s.lifetime, target)
	s.running.Go(func() { s.keepPolling(ctx, src, cs, image) })
}

func (s *Sources) stopPolling(src *source) {
	src.poller.stop()
	s.mutex.Lock()
	defer s.mutex.Unlock()
	src.observed.poll = pollResult{}
}

func (s *Sources) keepPolling(ctx context.Context, src *source, cs *v1alpha1.CatalogSource, image string) {
	interval, _ := pollInterval(cs)
	retry := firstRetry
	for ctx.Err() == nil {
		result := s.poll(ctx, cs, image, s.observe(src).poll.digest)
		s.storePoll(ctx, src, result)

		switch {
		case result.err != nil:
			sleep(ctx, retry)
			retry = min(2*retry, lastRetry)
		case interval == 0:
			return
		default:
			sleep(ctx, wait.Jitter(interval, pollJitter))
			retry = firstRetry
		}
	}
}

// poll looks up an image. verified is the digest that an earlier poll of this process has found, if any.
func (s *Sources) poll(ctx context.Context, cs *v1alpha1.CatalogSource, image, verified string) pollResult {
	digest, err := s.lookUp(ctx, cs, s.options.Fetcher.Site.Mirrors.Rewrite(image), verified)
	if err == nil {
		return pollResult{image: image, digest: digest}
	}

	failed := pollResult{image: image, digest: verified, err: err}
	if verified != "" || cs.Status.Image == "" || trustsLastImage(cs.Status, s.keyID()) {
		return failed
	}
	// The key is new. The image from before it may stay if the key has signed that too.
	if last, err := s.lookUp(ctx, cs, cs.Status.Image, ""); err == nil {
		failed.digest = last
	}
	return failed
}

// lookUp returns an image by digest. It costs one HEAD request, unless it finds a signature that is to be verified.
func (s *Sources) lookUp(ctx context.Context, cs *v1alpha1.CatalogSource, image, verified string) (string, error) {
	var found string
	check := func(images *registry.Client) error {
		digest, err := images.Digest(ctx, image)
		if err != nil {
			return err
		}
		found = digest.String()
		if found == verified {
			return nil
		}
		return images.Verify(ctx, digest)
	}
	err := contain(ctx, func() error {
		return s.options.Fetcher.WithAccess(ctx, image, cs.Namespace, cs.Spec.Secrets, check)
	})
	if err != nil {
		return "", err
	}
	return found, nil
}

// storePoll asks for a pass only if the poll has found something new.
func (s *Sources) storePoll(ctx context.Context, src *source, result pollResult) {
	s.mutex.Lock()
	before := src.observed.poll
	stopped := ctx.Err() != nil
	if !stopped {
		src.observed.poll = result
	}
	if !stopped && result.err != nil {
		src.observed.failures++
	}
	s.mutex.Unlock()

	if stopped || samePoll(before, result) {
		return
	}
	if result.err != nil {
		logr.FromContextOrDiscard(ctx).Error(result.err, "cannot poll the image", "catalog", src.name)
	}
	if extractsContent(s.observe(src).object) {
		s.options.Changed()
	}
	s.queue.Add(src.name)
}

func samePoll(a, b pollResult) bool {
	return a.image == b.image && a.digest == b.digest && errorText(a.err) == errorText(b.err)
}
