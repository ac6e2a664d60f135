package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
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
	found := Image{
		Name:       reference.TagNameOnly(named),
		Descriptor: *descriptor,
		Source:     registrySource{client, repository},
	}

	attachments, err := client.Attachments(ctx, repository.Digest(descriptor.Digest.String()))
	if err != nil {
		return Image{}, err
	}
	for _, ref := range attachments {
		descriptor, err := client.Head(ctx, ref)
		if err != nil {
			return Image{}, registry.Explain(ref.String(), err)
		}
		attachment := Attachment{Descriptor: *descriptor}
		if tag, ok := ref.(name.Tag); ok {
			attachment.Tag = tag.TagStr()
		}
		found.Attachments = append(found.Attachments, attachment)
	}
	return found, nil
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

// Content is an image or an index that has been built here.
type Content interface {
	remote.Taggable
	mutate.Appendable
}

// Built gives a name to content.
func Built(named reference.Named, content Content) (Image, error) {
	descriptor, err := partial.Descriptor(content)
	if err != nil {
		return Image{}, err
	}
	source := builtSource{manifests: map[v1.Hash][]byte{}, blobs: map[v1.Hash]v1.Layer{}}
	if err := source.add(content); err != nil {
		return Image{}, err
	}
	return Image{Name: named, Descriptor: *descriptor, Source: source}, nil
}

type builtSource struct {
	manifests map[v1.Hash][]byte
	blobs     map[v1.Hash]v1.Layer
}

func (s builtSource) add(part partial.Describable) error {
	digest, err := part.Digest()
	if err != nil {
		return err
	}
	var below []partial.Describable
	switch part := part.(type) {
	case v1.Layer:
		s.blobs[digest] = part
		return nil
	case v1.ImageIndex:
		below, err = partial.Manifests(part)
	case v1.Image:
		below, err = layersAndConfig(part)
	}
	if err != nil {
		return err
	}

	s.manifests[digest], err = part.(remote.Taggable).RawManifest()
	if err != nil {
		return err
	}
	for _, child := range below {
		if err := s.add(child); err != nil {
			return err
		}
	}
	return nil
}

func layersAndConfig(image v1.Image) ([]partial.Describable, error) {
	config, err := partial.ConfigLayer(image)
	if err != nil {
		return nil, err
	}
	layers, err := image.Layers()
	if err != nil {
		return nil, err
	}
	parts := []partial.Describable{config}
	for _, layer := range layers {
		parts = append(parts, layer)
	}
	return parts, nil
}

func (s builtSource) Manifest(_ context.Context, d v1.Descriptor) ([]byte, error) {
	return s.manifests[d.Digest], nil
}

func (s builtSource) Blob(_ context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	return s.blobs[d.Digest].Compressed()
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

// A sourceImage is an image as the library takes it.
type sourceImage struct {
	*manifest
	open func(v1.Descriptor) (io.ReadCloser, error)
}

func (m *manifest) RawManifest() ([]byte, error)        { return m.raw, nil }
func (m *manifest) MediaType() (types.MediaType, error) { return m.descriptor.MediaType, nil }

func (i sourceImage) RawConfigFile() ([]byte, error) {
	return nil, errors.New("only its layers are read")
}

func (i sourceImage) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	for _, blob := range i.blobs {
		if blob.Digest == digest {
			return sourceLayer{blob, func() (io.ReadCloser, error) { return i.open(blob) }}, nil
		}
	}
	return nil, fmt.Errorf("it has no layer %s", digest)
}

// Verify checks an image's signature among its attachments, if the client has a public key.
func Verify(ctx context.Context, client *registry.Client, image Image) error {
	ref, err := client.Parse(image.Name.Name() + "@" + image.Descriptor.Digest.String())
	if err != nil {
		return err
	}
	open := func(blob v1.Descriptor) (io.ReadCloser, error) { return image.Source.Blob(ctx, blob) }
	attachments := func(yield func(v1.Image) bool) {
		for _, attachment := range image.Attachments {
			// Another attachment may still be a good signature.
			m, err := readManifest(ctx, image.Source, attachment.Descriptor, 0)
			if err != nil {
				continue
			}
			signature, err := partial.CompressedToImage(sourceImage{m, open})
			if err == nil && !yield(signature) {
				return
			}
		}
	}
	return client.VerifyAmong(ref.(name.Digest), attachments)
}
