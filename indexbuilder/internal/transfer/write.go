package transfer

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/sync/singleflight"

	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/oci/registry"
)

// WriteArchive writes an archive of some images, without the blobs of base, which may be nil.
//
// It gathers the blobs in a directory beside the archive. After a failure that stays,
// so the next run need not pull them again.
func WriteArchive(ctx context.Context, path string, images []Image, base *Archive, options Options) ([]Outcome, error) {
	if err := checkReplaceable(ctx, path, base); err != nil {
		return nil, err
	}
	w := &archiveWriter{
		dir:    filepath.Join(filepath.Dir(path), ".."+filepath.Base(path)+".blobs"),
		base:   base,
		dryRun: options.DryRun,
		blobs:  map[string][]v1.Descriptor{},
	}
	outcomes, err := copyAll(ctx, images, options, func(image Image) Outcome {
		return Outcome{Err: registry.Explain(image.Name.String(), w.gather(ctx, image))}
	})
	if err != nil {
		return outcomes, err
	}

	index, contents := w.list(images, outcomes)
	if options.DryRun {
		return outcomes, nil
	}
	err = atomicfile.Replace(path, func(aside string) error { return w.writeTar(aside, index, contents) })
	if err != nil {
		return outcomes, err
	}
	return outcomes, os.RemoveAll(w.dir)
}

// checkReplaceable keeps a mistyped name from costing somebody a file.
func checkReplaceable(ctx context.Context, path string, base *Archive) error {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	if base != nil && filetree.Same(path, base.Path) {
		return fmt.Errorf("%s is the archive to add to, and would be lost; choose another name", path)
	}
	existing, err := OpenArchive(ctx, path)
	if err != nil {
		return fmt.Errorf("%s exists, and is no archive from chandler mirror; choose another name, or delete it", path)
	}
	return existing.Close()
}

type archiveWriter struct {
	dir    string
	base   *Archive
	dryRun bool

	mutex sync.Mutex
	// blobs has all those of each image that has been gathered, by its name.
	blobs map[string][]v1.Descriptor
	// downloads keeps two images from fetching one blob at once.
	downloads singleflight.Group
}

func (w *archiveWriter) inBase(blob v1.Descriptor) string {
	if w.base == nil {
		return ""
	}
	return w.base.Homes[blob.Digest.String()]
}

func (w *archiveWriter) gather(ctx context.Context, image Image) error {
	manifests, err := readParts(ctx, image.Source, image.parts())
	if err != nil {
		return err
	}
	for _, m := range manifests {
		for _, blob := range m.blobs {
			if err := w.store(blob, func() (io.ReadCloser, error) { return image.Source.Blob(ctx, blob) }); err != nil {
				return err
			}
		}
		openManifest := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(m.raw)), nil }
		if err := w.store(m.descriptor, openManifest); err != nil {
			return err
		}
	}

	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.blobs[image.Name.String()] = blobsOf(manifests)
	return nil
}

func (w *archiveWriter) store(blob v1.Descriptor, open func() (io.ReadCloser, error)) error {
	if w.dryRun || w.inBase(blob) != "" {
		return nil
	}
	name := filepath.Join(w.dir, blobPath(blob.Digest.String()))
	_, err, _ := w.downloads.Do(name, func() (any, error) {
		// A blob gets its name only once it is whole, and its digest has been checked.
		if _, err := os.Stat(name); err == nil {
			return nil, nil
		}
		return nil, atomicfile.Replace(name, func(aside string) error { return download(aside, open) })
	})
	return err
}

func download(name string, open func() (io.ReadCloser, error)) error {
	content, err := open()
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()

	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return file.Close()
}

// list says what the archive has, and fills in the outcomes. It leaves out the images that failed.
func (w *archiveWriter) list(images []Image, outcomes []Outcome) (v1.IndexManifest, contents) {
	index := v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}
	c := contents{Homes: homes{}, Omitted: homes{}, Bytes: map[string]int64{}}
	isInBase := map[string]bool{}
	if w.base != nil {
		c.Base = filepath.Base(w.base.Path)
		for _, image := range w.base.Images {
			isInBase[image.Name.String()] = true
		}
	}

	for i, image := range images {
		if outcomes[i].Err != nil {
			continue
		}
		name := image.Name.String()
		index.Manifests = append(index.Manifests, indexEntries(image)...)
		if image.IsCatalog {
			c.Catalogs = append(c.Catalogs, name)
		}
		outcomes[i].IsNew = !isInBase[name]
		for _, blob := range w.blobs[name] {
			digest := blob.Digest.String()
			if home := w.inBase(blob); home != "" {
				c.Omitted[digest] = home
			} else {
				outcomes[i].IsNew = true
			}
			if c.Homes[digest] == "" && c.Omitted[digest] == "" {
				outcomes[i].Bytes += blob.Size
			}
			c.Homes[digest] = cmp.Or(c.Homes[digest], image.Name.Name())
		}
		if outcomes[i].IsNew {
			c.Bytes[name] = outcomes[i].Bytes
		}
	}
	return index, c
}

func indexEntries(image Image) []v1.Descriptor {
	entry := func(d v1.Descriptor, name string) v1.Descriptor {
		annotations := map[string]string{referenceAnnotation: name}
		return v1.Descriptor{MediaType: d.MediaType, Size: d.Size, Digest: d.Digest, Annotations: annotations}
	}
	var entries []v1.Descriptor
	for _, attachment := range image.Attachments {
		name := image.Name.Name() + ":" + attachment.Tag
		if attachment.Tag == "" {
			name = image.Name.Name() + "@" + attachment.Descriptor.Digest.String()
		}
		marked := entry(attachment.Descriptor, name)
		marked.Annotations[attachmentAnnotation] = "true"
		entries = append(entries, marked)
	}
	return append(entries, entry(image.Descriptor, image.Name.String()))
}

func (w *archiveWriter) writeTar(path string, index v1.IndexManifest, c contents) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()

	archive := tar.NewWriter(file)
	layout := ocispec.ImageLayout{Version: ocispec.ImageLayoutVersion}
	if err := addJSON(archive, "oci-layout", layout); err != nil {
		return err
	}
	if err := addJSON(archive, contentsFile, c); err != nil {
		return err
	}
	for _, digest := range slices.Sorted(maps.Keys(c.Homes)) {
		if c.Omitted[digest] != "" {
			continue
		}
		if err := w.addBlob(archive, blobPath(digest)); err != nil {
			return err
		}
	}
	// The index goes last, so that an archive which has been cut short has none.
	if err := addJSON(archive, "index.json", index); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return file.Close()
}

func addJSON[T any](archive *tar.Writer, name string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return addEntry(archive, name, int64(len(data)), bytes.NewReader(data))
}

func (w *archiveWriter) addBlob(archive *tar.Writer, name string) error {
	file, err := os.Open(filepath.Join(w.dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return addEntry(archive, name, info.Size(), file)
}

func addEntry(archive *tar.Writer, name string, size int64, content io.Reader) error {
	if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644}); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}
