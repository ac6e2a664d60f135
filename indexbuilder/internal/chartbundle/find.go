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

// Beside returns the paths of the declarations in the directory that holds a chart.
func Beside(path string) []string {
	parent := filepath.Join(path, "..")
	// A chart may be readable where its parent is not.
	entries, _ := os.ReadDir(parent)
	var declarations []string
	for _, entry := range entries {
		if _, ok := ChartOf(entry.Name()); ok {
			declarations = append(declarations, filepath.Join(parent, entry.Name()))
		}
	}
	return declarations
}

// Find returns the charts below a directory, and the paths of the declarations. It looks inside no chart.
func Find(root string) (charts []Source, declarations []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		path := filepath.Join(root, name)
		_, isDeclaration := ChartOf(name)
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case isDeclaration:
			declarations = append(declarations, path)
		case IsChart(path):
			charts = append(charts, AtPath(path))
		default:
			return nil
		}
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return charts, declarations, err
}
