package indexbuilder

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/internal/format/indexcache"
	"github.com/chandler-dev/chandler/internal/format/store"
)

// Open returns sources ready to serve, with as little work as it can. A lone
// catalog.db is opened as it is. For a lone directory, it looks in indexDirs for
// an index that [Precompile] or an image build made of exactly those files.
func Open(ctx context.Context, sources, indexDirs []string, options Options) (*sqlite.DB, catalog.Findings, error) {
	whole := len(sources) == 1 && len(options.Keep) == 0 && !options.HeadsOnly
	if whole && isCompiled(sources[0]) {
		db, err := sqlite.Open(sources[0])
		return db, nil, err
	}
	if whole {
		if db := findIndex(ctx, sources[0], indexDirs); db != nil {
			return db, nil, nil
		}
	}

	result, err := Load(ctx, sources, options)
	if err != nil {
		return nil, result.Findings, err
	}
	db, err := store.Compile(ctx, result.Catalog)
	return (*sqlite.DB)(db), result.Findings, err
}

// isCompiled reports whether a path is a catalog.db.
func isCompiled(path string) bool {
	// Reading the header of a pipe would use it up.
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()

	header := store.ReadHeader(file)
	return header.IsSQLite() && !header.IsForeign()
}

func indexesIn(dir string) []string {
	var paths []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), indexcache.Suffix) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// findIndex returns a directory's index, or nil. It ignores a faulty one, since the files can be read instead.
func findIndex(ctx context.Context, dir string, indexDirs []string) *sqlite.DB {
	// Naming the index reads every file, which is wasted if there is no index at all.
	hasIndexes := func(indexDir string) bool { return len(indexesIn(indexDir)) > 0 }
	if !slices.ContainsFunc(indexDirs, hasIndexes) {
		return nil
	}
	name, err := indexcache.Name(ctx, os.DirFS(dir))
	if err != nil {
		return nil
	}

	for _, indexDir := range indexDirs {
		if !hasIndexes(indexDir) {
			continue
		}
		db, err := sqlite.Open(filepath.Join(indexDir, name))
		if err != nil {
			continue
		}
		if err := db.Verify(); err != nil {
			db.Close()
			continue
		}
		return db
	}
	return nil
}

// Precompile stores in indexDir the index that [Open] would make of a directory,
// in place of any earlier one.
func Precompile(ctx context.Context, dir, indexDir string, options Options) (catalog.Findings, error) {
	// An index is named after all the files, and so must hold all that they do.
	options.Keep = nil
	options.HeadsOnly = false
	result, err := Load(ctx, []string{dir}, options)
	if err != nil {
		return result.Findings, err
	}

	name, err := indexcache.Name(ctx, os.DirFS(dir))
	if err != nil {
		return result.Findings, err
	}
	if err := sqlite.Write(ctx, filepath.Join(indexDir, name), result.Catalog); err != nil {
		return result.Findings, err
	}

	for _, path := range indexesIn(indexDir) {
		if filepath.Base(path) == name {
			continue
		}
		if err := os.Remove(path); err != nil {
			return result.Findings, err
		}
	}
	return result.Findings, nil
}
