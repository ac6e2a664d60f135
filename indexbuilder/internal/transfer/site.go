package transfer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/chandler-dev/chandler/internal/oci/registry"
)

// A Site says where in a registry the copies go.
type Site struct {
	// Registry is a host, perhaps with a path. Each repository keeps its own path below that.
	Registry string
	// ByRegistry puts the original host into the path too.
	ByRegistry bool
	// MaxNestedPaths, if set, is how many parts a path may have. The rest are joined with hyphens.
	MaxNestedPaths int
}

// base returns what takes the place of a host.
func (s Site) base(domain string) string {
	if !s.ByRegistry {
		return s.Registry
	}
	return s.Registry + "/" + strings.ToLower(strings.ReplaceAll(domain, ":", "-"))
}

// Repository returns where the copies from a repository go.
func (s Site) Repository(original reference.Named) string {
	if strings.HasPrefix(original.Name(), s.Registry+"/") {
		return original.Name()
	}
	nested := s.base(reference.Domain(original)) + "/" + reference.Path(original)
	if s.MaxNestedPaths == 0 {
		return nested
	}
	// The first part is the host.
	parts := strings.SplitN(nested, "/", s.MaxNestedPaths+1)
	parts[len(parts)-1] = strings.ReplaceAll(parts[len(parts)-1], "/", "-")
	return strings.Join(parts, "/")
}

// parseRepository is [Site.Repository] as the library takes it.
func (s Site) parseRepository(client *registry.Client, original reference.Named) (name.Repository, error) {
	ref, err := client.Parse(s.Repository(original))
	if err != nil {
		return name.Repository{}, err
	}
	return ref.Context(), nil
}

// Reference returns where the copy of an image is.
func (s Site) Reference(original reference.Named) string {
	return s.Repository(original) + strings.TrimPrefix(original.String(), original.Name())
}

// Mirrors returns those that lead to the copies of some images: one for each host
// or, if any path has been flattened, one for each repository.
func (s Site) Mirrors(images []reference.Named) (mirrors registry.Mirrors, isFlattened bool) {
	nested := Site{Registry: s.Registry, ByRegistry: s.ByRegistry}
	isFlattened = slices.ContainsFunc(images, func(image reference.Named) bool {
		return s.Repository(image) != nested.Repository(image)
	})
	for _, image := range images {
		if isAtSite := s.Repository(image) == image.Name(); isAtSite {
			continue
		}
		mirror := registry.Mirror{From: reference.Domain(image), To: s.base(reference.Domain(image))}
		if isFlattened {
			mirror = registry.Mirror{From: image.Name(), To: s.Repository(image)}
		}
		mirrors = append(mirrors, mirror)
	}
	slices.SortFunc(mirrors, func(a, b registry.Mirror) int { return strings.Compare(a.From, b.From) })
	return slices.Compact(mirrors), isFlattened
}

// checkDistinct fails if two different images would get one name.
func (s Site) checkDistinct(images []Image) error {
	byName := map[string]Image{}
	var clashes []string
	fix := "add --by-registry, which puts each registry's name into the path"
	for _, image := range images {
		if image.tag() == "" {
			continue
		}
		target := s.Reference(image.Name)
		if other, taken := byName[target]; taken && other.Descriptor.Digest != image.Descriptor.Digest {
			clash := fmt.Sprintf("%s and %s differ, and would both be %s", other.Name, image.Name, target)
			clashes = append(clashes, clash)
			if s.ByRegistry || reference.Domain(other.Name) == reference.Domain(image.Name) {
				fix = "allow more parts with --max-nested-paths"
			}
		}
		byName[target] = image
	}
	if clashes == nil {
		return nil
	}
	return fmt.Errorf("%s\nNothing was pushed; %s", strings.Join(clashes, "\n"), fix)
}

// DigestTag keeps a manifest that has no tag of its own from a registry's garbage collection.
// Without the prefix it would be the tag that lists the manifest's referrers.
func DigestTag(digest v1.Hash) string {
	const maxTagLength = 128
	tag := "digest-" + digest.Algorithm + "-" + digest.Hex
	return tag[:min(len(tag), maxTagLength)]
}

// tagsOf returns the tags that a copy gets, in their order.
// An index gets that of its digest too, to show that the manifests below it have theirs.
func tagsOf(part Attachment) []string {
	switch {
	case part.Tag == "":
		return []string{DigestTag(part.Descriptor.Digest)}
	case part.Descriptor.MediaType.IsIndex():
		return []string{DigestTag(part.Descriptor.Digest), part.Tag}
	default:
		return []string{part.Tag}
	}
}
