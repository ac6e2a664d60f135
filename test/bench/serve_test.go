//go:build bench

package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// A server is either program's, started with opm's flags.
type server struct {
	fixture.Process
	api.RegistryClient
	address string
	// ready is the time from starting it to its first answer.
	ready time.Duration
}

func startServer(b *testing.B, program string, args ...string) server {
	port, address := fixture.FreePort()
	serve := []string{"serve", "-p", port, "--pprof-addr=", "-t", os.DevNull}
	process := fixture.Start(b, exec.Command(program, append(serve, args...)...))
	fixture.AwaitListener(b, address)

	client := api.NewRegistryClient(servertest.Dial(b, address))
	must.Get(client.GetPackage(b.Context(), &api.GetPackageRequest{Name: "prometheus"}))
	return server{
		Process:        process,
		RegistryClient: client,
		address:        address,
		ready:          time.Since(process.Began),
	}
}

// readyIn is the median of some starts.
func readyIn(b *testing.B, starts int, program string, args ...string) time.Duration {
	var samples []time.Duration
	for range starts {
		s := startServer(b, program, args...)
		samples = append(samples, s.ready)
		s.Stop()
	}
	return percentile(samples, 50)
}

// listBundles decodes every reply, as OLM does, and returns how many there were.
func listBundles(b *testing.B, c api.RegistryClient) int {
	stream := must.Get(c.ListBundles(b.Context(), &api.ListBundlesRequest{}))
	for count := 0; ; count++ {
		_, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return count
		}
		must.Do(err)
	}
}

// getBundle asks for the nth of a series of bundles that goes through all the packages.
func getBundle(b *testing.B, c *catalog.Catalog, s server, n int) {
	p := c.Packages[n%len(c.Packages)]
	channel := p.Channel(p.DefaultChannel)
	must.Get(s.GetBundle(b.Context(), &api.GetBundleRequest{
		PkgName:     p.Name,
		ChannelName: channel.Name,
		CsvName:     channel.Entries[n%len(channel.Entries)].Name,
	}))
}

// getBundles returns two servers' median times. They take turns, because
// the machine's speed drifts by more than they differ.
func getBundles(b *testing.B, c *catalog.Catalog, first, second server) (time.Duration, time.Duration) {
	const turns, calls = 40, 200
	takeTurn := func(s server, turn int) []time.Duration {
		return sample(calls, func(i int) { getBundle(b, c, s, turn*calls+i) })
	}

	var ofFirst, ofSecond []time.Duration
	for turn := range turns {
		ofFirst = append(ofFirst, takeTurn(first, turn)...)
		ofSecond = append(ofSecond, takeTurn(second, turn)...)
	}
	return percentile(ofFirst, 50), percentile(ofSecond, 50)
}

type serverCosts struct {
	list, listProcessor, providers time.Duration
	peak, peakUnderLoad            size
	entries                        int
}

// measureAndStop stops the server, so that it takes nothing from the next one to be measured.
func measureAndStop(b *testing.B, s server) serverCosts {
	defer s.Stop()
	costs := serverCosts{entries: listBundles(b, s)}

	const lists = 11
	before := processorTime(s.Process)
	costs.list = percentile(sample(lists, func(int) { listBundles(b, s) }), 50)
	costs.listProcessor = (processorTime(s.Process) - before) / lists

	findProviders := func(int) {
		request := &api.GetAllProvidersRequest{Group: "monitoring.coreos.com", Version: "v1", Kind: "Prometheus"}
		must.Get(servertest.Collect[api.ChannelEntry](s.GetChannelEntriesThatProvide(b.Context(), request)))
	}
	costs.providers = percentile(sample(21, findProviders), 50)
	costs.peak = memory(s.Process, "VmHWM")

	listAtOnce(b, s, 10)
	costs.peakUnderLoad = memory(s.Process, "VmHWM")
	return costs
}

func publishedCatalog(b *testing.B) *catalog.Catalog {
	return must.Get(sqlite.Read(b.Context(), fixture.PublishedDB(b)))
}

func BenchmarkServe(b *testing.B) {
	opm := fixture.Opm(b)
	chandler := fixture.Chandler(b)
	configs := fixture.PublishedFBC(b)
	db := fixture.PublishedDB(b)

	cache := b.TempDir()
	index := b.TempDir()
	fixture.Run(b, opm, "serve", configs, "--cache-dir", cache, "--cache-only", "--pprof-addr=")
	fixture.Run(b, chandler, "serve", configs, "--cache-dir", index, "--cache-only")

	opmWithCache := readyIn(b, 3, opm, configs, "--cache-dir", cache)
	start := startFloor(b)
	fromDB := readyIn(b, 9, chandler, db)
	reportRatio("ready, from catalog.db", fromDB, opmWithCache, 100)
	reportFloor(fromDB, start)
	withIndex := readyIn(b, 9, chandler, configs, "--cache-dir", index)
	reportRatio("ready, as in the image, with the check of /configs", withIndex, opmWithCache, 100)
	reportFloor(withIndex, start+hashFloor(b, configs))
	withoutIndex := readyIn(b, 3, chandler, configs, "--cache-dir=")
	reportRatio("ready, from FBC alone", withoutIndex, readyIn(b, 3, opm, configs), 15)
	reportFloor(withoutIndex, start+parseFloor(b, configs))

	c := publishedCatalog(b).Light()
	peer := startServer(b, opm, configs, "--cache-dir", cache)
	own := startServer(b, chandler, db)
	theirBundle, ourBundle := getBundles(b, c, peer, own)
	theirs := measureAndStop(b, peer)
	ours := measureAndStop(b, own)
	if ours.entries != theirs.entries {
		b.Errorf("listed %d entries, and opm %d", ours.entries, theirs.entries)
	}

	reportRatio("ListBundles", ours.list, theirs.list, 5)
	reportRatio("ListBundles, server's processor time", ours.listProcessor, theirs.listProcessor, 10)
	reportRatio("GetChannelEntriesThatProvide", ours.providers, theirs.providers, 200)
	reportRatio("GetBundle", ourBundle, theirBundle, 1)
	reportRatio("peak memory", ours.peak, theirs.peak, 7)
	reportRatio("peak memory, under ten ListBundles at once", ours.peakUnderLoad, theirs.peakUnderLoad, 7)
	reportRatio("catalog.db beside opm's cache", diskSize(db), diskSize(cache), 10)
}

// tenfold returns a catalog with nine renamed copies of each package.
func tenfold(c *catalog.Catalog) *catalog.Catalog {
	packages := slices.Clone(c.Packages)
	for copyNumber := range 9 {
		for _, original := range c.Packages {
			p := *original
			p.Name = fmt.Sprintf("%.56s-copy%d", original.Name, copyNumber)
			p.Bundles = nil
			for _, bundle := range original.Bundles {
				p.Bundles = append(p.Bundles, copyBundle(bundle, p.Name, copyNumber))
			}
			packages = append(packages, &p)
		}
	}
	return catalog.New(packages)
}

// copyBundle gives the copy APIs of its own, so that a question about an API has the same answer as before.
func copyBundle(original *catalog.Bundle, packageName string, copyNumber int) *catalog.Bundle {
	b := *original
	b.Package = packageName
	version := catalog.PackageVersion{PackageName: packageName, Version: b.Version.String()}
	b.Properties = []catalog.Property{catalog.NewProperty(catalog.TypePackage, version)}

	ownGroup := fmt.Appendf(nil, `"group":"c%d.`, copyNumber)
	for _, property := range original.Properties {
		if property.Type == catalog.TypePackage {
			continue
		}
		property.Value = bytes.Replace(property.Value, []byte(`"group":"`), ownGroup, 1)
		b.Properties = append(b.Properties, property)
	}
	return &b
}

// BenchmarkScale allows what should stay the same to double, and what should grow tenfold to grow by 12.
func BenchmarkScale(b *testing.B) {
	chandler := fixture.Chandler(b)
	smallDB := fixture.PublishedDB(b)
	largeDB := b.TempDir() + "/large.db"
	c := publishedCatalog(b)
	must.Do(sqlite.Write(b.Context(), largeDB, tenfold(c)))

	// Collecting the manifests later would disturb the times.
	c = c.Light()
	runtime.GC()
	reportLimit("tenfold: ready", readyIn(b, 9, chandler, largeDB), 2*readyIn(b, 9, chandler, smallDB))

	smallServer := startServer(b, chandler, smallDB)
	largeServer := startServer(b, chandler, largeDB)
	smallBundle, largeBundle := getBundles(b, c, smallServer, largeServer)
	small := measureAndStop(b, smallServer)
	large := measureAndStop(b, largeServer)

	reportLimit("tenfold: GetBundle", largeBundle, 2*smallBundle)
	reportLimit("tenfold: GetChannelEntriesThatProvide", large.providers, 2*small.providers)
	reportLimit("tenfold: ListBundles", large.list, 12*small.list)
	reportLimit("tenfold: peak memory", large.peakUnderLoad, 2*small.peakUnderLoad)
	reportLimit("tenfold: catalog.db", diskSize(largeDB), 12*diskSize(smallDB))
}

func fetch(address string) {
	response, err := http.Get(address)
	must.Do(err)
	defer response.Body.Close()

	must.Get(io.Copy(io.Discard, response.Body))
	if response.StatusCode != http.StatusOK {
		panic(address + ": " + response.Status)
	}
}

var queries = []string{
	"postgres", "kafka+operator", "monitor", "a", "cert-manager", "storage+backup", "nosuchthing", "",
}

func BenchmarkPages(b *testing.B) {
	c := publishedCatalog(b).Light()
	names := c.PackageNames()
	var versions, kinds, comparisons []string
	for _, p := range c.Packages {
		// One step back is the comparison that a head's page links to.
		graph := must.Get(p.Graph(p.DefaultChannel)).Bundles()
		versions = append(versions, p.Name+"?version="+url.QueryEscape(graph[len(graph)/2].Name))
		comparisons = append(comparisons, p.Name+"?from="+url.QueryEscape(graph[min(1, len(graph)-1)].Name))
		for _, api := range p.Head().ProvidedAPIs() {
			kinds = append(kinds, p.Name+"?api="+api.Group+"/"+api.Kind)
		}
	}

	for form, db := range map[string]string{"published": fixture.PublishedDB(b), "inline": fixture.InlineDB(b)} {
		_, address := fixture.FreePort()
		s := startServer(b, fixture.Chandler(b), db, "--http", address)

		reportLatency := func(what, prefix string, values []string) {
			// The processor time is what stays the same on a busy machine.
			var elapsed, processor []time.Duration
			for i := range 2000 {
				before := processorTime(s.Process)
				elapsed = append(elapsed, timed(func() { fetch("http://" + address + prefix + values[i%len(values)]) }))
				processor = append(processor, processorTime(s.Process)-before)
			}
			const limit = 10 * time.Millisecond
			reportLimit(what+", "+form+", 99th percentile", percentile(elapsed, 99), limit)
			reportLimit("the same, in the server's processor time", percentile(processor, 99), limit)
		}
		reportLatency("search over REST", "/v1/packages?query=", queries)
		reportLatency("the grid", "/?query=", queries)
		reportLatency("a package's page", "/packages/", names)
		reportLatency("an older version's page", "/packages/", versions)
		reportLatency("a kind's page", "/packages/", kinds)
		reportLatency("a comparison", "/packages/", comparisons)
	}
}

// BenchmarkSoak serves for ten minutes under mixed load, with a reload every two seconds.
func BenchmarkSoak(b *testing.B) {
	// The second edition lacks the first package, which the load therefore never asks for.
	c := publishedCatalog(b)
	editions := []string{fixture.PublishedDB(b), b.TempDir() + "/smaller.db"}
	must.Do(sqlite.Write(b.Context(), editions[1], catalog.New(c.Packages[1:])))
	names := c.PackageNames()[1:]

	path := b.TempDir() + "/catalog.db"
	must.Do(os.Symlink(editions[0], path))
	_, address := fixture.FreePort()
	s := startServer(b, fixture.Chandler(b), path, "--http", address)

	stopLoad := startLoad(
		func(int) { listBundles(b, s) },
		func(i int) { must.Get(s.GetPackage(b.Context(), &api.GetPackageRequest{Name: names[i%len(names)]})) },
		func(i int) { fetch("http://" + address + "/packages/" + names[i%len(names)]) },
		func(i int) { fetch("http://" + address + "/v1/packages?query=" + queries[i%len(queries)]) },
	)
	var resident []size
	for i := range 300 {
		must.Do(os.Remove(path))
		must.Do(os.Symlink(editions[(i+1)%2], path))
		must.Do(s.Process.Process.Signal(syscall.SIGHUP))
		time.Sleep(2 * time.Second)
		resident = append(resident, memory(s.Process, "VmRSS"))
	}
	stopLoad()

	secondMinute := percentile(resident[30:60], 50)
	tenthMinute := percentile(resident[270:], 50)
	reportLimit("memory in the tenth minute, beside the second and a tenth", tenthMinute, secondMinute*11/10)
}

// startLoad repeats each kind of request on a goroutine of its own, until stop is called.
func startLoad(requests ...func(i int)) (stop func()) {
	var stopped atomic.Bool
	var load sync.WaitGroup
	for _, request := range requests {
		load.Go(func() {
			for i := 0; !stopped.Load(); i++ {
				request(i)
				time.Sleep(5 * time.Millisecond)
			}
		})
	}
	return func() {
		stopped.Store(true)
		load.Wait()
	}
}
