package filetree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ReadIgnoreFile returns the lines of a directory's own [IgnoreFile], or none if it has no such file.
func ReadIgnoreFile(dir string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(dir, IgnoreFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}

	var lines []string
	for line := range strings.Lines(string(data)) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines, nil
}

// WriteIgnoreFile writes a directory's own [IgnoreFile], in a directory that is being staged.
func WriteIgnoreFile(staging string, lines []string) error {
	text := strings.Join(lines, "\n") + "\n"
	return os.WriteFile(filepath.Join(staging, IgnoreFile), []byte(text), 0o666)
}
