//go:build compat

package compat

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// buildWithRelease makes the released program build its own examples, with more flags or sources.
func buildWithRelease(t *testing.T, more ...string) {
	args := []string{
		"build", "--cache-dir=",
		fixture.ReleasedRoot(t, "examples", "bundles"),
		fixture.ReleasedRoot(t, "examples", "next"),
	}
	fixture.Run(t, fixture.ReleasedChandler(t), append(args, more...)...)
}

// releasedDB returns a new catalog.db that the release wrote.
func releasedDB(t *testing.T, more ...string) string {
	db := filepath.Join(t.TempDir(), "catalog.db")
	buildWithRelease(t, append(more, "--output", db)...)
	return db
}

func TestCatalogFiles(t *testing.T) {
	t.Parallel()
	for name, args := range map[string][]string{
		"extras":    {fixture.Root(t, "test", "compat", "testdata", "extras")},
		"inline":    nil,
		"published": {"--bundle-image", "registry.example/{{.Package}}:v{{.Version}}"},
	} {
		t.Run(name, func(t *testing.T) {
			db := releasedDB(t, args...)
			expectCompatible(t, readingBreaks(t, db, readWithRelease(t, db)))
			expectCompatible(t, servingBreaks(t, db, db))
		})
	}
}

func TestCatalogImages(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{})
	image := registry.Host + "/catalog:v1"
	layout := filepath.Join(t.TempDir(), "layout")
	buildWithRelease(t, "--use-http", "--image", image, "--oci-layout", layout,
		"--bundle-image", registry.Host+"/{{.Package}}:v{{.Version}}", "--push-bundles")

	for _, source := range []string{"docker://" + image, layout, "docker://" + registry.Host + "/greeter:v1.1.0"} {
		expectCompatible(t, readingBreaks(t, source, readWithRelease(t, source)))
	}
	expectCompatible(t, servingBreaks(t, "docker://"+image, "docker://"+image))
}

// summaryMember is the one thing that is added to what the release read from a bundle's image.
var summaryMember = regexp.MustCompile(`"chandlerSummary":\s*\{[^}]*\},`)

// read returns a source as a build of Chandler renders it.
func read(program, source string) (*catalog.Catalog, error) {
	var stderr bytes.Buffer
	command := exec.Command(program, "render", "--use-http", "--cache-dir=", source)
	command.Stderr = &stderr
	rendered, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%s cannot be opened: %w\n%s", source, err, &stderr)
	}

	parsed, findings := fbc.Parse("rendered.json", summaryMember.ReplaceAll(rendered, nil))
	return parsed, findings.Err()
}

func readWithRelease(t *testing.T, source string) *catalog.Catalog {
	released, err := read(fixture.ReleasedChandler(t), source)
	if err != nil {
		t.Fatal(err)
	}
	if len(released.Packages) == 0 {
		t.Fatalf("the release finds nothing in %s", source)
	}
	return released
}

func TestMirrorArchives(t *testing.T) {
	t.Parallel()
	near := registrytest.Start(t, registrytest.Options{})
	server := near.Push("server", registrytest.Image(t, map[string][]byte{"program": nil}, nil))
	tree := catalogtest.Tree(t, catalogtest.Operator{Package: "widget", Version: "1.0.0", Image: server})
	image := near.Host + "/catalog:v1"
	dir := t.TempDir()
	released := fixture.ReleasedChandler(t)
	fixture.Run(t, released, "build", tree, "--use-http", "--cache-dir=", "--image", image, "--server-image", server)
	fixture.Run(t, released, "mirror", "docker://"+image, dir+"/site.tar", "--use-http", "--cache-dir=")

	far := registrytest.Start(t, registrytest.Options{})
	mirror := func(args ...string) {
		flags := []string{"mirror", "--use-http", "--cache-dir=", "--settings-dir", dir}
		fixture.Run(t, fixture.Chandler(t), append(flags, args...)...)
	}
	mirror(dir+"/site.tar", "docker://"+far.Host)
	mirror("docker://"+image, dir+"/next.tar", "--since", dir+"/site.tar")
	mirror(dir+"/next.tar", "docker://"+far.Host)
	expectCompatible(t, readingBreaks(t, "docker://"+far.Host+"/catalog:v1", readWithRelease(t, "docker://"+image)))
}

// readingBreaks expects the current program to find in a source what the release found.
func readingBreaks(t *testing.T, source string, released *catalog.Catalog) []string {
	current, err := read(fixture.Chandler(t), source)
	if err != nil {
		return []string{err.Error()}
	}
	if current.Digest() != released.Digest() {
		return []string{source + " reads as another catalog; compare what the two programs render"}
	}
	return nil
}

// servingBreaks compares the replies that OLM gets. A catalog.db holds them ready
// to send, apart from the records that rendering reads.
func servingBreaks(t *testing.T, releasedSource, currentSource string) []string {
	released := servedBundles(t, fixture.ReleasedChandler(t), releasedSource)
	current := servedBundles(t, fixture.Chandler(t), currentSource)
	if difference := cmp.Diff(released, current, protocmp.Transform()); difference != "" {
		return []string{currentSource + " is served differently (-released +current):\n" + difference}
	}
	return nil
}

// servedBundles returns each bundle as it is listed, and then as it is fetched.
func servedBundles(t *testing.T, program, source string) []*api.Bundle {
	server, address := fixture.ServeWith(t, program, "--use-http", "--cache-dir=", source)
	defer server.Stop()
	registry := api.NewRegistryClient(servertest.Dial(t, address))

	listed, err := servertest.Collect[api.Bundle](registry.ListBundles(t.Context(), &api.ListBundlesRequest{}))
	if err != nil || len(listed) == 0 {
		t.Fatalf("%s lists %d bundles of %s: %v", program, len(listed), source, err)
	}

	var bundles []*api.Bundle
	for _, entry := range listed {
		fetched, err := registry.GetBundle(t.Context(), &api.GetBundleRequest{
			PkgName:     entry.GetPackageName(),
			ChannelName: entry.GetChannelName(),
			CsvName:     entry.GetCsvName(),
		})
		if err != nil {
			t.Fatalf("%s serving %s: %v", program, source, err)
		}
		bundles = append(bundles, entry, fetched)
	}
	return bundles
}

func TestCatalogCheckerFindsBreaks(t *testing.T) {
	t.Parallel()
	t.Run("a file that cannot be opened", func(t *testing.T) {
		db := releasedDB(t)
		released := readWithRelease(t, db)
		must.Do(os.Truncate(db, 8192))
		expectMentions(t, readingBreaks(t, db, released), "cannot be opened")
	})
	t.Run("other replies", func(t *testing.T) {
		published := releasedDB(t, "--bundle-image", "registry.example/{{.Package}}:v{{.Version}}")
		expectMentions(t, servingBreaks(t, releasedDB(t), published), "is served differently")
	})
	t.Run("an image that loses a package", func(t *testing.T) {
		registry := registrytest.Start(t, registrytest.Options{})
		server := registry.Push("server", registrytest.Image(t, map[string][]byte{"program": nil}, nil))
		image := registry.Host + "/catalog:v1"
		buildWithRelease(t, "--use-http", "--image", image, "--server-image", server)
		released := readWithRelease(t, "docker://"+image)

		whiteout := must.Get(crane.Layer(map[string][]byte{"configs/.wh.kata": nil}))
		registry.Push("catalog:v1", must.Get(mutate.AppendLayers(must.Get(crane.Pull(image)), whiteout)))
		expectMentions(t, readingBreaks(t, "docker://"+image, released), "reads as another catalog")
	})
}
