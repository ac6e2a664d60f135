package transfer

import (
	"context"
	"io"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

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
