package bundletree

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

var startsAsVersion = regexp.MustCompile(`^v?\d+\.\d+`)

// checkHalfBundle reports a directory that has only one of a bundle's two. Their names are common,
// so it asks for another sign: a version as the directory's name, or content that only a bundle has.
func checkHalfBundle(dir string) catalog.Findings {
	isVersion := startsAsVersion.MatchString(filepath.Base(dir))
	isMeant := func(half string, isSign func(*yamldoc.Document) bool) bool {
		path := filepath.Join(dir, half)
		info, err := os.Stat(path)
		return err == nil && info.IsDir() && (isVersion || holds(path, isSign))
	}

	finding := catalog.Finding{Severity: catalog.Error, Position: catalog.Position{File: dir}, Bundle: dir}
	switch {
	case isMeant("manifests", definesBundle):
		finding.Fault = "the bundle has manifests, but no directory metadata"
		finding.Fix = "restore it, or write it with chandler generate metadata"
	case isMeant("metadata", namesPackage):
		finding.Fault = "the bundle has metadata, but no directory manifests"
		finding.Fix = "restore it, or remove the bundle's directory"
	default:
		return nil
	}
	return catalog.Findings{finding}
}

func definesBundle(d *yamldoc.Document) bool {
	kind := d.Text("kind")
	return kind == "ClusterServiceVersion" || kind == bundle.KindRuntimeClass || kind == bundle.KindScheduler
}

func namesPackage(d *yamldoc.Document) bool {
	return d.Text("annotations", bundle.AnnotationPackage) != ""
}

// holds reports whether any readable file of a directory has a matching document.
func holds(dir string, matches func(*yamldoc.Document) bool) bool {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if !filetree.IsDataFile(entry.Name()) {
			continue
		}
		documents, _ := readDocuments(dir, entry.Name())
		if slices.ContainsFunc(documents, matches) {
			return true
		}
	}
	return false
}
