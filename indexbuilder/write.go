package indexbuilder

import (
	"context"
	"errors"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/sqlite"
)

// A WriteReport says what [WriteWithReport] did.
type WriteReport struct {
	// Pushed names the image by digest, if one was pushed.
	Pushed string
	// KeptPackages names the packages that stayed in [Outputs.FBC] although the
	// result lacks them. No other output holds them.
	KeptPackages []string
	// KeptDocuments is the same for custom documents outside those packages. Each
	// is given as SCHEMA/NAME, or as SCHEMA if it has no name.
	KeptDocuments []string
	// Dropped names all that the directory has lost since the sources lack it, from a package
	// down to an edge or a property, and any faulty text that was replaced.
	Dropped []string
}

// Write stores what [Load] returned. If it fails or is killed, each output is the old one,
// or the new one, or is completed by the next run. If an image was pushed, pushed names it by digest.
//
// A file-based catalog's directory keeps its other files. Unless it was the result's
// Layout, it also keeps its other packages, but for those that an earlier Write
// made of the same sources, and that these no longer have. The other outputs hold the result alone.
// [WriteWithReport] tells which packages were kept.
func Write(ctx context.Context, result Result, outputs Outputs, options Options) (pushed string, err error) {
	report, err := WriteWithReport(ctx, result, outputs, options)
	return report.Pushed, err
}

// WriteWithReport is [Write], and also tells what the directory of a file-based catalog kept and lost.
// If it fails after it has pushed an image, the report still names that.
func WriteWithReport(ctx context.Context, result Result, outputs Outputs, options Options) (WriteReport, error) {
	var report WriteReport
	if err := result.Catalog.Validate().Err(); err != nil {
		return report, err
	}
	if err := outputs.Check(ctx); err != nil {
		return report, err
	}
	writeOthers := func() error {
		var err error
		report.Pushed, err = writeCompiled(ctx, result.Catalog, outputs, options)
		return err
	}
	if outputs.FBC == "" {
		err := writeOthers()
		return report, err
	}

	dir, err := writeCatalogDir(ctx, outputs, result, writeOthers)
	if err != nil {
		return report, err
	}
	report.KeptPackages = dir.kept.PackageNames()
	report.KeptDocuments = standaloneDocuments(dir.kept)
	report.Dropped = dir.losses
	return report, nil
}

// writeCatalogDir calls others, to write the other outputs, only when the directory can no longer be refused.
// If another writer comes between its plan and its write, it plans again.
func writeCatalogDir(ctx context.Context, outputs Outputs, result Result, others func() error) (*catalogDir, error) {
	const maxAttempts = 100
	_, isSource := result.snapshotOf(outputs.FBC)
	for attempt := 1; ; attempt++ {
		dir, err := planCatalogDir(ctx, outputs.FBC, outputs.FBCFormat, result)
		if err == nil {
			err = dir.write(ctx, others)
		}
		// If the directory was a source, the result itself is out of date.
		if !errors.Is(err, errChanged) || isSource || attempt == maxAttempts {
			return dir, err
		}
	}
}

// writeCompiled writes the image and the catalog.db. The image goes first, since it has the most ways to fail.
func writeCompiled(ctx context.Context, c *catalog.Catalog, outputs Outputs, options Options) (string, error) {
	var pushed string
	if outputs.Image != "" || outputs.OCILayout != "" {
		var err error
		pushed, err = writeImage(ctx, c, outputs, options)
		if err != nil {
			return pushed, err
		}
	}
	if outputs.DB == "" {
		return pushed, nil
	}
	return pushed, sqlite.Write(ctx, outputs.DB, c)
}
