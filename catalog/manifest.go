package catalog

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"

	"github.com/chandler-dev/chandler/internal/must"
)

// maxManifestSize bounds what a damaged or hostile frame can expand to.
const maxManifestSize = 256 << 20

// A Manifest is one Kubernetes object of a bundle. It stays compressed until
// it is read, so that a catalog with gigabytes of them fits in memory.
type Manifest struct {
	APIVersion string
	Kind       string
	Name       string
	// Sum is the SHA-256 of the JSON, and Size its length.
	Sum  [sha256.Size]byte
	Size int
	// Compressed is the JSON as one zstd frame.
	Compressed []byte
}

// NewManifest returns the manifest for one object in JSON. The bytes are kept
// exactly as given.
func NewManifest(object []byte) (Manifest, error) {
	if len(object) > maxManifestSize {
		return Manifest{}, fmt.Errorf("the manifest is larger than %d MiB", maxManifestSize>>20)
	}
	if jsontext.Value(object).Kind() != '{' {
		return Manifest{}, errors.New("the manifest is not a JSON object")
	}

	var header struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Metadata   struct {
			Name string `json:"name"`
		} `json:"metadata"`
	}
	err := json.Unmarshal(object, &header, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return Manifest{}, fmt.Errorf("the manifest is not a Kubernetes object: %w", err)
	}

	return Manifest{
		APIVersion: header.APIVersion,
		Kind:       header.Kind,
		Name:       header.Metadata.Name,
		Sum:        sha256.Sum256(object),
		Size:       len(object),
		Compressed: compressManifest(object),
	}, nil
}

// buffers hold what is needed only for a moment. A build would otherwise leave a gigabyte of those to collect.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// compressManifest returns a frame with no spare capacity, since that would stay allocated.
func compressManifest(object []byte) []byte {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)

	*buffer = manifestEncoder().EncodeAll(object, (*buffer)[:0])
	return slices.Clone(*buffer)
}

// JSON returns the object. It fails only if stored data was damaged.
func (m Manifest) JSON() ([]byte, error) { return m.decompress(nil) }

// decode reads the object into a value.
func (m Manifest) decode(value any) error {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)

	object, err := m.decompress((*buffer)[:0])
	if err != nil {
		return err
	}
	*buffer = object
	return json.Unmarshal(object, value)
}

// decompress is [Manifest.JSON], in the memory of an empty buffer.
func (m Manifest) decompress(buffer []byte) ([]byte, error) {
	object, err := manifestDecoder().DecodeAll(m.Compressed, buffer)
	if err != nil {
		return nil, m.damaged(err)
	}
	if len(object) != m.Size {
		return nil, m.damaged(fmt.Errorf("it has %d bytes in place of %d", len(object), m.Size))
	}
	return object, nil
}

func (m Manifest) damaged(cause error) error {
	return fmt.Errorf("the stored manifest of %s %s is damaged: %w", m.Kind, m.Name, cause)
}

var (
	manifestEncoder = sync.OnceValue(func() *zstd.Encoder {
		return must.Get(zstd.NewWriter(nil, zstd.WithWindowSize(1<<20)))
	})
	manifestDecoder = sync.OnceValue(func() *zstd.Decoder {
		return must.Get(zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxManifestSize)))
	})
)
