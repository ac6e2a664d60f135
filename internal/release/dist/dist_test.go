package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cyclonedx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/go-cmp/cmp"

	"github.com/chandler-dev/chandler/internal/must"
)

// publishFrom releases a stand-in for the program, whose files have some mode and time.
func publishFrom(t *testing.T, components []component, mode os.FileMode, modified time.Time) files {
	r := release{version: "v1.2.3", arch: "amd64", time: time.Unix(1e9, 0), dir: t.TempDir(), components: components}
	must.Do(os.Mkdir(filepath.Join(r.dir, "completions"), 0o700))
	for _, name := range []string{"chandler", "README.md", "completions/chandler.bash"} {
		path := filepath.Join(r.dir, name)
		must.Do(os.WriteFile(path, []byte(name), mode))
		must.Do(os.Chtimes(path, modified, modified))
	}

	out := t.TempDir()
	must.Do(writeAll(out, []release{r}))
	return must.Get(readTree(os.DirFS(out)))
}

// unpack also returns a line for each entry, with its mode.
func unpack(archive []byte) (files, []string) {
	unpacked := files{}
	var listing []string
	entries := tar.NewReader(must.Get(gzip.NewReader(bytes.NewReader(archive))))
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return unpacked, listing
		}
		must.Do(err)
		unpacked[header.Name] = must.Get(io.ReadAll(entries))
		listing = append(listing, fmt.Sprintf("%o %s", header.Mode, header.Name))
	}
}

func expectAll(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q", what, part)
		}
	}
}

func TestARelease(t *testing.T) {
	// This also fails for a new dependency that has no licence.
	components, err := goComponents("github.com/chandler-dev/chandler/cmd/chandler", "amd64", "")
	if err != nil {
		t.Fatal(err)
	}
	published := publishFrom(t, components, 0o644, time.Now())
	if !cmp.Equal(published, publishFrom(t, components, 0o700, time.Unix(1, 0))) {
		t.Error("the release depends on its files' place, mode or time")
	}

	archive := published["chandler-v1.2.3-linux-amd64.tar.gz"]
	sbom := published["chandler-v1.2.3-linux-amd64.cdx.json"]
	expectAll(t, "checksums.txt", string(published["checksums.txt"]),
		checksum(archive)+"  chandler-v1.2.3-linux-amd64.tar.gz\n",
		checksum(sbom)+"  chandler-v1.2.3-linux-amd64.cdx.json\n")

	unpacked, listing := unpack(archive)
	want := []string{
		"644 NOTICES.txt", "644 README.md", "755 chandler", "644 completions/chandler.bash", "644 sbom.cdx.json",
	}
	if diff := cmp.Diff(want, listing); diff != "" {
		t.Error(diff)
	}
	expectAll(t, "NOTICES.txt", string(unpacked["NOTICES.txt"]),
		"\nstdlib go1.", "The Go Authors", "\nSQLite 3.", "disclaims copyright", "\nhelm.sh/helm/v4 v4.",
		"--- internal/snapref/LICENSE")

	var bom cyclonedx.BOM
	must.Do(cyclonedx.NewBOMDecoder(bytes.NewReader(sbom), cyclonedx.BOMFileFormatJSON).Decode(&bom))
	if got := len(*bom.Components); got != len(components) {
		t.Errorf("the SBOM has %d components, want %d", got, len(components))
	}
	expectAll(t, "the SBOM", string(sbom),
		checksum(unpacked["chandler"]), "pkg:generic/sqlite@3.", "pkg:golang/stdlib@go1.")
}

func TestAModuleWithNoLicenceIsRefused(t *testing.T) {
	_, err := module{Path: "example.com/bare", Dir: t.TempDir()}.component(nil)
	if err == nil || !strings.Contains(err.Error(), "no licence file") {
		t.Errorf("got %v", err)
	}
}

func TestTheCLibraries(t *testing.T) {
	if _, err := exec.LookPath("dpkg-query"); err != nil {
		t.Skip("a release is made on Debian")
	}
	libraries, err := cLibraries("gcc")
	if err != nil {
		t.Fatal(err)
	}
	expectAll(t, "NOTICES.txt", string(release{components: libraries}.notices()),
		"\nglibc 2.", "apt-get source glibc=", "GNU LESSER GENERAL PUBLIC LICENSE", "GCC RUNTIME LIBRARY EXCEPTION")
}
