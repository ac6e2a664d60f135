package fbc_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

// checkout is a repository that holds a catalog among other things.
const checkout = `-- .git/HEAD --
ref: refs/heads/main
-- .indexignore --
/ci/
-- README.md --
Our catalog.
-- ..notes --
Not for readers of the tree.
-- ci/lint.yaml --
on: push
-- widget/OWNERS --
somebody
-- widget/index.yaml --
` + widget

func expectFile(t *testing.T, dir, name, want string) {
	t.Helper()
	got, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil || !strings.Contains(string(got), want) {
		t.Errorf("%s: got %q, %v, want %q", name, got, err, want)
	}
}

func expectCatalog(t *testing.T, dir string, want *catalog.Catalog) {
	t.Helper()
	got, findings := read(t, dir)
	if findings != "" || got.Digest() != want.Digest() {
		t.Errorf("the directory reads back as %v, with the findings %s", got.PackageNames(), findings)
	}
}

// deprecated returns the catalog in a directory, with a change to the package widget.
func deprecated(t *testing.T, dir string) *catalog.Catalog {
	c, _ := read(t, dir)
	return must.Get(c.Deprecate(catalog.Selector{Package: "widget"}, "Use gadget."))
}

func TestWriteDirKeepsWhatIsNotACatalogFile(t *testing.T) {
	other := tree(t, "-- .git/ORIG_HEAD --\n-- .indexignore --\n/draft.yaml\n-- draft.yaml --\n{\n"+
		"-- README.md --\nAnother.\n-- w.yaml --\n"+widget)
	layouts := map[string]func(dir string) string{
		"the usual layout": func(string) string { return "" },
		"its own layout":   func(dir string) string { return dir },
		"another's layout": func(string) string { return other },
	}
	links := map[string]string{
		"GUIDE.md":    "README.md",
		"ci/dangling": "../../elsewhere",
	}

	for name, like := range layouts {
		t.Run(name, func(t *testing.T) {
			dir := tree(t, checkout)
			must.Do(os.Mkdir(filepath.Join(dir, "private"), 0o700))
			for link, target := range links {
				must.Do(os.Symlink(target, filepath.Join(dir, link)))
			}
			c := deprecated(t, dir)

			if err := fbc.WriteDir(t.Context(), dir, c, like(dir)); err != nil {
				t.Fatal(err)
			}

			expectCatalog(t, dir, c)
			expectFile(t, dir, ".git/HEAD", "refs/heads/main")
			expectFile(t, dir, ".indexignore", "/ci/\n")
			expectFile(t, dir, "README.md", "Our catalog.")
			expectFile(t, dir, "..notes", "Not for readers")
			expectFile(t, dir, "ci/lint.yaml", "on: push")
			expectFile(t, dir, "widget/OWNERS", "somebody")
			for link, want := range links {
				if got, err := os.Readlink(filepath.Join(dir, link)); got != want {
					t.Errorf("%s: got %q, %v, want a link to %s", link, got, err, want)
				}
			}
			info, err := os.Stat(filepath.Join(dir, "private"))
			if err != nil || info.Mode().Perm() != 0o700 {
				t.Errorf("the private directory is gone or has another mode: %v", err)
			}
			if _, err := os.Stat(filepath.Join(dir, ".git/ORIG_HEAD")); err == nil {
				t.Error("two repositories were mixed")
			}
		})
	}
}

func TestWriteDirChangesNeitherALinkNorItsTarget(t *testing.T) {
	shared := tree(t, "-- widget/index.yaml --\n"+widget)
	for _, link := range []string{"widget", "widget/index.yaml"} {
		dir := t.TempDir()
		must.Do(os.MkdirAll(filepath.Dir(filepath.Join(dir, link)), 0o777))
		must.Do(os.Symlink(filepath.Join(shared, link), filepath.Join(dir, link)))

		err := fbc.WriteDir(t.Context(), dir, deprecated(t, dir), dir)
		if err == nil || !strings.Contains(err.Error(), link+" would have to change, and is a link") {
			t.Errorf("%s: got %v", link, err)
		}
		if got := must.Get(os.ReadFile(dir + "/widget/index.yaml")); string(got) != widget {
			t.Errorf("the link's target became\n%s", got)
		}
	}
}

func TestWriteDirKeepsNamelessDocumentsInSeveralFiles(t *testing.T) {
	dir := tree(t, "-- a.yaml --\n{schema: example.note, text: one}\n"+
		"-- b.yaml --\n{schema: example.note, text: two}\n-- w.yaml --\n"+widget)
	c := deprecated(t, dir)

	must.Do(fbc.WriteDir(t.Context(), dir, c, dir))

	expectCatalog(t, dir, c)
	expectFile(t, dir, "b.yaml", "text: two")
}

func TestWriteDirRefusesToRemoveWhatItCannotRead(t *testing.T) {
	foreign := map[string]string{
		"x/deployment.yaml": "kind: Deployment\n",
		"x/catalog.json":    `{"schema": "olm.package", "name": "x",`,
	}
	for name, content := range foreign {
		dir := tree(t, checkout+"-- "+name+" --\n"+content)
		for _, like := range []string{"", dir} {
			err := fbc.WriteDir(t.Context(), dir, deprecated(t, dir), like)
			if err == nil || !strings.Contains(err.Error(), "would remove "+name) {
				t.Errorf("%s: got %v", name, err)
			}
			expectFile(t, dir, name, content)
		}
	}
}

func TestWriteDirReplacesItsOwnDamagedFile(t *testing.T) {
	c := catalogtest.Parse("a/stable 1.0.0\nb/stable 1.0.0\nc/stable 1.0.0")
	for _, inPlace := range []bool{false, true} {
		dir := t.TempDir()
		must.Do(fbc.WriteDir(t.Context(), dir, c, ""))
		must.Do(os.Truncate(dir+"/b/catalog.json", 10))
		must.Do(os.Truncate(dir+"/c/catalog.json", 0))
		like := ""
		if inPlace {
			like = dir
		}

		must.Do(fbc.WriteDir(t.Context(), dir, c, like))

		expectCatalog(t, dir, c)
		names := must.Get(fs.Glob(os.DirFS(dir), "*"))
		if !slices.Equal(names, []string{"a", "b", "c"}) {
			t.Errorf("the directory holds %v", names)
		}
	}
}

func TestWriteDirRefusesToWriteWhatIsIgnored(t *testing.T) {
	dir := tree(t, checkout)
	err := fbc.WriteDir(t.Context(), dir, catalogtest.Parse("ci/stable 1.0.0"), "")
	if err == nil || !strings.Contains(err.Error(), ".indexignore hides ci/catalog.json") {
		t.Errorf("got %v", err)
	}
}
