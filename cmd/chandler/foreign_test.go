package main

import (
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/crane"

	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
)

const (
	mortalName = "chandler-until-killed"
	// exitKilled is no status of Chandler's own.
	exitKilled = 9
)

// runUntilKilled is the program, but it ends with no cleaning up after as many steps as its first argument says.
func runUntilKilled() {
	steps := must.Get(strconv.Atoi(os.Args[1]))
	atomicfile.BeforeStep = func() {
		if steps == 0 {
			os.Exit(exitKilled)
		}
		steps--
	}
	os.Exit(run(os.Args[2:]))
}

// A writer is a command that writes the directory "target".
type writer struct {
	// before makes what the directory has of Chandler's own. It is empty if the command takes only a new one.
	before, command string
	// hasCatalog is set if the directory is a file-based catalog.
	hasCatalog bool
}

func writers(registry string) []writer {
	const (
		build  = "build ../bundles --fbc target --fbc-format yaml"
		layout = " --oci-layout target --server-image ../server"
		mirror = "mirror docker://%s/%s docker://%[1]s/site --use-http --settings-dir target"
	)
	return []writer{
		{build, "build ../bundles ../next --fbc target", true},
		{build, "build target ../next --fbc target", true},
		{build, "build ../template.yaml --fbc target", true},
		{build, "build ../other --fbc target", true},
		{build, "filter target --keep widget@2.0.0 --keep nested --fbc target", true},
		{build, "promote target widget@1.0.0 fast", true},
		{build, "deprecate target gadget --message Gone.", true},
		{build, "remove target gadget --force", true},
		{before: "build ../bundles" + layout, command: "build ../next" + layout},
		{before: fmt.Sprintf(mirror, registry, "first"), command: fmt.Sprintf(mirror, registry, "second")},
		{command: "manifests --image registry.example/chandler:1 --chart target"},
		{command: "init ../class.yaml --package sandbox --version 1.0.0 -o target"},
	}
}

// writeInputs fills the directory above those in which the commands run.
func writeInputs(t *testing.T, root string, r *registrytest.Registry) {
	image := r.Push("operator:1", registrytest.Image(t, map[string][]byte{"program": nil}, nil))
	for path, o := range map[string]catalogtest.Operator{
		"bundles/widget/1": {Package: "widget", Version: "1.0.0", Image: image},
		"bundles/widget/2": {Package: "widget", Version: "2.0.0", Image: image},
		"bundles/gadget/1": {Package: "gadget", Version: "1.0.0", Image: image},
		"next/widget/3":    {Package: "widget", Version: "3.0.0", Image: image},
		"next/gadget/2":    {Package: "gadget", Version: "2.0.0", Image: image},
	} {
		o.Bundle().Write(t, filepath.Join(root, path))
	}
	catalogtest.Files{
		"template.yaml": "{schema: olm.semver, stable: {bundles: [{image: ./next/widget/3}]}}",
		"class.yaml":    "{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: sandbox}, handler: runsc}",
	}.Write(t, root)
	must.Do(crane.SaveOCI(must.Get(crane.Pull(image)), root+"/server"))

	runIn(t, root, "build next --fbc other")
	for name, source := range map[string]string{"first": "bundles", "second": "next"} {
		runIn(t, root, fmt.Sprintf("build %s --use-http --server-image server --image %s/%s", source, r.Host, name))
	}
}

func runIn(t *testing.T, dir, line string) {
	t.Helper()
	if status, output := runFor(dir, -1, line); status != 0 {
		t.Fatalf("%s: %s", line, output)
	}
}

// runFor kills a command after some steps, or with a negative number never.
func runFor(dir string, steps int, line string) (status int, output string) {
	command := exec.Command(mortalName, append([]string{strconv.Itoa(steps)}, strings.Fields(line)...)...)
	command.Dir = dir
	command.Env = append(os.Environ(), "HOME="+dir, "XDG_CACHE_HOME=/dev/null", "GORACE=atexit_sleep_ms=0")
	printed, _ := command.CombinedOutput()
	return command.ProcessState.ExitCode(), string(printed)
}

// snapshot describes all that is in a directory, by path.
func snapshot(dir string) map[string]string {
	found := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path := filepath.Join(dir, name)
		target, _ := os.Readlink(path)
		var content []byte
		if entry.Type().IsRegular() {
			content = must.Get(os.ReadFile(path))
		}
		found[name] = fmt.Sprintf("%v %s\n%s", must.Get(entry.Info()).Mode(), target, content)
		return nil
	})
	return found
}

const nestedCatalog = `# Somebody else's.
{schema: olm.package, name: nested, defaultChannel: stable}
---
{schema: olm.channel, package: nested, name: stable, entries: [{name: nested.v1}]}
---
{schema: olm.bundle, package: nested, name: nested.v1, image: registry.example/nested,
 properties: [{type: olm.package, value: {packageName: nested, version: 1.0.0}}]}
`

// addForeign puts other people's files, links and comments into a directory. It returns the paths of the first two.
func addForeign(t *testing.T, random *rand.Rand, dir string, hasCatalog bool) []string {
	before := snapshot(dir)
	dirs := []string{".", "docs", ".git", "..notes"}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if strings.HasPrefix(before[name], "d") {
			dirs = append(dirs, name)
		}
		if strings.HasSuffix(name, ".yaml") {
			lines := strings.SplitAfter(string(must.Get(os.ReadFile(dir+"/"+name))), "\n")
			at := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "name:") })
			lines = slices.Insert(lines, max(at, 0), "# A remark in "+name+".\n")
			must.Do(os.WriteFile(dir+"/"+name, []byte(strings.Join(lines, "")), 0o644))
		}
	}

	foreign := catalogtest.Files{}
	for i := range 6 {
		name := []string{"README.md", "OWNERS", "notes.txt", ".hidden", "catalog.yaml.bak~"}[random.IntN(5)]
		foreign[filepath.Join(dirs[random.IntN(len(dirs))], name)] = fmt.Sprint("Text ", i)
	}
	if hasCatalog {
		foreign["teams/theirs/catalog.yaml"] = nestedCatalog
		foreign["old/nested/catalog.yaml"] = nestedCatalog
		foreign["old/.indexignore"] = "*\n"
	}
	foreign.Write(t, dir)
	link := filepath.Join(dirs[len(dirs)-1], "link")
	must.Do(os.MkdirAll(filepath.Dir(dir+"/"+link), 0o777))
	catalogtest.Files{"outside": "Text."}.Write(t, filepath.Dir(dir))
	must.Do(os.Symlink(filepath.Join(filepath.Dir(dir), "outside"), dir+"/"+link))
	return append(slices.Sorted(maps.Keys(foreign)), link)
}

// TestWritingADirectoryLosesNothing runs each command whole, and again killed at a random step.
func TestWritingADirectoryLosesNothing(t *testing.T) {
	root := t.TempDir()
	r := registrytest.Start(t, registrytest.Options{})
	writeInputs(t, root, r)
	seeds := 2
	if os.Getenv("CHANDLER_FULL") != "" {
		seeds = 30
	}

	for i, w := range writers(r.Host) {
		for seed := range seeds {
			t.Run(fmt.Sprintf("%d-%s/%d", i, strings.Fields(w.command)[0], seed), func(t *testing.T) {
				t.Parallel()
				// The commands find their inputs one directory up.
				dir := fmt.Sprintf("%s/run-%d-%d", root, i, seed)
				must.Do(os.Mkdir(dir, 0o700))
				w.check(t, rand.New(rand.NewPCG(uint64(seed), uint64(i))), dir)
			})
		}
	}
}

func (w writer) check(t *testing.T, random *rand.Rand, dir string) {
	target := dir + "/target"
	var foreign []string
	if w.before != "" {
		runIn(t, dir, w.before)
		foreign = addForeign(t, random, target, w.hasCatalog)
	}
	old := snapshot(target)
	saved := dir + "/saved"
	inode, _ := os.Stat(target)
	if w.before != "" {
		must.Do(exec.Command("cp", "-a", target, saved).Run())
	}

	runIn(t, dir, w.command)
	want := snapshot(target)
	if now := must.Get(os.Stat(target)); inode != nil && !os.SameFile(inode, now) {
		t.Error("the directory is another one now")
	}
	expectUntouched(t, foreign, old, want)

	must.Do(os.Rename(target, dir+"/whole"))
	if w.before != "" {
		must.Do(exec.Command("cp", "-a", saved, target).Run())
	}
	if status, output := runFor(dir, random.IntN(4), w.command); status != exitKilled && status != 0 {
		t.Fatal(output)
	}
	expectUntouched(t, foreign, old, snapshot(target))
	if w.hasCatalog {
		w.expectOldOrNew(t, dir)
	}

	// The command may find its work done, and say so.
	runFor(dir, -1, w.command)
	if difference := cmp.Diff(want, snapshot(target)); difference != "" {
		t.Errorf("after a kill and another run (-whole +got):\n%s", difference)
	}
	if left := must.Get(filepath.Glob(dir + "/..*")); len(left) > 0 {
		t.Errorf("there is still %v", left)
	}
}

func expectUntouched(t *testing.T, foreign []string, before, after map[string]string) {
	t.Helper()
	for _, name := range foreign {
		if after[name] != before[name] {
			t.Errorf("%s went from %q to %q", name, before[name], after[name])
		}
	}
	for name, content := range after {
		remark := "# A remark in " + name
		if strings.Contains(before[name], remark) && !strings.Contains(content, remark) {
			t.Errorf("%s has lost its remark:\n%s", name, content)
		}
	}
}

// expectOldOrNew reads a copy, since reading completes a change, and the next run has to do that too.
func (w writer) expectOldOrNew(t *testing.T, dir string) {
	t.Helper()
	must.Do(exec.Command("cp", "-a", dir+"/target", dir+"/copy").Run())
	got := must.Get(indexbuilder.Load(t.Context(), []string{dir + "/copy"}, indexbuilder.Options{})).Catalog
	for _, name := range []string{"saved", "whole"} {
		if c, _, err := fbc.Read(t.Context(), dir+"/"+name); err == nil && c.Digest() == got.Digest() {
			return
		}
	}
	t.Error("the catalog is neither the old one nor the new one")
}
