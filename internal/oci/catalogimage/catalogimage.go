// Package catalogimage makes the images of catalogs, of bundles and of Chandler
// itself. It needs no daemon, and the same input always gives the same bytes.
package catalogimage

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/format/indexcache"
	"github.com/chandler-dev/chandler/internal/format/store"
)

// The labels that say where an image keeps its catalog.
const (
	ConfigsLabel  = "operators.operatorframework.io.index.configs.v1"
	DatabaseLabel = "operators.operatorframework.io.index.database.v1"
)

// The image sets these variables, and not flags, because oc-mirror replaces its arguments.
const (
	ListenVariable   = "CHANDLER_LISTEN"
	IndexDirVariable = "CHANDLER_INDEX_DIR"
)

const (
	configsDir = "/configs"
	indexDir   = "/index"
)

// Server returns an image of Chandler alone, whose layer is kept in workDir. A build
// that is linked dynamically, as that of go install is, brings its C library along.
func Server(workDir, executable string) (v1.Image, error) {
	p, err := inspect(executable)
	if err != nil {
		return nil, err
	}
	layer, err := fileLayer(workDir, func(w *layerWriter) error { return addProgram(w, executable, p.libraries) })
	if err != nil {
		return nil, err
	}

	config := v1.Config{
		Entrypoint: []string{"/bin/chandler"},
		Env:        []string{"PATH=/bin"},
		User:       "65532:65532",
	}
	if p.libraries != nil {
		config.Env = append(config.Env, "LD_LIBRARY_PATH="+libraryDir)
	}
	return newImage(p.platform, config, layer)
}

func addProgram(w *layerWriter, executable string, libraries map[string]string) error {
	if err := w.addCopy("bin/chandler", 0o755, executable); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(libraries)) {
		if err := w.addCopy(relative(name), 0o755, libraries[name]); err != nil {
			return err
		}
	}

	// Stock OLM runs these two in a catalog's pod.
	for _, alias := range []string{"bin/grpc_health_probe", "bin/opm"} {
		if err := w.addLink(alias, "chandler"); err != nil {
			return err
		}
	}
	return w.addDir("tmp", 0o1777)
}

// relative returns an absolute path of the image as a layer names it.
func relative(name string) string { return strings.TrimPrefix(name, "/") }

// newImage returns an OCI image of one layer.
func newImage(platform v1.Platform, config v1.Config, layer v1.Layer) (v1.Image, error) {
	scratch := mutate.MediaType(empty.Image, types.OCIManifestSchema1)
	scratch = mutate.ConfigMediaType(scratch, types.OCIConfigJSON)

	image, err := mutate.ConfigFile(scratch, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		Config:       config,
		RootFS:       v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// Layers returns a valid catalog's files and their compiled index, kept in workDir.
func Layers(ctx context.Context, workDir string, c *catalog.Catalog) ([]v1.Layer, error) {
	sums := indexcache.Sums{}
	configs, err := fileLayer(workDir, func(w *layerWriter) error { return addConfigs(ctx, w, c, sums) })
	if err != nil {
		return nil, err
	}

	compiled := filepath.Join(workDir, "catalog.db")
	if err := store.Create(ctx, compiled, c); err != nil {
		return nil, err
	}
	indexName := path.Join(relative(indexDir), sums.Name())
	index, err := fileLayer(workDir, func(w *layerWriter) error { return w.addCopy(indexName, 0o644, compiled) })
	if err != nil {
		return nil, err
	}
	return []v1.Layer{configs, index}, nil
}

// addConfigs adds a catalog's files, and records their checksums in sums.
func addConfigs(ctx context.Context, w *layerWriter, c *catalog.Catalog, sums indexcache.Sums) error {
	var content bytes.Buffer
	for _, file := range fbc.Files(c) {
		if err := ctx.Err(); err != nil {
			return err
		}
		content.Reset()
		if err := file.Write(&content); err != nil {
			return err
		}

		sums[file.Path] = sha256.Sum256(content.Bytes())
		if err := w.addBytes(path.Join(relative(configsDir), file.Path), content.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// Catalog returns a server's image with a catalog's layers on top.
func Catalog(server v1.Image, layers []v1.Layer) (v1.Image, error) {
	file, err := server.ConfigFile()
	if err != nil {
		return nil, err
	}
	config := *file.Config.DeepCopy()
	if len(config.Entrypoint) == 0 || config.Labels[ConfigsLabel] != "" {
		return nil, errors.New("the server's image must start chandler or opm, and hold no catalog")
	}

	config.Cmd = []string{"serve", configsDir}
	config.ExposedPorts = map[string]struct{}{"50051/tcp": {}}
	config.Env = append(config.Env, ListenVariable+"=:50051", IndexDirVariable+"="+indexDir)
	config.Labels = map[string]string{ConfigsLabel: configsDir}
	maps.Copy(config.Labels, file.Config.Labels)
	image, err := mutate.Config(server, config)
	if err != nil {
		return nil, err
	}

	for _, layer := range layers {
		image, err = mutate.Append(image, mutate.Addendum{Layer: layer, MediaType: layerType(server)})
		if err != nil {
			return nil, err
		}
	}
	return image, nil
}

// layerType returns Docker's or OCI's media type for a layer, since one image must not mix the two.
func layerType(image v1.Image) types.MediaType {
	manifestType, _ := image.MediaType()
	if manifestType == types.DockerManifestSchema2 {
		return types.DockerLayer
	}
	return types.OCILayer
}

// Index returns an index of images for several platforms.
func Index(images []v1.Image) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, image := range images {
		config, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: config.Platform()},
		})
	}
	return index, nil
}

// IsCatalog reports whether [Catalog] made an image.
func IsCatalog(image v1.Image) (bool, error) {
	file, err := image.ConfigFile()
	if err != nil {
		return false, err
	}
	return slices.Contains(file.Config.Env, IndexDirVariable+"="+indexDir), nil
}

// WriteLayout replaces the OCI layout in dir, and keeps any other files there.
// An index is the layout's one entry, as other tools expect.
func WriteLayout(dir string, content mutate.Appendable) error {
	index := mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: content})
	return atomicfile.Update(dir, func(staging string) ([]string, error) {
		if _, err := layout.Write(staging, index); err != nil {
			return nil, err
		}
		oldBlobs := "blobs/sha256/" + strings.Repeat("[0-9a-f]", 64)
		return fs.Glob(os.DirFS(dir), oldBlobs)
	})
}

// Platforms lists the Linux platforms in the manifest of an index.
func Platforms(index []byte) []string {
	manifest, err := v1.ParseIndexManifest(bytes.NewReader(index))
	if err != nil {
		return nil
	}

	var platforms []string
	for _, entry := range manifest.Manifests {
		if entry.Platform != nil && entry.Platform.OS == "linux" {
			platforms = append(platforms, entry.Platform.String())
		}
	}
	return platforms
}
