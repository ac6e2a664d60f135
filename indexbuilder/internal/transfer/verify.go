package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"

	"github.com/chandler-dev/chandler/internal/oci/registry"
)

// A sourceImage is an image as the library takes it.
type sourceImage struct {
	*manifest
	open func(v1.Descriptor) (io.ReadCloser, error)
}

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
