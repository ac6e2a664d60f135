//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"golang.org/x/sys/unix"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// BenchmarkCatalogPod serves ten listings at once in the 50 MiB that OLM requests for a catalog's pod.
// It needs root and cgroup v1.
func BenchmarkCatalogPod(b *testing.B) {
	const limit = 50 << 20
	free := startServer(b, fixture.Chandler(b), fixture.PublishedDB(b))
	program := inCgroup(b, limit, uncachedCopy(b, fixture.Chandler(b)))
	limited := startServer(b, program, uncachedCopy(b, fixture.PublishedDB(b)))

	// They take turns, because the machine's speed drifts.
	var ofFree, ofLimited []time.Duration
	for range 7 {
		ofFree = append(ofFree, timed(func() { listAtOnce(b, free, 10) }))
		ofLimited = append(ofLimited, timed(func() { listAtOnce(b, limited, 10) }))
	}
	reportRatio("ten ListBundles in 50 MiB, beside no limit", percentile(ofLimited, 50), percentile(ofFree, 50), 0.5)
	reportFigure("its anonymous memory", memory(limited.Process, "RssAnon"))
}

// listAtOnce lists the bundles over several connections.
func listAtOnce(b *testing.B, s server, clients int) {
	var listing sync.WaitGroup
	for range clients {
		conn := servertest.Dial(b, s.address)
		listing.Go(func() {
			defer conn.Close()
			listBundles(b, api.NewRegistryClient(conn))
		})
	}
	listing.Wait()
}

// uncachedCopy returns a copy of a file that is not in the page cache. A cgroup pays
// only for the pages that it is the first to read.
func uncachedCopy(b *testing.B, path string) string {
	copied := filepath.Join(b.TempDir(), filepath.Base(path))
	must.Do(os.WriteFile(copied, must.Get(os.ReadFile(path)), 0o700))

	file := must.Get(os.Open(copied))
	defer file.Close()
	must.Do(file.Sync())
	must.Do(unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
	return copied
}

// inCgroup returns a script that runs a program in a new cgroup below this process's, with a limit and no swap.
func inCgroup(b *testing.B, limit size, program string) string {
	own := regexp.MustCompile(`(?m)^\d+:memory:(.*)$`).FindSubmatch(must.Get(os.ReadFile("/proc/self/cgroup")))
	if own == nil {
		b.Fatal("this needs the memory controller of cgroup v1")
	}
	cgroup := filepath.Join("/sys/fs/cgroup/memory", string(own[1]), fmt.Sprint("chandler-", os.Getpid()))
	must.Do(os.Mkdir(cgroup, 0o755))
	b.Cleanup(func() { must.Do(os.Remove(cgroup)) })
	must.Do(os.WriteFile(cgroup+"/memory.limit_in_bytes", fmt.Append(nil, int64(limit)), 0))
	must.Do(os.WriteFile(cgroup+"/memory.swappiness", []byte("0"), 0))

	script := filepath.Join(b.TempDir(), "limited")
	text := fmt.Appendf(nil, "#!/bin/sh -e\necho $$ >'%s/cgroup.procs'\nexec '%s' \"$@\"\n", cgroup, program)
	must.Do(os.WriteFile(script, text, 0o700))
	return script
}
