package transfer

import (
	"context"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// blobsAtOnce is for each image.
const blobsAtOnce = 3

// A Push copies images to a registry. It sends only what is missing there.
type Push struct {
	client *registry.Client
	site   Site
	pusher *remote.Pusher
	images []Image
	// plans has one for each image, by its name.
	plans map[string]imagePlan
	// homes has, by its digest, a repository of the site that holds a blob. From there it need not be sent again.
	homes sync.Map
	tally tally
}

// Run returns an outcome for each image.
func (p *Push) Run(ctx context.Context, options Options) ([]Outcome, error) {
	return copyAll(ctx, p.images, options, func(image Image) Outcome {
		outcome := Outcome{IsNew: len(p.planOf(image).missing) > 0}
		var err error
		outcome.Bytes, err = p.push(ctx, image, options.DryRun)
		if err != nil {
			outcome.Err = registry.Explain(fmt.Sprintf("copying %s to %s", image.Name, p.site.Registry), err)
		}
		return outcome
	})
}

func (p *Push) push(ctx context.Context, image Image, dryRun bool) (int64, error) {
	repository, err := p.site.parseRepository(p.client, image.Name)
	if err != nil {
		return 0, err
	}
	if !dryRun {
		if err := p.keepPrevious(ctx, repository, image); err != nil {
			return 0, err
		}
	}
	job := pushJob{Push: p, source: image.Source, repository: repository, dryRun: dryRun}
	for _, part := range p.planOf(image).missing {
		m, err := readManifest(ctx, image.Source, part.Descriptor, 0)
		if err != nil {
			return 0, err
		}
		if err := job.pushManifest(ctx, m, tagsOf(part)); err != nil {
			return 0, err
		}
	}
	return job.sent.Load(), nil
}

// keepPrevious gives another tag to the image that one takes its own from. That may be what a cluster runs.
func (p *Push) keepPrevious(ctx context.Context, repository name.Repository, image Image) error {
	digest := p.planOf(image).previous
	if digest == nil {
		return nil
	}
	previous, err := remote.Get(repository.Digest(digest.String()), p.client.Remote(ctx)...)
	if err != nil {
		return err
	}
	return p.pusher.Put(ctx, repository.Tag(DigestTag(*digest)), previous)
}

// A pushJob is one image on its way.
type pushJob struct {
	*Push
	source     Source
	repository name.Repository
	dryRun     bool
	sent       atomic.Int64
}

func (j *pushJob) pushManifest(ctx context.Context, m *manifest, tags []string) error {
	// Some registries' garbage collection takes even the manifests of a tagged index.
	for _, child := range m.children {
		if err := j.pushManifest(ctx, child, []string{DigestTag(child.descriptor.Digest)}); err != nil {
			return err
		}
	}
	_, err := parallel.MapN(ctx, blobsAtOnce, m.blobs, func(blob v1.Descriptor) (struct{}, error) {
		if j.dryRun {
			return struct{}{}, j.measureBlob(ctx, blob)
		}
		return struct{}{}, j.pushBlob(ctx, blob)
	})
	if err != nil {
		return err
	}

	j.sent.Add(j.tally.add(m.descriptor))
	if j.dryRun {
		return nil
	}
	for _, tag := range tags {
		if err := j.pusher.Put(ctx, j.repository.Tag(tag), m); err != nil {
			return err
		}
	}
	return nil
}

func (j *pushJob) measureBlob(ctx context.Context, blob v1.Descriptor) error {
	if _, hasHome := j.homes.Load(blob.Digest); hasHome {
		return nil
	}
	isThere, err := registrySource{j.client, j.repository}.hasBlob(ctx, blob)
	if err != nil && !registry.IsRefused(err) {
		return err
	}
	if !isThere {
		j.sent.Add(j.tally.add(blob))
	}
	return nil
}

func (j *pushJob) pushBlob(ctx context.Context, blob v1.Descriptor) error {
	// The library opens the blob only if the registry lacks it, and cannot take it from its home.
	open := func() (io.ReadCloser, error) {
		j.sent.Add(j.tally.add(blob))
		return j.source.Blob(ctx, blob)
	}
	layer, err := partial.CompressedToLayer(sourceLayer{blob, open})
	if err != nil {
		return err
	}
	if home, ok := j.homes.Load(blob.Digest); ok {
		layer = &remote.MountableLayer{Layer: layer, Reference: home.(name.Repository).Digest(blob.Digest.String())}
	}

	if err := j.pusher.Upload(ctx, j.repository, layer); err != nil {
		return err
	}
	j.homes.LoadOrStore(blob.Digest, j.repository)
	return nil
}
