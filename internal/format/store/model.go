package store

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/parallel"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// Summaries returns every package's summary, sorted by name. They must not be changed.
func (db *DB) Summaries() ([]*catalogv1.PackageSummary, error) { return db.summaries() }

func (db *DB) readSummaries() ([]*catalogv1.PackageSummary, error) {
	names, err := db.PackageNames()
	if err != nil {
		return nil, err
	}
	summaries := make([]*catalogv1.PackageSummary, len(names))
	for i, name := range names {
		summaries[i], err = db.Summary(name)
		if err != nil {
			return nil, err
		}
	}
	return summaries, nil
}

// Summary returns that of one package.
func (db *DB) Summary(name string) (*catalogv1.PackageSummary, error) {
	summary := &catalogv1.PackageSummary{}
	if err := db.getMessage(summary, "SELECT summary FROM package WHERE name = ?", name); err != nil {
		return nil, nameMiss(err, "package", name)
	}
	return summary, nil
}

// Detail returns a package as [describe.Package] gives it.
func (db *DB) Detail(name string) (*catalogv1.Package, error) {
	detail := &catalogv1.Package{}
	if err := db.getCompressedMessage(detail, "SELECT detail FROM package WHERE name = ?", name); err != nil {
		return nil, nameMiss(err, "package", name)
	}
	if detail.GetDefaultBundle().GetEvidence() != catalogv1.Evidence_EVIDENCE_UNSPECIFIED {
		return detail, nil
	}

	// An older release wrote the file, and said less of a bundle.
	p, err := db.LightPackage(name)
	if err != nil {
		return nil, err
	}
	detail.DefaultBundle, err = db.DescribeBundle(p, detail.GetDefaultBundle().GetName())
	return detail, err
}

// DescribeBundle returns one of a light package's bundles as [describe.Bundle] gives it.
func (db *DB) DescribeBundle(light *catalog.Package, name string) (*catalogv1.Bundle, error) {
	whole, err := db.Bundle(light.Name, name)
	if err != nil {
		return nil, err
	}
	p := *light
	p.Description, err = db.description(p.Name)
	if err != nil {
		return nil, err
	}
	return describe.Bundle(&p, whole), nil
}

// Kinds returns what [describe.KindRecords] gives for one of the catalog's packages.
func (db *DB) Kinds(name string) ([]*catalogv1.KindRecord, error) {
	var records []*catalogv1.KindRecord
	err := db.Answer(kinds, name, func(data []byte) error {
		record := &catalogv1.KindRecord{}
		records = append(records, record)
		return db.unmarshal(data, record)
	})
	if !errors.Is(err, catalog.ErrNotFound) {
		return records, err
	}

	// An older release wrote the file.
	p, err := db.LightPackage(name)
	if err != nil {
		return nil, err
	}
	return describe.KindRecords(p), nil
}

// PackageNames returns the sorted names of the packages.
func (db *DB) PackageNames() ([]string, error) {
	if err := db.verify(); err != nil {
		return nil, err
	}

	var names []string
	err := db.query("SELECT name, reply FROM package ORDER BY name", nil, func(row values) error {
		name := column[string](row, 0)
		names = append(names, name)
		// The reply is read only for its checksum, which catches a file that was overwritten after it was verified.
		_, err := checkValue(db.digest, []string{name}, column[[]byte](row, 1))
		return err
	})
	if err != nil {
		return nil, err
	}
	return names, nil
}

// SnapshotRecord returns a package with light bundles, as the protocol sends it.
func (db *DB) SnapshotRecord(name string) (*catalogv1.PackageRecord, error) {
	record := &catalogv1.PackageRecord{}
	if err := db.getCompressedMessage(record, "SELECT snapshot FROM package WHERE name = ?", name); err != nil {
		return nil, nameMiss(err, "package", name)
	}
	return record, nil
}

// LightPackage returns a package as [catalog.Package.Light] gives it.
func (db *DB) LightPackage(name string) (*catalog.Package, error) {
	record, err := db.SnapshotRecord(name)
	if err != nil {
		return nil, err
	}
	p, err := wire.FromPackageRecord(record)
	return p, db.damaged(err)
}

// AddIconAndDescription gives a package those two parts, which a light one lacks.
func (db *DB) AddIconAndDescription(p *catalog.Package) error {
	description, err := db.description(p.Name)
	if err != nil {
		return err
	}
	iconJSON, err := db.iconJSON(p.Name)
	if err != nil {
		return nameMiss(err, "package", p.Name)
	}
	icon, err := wire.FromIconJSON(iconJSON)
	if err != nil {
		return db.damaged(err)
	}

	p.Description = description
	p.Icon = icon
	return nil
}

func (db *DB) description(packageName string) (string, error) {
	text, err := db.get("SELECT description FROM looks WHERE package = ?", packageName)
	return string(text), nameMiss(err, "package", packageName)
}

func (db *DB) iconJSON(packageName string) ([]byte, error) {
	return db.get("SELECT icon FROM looks WHERE package = ?", packageName)
}

// Bundle returns a whole bundle.
func (db *DB) Bundle(packageName, name string) (*catalog.Bundle, error) {
	return db.bundle(packageName, name, db.manifest)
}

func (db *DB) bundle(packageName, name string, findManifest wire.ManifestFinder) (*catalog.Bundle, error) {
	data, err := db.get("SELECT data FROM bundle WHERE package = ? AND name = ?", packageName, name)
	if err != nil {
		return nil, nameMiss(err, "package", packageName, "bundle", name)
	}
	at, _, err := readLocation(data)
	if err != nil {
		return nil, db.damaged(err)
	}

	record := &catalogv1.BundleRecord{}
	err = db.readBlock(packageName, at, func(encoded []byte) error { return proto.Unmarshal(encoded, record) })
	if err != nil {
		return nil, err
	}
	return wire.FromBundleRecord(packageName, record, findManifest)
}

func (db *DB) manifest(sum string) (catalog.Manifest, error) {
	chunk := &catalogv1.ManifestChunk{}
	if err := db.getMessage(chunk, "SELECT data FROM manifest WHERE sha256 = ?", sum); err != nil {
		return catalog.Manifest{}, err
	}
	return wire.FromManifest(chunk.GetInfo(), chunk.GetData())
}

// cachedManifests reads each manifest once, so that the bundles that have it share its memory.
func (db *DB) cachedManifests() wire.ManifestFinder {
	cache := map[string]catalog.Manifest{}
	return func(sum string) (catalog.Manifest, error) {
		if m, ok := cache[sum]; ok {
			return m, nil
		}
		m, err := db.manifest(sum)
		if err != nil {
			return catalog.Manifest{}, err
		}
		cache[sum] = m
		return m, nil
	}
}

// Package returns a whole package.
func (db *DB) Package(name string) (*catalog.Package, error) {
	p, err := db.LightPackage(name)
	if err != nil {
		return nil, err
	}
	if err := db.AddIconAndDescription(p); err != nil {
		return nil, err
	}

	findManifest := db.cachedManifests()
	for i, light := range p.Bundles {
		whole, err := db.bundle(name, light.Name, findManifest)
		if err != nil {
			return nil, err
		}
		p.Bundles[i] = whole
	}
	return p, nil
}

// Blobs returns the custom documents of one of the catalog's packages or, for an
// empty name, those that belong to none of them.
func (db *DB) Blobs(packageName string) ([]catalog.Blob, error) {
	var found []catalog.Blob
	err := db.Answer(blobs, packageName, func(data []byte) error {
		record := &catalogv1.BlobRecord{}
		if err := db.unmarshal(data, record); err != nil {
			return err
		}
		found = append(found, wire.FromBlobRecord(record))
		return nil
	})
	if errors.Is(err, catalog.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return found, nil
}

// Light returns the catalog as [catalog.Catalog.Light] gives it.
func (db *DB) Light(ctx context.Context) (*catalog.Catalog, error) {
	names, err := db.PackageNames()
	if err != nil {
		return nil, err
	}
	packages, err := parallel.Map(ctx, names, db.LightPackage)
	if err != nil {
		return nil, err
	}
	return &catalog.Catalog{Packages: packages}, nil
}

// Catalog returns the whole catalog.
func (db *DB) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	names, err := db.PackageNames()
	if err != nil {
		return nil, err
	}
	packages, err := parallel.Map(ctx, names, db.Package)
	if err != nil {
		return nil, err
	}

	var allBlobs []catalog.Blob
	for _, name := range append(names, "") {
		found, err := db.Blobs(name)
		if err != nil {
			return nil, err
		}
		allBlobs = append(allBlobs, found...)
	}
	return catalog.New(packages, allBlobs...), nil
}

// BundleCount returns the number of bundles in all packages.
func BundleCount(summaries []*catalogv1.PackageSummary) int32 {
	var count int32
	for _, s := range summaries {
		count += s.GetBundleCount()
	}
	return count
}
