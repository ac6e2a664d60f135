package indexbuilder

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/imageset"
	"github.com/chandler-dev/chandler/indexbuilder/internal/transfer"
	"github.com/chandler-dev/chandler/internal/oci/catalogimage"
)

// This file works out which images a mirror copies.

// A catalogJob is one catalog to mirror.
type catalogJob struct {
	// source is an image's reference, or the path of a layout after [ociScheme].
	source string
	// narrow is nil if the catalog is copied as it is.
	narrow func(*catalog.Catalog) (*catalog.Catalog, catalog.Findings, error)
	rename
}

// rename gives a copy another path or another tag, where those are set.
type rename struct{ path, tag string }

func (r rename) apply(named reference.Named) (reference.Named, error) {
	name := named.Name()
	if r.path != "" {
		name = reference.Domain(named) + "/" + r.path
	}
	suffix := strings.TrimPrefix(named.String(), named.Name())
	if r.tag != "" {
		suffix = ":" + r.tag
	}
	renamed, err := reference.ParseNormalizedNamed(name + suffix)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be named %q: %w", named, name+suffix, err)
	}
	return renamed, nil
}

type mirroredCatalog struct {
	image   transfer.Image
	content *catalog.Catalog
}

// A wantedImage is one that is no catalog.
type wantedImage struct {
	// users names the bundles that need it, or where it is listed.
	users []string
	// renames has one for each name that it is wanted under. An empty one leaves it its own.
	renames []rename
	// err is why it cannot be used, if that is known already.
	err error
}

func (m *mirror) want(image, user string) { m.wantRenamed(image, user, rename{}) }

func (m *mirror) wantRenamed(image, user string, r rename) {
	wanted := m.wanted[image]
	if wanted == nil {
		wanted = &wantedImage{}
		m.wanted[image] = wanted
	}
	wanted.users = append(wanted.users, user)
	if !slices.Contains(wanted.renames, r) {
		wanted.renames = append(wanted.renames, r)
	}
}

func (m *mirror) addImageSet(ctx context.Context, path string) error {
	config, findings, err := imageset.Read(path)
	if err != nil {
		return err
	}
	m.report(findings...)
	if err := findings.Err(); err != nil {
		return err
	}
	m.isBlocked = config.IsBlocked

	for _, o := range config.Mirror.Operators {
		job := catalogJob{
			source: strings.TrimPrefix(o.Catalog, imageScheme),
			rename: rename{o.TargetCatalog, o.TargetTag},
		}
		if !o.IsWhole() {
			job.narrow = o.Narrow
		}
		if err := m.addCatalog(ctx, job); err != nil {
			return err
		}
	}
	for _, image := range config.Mirror.AdditionalImages {
		// Reading the file has checked the name.
		named, _ := reference.ParseNormalizedNamed(strings.TrimPrefix(image.Name, imageScheme))
		target := rename{image.TargetRepo, image.TargetTag}
		m.wantRenamed(reference.TagNameOnly(named).String(), image.At.String(), target)
	}
	return m.addCharts(ctx, filepath.Dir(path), config.Mirror.Helm)
}

func (m *mirror) addCatalog(ctx context.Context, job catalogJob) error {
	image, source, err := m.findCatalog(ctx, job.source)
	if err != nil {
		return err
	}
	c, err := m.readCatalog(ctx, source)
	if err != nil {
		return err
	}
	if job.narrow != nil {
		var findings catalog.Findings
		c, findings, err = job.narrow(c)
		m.report(findings...)
		if err != nil {
			return err
		}
	}
	if job.narrow != nil || image.Source == nil {
		image, err = m.rebuild(ctx, c, image)
		if err != nil {
			return err
		}
	}

	image.IsCatalog = true
	image.Name, err = job.apply(image.Name)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(m.catalogs, func(other mirroredCatalog) bool { return other.image.Name == image.Name }) {
		return fmt.Errorf("%s is listed twice; merge the two, or give one a targetCatalog or a targetTag", image.Name)
	}
	m.catalogs = append(m.catalogs, mirroredCatalog{image, c})
	return m.wantImagesOf(ctx, c)
}

// findCatalog also returns the source to read it from. For a layout, the image has only a name.
func (m *mirror) findCatalog(ctx context.Context, name string) (image transfer.Image, source string, err error) {
	if dir, isLayout := strings.CutPrefix(name, ociScheme); isLayout {
		image.Name, err = reference.ParseNamed("localhost/" + strings.ToLower(filepath.Base(dir)) + ":latest")
		if err != nil {
			return image, "", fmt.Errorf("%s cannot give its name to an image; rename the directory", dir)
		}
		return image, dir, nil
	}

	image, err = transfer.Find(ctx, m.client, name)
	if err != nil {
		return image, "", err
	}
	// The digest keeps a push in the meantime from mixing two catalogs.
	return image, imageScheme + image.Name.Name() + "@" + image.Descriptor.Digest.String(), nil
}

// readCatalog checks the signature, if there is a key.
func (m *mirror) readCatalog(ctx context.Context, source string) (*catalog.Catalog, error) {
	l := &loader{Options: m.Options, registry: m.client}
	c, err := l.loadValid(ctx, []string{source})
	m.report(l.result.Findings...)
	if err != nil {
		return nil, err
	}
	if len(l.members) > 0 {
		return nil, fmt.Errorf("%s is a bundle's image, and no catalog's; make one with chandler build --image", source)
	}
	return c, nil
}

// rebuild makes the image of a narrowed catalog. Given a server's image, it keeps the platforms of the original.
func (m *mirror) rebuild(ctx context.Context, c *catalog.Catalog, original transfer.Image) (transfer.Image, error) {
	outputs := Outputs{ServerImage: m.ServerImage}
	if m.ServerImage != "" && original.Descriptor.MediaType.IsIndex() {
		index, err := original.Source.Manifest(ctx, original.Descriptor)
		if err != nil {
			return transfer.Image{}, err
		}
		outputs.Platforms = catalogimage.Platforms(index)
	}
	workDir, err := os.MkdirTemp(m.workDir, "catalog")
	if err != nil {
		return transfer.Image{}, err
	}
	content, err := buildImage(ctx, m.client, workDir, c, outputs)
	if err != nil {
		return transfer.Image{}, err
	}

	// The new image has another digest, so it needs a tag.
	tag := "from-" + original.Descriptor.Digest.Hex[:min(12, len(original.Descriptor.Digest.Hex))]
	if tagged, ok := original.Name.(reference.Tagged); ok {
		tag = tagged.Tag()
	}
	named, err := reference.WithTag(reference.TrimNamed(original.Name), tag)
	if err != nil {
		return transfer.Image{}, err
	}
	return transfer.Built(named, content)
}

func (m *mirror) wantImagesOf(ctx context.Context, c *catalog.Catalog) error {
	l := &loader{Options: m.Options, registry: m.client}
	needs, err := l.imageNeeds(ctx, c, m.KubeVersion)
	m.report(l.result.Findings.Sorted()...)
	if err != nil {
		return err
	}
	for _, need := range needs {
		for _, image := range need.images {
			m.want(image, need.bundle.Name)
		}
		if need.err != nil {
			own := l.fullReferences(need.bundle, []string{need.bundle.Image})[0]
			m.wanted[own].err = need.err
		}
	}
	return nil
}

// findImages returns all that is to be copied, and reports each image that cannot be.
// It checks no signature: only catalogs and bundles need one, and reading them has checked it.
func (m *mirror) findImages(ctx context.Context) ([]transfer.Image, error) {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(m.wanted)) {
		switch {
		case m.isBlocked != nil && m.isBlocked(name):
			m.reportImage(catalog.Warning, name, name+" is among the blockedImages, and is not copied")
		case m.wanted[name].err != nil:
			m.reportImage(catalog.Error, name, m.wanted[name].err.Error())
		default:
			names = append(names, name)
		}
	}
	found, err := transfer.FindAll(ctx, m.client, names, m.progress("finding images"))
	if err != nil {
		return nil, err
	}

	images := slices.Clone(m.built)
	for i, f := range found {
		if f.Err != nil {
			m.reportImage(catalog.Error, names[i], f.Err.Error())
			continue
		}
		for _, r := range m.wanted[names[i]].renames {
			image := f.Image
			image.Name, err = r.apply(image.Name)
			if err != nil {
				return nil, err
			}
			images = append(images, image)
		}
	}
	if err := checkRenames(images); err != nil {
		return nil, err
	}
	for _, c := range m.catalogs {
		images = slices.DeleteFunc(images, func(image transfer.Image) bool { return image.Name == c.image.Name })
		images = append(images, c.image)
	}

	if !m.KeepGoing {
		return images, m.result.Findings.Err()
	}
	return images, nil
}

// checkRenames fails if two different images have been given one name.
func checkRenames(images []transfer.Image) error {
	byName := map[string]transfer.Image{}
	for _, image := range images {
		other, isTaken := byName[image.Name.String()]
		if isTaken && other.Descriptor.Digest != image.Descriptor.Digest {
			return fmt.Errorf("two images would be named %s; give one another targetRepo or targetTag", image.Name)
		}
		byName[image.Name.String()] = image
	}
	return nil
}

// reportImage adds a finding that names all who need an image.
func (m *mirror) reportImage(severity catalog.Severity, image, fault string) {
	finding := catalog.Finding{Severity: severity, Fault: fault}
	if wanted := m.wanted[image]; wanted != nil {
		finding.Fix = "it is needed by " + strings.Join(slices.Compact(wanted.users), ", ")
	}
	if severity == catalog.Error && !m.KeepGoing {
		finding.Fix = cmp.Or(finding.Fix, "it is in the archive") + "; --keep-going copies the rest"
	}
	m.report(finding)
}
