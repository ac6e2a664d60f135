package catalogsource

import (
	"cmp"
	"context"
	"errors"

	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/unpack"
)

// The image of a ClusterCatalog, or of a CatalogSource with extractContent, gets no pod. The controller serves it.

func extractsContent(cs *v1alpha1.CatalogSource) bool {
	config := cs.Spec.GrpcPodConfig
	return cs.Spec.Address == "" && !IsStored(cs.Spec) && config != nil && config.ExtractContent != nil
}

// serveContent unpacks each image that the poller finds.
func (s *Sources) serveContent(src *source, seen observed, image string) {
	cs := seen.object
	if image != "" {
		s.startPolling(src, cs, image)
	}
	digest := seen.poll.digest
	if seen.poll.err != nil || image == "" {
		digest = cmp.Or(digest, cs.Status.Image)
	}

	content := endpoint{address: cs.Spec.GrpcPodConfig.ExtractContent.CatalogDir, image: digest}
	target := targetOf(cs, content, credentials{hash: kube.Hash(cs.Spec.Secrets)})
	if digest == "" || src.follower.isRunning(target) {
		return
	}
	ctx := src.follower.restart(s.lifetime, target)
	s.running.Go(func() { s.keepUnpacking(ctx, src, cs, digest) })
}

// keepUnpacking tries until an image is served, or is found to be unusable. Until then, the last good one is served.
func (s *Sources) keepUnpacking(ctx context.Context, src *source, cs *v1alpha1.CatalogSource, image string) {
	for retry := firstRetry; ctx.Err() == nil; retry = min(2*retry, lastRetry) {
		content, err := s.unpack(ctx, cs, image)
		if last := cs.Status.Image; err != nil && last != "" && last != image && s.observe(src).content == nil {
			// The controller has restarted since that was served. The first failure is the one to report.
			content, _ = s.unpack(ctx, cs, last)
		}
		s.storeContent(ctx, src, content, err)

		if err == nil && cs.Namespace != "" {
			packages := s.newLister(cs, content.Client)
			packages.offer(content.Snapshot)
			packages.run(ctx)
		}
		if err == nil || errors.Is(err, unpack.ErrContent) {
			return
		}
		sleep(ctx, retry)
	}
}

func (s *Sources) unpack(ctx context.Context, cs *v1alpha1.CatalogSource, image string) (*unpack.Catalog, error) {
	var content *unpack.Catalog
	open := func(images *registry.Client) (err error) {
		content, err = unpack.Open(ctx, images, image, cs.Spec.GrpcPodConfig.ExtractContent.CatalogDir)
		return err
	}
	err := contain(ctx, func() error {
		return s.options.Fetcher.WithAccess(ctx, image, cs.Namespace, cs.Spec.Secrets, open)
	})
	return content, err
}

// storeContent takes the outcome of unpacking. Either part may be nil.
func (s *Sources) storeContent(ctx context.Context, src *source, content *unpack.Catalog, err error) {
	unused := content
	s.update(src.name, func() {
		if ctx.Err() != nil {
			return
		}
		src.observed.readErr = err
		if err != nil {
			src.observed.failures++
		}
		if content != nil {
			unused = src.observed.content
			src.observed.content = content
			src.observed.client = content.Client
			src.observed.snapshot = content.Snapshot
		}
	})
	unused.Close()
	// Another image may hold the same catalog, and the status still has to name it.
	s.queue.Add(src.name)
}

// dropContentLocked stops serving a source's image. Its snapshot stays in use until there is another.
func (src *source) dropContentLocked() {
	src.observed.content.Close()
	src.observed.content = nil
}
