package indexbuilder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/indexbuilder/internal/bundletree"
	"github.com/chandler-dev/chandler/indexbuilder/internal/chartbundle"
	"github.com/chandler-dev/chandler/indexbuilder/internal/legacy"
	"github.com/chandler-dev/chandler/indexbuilder/internal/template"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/store"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

const (
	imageScheme  = "docker://"
	serverScheme = "grpc://"
	ociScheme    = "oci://"
	// standardInput names itself as a source.
	standardInput = "-"
)

// read adds what one source holds.
func (l *loader) read(ctx context.Context, source string) error {
	if reference, ok := strings.CutPrefix(source, imageScheme); ok {
		image, err := l.registry.Image(ctx, reference)
		if err != nil {
			return err
		}
		return l.readImage(ctx, image, source, reference)
	}
	if strings.HasPrefix(source, serverScheme) {
		return l.readServer(ctx, source)
	}

	if reference, ok := strings.CutPrefix(source, ociScheme); ok {
		return l.listRegistryCharts(ctx, reference)
	}
	if isWebAddress(source) {
		return l.listRepositoryCharts(ctx, source)
	}
	if source == standardInput {
		data, err := yamldoc.Read(os.Stdin)
		if err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
		return l.readText(ctx, "stdin.yaml", data)
	}
	return l.readPath(ctx, source)
}

func (l *loader) readPath(ctx context.Context, source string) error {
	_, isDeclaration := chartbundle.ChartOf(source)
	info, err := os.Stat(source)
	switch {
	case errors.Is(err, fs.ErrNotExist) && strings.ContainsAny(source, ":@"):
		return fmt.Errorf("%s does not exist; for an image write %s%[1]s, and for a server %[3]s%[1]s",
			source, imageScheme, serverScheme)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s does not exist", source)
	case err != nil:
		return err
	case chartbundle.IsChart(source):
		l.charts.sources = append(l.charts.sources, chartbundle.AtPath(source))
		l.charts.nearby = append(l.charts.nearby, chartbundle.Near(source)...)
		return nil
	case isDeclaration:
		l.charts.declarations = append(l.charts.declarations, source)
		return nil
	case info.IsDir():
		return l.readDir(ctx, source)
	default:
		return l.readFile(ctx, source)
	}
}

func (l *loader) addCatalog(c *catalog.Catalog, findings ...catalog.Finding) {
	l.catalogs = append(l.catalogs, c)
	l.report(findings...)
}

func (l *loader) readServer(ctx context.Context, source string) error {
	server, err := client.Dial(source, l.Dial...)
	if err != nil {
		return err
	}
	defer server.Close()

	c, err := server.Catalog(ctx)
	if err != nil {
		return err
	}
	l.addCatalog(c)
	return nil
}

func (l *loader) readDir(ctx context.Context, dir string) error {
	if err := atomicfile.Finish(dir); err != nil {
		return err
	}
	if isLayout(dir) {
		return l.readLayout(ctx, dir)
	}
	tree, err := bundletree.Find(dir)
	if err != nil {
		return err
	}
	if tree == nil {
		return l.readChartsOrCatalog(ctx, dir)
	}
	// A catalog's directory may also hold the bundles that it was built from.
	if tree.IsIgnored() && fbc.IsDir(dir) {
		return l.readCatalogDir(ctx, dir)
	}

	members, findings, err := tree.Read(ctx, bundletree.Options{
		CacheDir:  l.CacheDir,
		Publishes: l.BundleImage != "" && l.Metadata != ObjectMetadata,
		Progress:  l.progress("reading bundles"),
	})
	if err != nil {
		return err
	}
	l.members = append(l.members, members...)
	l.unread = append(l.unread, tree.OtherFiles()...)
	l.report(findings...)
	return nil
}

// readChartsOrCatalog takes a directory that has no bundle.
func (l *loader) readChartsOrCatalog(ctx context.Context, dir string) error {
	if !fbc.IsDir(dir) {
		if found, err := l.findCharts(dir); found || err != nil {
			return err
		}
	}
	return l.readCatalogDir(ctx, dir)
}

func (l *loader) readCatalogDir(ctx context.Context, dir string) error {
	absolute, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	l.result.snapshots[absolute], err = filetree.TakeSnapshot(dir)
	if err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}

	c, findings, err := fbc.Read(ctx, dir)
	if err != nil {
		return err
	}
	l.addCatalog(c, findings...)
	if l.result.Layout == "" {
		l.result.Layout = dir
	}
	return nil
}

func (l *loader) readFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()

	header := store.ReadHeader(file)
	if header.IsForeign() {
		return l.readLegacyIndex(ctx, file, path)
	}
	// A damaged catalog.db may have no header, and should not be reported as bad YAML.
	if header.IsSQLite() || filepath.Ext(path) == ".db" {
		return l.readCompiled(ctx, path)
	}

	data, err := yamldoc.Read(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return l.readText(ctx, path, data)
}

func (l *loader) readLegacyIndex(ctx context.Context, index io.Reader, name string) error {
	c, findings, err := legacy.Read(ctx, index, name)
	if err != nil {
		return err
	}
	l.addCatalog(c, findings...)
	return nil
}

func (l *loader) readCompiled(ctx context.Context, path string) error {
	c, err := sqlite.Read(ctx, path)
	if err != nil {
		return err
	}
	l.addCatalog(c)
	return nil
}

// readText reads a template, or one file of a file-based catalog.
func (l *loader) readText(ctx context.Context, path string, data []byte) error {
	documents := documentsIfSmall(path, data)
	var first *yamldoc.Document
	if len(documents) > 0 {
		first = documents[0]
	}
	if template.Is(first) {
		return l.readTemplateFile(ctx, documents)
	}
	kind := first.Text("kind")
	if kind == bundle.KindRuntimeClass || kind == bundle.KindScheduler {
		return fmt.Errorf("%s is a bare %s; "+
			"wrap it as a bundle with: chandler init %[1]s --package NAME --version 1.0.0", path, kind)
	}

	c, findings := fbc.Parse(path, data)
	if foundNothing(c, findings) {
		return fmt.Errorf("%s is not a catalog, a template or an index", path)
	}
	i := slices.IndexFunc(c.Blobs, func(blob catalog.Blob) bool { return template.IsSchema(blob.Schema) })
	if i >= 0 {
		// The file is large, or the template is not its first document. It has been parsed once, so this cannot fail.
		documents, _ := yamldoc.Parse(path, data)
		if template.Is(documents[0]) {
			return l.readTemplateFile(ctx, documents)
		}
		l.report(catalog.Finding{
			Severity: catalog.Warning,
			Position: c.Blobs[i].Origin,
			Fault:    "keeping this template as a custom document, since it is not the first in its file",
			Fix:      "to build from it, give it a file of its own",
		})
	}
	l.addCatalog(c, findings...)
	return nil
}

// documentsIfSmall returns none of a large or faulty file. Most templates and
// manifests are small, so a large catalog need not be parsed twice.
func documentsIfSmall(path string, data []byte) []*yamldoc.Document {
	const large = 8 << 20
	if len(data) >= large {
		return nil
	}
	documents, err := yamldoc.Parse(path, data)
	if err != nil {
		return nil
	}
	return documents
}
