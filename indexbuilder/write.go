package indexbuilder

import (
	"context"

	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/catalog/sqlite"
)

// Outputs says where to store a catalog. An empty field is not written.
type Outputs struct {
	// DB is the path of a catalog.db.
	DB string
	// FBC is the directory of a file-based catalog.
	FBC string
	// FBCFormat is for the files of packages that are new there. By default they follow the others, or else are JSON.
	FBCFormat fbc.Format
	// Image is a reference to push the catalog's image to, and OCILayout a directory to write it to.
	Image, OCILayout string
	// ServerImage is the image that the catalog's is built on: a reference, or an
	// OCI layout. By default it is made of the running program, which must then be
	// a Linux build of chandler.
	ServerImage string
	// Platforms, such as "linux/arm64", default to the server's. Several make an image index.
	Platforms []string
}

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
	// Dropped names each deprecation and property that a package had in that directory, and its sources lack.
	Dropped []string
}

// Write stores what [Load] returned. If it fails or is killed, each output is the old one,
// or the new one, or is completed by the next run. If an image was pushed, pushed names it by digest.
//
// A file-based catalog's directory keeps its other files. Unless it was the result's
// Layout, it also keeps its other packages, but for those that an earlier Write
// made of the same sources. The other outputs hold the result alone.
// [WriteWithReport] tells which packages were kept.
func Write(ctx context.Context, result Result, outputs Outputs, options Options) (pushed string, err error) {
	report, err := WriteWithReport(ctx, result, outputs, options)
	return report.Pushed, err
}

// WriteWithReport is [Write], and also tells what the directory of a file-based catalog kept.
// If it fails after it has pushed an image, the report still names that.
func WriteWithReport(ctx context.Context, result Result, outputs Outputs, options Options) (WriteReport, error) {
	var report WriteReport
	c := result.Catalog
	err := c.Validate().Err()
	if err != nil {
		return report, err
	}

	// A directory that is refused should stop the build before anything is pushed.
	var dirOutput *catalogDir
	if outputs.FBC != "" {
		dirOutput, err = planCatalogDir(ctx, outputs.FBC, outputs.FBCFormat, result)
		if err != nil {
			return report, err
		}
	}

	// The image goes first, since it has the most ways to fail.
	if outputs.Image != "" || outputs.OCILayout != "" {
		report.Pushed, err = writeImage(ctx, c, outputs, options)
		if err != nil {
			return report, err
		}
	}
	if outputs.DB != "" {
		if err := sqlite.Write(ctx, outputs.DB, c); err != nil {
			return report, err
		}
	}
	if dirOutput != nil {
		if err := dirOutput.write(ctx); err != nil {
			return report, err
		}
		report.KeptPackages = dirOutput.kept.PackageNames()
		report.KeptDocuments = standaloneDocuments(dirOutput.kept)
		report.Dropped = dirOutput.losses
	}
	return report, nil
}
