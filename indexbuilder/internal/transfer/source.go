package transfer

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// Find asks a registry what an image is now, and what is attached to it. It checks no signature.
func Find(ctx context.Context, client *registry.Client, image string) (Image, error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return Image{}, fmt.Errorf("%q is not an image reference such as host/repository:tag", image)
	}
	repository, descriptor, err := client.Locate(ctx, image)
	if err != nil {
		return Image{}, err
	}
	source := registrySource{client, repository}
	attachments, err := source.attachmentsOfAll(ctx, *descriptor)
	if err != nil {
		return Image{}, err
	}
	return Image{
		Name:        reference.TagNameOnly(named),
		Descriptor:  *descriptor,
		Attachments: attachments,
		Source:      source,
	}, nil
}

// attachmentsOfAll returns those of an image and, since each platform may be signed by itself, of all below it.
func (s registrySource) attachmentsOfAll(ctx context.Context, image v1.Descriptor) ([]Attachment, error) {
	if !image.MediaType.IsIndex() {
		return s.attachments(ctx, image.Digest)
	}
	index, err := readManifest(ctx, s, image, 0)
	if err != nil {
		return nil, registry.Explain(s.repository.Digest(image.Digest.String()).String(), err)
	}

	var all []Attachment
	for _, m := range index.all() {
		attachments, err := s.attachments(ctx, m.descriptor.Digest)
		if err != nil {
			return nil, err
		}
		all = append(all, attachments...)
	}
	return all, nil
}

func (s registrySource) attachments(ctx context.Context, digest v1.Hash) ([]Attachment, error) {
	refs, err := s.client.Attachments(ctx, s.repository.Digest(digest.String()))
	if err != nil {
		return nil, err
	}
	var attachments []Attachment
	for _, ref := range refs {
		descriptor, err := s.client.Head(ctx, ref)
		if err != nil {
			return nil, registry.Explain(ref.String(), err)
		}
		attachment := Attachment{Descriptor: *descriptor}
		if tag, ok := ref.(name.Tag); ok {
			attachment.Tag = tag.TagStr()
		}
		attachments = append(attachments, attachment)
	}
	return attachments, nil
}

// A Finding is an image, or why it was not found.
type Finding struct {
	Image Image
	Err   error
}

// FindAll goes on after an image that is not found, so that one run names them all.
func FindAll(
	ctx context.Context, client *registry.Client, images []string, progress func(done, total int),
) ([]Finding, error) {
	var done atomic.Int64
	return parallel.MapN(ctx, concurrency, images, func(image string) (Finding, error) {
		found, err := Find(ctx, client, image)
		progress(int(done.Add(1)), len(images))
		return Finding{Image: found, Err: err}, ctx.Err()
	})
}

// A registrySource is one repository. The library checks each digest.
type registrySource struct {
	client     *registry.Client
	repository name.Repository
}

func (s registrySource) Manifest(ctx context.Context, d v1.Descriptor) ([]byte, error) {
	got, err := remote.Get(s.repository.Digest(d.Digest.String()), s.client.Remote(ctx)...)
	if err != nil {
		return nil, err
	}
	return got.Manifest, nil
}

func (s registrySource) Blob(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	layer, err := remote.Layer(s.repository.Digest(d.Digest.String()), s.client.Remote(ctx)...)
	if err != nil {
		return nil, err
	}
	return layer.Compressed()
}

func (s registrySource) hasBlob(ctx context.Context, d v1.Descriptor) (bool, error) {
	layer, err := remote.Layer(s.repository.Digest(d.Digest.String()), s.client.Remote(ctx)...)
	if err != nil {
		return false, err
	}
	return partial.Exists(layer)
}

// A sourceLayer is a blob as the library takes it.
type sourceLayer struct {
	descriptor v1.Descriptor
	open       func() (io.ReadCloser, error)
}

func (l sourceLayer) Digest() (v1.Hash, error)            { return l.descriptor.Digest, nil }
func (l sourceLayer) Size() (int64, error)                { return l.descriptor.Size, nil }
func (l sourceLayer) MediaType() (types.MediaType, error) { return l.descriptor.MediaType, nil }
func (l sourceLayer) Compressed() (io.ReadCloser, error)  { return l.open() }
