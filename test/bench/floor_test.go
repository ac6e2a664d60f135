//go:build bench

package bench

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/zstd"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/parallel"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// A floor is the time of the work that a job cannot do without, on all cores and with the same libraries.

// filesBelow returns the regular files of a tree.
func filesBelow(root string) []string {
	var paths []string
	must.Do(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// readEach reads the files of a tree on all cores. Each visit has a spare buffer too, and must keep neither.
func readEach(b *testing.B, root string, visit func(data []byte, spare *bytes.Buffer)) {
	type buffers struct{ content, spare bytes.Buffer }
	pool := sync.Pool{New: func() any { return &buffers{} }}

	must.Get(parallel.Map(b.Context(), filesBelow(root), func(path string) (struct{}, error) {
		own := pool.Get().(*buffers)
		defer pool.Put(own)
		file, err := os.Open(path)
		if err != nil {
			return struct{}{}, err
		}
		defer file.Close()

		own.content.Reset()
		own.spare.Reset()
		if _, err := own.content.ReadFrom(file); err != nil {
			return struct{}{}, err
		}
		visit(own.content.Bytes(), &own.spare)
		return struct{}{}, nil
	}))
}

// buildFloor reads and hashes every file, and compresses each distinct one as a manifest is compressed.
func buildFloor(b *testing.B, tree string) time.Duration {
	encoder := must.Get(zstd.NewWriter(nil, zstd.WithWindowSize(1<<20)))
	var seen sync.Map
	return timed(func() {
		readEach(b, tree, func(data []byte, spare *bytes.Buffer) {
			if _, isRepeat := seen.LoadOrStore(sha256.Sum256(data), true); !isRepeat {
				spare.Grow(len(data))
				encoder.EncodeAll(data, spare.AvailableBuffer())
			}
		})
	})
}

// rebuildFloor looks at the times of every file, and then copies the catalog and flushes the copy to disk.
func rebuildFloor(b *testing.B, tree, db string) time.Duration {
	target := must.Get(os.Create(b.TempDir() + "/copy.db"))
	defer target.Close()
	return timed(func() {
		must.Get(parallel.Map(b.Context(), filesBelow(tree), os.Stat))
		must.Get(target.Write(must.Get(os.ReadFile(db))))
		must.Do(target.Sync())
	})
}

// startFloor is how long the program takes to do nothing, which is mostly its libraries' initialisation.
func startFloor(b *testing.B) time.Duration {
	return percentile(sample(9, func(int) { fixture.Run(b, fixture.Chandler(b), "version") }), 50)
}

// hashFloor reads and hashes a catalog's files.
func hashFloor(b *testing.B, configs string) time.Duration {
	hash := func(data []byte, _ *bytes.Buffer) { sha256.Sum256(data) }
	return percentile(sample(9, func(int) { readEach(b, configs, hash) }), 50)
}

// parseFloor reads a catalog's files, and checks that they are JSON.
func parseFloor(b *testing.B, configs string) time.Duration {
	parse := func(data []byte, _ *bytes.Buffer) {
		// Its .indexignore has only comments.
		if bytes.HasPrefix(data, []byte("#")) {
			return
		}
		decoder := jsontext.NewDecoder(bytes.NewBuffer(data))
		for {
			_, err := decoder.ReadValue()
			if errors.Is(err, io.EOF) {
				return
			}
			must.Do(err)
		}
	}
	return percentile(sample(3, func(int) { readEach(b, configs, parse) }), 50)
}
