package revision

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protodelim"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// chunkSize leaves room under a Secret's limit of 1 MiB.
const chunkSize = 768 << 10

// ErrContentLost means that a Secret with part of a revision's content is missing or damaged.
var ErrContentLost = errors.New("missing or damaged")

// Content is what a revision stores beside its record.
type Content struct {
	// Manifests are the bundle's own. With none, the revision keeps the ManifestChunks that it names.
	Manifests []catalog.Manifest
	// Objects are rendered, and in the order to apply them.
	Objects []*unstructured.Unstructured
	// Hooks are a chart's. With none, the revision keeps the HookObjects that it names.
	Hooks []*unstructured.Unstructured
}

// Bundle returns a revision's bundle, with its manifests.
func (s *Store) Bundle(ctx context.Context, r *Revision) (*catalog.Bundle, error) {
	data, err := s.readChunks(ctx, r.ManifestChunks)
	if err != nil {
		return nil, fmt.Errorf("cannot read the manifests of revision %d of %s: %w", r.Number, r.Owner, err)
	}
	b := *r.Light()
	for messages := bytes.NewReader(data); ; {
		var chunk catalogv1.ManifestChunk
		err := protodelim.UnmarshalOptions{MaxSize: -1}.UnmarshalFrom(messages, &chunk)
		if errors.Is(err, io.EOF) {
			return &b, nil
		}
		if err != nil {
			return nil, err
		}
		manifest, err := wire.FromManifest(chunk.GetInfo(), chunk.GetData())
		if err != nil {
			return nil, err
		}
		b.Manifests = append(b.Manifests, manifest)
	}
}

// saveManifests stores a series of delimited ManifestChunk messages, one for each manifest.
func (s *Store) saveManifests(ctx context.Context, owner install.Owner, all []catalog.Manifest) ([]string, error) {
	var data bytes.Buffer
	for _, m := range all {
		message := &catalogv1.ManifestChunk{Info: wire.ManifestInfo(m), Data: m.Compressed}
		if _, err := protodelim.MarshalTo(&data, message); err != nil {
			return nil, err
		}
	}
	return s.saveChunks(ctx, owner, roleManifests, data.Bytes())
}

// HasObjects reports whether a revision's rendered objects are stored.
func (r *Revision) HasObjects() bool { return r.Rendered.Digest != "" }

// Objects returns the rendered objects of a revision that [Revision.HasObjects].
func (s *Store) Objects(ctx context.Context, r *Revision) ([]*unstructured.Unstructured, error) {
	objects, err := s.readObjects(ctx, r.Rendered)
	if err != nil {
		return nil, fmt.Errorf("cannot read the objects of revision %d of %s: %w", r.Number, r.Owner, err)
	}
	return objects, nil
}

func (s *Store) readObjects(ctx context.Context, stored Rendered) ([]*unstructured.Unstructured, error) {
	compressed, err := s.readChunks(ctx, stored.Chunks)
	if err != nil || len(compressed) == 0 {
		return nil, err
	}
	data, err := decoder().DecodeAll(compressed, nil)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for line := range bytes.Lines(data) {
		o := &unstructured.Unstructured{}
		if err := o.UnmarshalJSON(line); err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, nil
}

// saveObjects stores one zstd frame of JSON, with an object on each line.
func (s *Store) saveObjects(
	ctx context.Context, owner install.Owner, objects []*unstructured.Unstructured,
) (Rendered, error) {
	var data bytes.Buffer
	lines := json.NewEncoder(&data)
	for _, o := range objects {
		if err := lines.Encode(o.Object); err != nil {
			return Rendered{}, err
		}
	}
	chunks, err := s.saveChunks(ctx, owner, roleObjects, encoder().EncodeAll(data.Bytes(), nil))
	if err != nil {
		return Rendered{}, err
	}
	return Rendered{Chunks: chunks, Digest: kube.Hash(objects)}, nil
}

// Migrate stores the rendered objects of a revision of format 1. The record's data cannot change,
// and replacing its Secret could lose it, so an annotation on that Secret points to the objects.
func (s *Store) Migrate(ctx context.Context, r *Revision, objects []*unstructured.Unstructured) error {
	rendered, err := s.saveObjects(ctx, r.Owner, objects)
	if err != nil {
		return err
	}
	pointer, err := json.Marshal(rendered)
	if err != nil {
		return err
	}
	if err := s.annotate(ctx, r, renderedAnnotation, string(pointer)); err != nil {
		return fmt.Errorf("cannot migrate revision %d of %s: %w", r.Number, r.Owner, err)
	}
	return nil
}

// annotate sets an annotation on the Secret of a revision's record.
func (s *Store) annotate(ctx context.Context, r *Revision, key, value string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
	secret := &corev1.Secret{}
	secret.Namespace = kube.Namespace
	secret.Name = r.Secret()
	if err := s.client.Patch(ctx, secret, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return err
	}
	s.Observe(secret)
	return nil
}

// address ends the name of the chunk that holds some data. Revisions with the same content share their chunks.
func address(data []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(data)) }

func (s *Store) saveChunks(ctx context.Context, owner install.Owner, role string, data []byte) ([]string, error) {
	var names []string
	for part := range slices.Chunk(data, chunkSize) {
		chunk := newSecret(owner, role, address(part), part)
		if err := s.saveChunk(ctx, chunk); err != nil {
			return nil, err
		}
		names = append(names, chunk.Name)
	}
	return names, nil
}

// saveChunk leaves a sound chunk of the same name as it is, and replaces a damaged one.
func (s *Store) saveChunk(ctx context.Context, chunk *corev1.Secret) error {
	err := s.client.Create(ctx, chunk)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	_, err = s.readChunk(ctx, chunk.Name)
	if !errors.Is(err, ErrContentLost) {
		return err
	}
	if err := kube.Delete(ctx, s.client, secretRef(chunk.Name)); err != nil {
		return err
	}
	return s.client.Create(ctx, chunk)
}

func (s *Store) readChunks(ctx context.Context, names []string) ([]byte, error) {
	var data []byte
	for _, name := range names {
		part, err := s.readChunk(ctx, name)
		if err != nil {
			return nil, err
		}
		data = append(data, part...)
	}
	return data, nil
}

func (s *Store) readChunk(ctx context.Context, name string) ([]byte, error) {
	var secret corev1.Secret
	err := s.client.Get(ctx, secretRef(name).Key(), &secret)
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	data := secret.Data[dataKey]
	if !strings.HasSuffix(name, address(data)) {
		return nil, fmt.Errorf("the %s is %w", secretRef(name), ErrContentLost)
	}
	return data, nil
}
