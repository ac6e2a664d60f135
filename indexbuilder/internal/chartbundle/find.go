package chartbundle

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/chandler-dev/chandler/internal/format/chart"
)

// IsChart reports whether a path is a chart's directory, or is named as its archive is.
func IsChart(path string) bool {
	_, err := os.Stat(filepath.Join(path, "Chart.yaml"))
	return err == nil || strings.HasSuffix(path, ".tgz")
}

// AtPath returns the source for a path of which [IsChart] is true.
func AtPath(path string) Source {
	return Source{Name: path, Read: func(context.Context) (*chart.Chart, error) { return chart.Read(path) }}
}

// Near returns the paths of the declarations in the directory that holds a chart, and in the chart's own.
func Near(path string) []string {
	return append(declarationsIn(filepath.Join(path, "..")), declarationsIn(path)...)
}

func declarationsIn(dir string) []string {
	// A chart may be an archive, or be readable where its parent is not.
	entries, _ := os.ReadDir(dir)
	var declarations []string
	for _, entry := range entries {
		if _, ok := ChartOf(entry.Name()); ok {
			declarations = append(declarations, filepath.Join(dir, entry.Name()))
		}
	}
	return declarations
}

// Find returns the charts below a directory, and the paths of the declarations. It looks for no chart inside another.
func Find(root string) (charts []Source, declarations []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if strings.HasPrefix(entry.Name(), ".") {
			return passOver(entry)
		}

		path := filepath.Join(root, name)
		if _, isDeclaration := ChartOf(name); isDeclaration {
			declarations = append(declarations, path)
			return passOver(entry)
		}
		if IsChart(path) {
			charts = append(charts, AtPath(path))
			declarations = append(declarations, declarationsIn(path)...)
			return passOver(entry)
		}
		return nil
	})
	return charts, declarations, err
}

// passOver keeps a walk out of an entry. For a file, [fs.SkipDir] would skip the rest of its directory.
func passOver(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}
