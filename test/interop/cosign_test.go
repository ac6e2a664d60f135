//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

func TestCosignSignatures(t *testing.T) {
	t.Setenv("COSIGN_PASSWORD", "")
	t.Chdir(t.TempDir())
	for _, name := range []string{"ours", "theirs"} {
		fixture.Run(t, "cosign", "generate-key-pair", "--output-key-prefix", name)
	}
	for _, newBundleFormat := range []bool{false, true} {
		checkSignatures(t, newBundleFormat)
	}

	// The two mirrors cannot share their settings, and neither has lost its own.
	for _, pattern := range []string{"mirror-settings", "mirror-settings/other-*"} {
		files := must.Get(filepath.Glob(pattern + "/controller-flags.txt"))
		if len(files) != 1 {
			t.Fatalf("%s has these files of flags: %v", pattern, files)
		}
		if flags := string(must.Get(os.ReadFile(files[0]))); strings.Count(flags, "--mirror=") != 1 {
			t.Errorf("%s has:\n%s", files[0], flags)
		}
	}
}

// checkSignatures needs the key pairs "ours" and "theirs" in the working directory.
func checkSignatures(t *testing.T, newBundleFormat bool) {
	origin := registrytest.Start(t, registrytest.Options{})
	mirror := registrytest.Start(t, registrytest.Options{})
	operator := origin.Push("operator:v1", tinyImage(t))
	tree := catalogtest.Tree(t, catalogtest.Operator{Package: "widget", Version: "1.0.0", Image: operator})
	image := chandler(t, "build", tree, "--use-http", "--image", origin.Host+"/catalog", "--server-image", operator)

	sign := func(key string) {
		fixture.Run(t, "cosign", "sign", "--yes", "--key", key, "--use-signing-config=false", "--tlog-upload=false",
			fmt.Sprint("--new-bundle-format=", newBundleFormat), image)
	}
	render := func(image string) []string {
		return []string{"render", "--use-http", "--public-key", "ours.pub", "docker://" + image}
	}
	pack := []string{"mirror", "--use-http", "docker://" + image, "site.tar"}
	unpack := []string{"mirror", "--use-http", "--public-key", "ours.pub", "site.tar", "docker://" + mirror.Host}

	expect(t, refused(t, render(image)...), "it is not signed")

	sign("theirs.key")
	expect(t, refused(t, render(image)...), "not with the given public key")
	chandler(t, pack...)
	expect(t, refused(t, unpack...), "not with the given public key")
	if len(mirror.Requests("")) > 0 {
		t.Error("a refused archive reached the registry")
	}

	sign("ours.key")
	expect(t, chandler(t, render(image)...), "widget.v1.0.0")

	saved := t.TempDir()
	fixture.Run(t, "cosign", "save", "--dir", saved, image)
	expect(t, chandler(t, "render", saved), "widget.v1.0.0")
	expect(t, refused(t, "render", "--public-key", "ours.pub", saved), "cannot be checked")

	// The signature crosses the air gap with its image.
	chandler(t, pack...)
	chandler(t, unpack...)
	mirrored := strings.Replace(image, origin.Host, mirror.Host, 1)
	expect(t, chandler(t, render(mirrored)...), "widget.v1.0.0")
}
