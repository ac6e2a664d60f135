package indexbuilder_test

import (
	"archive/tar"
	"bytes"
	"os"
	"path/filepath"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/oci/catalogimage"
)

func TestACatalogImagePastTheLimitIsRefused(t *testing.T) {
	r := startRegistry(t)
	// The header is enough: the content must never be asked for.
	var archive bytes.Buffer
	must.Do(tar.NewWriter(&archive).WriteHeader(&tar.Header{Name: "catalog/large", Size: 8<<30 + 1}))
	layer := static.NewLayer(archive.Bytes(), types.DockerUncompressedLayer)
	unlabelled := must.Get(mutate.AppendLayers(empty.Image, layer))

	for label, path := range map[string]string{
		catalogimage.ConfigsLabel:  "/catalog",
		catalogimage.DatabaseLabel: "/catalog/large",
	} {
		image := must.Get(mutate.Config(unlabelled, v1.Config{Labels: map[string]string{label: path}}))
		source := "docker://" + r.Push("large:v1", image)
		_, err := indexbuilder.Load(t.Context(), []string{source}, plainHTTP)
		expectText(t, err, "more than 8192 MiB")
	}
}

func TestAMirrorArchiveWritesNothingOutsideItsDirectory(t *testing.T) {
	outside := t.TempDir()
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	for _, header := range []tar.Header{
		{Name: "../escaped"},
		{Name: "../index.json"},
		{Name: "blobs/sha256/../../../escaped"},
		{Name: filepath.Join(outside, "escaped")},
		// The file would be written through the link.
		{Name: "index.json", Typeflag: tar.TypeSymlink, Linkname: "../escaped"},
		{Name: "index.json"},
	} {
		must.Do(writer.WriteHeader(&header))
	}
	must.Do(writer.Close())
	path := filepath.Join(t.TempDir(), "site.tar")
	must.Do(os.WriteFile(path, archive.Bytes(), 0o600))

	t.Setenv("TMPDIR", outside)
	_, err := indexbuilder.Mirror(t.Context(), path, "docker://"+startRegistry(t).Host, indexbuilder.MirrorOptions{})
	expectText(t, err, "not a whole archive")
	entries := must.Get(os.ReadDir(outside))
	if len(entries) != 0 {
		t.Errorf("it wrote %v", entries)
	}
}
