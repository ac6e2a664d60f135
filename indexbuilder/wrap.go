package indexbuilder

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/graph"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
)

// A Wrapping is what a bare manifest lacks to be a bundle.
type Wrapping struct {
	Package, Version string
	// Channel is "stable" by default.
	Channel        string
	SchedulerImage string
}

// Wrap makes a new directory a bundle of a file that holds runtime classes or a
// scheduler's configuration. It writes nothing unless the bundle would be valid.
func Wrap(file, dir string, w Wrapping) (catalog.Findings, error) {
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s exists; choose another version or directory", dir)
	}
	manifest, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}

	files, err := w.metadataFiles()
	if err != nil {
		return nil, err
	}
	manifestPath := "manifests/" + filepath.Base(file)
	files[manifestPath] = &fstest.MapFile{Data: manifest}

	// The user has only the one file, so every finding points there.
	findings := validateBundle(files)
	for i := range findings {
		if findings[i].File != manifestPath {
			findings[i].Line = 0
		}
		findings[i].File = file
	}
	if err := findings.Err(); err != nil {
		return findings, err
	}

	err = atomicfile.Replace(dir, func(aside string) error { return os.CopyFS(aside, files) })
	return findings, err
}

func (w Wrapping) metadataFiles() (fstest.MapFS, error) {
	annotations := map[string]string{
		bundle.AnnotationPackage:  w.Package,
		bundle.AnnotationChannels: cmp.Or(w.Channel, "stable"),
	}
	if w.SchedulerImage != "" {
		annotations[bundle.AnnotationSchedulerImage] = w.SchedulerImage
	}
	annotationsText, err := yamlout.Marshal(map[string]map[string]string{"annotations": annotations})
	if err != nil {
		return nil, err
	}

	type property struct {
		Type  string                 `json:"type"`
		Value catalog.PackageVersion `json:"value"`
	}
	version := property{
		Type:  catalog.TypePackage,
		Value: catalog.PackageVersion{PackageName: w.Package, Version: w.Version},
	}
	propertiesText, err := yamlout.Marshal(map[string][]property{"properties": {version}})
	if err != nil {
		return nil, err
	}

	return fstest.MapFS{
		"metadata/annotations.yaml": {Data: annotationsText},
		"metadata/properties.yaml":  {Data: propertiesText},
	}, nil
}

// validateBundle checks a bundle's files, and then the package that it would make alone.
func validateBundle(files fs.FS) catalog.Findings {
	b, findings := new(bundle.Reader).Read(files, "")
	if findings.Count(catalog.Error) > 0 {
		return findings
	}

	p, _ := graph.Derive([]graph.Member{{Bundle: b, Stored: b.Inline}})
	alone := catalog.New([]*catalog.Package{p})
	return append(findings, alone.Validate()...)
}
