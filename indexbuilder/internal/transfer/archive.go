package transfer

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// An archive is an OCI layout in a tar file. Its index has each image after its attachments, with these annotations.
const (
	referenceAnnotation  = ocispec.AnnotationRefName
	attachmentAnnotation = "dev.chandler.attachment"
)

// contentsFile is beside the index. The first release wrote none: then the archive is whole, and ends with its catalog.
const contentsFile = "chandler.json"

type contents struct {
	// Catalogs names those of the images that are catalogs.
	Catalogs []string `json:"catalogs"`
	// Base is the name that the archive had which this one adds to. It is empty if this one is whole.
	Base string `json:"base,omitempty"`
	// Homes has an original repository for every blob of the images, whether the archive holds the blob or not.
	Homes homes `json:"homes"`
	// Omitted has the blobs that were left out, each with its home in the base.
	Omitted homes `json:"omitted,omitempty"`
	// Bytes is how much the archive holds for each image, by its name. It lacks those that the base has as they are.
	Bytes map[string]int64 `json:"bytes"`
}

// homes has repositories by the digests of manifests and other blobs.
type homes map[string]string

func blobPath(digest string) string { return "blobs/" + strings.Replace(digest, ":", "/", 1) }

// An Archive is read in place, with nothing unpacked.
type Archive struct {
	Path   string
	Images []Image
	contents

	file    *os.File
	entries map[string]*io.SectionReader
	// base reads what has been omitted. It is set once the archive has a site to go to.
	base func(v1.Descriptor) (registrySource, error)
}

// OpenArchive reads an archive's index.
func OpenArchive(ctx context.Context, path string) (*Archive, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	a := &Archive{Path: path, file: file, entries: map[string]*io.SectionReader{}}
	if err := a.read(ctx); err != nil {
		file.Close()
		return nil, fmt.Errorf("%s is not a whole archive from chandler mirror; copy or make it again: %w", path, err)
	}
	return a, nil
}

// Close ends the reading.
func (a *Archive) Close() error { return a.file.Close() }

func (a *Archive) read(ctx context.Context) error {
	if err := a.findEntries(); err != nil {
		return err
	}
	var index v1.IndexManifest
	if err := a.decode("index.json", &index); err != nil {
		return err
	}
	if err := a.readImages(index); err != nil {
		return err
	}

	if a.entries[contentsFile] == nil {
		a.Catalogs = []string{a.Images[len(a.Images)-1].Name.String()}
	} else if err := a.decode(contentsFile, &a.contents); err != nil {
		return err
	}
	for i, image := range a.Images {
		a.Images[i].IsCatalog = slices.Contains(a.Catalogs, image.Name.String())
	}
	if a.Homes == nil {
		return a.findHomes(ctx)
	}
	for digest := range a.Homes {
		if a.Omitted[digest] == "" && a.entries[blobPath(digest)] == nil {
			return fmt.Errorf("it lacks %s", digest)
		}
	}
	return nil
}

func (a *Archive) findEntries() error {
	reader := tar.NewReader(a.file)
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		// The reader has no buffer, so the file stands where the entry's content begins.
		offset, err := a.file.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		if header.Typeflag == tar.TypeReg {
			a.entries[path.Clean(header.Name)] = io.NewSectionReader(a.file, offset, header.Size)
		}
	}
}

func (a *Archive) open(name string) (io.Reader, error) {
	entry := a.entries[name]
	if entry == nil {
		return nil, fmt.Errorf("it lacks %s", name)
	}
	return io.NewSectionReader(entry, 0, entry.Size()), nil
}

func (a *Archive) decode(name string, into any) error {
	reader, err := a.open(name)
	if err != nil {
		return err
	}
	return json.NewDecoder(reader).Decode(into)
}

func (a *Archive) readImages(index v1.IndexManifest) error {
	var attachments []Attachment
	for _, entry := range index.Manifests {
		named, err := reference.ParseNormalizedNamed(entry.Annotations[referenceAnnotation])
		if err != nil {
			return fmt.Errorf("the name of %s is no image reference", entry.Digest)
		}
		image := Image{Name: reference.TagNameOnly(named), Descriptor: entry, Source: a}
		if entry.Annotations[attachmentAnnotation] != "" {
			attachments = append(attachments, Attachment{Tag: image.tag(), Descriptor: entry})
			continue
		}
		image.Attachments = attachments
		attachments = nil
		a.Images = append(a.Images, image)
	}
	if len(a.Images) == 0 {
		return errors.New("it has no image")
	}
	return nil
}

// findHomes works out, for an archive of the first release, what later ones record.
func (a *Archive) findHomes(ctx context.Context) error {
	a.Homes = homes{}
	a.Bytes = map[string]int64{}
	for _, image := range a.Images {
		manifests, err := readParts(ctx, a, image.parts())
		if err != nil {
			return err
		}
		for _, blob := range blobsOf(manifests) {
			if a.Homes[blob.Digest.String()] == "" {
				a.Homes[blob.Digest.String()] = image.Name.Name()
				a.Bytes[image.Name.String()] += blob.Size
			}
		}
	}
	return nil
}

// blobsOf returns some manifests, and the blobs that they name.
func blobsOf(manifests []*manifest) []v1.Descriptor {
	var blobs []v1.Descriptor
	for _, m := range manifests {
		blobs = append(blobs, m.blobs...)
		blobs = append(blobs, m.descriptor)
	}
	return blobs
}

// maxManifestSize is what registries take.
const maxManifestSize = 4 << 20

// Manifest implements [Source]. It checks the digest, since a signature covers only that.
func (a *Archive) Manifest(ctx context.Context, d v1.Descriptor) ([]byte, error) {
	if a.omits(d) {
		base, err := a.base(d)
		if err != nil {
			return nil, err
		}
		return base.Manifest(ctx, d)
	}

	reader, err := a.open(blobPath(d.Digest.String()))
	if err != nil {
		return nil, err
	}
	raw, err := io.ReadAll(io.LimitReader(reader, maxManifestSize))
	if err != nil {
		return nil, err
	}
	if digest, _, err := v1.SHA256(bytes.NewReader(raw)); err != nil || digest != d.Digest {
		return nil, fmt.Errorf("%s is damaged in %s; copy or make that again", d.Digest, a.Path)
	}
	return raw, nil
}

// Blob implements [Source]. The registry that gets the blob checks its digest.
func (a *Archive) Blob(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	if a.omits(d) {
		base, err := a.base(d)
		if err != nil {
			return nil, err
		}
		return base.Blob(ctx, d)
	}
	reader, err := a.open(blobPath(d.Digest.String()))
	return io.NopCloser(reader), err
}

func (a *Archive) omits(d v1.Descriptor) bool { return a.Omitted[d.Digest.String()] != "" }
