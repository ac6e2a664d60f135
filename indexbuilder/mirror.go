package indexbuilder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/distribution/reference"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/transfer"
	"github.com/chandler-dev/chandler/internal/oci/registry"
)

// MirrorOptions says what [Mirror] copies.
type MirrorOptions struct {
	// With Keep or HeadsOnly, the catalog gets a new image, which then needs a new signature.
	// With KeepGoing, an image that cannot be copied is a finding, and the rest are copied.
	Options
	// ServerImage is for that new image, as in [Outputs].
	ServerImage string
	// KubeVersion is as for [Images].
	KubeVersion string
	// DryRun writes nothing, and tells what would be sent.
	DryRun bool
	// Since names an earlier archive. The new one leaves out every blob of the images that it lists.
	Since string
	// ByRegistry puts each original registry's name into the path. MaxNestedPaths, if set,
	// is how many parts a path may have. Both are for a copy to a registry.
	ByRegistry     bool
	MaxNestedPaths int
}

// Mirrored says what was copied.
type Mirrored struct {
	// Catalog and Images are the original references. Of several Catalogs, Catalog is the first.
	Catalog  string
	Catalogs []string
	Images   []string
	// Sent has those of the images that were not there already, or in the archive of Since.
	Sent []SentImage
	// Registry is where they now are, below their own paths. It is empty for an archive.
	Registry string
	// Since is the name of the archive that an archive adds to, if any.
	Since    string
	Findings catalog.Findings

	byRegistry     bool
	maxNestedPaths int
}

// A SentImage has the bytes that were sent for it. What several images share counts for one of them.
type SentImage struct {
	Reference string
	Bytes     int64
}

// Mirror copies a catalog and all its images, with every platform and signature,
// and with their digests. from is "docker://REF" or an archive that Mirror wrote,
// and to is "docker://HOST[/PATH]" or "FILE.tar". It sends only what is missing,
// so a copy that was cut short is finished by running it again.
func Mirror(ctx context.Context, from, to string, options MirrorOptions) (mirrored Mirrored, err error) {
	image, fromRegistry := strings.CutPrefix(from, imageScheme)
	if !fromRegistry {
		return runMirror(ctx, to, options, func(m *mirror) error { return m.fromArchive(ctx, from) })
	}
	return runMirror(ctx, to, options, func(m *mirror) error {
		job := catalogJob{source: image}
		if len(options.Keep) > 0 || options.HeadsOnly {
			job.narrow = options.narrow
		}
		if err := m.addCatalog(ctx, job); err != nil {
			return err
		}
		return m.fromRegistries(ctx)
	})
}

// MirrorImageSet is [Mirror] for all that a file with oc-mirror's ImageSetConfiguration lists.
func MirrorImageSet(ctx context.Context, path, to string, options MirrorOptions) (Mirrored, error) {
	if len(options.Keep) > 0 || options.HeadsOnly {
		return Mirrored{}, fmt.Errorf("%s says what to keep; leave out --keep and --heads", path)
	}
	return runMirror(ctx, to, options, func(m *mirror) error {
		if err := m.addImageSet(ctx, path); err != nil {
			return err
		}
		return m.fromRegistries(ctx)
	})
}

// ListArchive says what an archive that [Mirror] wrote holds.
func ListArchive(ctx context.Context, path string) (Mirrored, error) {
	archive, err := transfer.OpenArchive(ctx, path)
	if err != nil {
		return Mirrored{}, err
	}
	defer archive.Close()

	listed := Mirrored{Since: archive.Base}
	for _, image := range archive.Images {
		bytes, isNew := archive.Bytes[image.Name.String()]
		listed.add(image, transfer.Outcome{IsNew: isNew, Bytes: bytes})
	}
	return listed, nil
}

func (m *Mirrored) add(image transfer.Image, outcome transfer.Outcome) {
	name := image.Name.String()
	m.Images = append(m.Images, name)
	if image.IsCatalog {
		m.Catalogs = append(m.Catalogs, name)
		m.Catalog = m.Catalogs[0]
	}
	if outcome.IsNew {
		m.Sent = append(m.Sent, SentImage{Reference: name, Bytes: outcome.Bytes})
	}
}

// A mirror is one run.
type mirror struct {
	MirrorOptions
	client  *registry.Client
	workDir string
	// It goes to the archive if that is set, and else to the site.
	archive string
	site    transfer.Site

	catalogs []mirroredCatalog
	// wanted has the other images, by their full references.
	wanted map[string]*wantedImage
	// built has the images that were made here, other than catalogs.
	built []transfer.Image
	// isBlocked may be nil.
	isBlocked func(image string) bool

	result Mirrored
}

func runMirror(ctx context.Context, to string, options MirrorOptions, work func(*mirror) error) (Mirrored, error) {
	m := &mirror{MirrorOptions: options, wanted: map[string]*wantedImage{}}
	if err := m.setTarget(to); err != nil {
		return Mirrored{}, err
	}
	client, err := options.registryClient()
	if err != nil {
		return Mirrored{}, err
	}
	m.client, err = client.Session(ctx)
	if err != nil {
		return Mirrored{}, err
	}
	m.workDir, err = os.MkdirTemp("", "chandler-mirror-")
	if err != nil {
		return Mirrored{}, err
	}
	defer os.RemoveAll(m.workDir)

	err = work(m)
	return m.result, err
}

func isArchiveName(name string) bool { return strings.HasSuffix(strings.ToLower(name), ".tar") }

func (m *mirror) setTarget(to string) error {
	target, toRegistry := strings.CutPrefix(to, imageScheme)
	switch {
	case !toRegistry && !isArchiveName(to):
		const format = "cannot mirror to %s; for a registry write %s%[1]s, and for an archive FILE.tar"
		return fmt.Errorf(format, to, imageScheme)
	case !toRegistry && (m.ByRegistry || m.MaxNestedPaths != 0):
		return errors.New("--by-registry and --max-nested-paths are for a registry; give them as the archive is pushed")
	case !toRegistry:
		m.archive = to
		return nil
	case m.Since != "":
		return errors.New("--since is for making an archive; a registry is sent only what it lacks anyway")
	}

	target = strings.TrimSuffix(target, "/")
	if named, err := reference.ParseNamed(target + "/some/image"); err != nil || !reference.IsNameOnly(named) {
		return fmt.Errorf("cannot mirror to %s; give a registry's host, perhaps with a path, and no tag", to)
	}
	if parts := strings.Count(target, "/") + 1; m.MaxNestedPaths != 0 && m.MaxNestedPaths < parts {
		return fmt.Errorf("below %s, --max-nested-paths has to be at least %d", target, parts)
	}
	m.site = transfer.Site{Registry: target, ByRegistry: m.ByRegistry, MaxNestedPaths: m.MaxNestedPaths}
	m.result = Mirrored{Registry: target, byRegistry: m.ByRegistry, maxNestedPaths: m.MaxNestedPaths}
	return nil
}

func (m *mirror) report(findings ...catalog.Finding) {
	m.result.Findings = append(m.result.Findings, findings...)
}
