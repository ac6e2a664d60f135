package indexbuilder

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/indexbuilder/internal/chartbundle"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// warnOfUnread names the first catalog and the first chart that lie among bundles, and that no source has read.
func (l *loader) warnOfUnread(sources []string) {
	// The directory that is being built is no forgotten source.
	read := []string{l.NeighbourDir}
	for dir := range l.result.snapshots {
		read = append(read, dir)
	}
	for _, source := range l.charts.sources {
		read = append(read, source.Name)
	}
	for _, source := range sources {
		if info, err := os.Stat(source); err == nil && !info.IsDir() {
			read = append(read, source)
		}
	}
	read = absoluteSources(slices.DeleteFunc(read, func(path string) bool { return path == "" }))
	unread := slices.DeleteFunc(l.unread, func(path string) bool { return isWithin(path, read) })

	warn := func(what string, matches func(path string) bool) {
		i := slices.IndexFunc(unread, matches)
		if i < 0 {
			return
		}
		l.report(catalog.Finding{
			Severity: catalog.Warning,
			Position: catalog.Position{File: unread[i]},
			Fault:    "skipping this " + what + " and any others, since the tree around it is read as bundles",
			Fix:      "to include it, name its directory as another source",
		})
	}
	warn("catalog", declaresPackage)
	warn("chart", func(path string) bool { return filepath.Base(path) == "Chart.yaml" || chartbundle.IsChart(path) })
}

// isWithin reports whether a path is one of some absolute paths, or lies below one.
func isWithin(path string, roots []string) bool {
	// Without a working directory, nothing could have been read.
	path, _ = filepath.Abs(path)
	return slices.ContainsFunc(roots, func(root string) bool {
		relative, err := filepath.Rel(root, path)
		return err == nil && filepath.IsLocal(relative)
	})
}

func declaresPackage(path string) bool {
	if !filetree.IsDataFile(path) {
		return false
	}
	data, err := yamldoc.ReadFile(os.DirFS(filepath.Dir(path)), filepath.Base(path))
	if err != nil || !bytes.Contains(data, []byte("olm.package")) {
		return false
	}
	c, _ := fbc.Parse(path, data)
	return len(c.Packages) > 0
}
