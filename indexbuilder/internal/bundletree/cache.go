package bundletree

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/chandler-dev/chandler/catalog"
)

// A cacheFile holds what was read of one group. It is overwritten when the group
// changes, so the cache stays as large as the catalog. Any fault in it is a miss.
type cacheFile struct {
	path string
	// context is what results depend on besides the bundles' own files.
	context string
}

// stored keeps each manifest's content once.
type stored struct {
	Context  string
	Results  map[string]result
	Contents map[[sha256.Size]byte][]byte
}

// build changes with the program, which may read bundles differently.
var build = sync.OnceValue(func() string {
	if path, err := os.Executable(); err == nil {
		if info, err := os.Stat(path); err == nil {
			return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
		}
	}
	return ""
})

func newCacheFile(cacheDir string, g *group) cacheFile {
	absolute, err := filepath.Abs(g.dir)
	if cacheDir == "" || err != nil || build() == "" {
		return cacheFile{}
	}
	file := cacheFile{filepath.Join(cacheDir, "bundles", fmt.Sprintf("%x", sha256.Sum256([]byte(absolute)))), build()}
	if g.legacy != nil {
		file.context += " " + g.legacy.PackageName
	}
	return file
}

// stamp changes whenever a file of the bundle does. It is empty, and matches
// nothing, if a file is so new that another write could leave its times the same.
func (c cacheFile) stamp(dir string) string {
	const coarsestClock = 2 * time.Second
	if c.path == "" {
		return ""
	}
	sum := sha256.New()
	for _, subdir := range []string{".", "manifests", "metadata"} {
		entries, _ := os.ReadDir(filepath.Join(dir, subdir))
		for _, entry := range entries {
			info, err := os.Stat(filepath.Join(dir, subdir, entry.Name()))
			if err != nil || time.Since(info.ModTime()).Abs() < coarsestClock {
				return ""
			}
			fmt.Fprintln(sum, subdir, entry.Name(), info.Size(), info.ModTime().UnixNano(), changeTime(info))
		}
	}
	return string(sum.Sum(nil))
}

func trailer(data []byte) []byte { return fmt.Appendf(nil, "%08x", crc32.ChecksumIEEE(data)) }

func (c cacheFile) load() map[string]result {
	data, err := os.ReadFile(c.path)
	end := len(data) - len(trailer(nil))
	var content stored
	if err != nil || end < 0 || !bytes.Equal(data[end:], trailer(data[:end])) ||
		gob.NewDecoder(bytes.NewReader(data)).Decode(&content) != nil || content.Context != c.context {
		return nil
	}
	for _, r := range content.Results {
		for i := 0; r.Bundle != nil && i < len(r.Bundle.Inline.Manifests); i++ {
			m := &r.Bundle.Inline.Manifests[i]
			m.Compressed = content.Contents[m.Sum]
		}
	}
	return content.Results
}

func (c cacheFile) save(results map[string]result) {
	if c.path == "" {
		return
	}
	content := stored{c.context, map[string]result{}, map[[sha256.Size]byte][]byte{}}
	for path, r := range results {
		if r.Bundle != nil {
			b, inline := *r.Bundle, *r.Bundle.Inline
			inline.Manifests = make([]catalog.Manifest, len(inline.Manifests))
			for i, m := range b.Inline.Manifests {
				content.Contents[m.Sum], m.Compressed = m.Compressed, nil
				inline.Manifests[i] = m
			}
			b.Inline, r.Bundle = &inline, &b
		}
		content.Results[path] = r
	}
	var data bytes.Buffer
	if gob.NewEncoder(&data).Encode(content) == nil && os.MkdirAll(filepath.Dir(c.path), 0o700) == nil {
		// The trailer exposes a write that was torn or failed.
		_ = os.WriteFile(c.path, append(data.Bytes(), trailer(data.Bytes())...), 0o600)
	}
}
