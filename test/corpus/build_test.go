//go:build corpus

package corpus

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/parallel"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

var found = flag.String("found", "", "where a list differs from the pinned one, write it to this directory")

var (
	readOnce sync.Once
	inline   *catalog.Catalog
)

// corpus returns the built catalog, with every manifest.
func corpus(t testing.TB) *catalog.Catalog {
	readOnce.Do(func() { inline = must.Get(sqlite.Read(t.Context(), fixture.InlineDB(t))) })
	return inline
}

// expectPinned compares some lines with a file in testdata, in which a line that begins with # is a comment.
func expectPinned(t testing.TB, name string, got []string, wanted func(line string) bool) {
	t.Helper()
	want := slices.DeleteFunc(strings.Split(string(must.Get(os.ReadFile("testdata/"+name))), "\n"), func(line string) bool {
		return line == "" || line[0] == '#' || wanted != nil && !wanted(line)
	})
	if difference := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); difference != "" {
		t.Errorf("testdata/%s (-pinned +found):\n%s", name, difference)
		if *found != "" {
			must.Do(os.WriteFile(filepath.Join(*found, name), []byte(strings.Join(slices.Sorted(slices.Values(got)), "\n")+"\n"), 0o600))
		}
	}
}

func TestWhatIsLeftOut(t *testing.T) {
	t.Parallel()
	c, bundles := corpus(t), 0
	for _, p := range c.Packages {
		bundles += len(p.Bundles)
	}
	log := must.Get(os.ReadFile(filepath.Join(fixture.Operators(t), "..", "inline.log")))
	var leftOut []string
	for _, match := range regexp.MustCompile(`(?m)^operators/([^/]+/[^/]+)/.*: left out: (?:\S+ is )?(stranded|[^:]+)`).FindAllSubmatch(log, -1) {
		leftOut = append(leftOut, fmt.Sprintf("%s: %s", match[1], match[2]))
	}
	expectPinned(t, "left-out.txt", leftOut, nil)
	if len(c.Packages) != 399 || bundles+len(leftOut) != 6042 {
		t.Errorf("got %d packages and %d bundles", len(c.Packages), bundles)
	}
	for _, refusedByOpm := range []string{
		"percona-postgresql-operator", "percona-server-mongodb-operator", "percona-xtradb-cluster-operator", "dynatrace-operator",
		"community-kubevirt-hyperconverged", "kuadrant-operator", "sosivio",
	} {
		if c.Package(refusedByOpm) == nil {
			t.Errorf("%s is missing", refusedByOpm)
		}
	}
}

func TestOpmValidatesTheCatalog(t *testing.T) {
	t.Parallel()
	fixture.Run(t, fixture.Opm(t), "validate", fixture.PublishedFBC(t))
}

// meaning lists what a rendered bundle says, a line for each fact. An object's line is its kind, its name and its content.
func meaning(rendered []byte) (facts []string) {
	b := must.Get(declcfg.LoadReader(bytes.NewReader(rendered))).Bundles[0]
	facts = []string{"name " + b.Name, "package " + b.Package}
	for _, image := range b.RelatedImages {
		facts = append(facts, "image "+image.Image)
	}
	for _, p := range b.Properties {
		if p.Type != property.TypeBundleObject {
			facts = append(facts, fmt.Sprintf("property %s %s", p.Type, must.Get(catalog.CanonicalJSON(p.Value))))
		}
	}
	for _, object := range b.Objects {
		var content map[string]any
		must.Do(json.Unmarshal([]byte(object), &content))
		facts = append(facts, fmt.Sprintf("object %s %s", content["kind"], must.Get(json.Marshal(content))))
	}
	slices.Sort(facts)
	return slices.Compact(facts)
}

// compareRendering returns the kinds of fact that only one of the two has.
func compareRendering(t *testing.T, dir string) (differences []string) {
	result, errOurs := indexbuilder.Load(t.Context(), []string{dir}, indexbuilder.Options{})
	rendered, errTheirs := exec.CommandContext(t.Context(), fixture.Opm(t), "render", dir).Output()
	switch {
	case errOurs != nil && errTheirs == nil:
		return []string{"only opm renders it"}
	case errOurs == nil && errTheirs != nil:
		return []string{"only chandler renders it"}
	case errOurs != nil:
		return nil
	}
	var text bytes.Buffer
	must.Do(fbc.Write(&text, result.Catalog, fbc.JSON))
	ours, theirs := meaning(text.Bytes()), meaning(rendered)
	for who, facts := range map[string][2][]string{"+": {ours, theirs}, "-": {theirs, ours}} {
		for _, fact := range facts[0] {
			if words := strings.Fields(fact); !slices.Contains(facts[1], fact) {
				if words[0] == "image" {
					words = []string{"image", ""}
				}
				differences = append(differences, strings.TrimSpace(who+words[0]+" "+words[1]))
			}
		}
	}
	slices.Sort(differences)
	return slices.Compact(differences)
}

func TestRenderMeansWhatOpmsDoes(t *testing.T) {
	t.Parallel()
	var dirs []string
	for i, metadata := range must.Get(filepath.Glob(fixture.Operators(t) + "/*/*/metadata")) {
		if fixture.Full() || i%50 == 0 {
			dirs = append(dirs, strings.TrimPrefix(filepath.Dir(metadata), fixture.Operators(t)+"/"))
		}
	}
	lines := must.Get(parallel.Map(t.Context(), dirs, func(dir string) (string, error) {
		if differences := compareRendering(t, filepath.Join(fixture.Operators(t), dir)); differences != nil {
			return dir + ": " + strings.Join(differences, ", "), nil
		}
		return "", nil
	}))
	expectPinned(t, "render.txt", slices.DeleteFunc(lines, func(line string) bool { return line == "" }), func(line string) bool {
		return slices.Contains(dirs, line[:strings.Index(line, ": ")])
	})
}

func TestRuntimeClassAndSchedulerInputs(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	fixture.Run(t, fixture.Chandler(t), "build", fixture.Input(t, "bundles"), fixture.Root(t, "examples", "bundles", "greeter"), "--fbc", dir, "--cache-dir", "")
	fixture.Run(t, fixture.Opm(t), "validate", dir)
	for query, want := range map[string]string{"runtime-class": "kata-runtime", "scheduler": "custom-scheduler"} {
		if found, _ := fixture.Run(t, fixture.Chandler(t), "search", "--kind", query, "--catalog", dir); !strings.HasPrefix(found, want) {
			t.Errorf("%s: found %s", query, found)
		}
	}
}
