package indexbuilder

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/chandler-dev/chandler/indexbuilder/internal/transfer"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/oci/catalogimage"
	"github.com/chandler-dev/chandler/internal/oci/registry"
)

func isLayout(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "oci-layout"))
	return err == nil
}

// openLayout returns the one image of an OCI layout, for all its platforms. It
// refuses a layout of several images, since the first is usually the oldest.
func openLayout(dir string) (v1.ImageIndex, error) {
	index, ambiguous, err := inspectLayout(dir)
	if err != nil {
		return nil, fmt.Errorf("%s is not a usable OCI layout: %w", dir, err)
	}
	if len(ambiguous) > 0 {
		return nil, fmt.Errorf("%s holds several images (%s); "+
			"copy one to a layout of its own, as with skopeo copy oci:%[1]s:NAME oci:NEW",
			dir, strings.Join(ambiguous, ", "))
	}
	return index, nil
}

// isAttachment recognises the signatures and attestations that cosign and BuildKit save beside an image.
func isAttachment(entry v1.Descriptor) bool {
	kind := entry.Annotations["kind"]
	fromCosign := kind == "dev.cosignproject.cosign/sigs" || kind == "dev.cosignproject.cosign/atts"
	fromBuildKit := entry.Platform != nil && entry.Platform.OS == "unknown"
	return fromCosign || fromBuildKit
}

// inspectLayout returns a layout's images, and the names of those that share their platform with another.
func inspectLayout(dir string) (v1.ImageIndex, []string, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, nil, err
	}
	index = mutate.RemoveManifests(index, isAttachment)
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, nil, err
	}

	var ambiguous []string
	for _, entry := range manifest.Manifests {
		isAlternative := func(other v1.Descriptor) bool {
			return other.Digest != entry.Digest && samePlatform(entry, other)
		}
		if slices.ContainsFunc(manifest.Manifests, isAlternative) {
			name := cmp.Or(entry.Annotations[ocispec.AnnotationRefName], entry.Digest.String())
			ambiguous = append(ambiguous, name)
		}
	}
	return index, ambiguous, nil
}

// samePlatform takes an entry with no platform to be for any.
func samePlatform(a, b v1.Descriptor) bool {
	return a.Platform == nil || b.Platform == nil || a.Platform.Equals(*b.Platform)
}

// writeLayout replaces only what an earlier build could have left.
func writeLayout(dir string, built transfer.Content) error {
	if err := checkLayoutDir(dir); err != nil {
		return err
	}
	return catalogimage.WriteLayout(dir, built)
}

func checkLayoutDir(dir string) error {
	if err := atomicfile.Finish(dir); err != nil {
		return err
	}
	if !atomicfile.IsEmpty(dir) && !isLayout(dir) {
		return fmt.Errorf("%s exists and is not an OCI layout; choose a new or empty directory", dir)
	}
	return checkLayoutReplaceable(dir)
}

// checkLayoutReplaceable refuses a layout that holds anything but one catalog that Chandler built.
func checkLayoutReplaceable(dir string) error {
	index, ambiguous, err := inspectLayout(dir)
	if err != nil {
		// A layout that is unreadable has nothing to lose.
		return nil
	}
	if len(ambiguous) > 0 {
		return fmt.Errorf("%s holds several images (%s), which would be lost; choose a new or empty directory",
			dir, strings.Join(ambiguous, ", "))
	}
	if holdsOtherImage(index) {
		return fmt.Errorf("the image in %s is not a catalog that Chandler built, and would be lost; "+
			"choose a new or empty directory", dir)
	}
	return nil
}

// holdsOtherImage reports whether an index has a readable image that is not one of Chandler's catalogs.
func holdsOtherImage(index v1.ImageIndex) bool {
	anyPlatform := v1.Platform{}
	image, err := registry.ForPlatform(index, anyPlatform)
	if err != nil {
		return false
	}
	isCatalog, err := catalogimage.IsCatalog(image)
	return err == nil && !isCatalog
}
