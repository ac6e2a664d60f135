package bundletree

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/chandler-dev/chandler/internal/format/bundle"
)

// A cacheFile holds what was read of one group. It is overwritten when the group
// changes, so the cache stays as large as the catalog. Any fault in it is a miss.
type cacheFile struct {
	path string
	// context is what results depend on besides the bundles' own files.
	context string
}

// A cacheIndex begins a cacheFile. The content of each distinct manifest follows it, and then a checksum.
type cacheIndex struct {
	Context string
	// Results is by the path of each bundle. Its manifests have no content.
	Results map[string]result
	// Contents says where each manifest lies, counted from the end of the index.
	Contents map[[sha256.Size]byte]span
}

type span struct{ Start, End int }

// programID changes with the program, which may read bundles differently. It is empty if unknown.
var programID = sync.OnceValue(func() string {
	path, err := os.Executable()
	if err != nil {
		return ""
	}
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
})

// newCacheFile returns a cacheFile with no path, which keeps nothing, if there can be no cache.
func newCacheFile(cacheDir string, g *group) cacheFile {
	if cacheDir == "" || programID() == "" {
		return cacheFile{}
	}
	absolute, err := filepath.Abs(g.dir)
	if err != nil {
		return cacheFile{}
	}

	name := fmt.Sprintf("%x", sha256.Sum256([]byte(absolute)))
	file := cacheFile{path: filepath.Join(cacheDir, "bundles", name), context: programID()}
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

// load leaves the manifests in the memory that the file was read into, since they are most of it.
func (c cacheFile) load() map[string]result {
	data, err := os.ReadFile(c.path)
	end := len(data) - crc32.Size
	if err != nil || end < 0 {
		return nil
	}
	// The checksum exposes a write that was torn or failed.
	if binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return nil
	}

	unread := bytes.NewBuffer(data[:end])
	var index cacheIndex
	if err := gob.NewDecoder(unread).Decode(&index); err != nil {
		return nil
	}
	if index.Context != c.context {
		return nil
	}

	contents := unread.Bytes()
	for _, r := range index.Results {
		if r.Bundle == nil {
			continue
		}
		manifests := r.Bundle.Inline.Manifests
		for i, manifest := range manifests {
			at := index.Contents[manifest.Sum]
			manifests[i].Compressed = contents[at.Start:at.End:at.End]
		}
	}
	return index.Results
}

// save ignores failures, which only make the next build slower.
func (c cacheFile) save(results map[string]result) {
	if c.path == "" {
		return
	}
	if err := os.MkdirAll(filepath.Dir(c.path), 0o700); err != nil {
		return
	}
	file, err := os.OpenFile(c.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	_ = c.write(file, results)
}

func (c cacheFile) write(file io.Writer, results map[string]result) error {
	index, contents := c.newIndex(results)
	sum := crc32.NewIEEE()
	w := bufio.NewWriterSize(io.MultiWriter(file, sum), 64<<10)
	if err := gob.NewEncoder(w).Encode(index); err != nil {
		return err
	}
	for _, content := range contents {
		if _, err := w.Write(content); err != nil {
			return err
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	_, err := file.Write(sum.Sum(nil))
	return err
}

// newIndex also returns the contents that are to follow it.
func (c cacheFile) newIndex(results map[string]result) (cacheIndex, [][]byte) {
	index := cacheIndex{
		Context:  c.context,
		Results:  map[string]result{},
		Contents: map[[sha256.Size]byte]span{},
	}
	var contents [][]byte
	var last span
	for path, r := range results {
		if r.Bundle == nil {
			index.Results[path] = r
			continue
		}
		for _, manifest := range r.Bundle.Inline.Manifests {
			if _, isStored := index.Contents[manifest.Sum]; !isStored {
				last = span{Start: last.End, End: last.End + len(manifest.Compressed)}
				index.Contents[manifest.Sum] = last
				contents = append(contents, manifest.Compressed)
			}
		}
		r.Bundle = withoutContents(r.Bundle)
		index.Results[path] = r
	}
	return index, contents
}

// withoutContents returns a copy of a bundle whose manifests have no content.
func withoutContents(original *bundle.Bundle) *bundle.Bundle {
	inline := *original.Inline
	inline.Manifests = slices.Clone(inline.Manifests)
	for i := range inline.Manifests {
		inline.Manifests[i].Compressed = nil
	}

	b := *original
	b.Inline = &inline
	return &b
}
