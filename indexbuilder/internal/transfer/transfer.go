// Package transfer copies images between registries and archives, byte for byte.
package transfer

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/chandler-dev/chandler/internal/parallel"
)

// concurrency is how many images are worked on at once. Most of the time goes to waiting for registries.
const concurrency = 8

// An Image is a manifest under its original name, and where to read it from.
type Image struct {
	// Name is a full reference. A copy gets its tag only if it has no digest.
	Name       reference.Named
	Descriptor v1.Descriptor
	// Attachments are its signatures, and whatever else is about it. They are in its repository.
	Attachments []Attachment
	IsCatalog   bool
	Source      Source
}

// An Attachment has a tag if it is one of cosign's, and none if it is an OCI referrer.
type Attachment struct {
	Tag        string
	Descriptor v1.Descriptor
}

// tag is empty for an image that is named by digest. A tag beside the digest may have moved on since.
func (i Image) tag() string {
	if _, hasDigest := i.Name.(reference.Digested); hasDigest {
		return ""
	}
	return reference.TagNameOnly(i.Name).(reference.Tagged).Tag()
}

// parts returns the attachments, and then the image itself, so that it never arrives unsigned.
func (i Image) parts() []Attachment {
	return append(slices.Clone(i.Attachments), Attachment{Tag: i.tag(), Descriptor: i.Descriptor})
}

// A Source holds manifests and blobs by their digests.
type Source interface {
	Manifest(context.Context, v1.Descriptor) ([]byte, error)
	Blob(context.Context, v1.Descriptor) (io.ReadCloser, error)
}

// A manifest is that of an image, an index or any other artifact.
type manifest struct {
	descriptor v1.Descriptor
	raw        []byte
	children   []*manifest
	blobs      []v1.Descriptor
}

func (m *manifest) RawManifest() ([]byte, error)        { return m.raw, nil }
func (m *manifest) MediaType() (types.MediaType, error) { return m.descriptor.MediaType, nil }

// maxNesting is far more than any tool writes.
const maxNesting = 8

// readManifest reads a manifest and all those below it.
func readManifest(ctx context.Context, source Source, descriptor v1.Descriptor, depth int) (*manifest, error) {
	if depth > maxNesting {
		return nil, fmt.Errorf("its indexes are nested more than %d deep", maxNesting)
	}
	if descriptor.MediaType.IsSchema1() {
		return nil, errors.New("it has a manifest of Docker's schema 1, which registries no longer take")
	}
	raw, err := source.Manifest(ctx, descriptor)
	if err != nil {
		return nil, err
	}
	var content struct {
		Manifests []v1.Descriptor `json:"manifests"`
		Config    *v1.Descriptor  `json:"config"`
		Layers    []v1.Descriptor `json:"layers"`
	}
	if err := json.Unmarshal(raw, &content); err != nil {
		return nil, fmt.Errorf("its manifest %s is unreadable: %w", descriptor.Digest, err)
	}

	m := &manifest{descriptor: descriptor, raw: raw}
	m.descriptor.Size = int64(len(raw))
	if content.Config != nil {
		m.blobs = append(m.blobs, *content.Config)
	}
	for _, layer := range content.Layers {
		// A foreign layer stays with its vendor.
		if layer.MediaType.IsDistributable() {
			m.blobs = append(m.blobs, layer)
		}
	}
	for _, entry := range content.Manifests {
		// BuildKit's caches list blobs in an index.
		if entry.MediaType.IsLayer() || entry.MediaType.IsConfig() {
			m.blobs = append(m.blobs, entry)
			continue
		}
		child, err := readManifest(ctx, source, entry, depth+1)
		if err != nil {
			return nil, err
		}
		m.children = append(m.children, child)
	}
	return m, nil
}

// all returns the manifests below this one, and then itself.
func (m *manifest) all() []*manifest {
	var all []*manifest
	for _, child := range m.children {
		all = append(all, child.all()...)
	}
	return append(all, m)
}

// readParts returns every manifest of some parts of an image.
func readParts(ctx context.Context, source Source, parts []Attachment) ([]*manifest, error) {
	var all []*manifest
	for _, part := range parts {
		m, err := readManifest(ctx, source, part.Descriptor, 0)
		if err != nil {
			return nil, err
		}
		all = append(all, m.all()...)
	}
	return all, nil
}

// An Outcome is what became of one image.
type Outcome struct {
	// IsNew is false if all of it was there already.
	IsNew bool
	// Bytes is how much was sent for it. What several images share counts for one of them.
	Bytes int64
	Err   error
}

// Options are the same for a registry and an archive.
type Options struct {
	// DryRun writes nothing, and tells what would be sent.
	DryRun bool
	// KeepGoing copies the rest, where an image other than a catalog fails.
	KeepGoing bool
	Progress  func(done, total int)
}

// copyAll copies the catalogs last, so that none arrives before what it names.
func copyAll(ctx context.Context, images []Image, options Options, copyOne func(Image) Outcome) ([]Outcome, error) {
	outcomes := make([]Outcome, len(images))
	var done atomic.Int64
	for _, catalogs := range []bool{false, true} {
		var indexes []int
		for i, image := range images {
			if image.IsCatalog == catalogs {
				indexes = append(indexes, i)
			}
		}
		_, err := parallel.MapN(ctx, concurrency, indexes, func(i int) (struct{}, error) {
			outcomes[i] = copyOne(images[i])
			options.Progress(int(done.Add(1)), len(images))
			if options.KeepGoing && !catalogs {
				return struct{}{}, ctx.Err()
			}
			return struct{}{}, cmp.Or(ctx.Err(), outcomes[i].Err)
		})
		if err != nil {
			return outcomes, err
		}
	}
	return outcomes, nil
}

// A tally counts each blob once.
type tally struct{ counted sync.Map }

// add returns a blob's size the first time, and else nothing.
func (t *tally) add(blob v1.Descriptor) int64 {
	if _, seen := t.counted.LoadOrStore(blob.Digest, true); seen {
		return 0
	}
	return blob.Size
}
