// Package chart reads Helm charts, and renders them within limits. Helm's library only loads and renders.
package chart

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// MaxSize is the most that Helm unpacks, and so more than any chart's archive has.
const MaxSize = 100 << 20

// A Chart can be installed: it is no library, and it holds its dependencies.
type Chart struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// Archive is the chart as a .tgz.
	Archive []byte `json:"archive"`
	// Values are a catalog's, as JSON. They are laid over the chart's own, and under a user's.
	Values json.RawMessage `json:"values,omitempty"`

	// Defaults and Schema repeat values.yaml and values.schema.json, for those who only show them.
	Defaults string `json:"defaults,omitempty"`
	Schema   string `json:"schema,omitempty"`

	// Metadata is Chart.yaml.
	Metadata *helmchart.Metadata `json:"-"`
	Readme   string              `json:"-"`
}

// ErrLibrary is in the error for a chart that has nothing to install.
var ErrLibrary = errors.New("a library, which only other charts can use")

// Read reads a chart's directory, or its .tgz.
func Read(name string) (*Chart, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	var archive []byte
	switch {
	case info.IsDir():
		archive, err = pack(name)
	case info.Size() > MaxSize:
		err = fmt.Errorf("it is larger than the limit of %d MiB", MaxSize>>20)
	default:
		archive, err = os.ReadFile(name)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return Parse(name, archive)
}

// Parse reads a chart's .tgz, which errors call name.
func Parse(name string, archive []byte) (*Chart, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(archive))
	if err != nil {
		return nil, fmt.Errorf("%s: it is no chart that Helm can load: %w", name, err)
	}
	if loaded.Metadata.Type == "library" {
		return nil, fmt.Errorf("%s: it is %w", name, ErrLibrary)
	}
	for _, dependency := range loaded.Metadata.Dependencies {
		isIt := func(sub *helmchart.Chart) bool { return sub.Name() == dependency.Name }
		if !slices.ContainsFunc(loaded.Dependencies(), isIt) {
			return nil, fmt.Errorf("%s: it lacks its dependency %s; run helm dependency build", name, dependency.Name)
		}
	}

	return &Chart{
		Name:     loaded.Name(),
		Version:  loaded.Metadata.Version,
		Archive:  archive,
		Defaults: textOf(loaded, "values.yaml"),
		Schema:   textOf(loaded, "values.schema.json"),
		Metadata: loaded.Metadata,
		Readme:   textOf(loaded, "README.md"),
	}, nil
}

// textOf returns one of a chart's own files, or nothing.
func textOf(loaded *helmchart.Chart, name string) string {
	for _, file := range loaded.Raw {
		if strings.EqualFold(file.Name, name) {
			return strings.ToValidUTF8(string(file.Data), "\uFFFD")
		}
	}
	return ""
}

// pack gives the same bytes for the same files, whatever their times. It obeys .helmignore.
func pack(dir string) ([]byte, error) {
	if err := checkLinks(dir); err != nil {
		return nil, err
	}
	loaded, err := loader.LoadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("it is no chart that Helm can load: %w", err)
	}

	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, file := range loaded.Raw {
		header := &tar.Header{Name: path.Join(loaded.Name(), file.Name), Size: int64(len(file.Data)), Mode: 0o644}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.Data); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	if err := compressed.Close(); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}

// checkLinks refuses a link that leads out of the chart. Helm would follow it, and publish what it finds.
func checkLinks(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink == 0 {
			return err
		}
		if _, err := root.Stat(name); err != nil {
			return fmt.Errorf("the link %s leads to nothing inside the chart; put a copy in its place",
				filepath.FromSlash(name))
		}
		return nil
	})
}
