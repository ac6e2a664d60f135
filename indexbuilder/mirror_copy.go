package indexbuilder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/transfer"
)

// This file copies the images of a mirror, and says what became of them.

func (m *mirror) transferOptions(step string) transfer.Options {
	return transfer.Options{DryRun: m.DryRun, KeepGoing: m.KeepGoing, Progress: m.progress(step)}
}

// fromRegistries copies the catalogs and the images that have been added.
func (m *mirror) fromRegistries(ctx context.Context) error {
	images, err := m.findImages(ctx)
	if err != nil {
		return err
	}
	if m.archive != "" {
		return m.writeArchive(ctx, images)
	}
	push, err := transfer.PlanPush(ctx, m.client, m.site, images)
	if err != nil {
		return err
	}
	return m.push(ctx, push, images)
}

func (m *mirror) fromArchive(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && !isArchiveName(path):
		return fmt.Errorf("%s does not exist; for a catalog's image write %s%[1]s", path, imageScheme)
	case err != nil:
		return err
	case info.IsDir() || isCompiled(path):
		return fmt.Errorf("%s is neither an image nor an archive; publish it first, with chandler build --image", path)
	case m.archive != "":
		return fmt.Errorf("%s is an archive already; it can be pushed to %sHOST", path, imageScheme)
	case len(m.Keep) > 0 || m.HeadsOnly:
		return fmt.Errorf("%s is copied whole; use --keep and --heads when making it", path)
	}

	archive, err := transfer.OpenArchive(ctx, path)
	if err != nil {
		return err
	}
	defer archive.Close()

	// A whole archive is checked before the site is asked anything. An incremental one may have its signatures there.
	isWhole := len(archive.Omitted) == 0
	if isWhole {
		if err := m.verifyCatalogs(ctx, archive); err != nil {
			return err
		}
	}
	push, err := archive.PlanPush(ctx, m.client, m.site)
	if err != nil {
		return err
	}
	if !isWhole {
		if err := m.verifyCatalogs(ctx, archive); err != nil {
			return err
		}
	}
	return m.push(ctx, push, archive.Images)
}

func (m *mirror) verifyCatalogs(ctx context.Context, archive *transfer.Archive) error {
	if len(m.Registry.PublicKey) > 0 && len(archive.Catalogs) == 0 {
		return fmt.Errorf("%s has no catalog whose signature could be checked; leave out --public-key", archive.Path)
	}
	for _, image := range archive.Images {
		if !image.IsCatalog {
			continue
		}
		if err := transfer.Verify(ctx, m.client, image); err != nil {
			return err
		}
	}
	return nil
}

func (m *mirror) writeArchive(ctx context.Context, images []transfer.Image) error {
	var base *transfer.Archive
	if m.Since != "" {
		var err error
		base, err = transfer.OpenArchive(ctx, m.Since)
		if err != nil {
			return fmt.Errorf("--since: %w", err)
		}
		defer base.Close()
		m.result.Since = m.Since
	}
	outcomes, err := transfer.WriteArchive(ctx, m.archive, images, base, m.transferOptions("archiving images"))
	if err != nil {
		return err
	}
	m.record(images, outcomes)
	return nil
}

func (m *mirror) push(ctx context.Context, push *transfer.Push, images []transfer.Image) error {
	outcomes, err := push.Run(ctx, m.transferOptions("copying images"))
	if err != nil {
		return err
	}
	m.record(images, outcomes)

	for i, image := range images {
		for _, tag := range push.Spared(image) {
			m.report(catalog.Finding{
				Severity: catalog.Warning,
				Position: catalog.Position{File: m.site.Repository(image.Name) + ":" + tag},
				Fault:    "it has signatures or attestations that the source lacks, so the source's were not copied",
				Fix:      "to have those, delete this tag, mirror again, and then add your own again",
			})
		}

		previous, isReplaced := push.Previous(image)
		switch {
		case !isReplaced || outcomes[i].Err != nil:
		case image.IsCatalog:
			m.reportDepartures(ctx, previous, image)
		default:
			m.report(catalog.Finding{
				Severity: catalog.Warning,
				Position: catalog.Position{File: m.site.Reference(image.Name)},
				Fault:    fmt.Sprintf("%s takes this tag from another image, which stays as %s", image.Name, previous),
				Fix:      "if that came from elsewhere, mirror both with --by-registry, or with more nested paths",
			})
		}
	}
	return nil
}

func (m *mirror) record(images []transfer.Image, outcomes []transfer.Outcome) {
	for i, image := range images {
		if outcomes[i].Err != nil {
			m.reportImage(catalog.Error, image.Name.String(), outcomes[i].Err.Error())
		} else {
			m.result.add(image, outcomes[i])
		}
	}
}

// reportDepartures warns of what the site's catalog had, and the one that takes its place lacks.
func (m *mirror) reportDepartures(ctx context.Context, previous string, image transfer.Image) {
	place := catalog.Position{File: m.site.Reference(image.Name)}
	warn := func(fault, fix string) {
		m.report(catalog.Finding{Severity: catalog.Warning, Position: place, Fault: fault, Fix: fix})
	}
	difference, err := m.compareAtSite(ctx, previous, image)
	if err != nil {
		warn("it replaces an image that cannot be compared with it: "+err.Error(), "that is still there as "+previous)
		return
	}

	var departed, stranded []string
	for _, change := range difference.Changes {
		if change.Action == "delete" && change.Kind != "entry" {
			departed = append(departed, change.Kind+" "+path.Join(change.Package, change.Channel, change.Name))
		}
	}
	for _, s := range difference.Stranded {
		stranded = append(stranded, s.Bundle)
	}
	if departed != nil {
		warn("it no longer has: "+strings.Join(departed, ", "), "their images stay; the former catalog is "+previous)
	}
	if stranded != nil {
		warn("a cluster can no longer upgrade from: "+strings.Join(slices.Compact(stranded), ", "),
			"if it runs one of those, keep the versions from there on")
	}
}

func (m *mirror) compareAtSite(ctx context.Context, previous string, image transfer.Image) (catalog.Difference, error) {
	// The site's own images are read as they are: from no mirror, and signed or not.
	options := Options{KeepGoing: true, CacheDir: m.CacheDir, Registry: m.Registry}
	options.Registry.PublicKey = nil
	before, err := Load(ctx, []string{imageScheme + previous}, options)
	if err != nil {
		return catalog.Difference{}, err
	}
	for _, c := range m.catalogs {
		if c.image.Name == image.Name {
			return catalog.Diff(before.Catalog, c.content), nil
		}
	}
	if m.DryRun {
		return catalog.Difference{}, errors.New("a catalog in an archive is read only once it has been pushed")
	}

	pushed := m.site.Repository(image.Name) + "@" + image.Descriptor.Digest.String()
	after, err := Load(ctx, []string{imageScheme + pushed}, options)
	if err != nil {
		return catalog.Difference{}, err
	}
	return catalog.Diff(before.Catalog, after.Catalog), nil
}
