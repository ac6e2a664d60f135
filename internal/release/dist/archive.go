package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

const programName = "chandler"

// files are contents by path.
type files map[string][]byte

func (f files) paths() []string { return slices.Sorted(maps.Keys(f)) }

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

// writeAll writes an archive and an SBOM for each release, and checksums.txt for all of those.
func writeAll(out string, releases []release) error {
	published := files{}
	for _, r := range releases {
		made, err := r.publish()
		if err != nil {
			return err
		}
		maps.Copy(published, made)
	}

	var sums []byte
	for _, name := range published.paths() {
		sums = fmt.Appendf(sums, "%s  %s\n", checksum(published[name]), name)
	}
	published["checksums.txt"] = sums

	for name, content := range published {
		if err := os.WriteFile(filepath.Join(out, name), content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// publish returns the release's archive and its SBOM, which is in the archive too.
func (r release) publish() (files, error) {
	shipped, err := readTree(os.DirFS(r.dir))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.dir, err)
	}
	sbom, err := r.sbom(checksum(shipped[programName]))
	if err != nil {
		return nil, err
	}
	shipped["sbom.cdx.json"] = sbom
	shipped["NOTICES.txt"] = r.notices()

	archive, err := r.archive(shipped)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s-%s-linux-%s", programName, r.version, r.arch)
	return files{name + ".tar.gz": archive, name + ".cdx.json": sbom}, nil
}

func readTree(fsys fs.FS) (files, error) {
	found := files{}
	err := fs.WalkDir(fsys, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		found[path], err = fs.ReadFile(fsys, path)
		return err
	})
	return found, err
}

// archive takes no order, owner, mode or time from the disk.
func (r release) archive(shipped files) ([]byte, error) {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	entries := tar.NewWriter(compressor)
	for _, path := range shipped.paths() {
		header := &tar.Header{Name: path, Size: int64(len(shipped[path])), Mode: 0o644, ModTime: r.time}
		if path == programName {
			header.Mode = 0o755
		}
		if err := entries.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := entries.Write(shipped[path]); err != nil {
			return nil, err
		}
	}
	if err := entries.Close(); err != nil {
		return nil, err
	}
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	return archive.Bytes(), nil
}
