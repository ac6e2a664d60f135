//go:build bench

package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/parallel"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// BenchmarkBuild sets a whole build against opm's rendering alone: a process for
// each package, one for each core at a time, with the output thrown away. opm has
// no cache, so its rebuild is the same work again.
func BenchmarkBuild(b *testing.B) {
	packages := must.Get(filepath.Glob(fixture.Operators(b) + "/*"))
	tree := treeWithOwnPrometheus(b, packages)
	out := b.TempDir()
	build := func() (time.Duration, size) {
		command := exec.Command(fixture.Chandler(b), "build", tree,
			"--keep-going", "--cache-dir", out, "-o", out+"/catalog.db")
		elapsed := timed(func() { must.Do(command.Run()) })
		return elapsed, peakOf(command)
	}

	peer, peerPeak := renderWithOpm(b, packages)
	cold, peak := build()
	floor := buildFloor(b, fixture.Operators(b))
	reportRatio("cold build", cold, peer, 10)
	reportLimit("cold build, beside twice its floor", cold, 2*floor)
	reportFloor(cold, floor)
	reportRatio("cold build, peak memory", peak, peerPeak, 6)
	// A catalog in memory holds about what its file does.
	reportFloor(peak, diskSize(out+"/catalog.db"))

	const added = "{apiVersion: v1, kind: ConfigMap, metadata: {name: added}}"
	catalogtest.Files{"prometheus/0.70.0/manifests/added.yaml": added}.Write(b, tree)
	warm, _ := build()
	reportRatio("rebuild after one bundle changes", warm, peer, 100)
	reportFloor(warm, rebuildFloor(b, fixture.Operators(b), out+"/catalog.db"))

	changed, _ := fixture.Run(b, fixture.Chandler(b), "diff", fixture.InlineDB(b), out+"/catalog.db")
	if !strings.Contains(changed, "v0.70.0") || strings.Count(changed, "update ") != 1 {
		b.Errorf("the rebuild changed:\n%s", changed)
	}
}

// treeWithOwnPrometheus returns a tree of links to the packages, and a copy of prometheus that may be changed.
func treeWithOwnPrometheus(b *testing.B, packages []string) string {
	tree := b.TempDir()
	for _, dir := range packages {
		name := filepath.Base(dir)
		if name == "prometheus" {
			must.Do(os.CopyFS(filepath.Join(tree, name), os.DirFS(dir)))
			continue
		}
		must.Do(os.Symlink(dir, filepath.Join(tree, name)))
	}
	return tree
}

// renderWithOpm returns the time for all the packages, and the peak memory of the largest process.
func renderWithOpm(b *testing.B, packages []string) (time.Duration, size) {
	render := func(dir string) (size, error) {
		command := exec.Command(fixture.Opm(b), "render")
		for _, metadata := range must.Get(filepath.Glob(dir + "/*/metadata")) {
			command.Args = append(command.Args, filepath.Dir(metadata))
		}
		// It gives up on a few packages, which only saves it time.
		_ = command.Run()
		return peakOf(command), nil
	}

	began := time.Now()
	peaks := must.Get(parallel.Map(b.Context(), packages, render))
	return time.Since(began), slices.Max(peaks)
}
