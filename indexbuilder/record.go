package indexbuilder

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/files/filetree"
)

// A buildRecord maps each package of a catalog's directory to the ID of the sources that it was
// built from. By that, a rebuild tells a package that its sources have lost from someone else's.
//
// It is kept in comments of .indexignore, the one file that no reader of catalogs takes for content.
type buildRecord map[string]string

const recordLineFormat = "# chandler built %q from sources %s"

func parseRecordLine(line string) (item, id string, ok bool) {
	_, err := fmt.Sscanf(line, recordLineFormat, &item, &id)
	return item, id, err == nil
}

func readBuildRecord(dir string) (buildRecord, error) {
	lines, err := filetree.ReadIgnoreFile(dir)
	if err != nil {
		return nil, err
	}

	record := buildRecord{}
	for _, line := range lines {
		if item, id, ok := parseRecordLine(line); ok {
			record[item] = id
		}
	}
	return record, nil
}

// with returns the record as it is after some sources have built some items, and left others of theirs as they were.
func (r buildRecord) with(id string, built, spared []string) buildRecord {
	updated := maps.Clone(r)
	maps.DeleteFunc(updated, func(item, earlier string) bool { return earlier == id && !slices.Contains(spared, item) })
	for _, item := range built {
		if id == "" {
			delete(updated, item)
		} else {
			updated[item] = id
		}
	}
	return updated
}

// recordBuild adds a build to the record of a directory. It reads under the lock, so other builds' lines stay.
func recordBuild(dir, id string, built, spared []string) error {
	return atomicfile.Update(dir, func(staging string) ([]string, error) {
		record, err := readBuildRecord(dir)
		if err != nil {
			return nil, err
		}
		return nil, record.with(id, built, spared).stage(staging, dir)
	})
}

// stage replaces the record of a directory, and leaves the other lines of the file as they are.
func (r buildRecord) stage(staging, dir string) error {
	existing, err := filetree.ReadIgnoreFile(dir)
	if err != nil {
		return err
	}

	var record []string
	for _, item := range slices.Sorted(maps.Keys(r)) {
		record = append(record, fmt.Sprintf(recordLineFormat, item, r[item]))
	}
	// It goes where it began before, or else at the end.
	var lines []string
	for _, line := range existing {
		if _, _, isRecord := parseRecordLine(line); !isRecord {
			lines = append(lines, line)
			continue
		}
		lines = append(lines, record...)
		record = nil
	}
	lines = append(lines, record...)

	if slices.Equal(lines, existing) {
		return nil
	}
	return filetree.WriteIgnoreFile(staging, lines)
}

// absoluteSources makes the paths among some sources independent of the working directory.
func absoluteSources(sources []string) []string {
	absolute := slices.Clone(sources)
	for i, source := range sources {
		if strings.Contains(source, "://") || isPipe(source) {
			continue
		}
		if path, err := filepath.Abs(source); err == nil {
			absolute[i] = path
		}
	}
	return absolute
}

// sourcesID identifies the sources of a build into dir, or is empty if they are unknown.
// Paths count from dir, so that every checkout of a repository gives the same ID.
func sourcesID(dir string, sources []string) string {
	dir, err := filepath.Abs(dir)
	// What comes through a pipe may be anything from one build to the next.
	if err != nil || len(sources) == 0 || slices.ContainsFunc(sources, isPipe) {
		return ""
	}

	var names []string
	for _, source := range sources {
		names = append(names, sourceName(dir, source))
	}
	slices.Sort(names)
	sum := sha256.Sum256([]byte(strings.Join(names, "\n")))
	return fmt.Sprintf("%x", sum[:6])
}

func isPipe(source string) bool { return source == standardInput || strings.HasPrefix(source, "/dev/") }

// sourceName returns what stays the same about a source from one build to the next.
func sourceName(dir, source string) string {
	if image, ok := strings.CutPrefix(source, imageScheme); ok {
		// Another tag or digest is a later state of the same source.
		if named, err := reference.ParseNormalizedNamed(image); err == nil {
			return imageScheme + named.Name()
		}
		return source
	}

	relative, err := filepath.Rel(dir, source)
	if err != nil {
		// It is a server, or on another drive.
		return source
	}
	return filepath.ToSlash(relative)
}
