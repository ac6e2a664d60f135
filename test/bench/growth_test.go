//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// An extent is the size of a catalog, and of what is asked of it, along each dimension.
type extent struct {
	packages, versions, channels, objects, namespaces int
	// skipRanges lets each version upgrade from all before it.
	skipRanges bool
	// dependent makes each package but the first need the first one's API.
	dependent bool
	// tenants makes those packages watch only their own namespace, and leaves the first to come as a dependency.
	tenants bool
}

// A dimension is one way to grow.
type dimension struct {
	name  string
	usual int
	// job is how much more there is to do at ten times that.
	job int
	set func(e *extent, n int)
}

var dimensions = []dimension{
	{"packages", 50, 10, func(e *extent, n int) { e.packages, e.dependent = n, true }},
	{"versions", 100, 10, func(e *extent, n int) { e.versions = n }},
	// Ten times the versions have a hundred times the edges.
	{"skipRanges", 100, 100, func(e *extent, n int) { e.versions, e.skipRanges = n, true }},
	{"channels", 50, 10, func(e *extent, n int) { e.channels = n }},
	{"objects", 100, 10, func(e *extent, n int) { e.objects = n }},
	{"namespaces", 50, 10, func(e *extent, n int) { e.namespaces, e.versions = n, 40 }},
	{"tenants", 50, 10, func(e *extent, n int) {
		e.namespaces, e.versions = n, 20
		e.packages, e.dependent, e.tenants = 2, true, true
	}},
}

// A timing is the processor time of one command or call.
type timing struct {
	what string
	took time.Duration
}

// BenchmarkGrowth times each offline command and each RPC at a usual size, and at ten times that.
func BenchmarkGrowth(b *testing.B) {
	// Below this, a ratio says more about the machine than about the work.
	const negligible = 30 * time.Millisecond
	for _, d := range dimensions {
		b.Run(d.name, func(b *testing.B) {
			maxGrowth := 2 * d.job
			usual, large := d.measure(b, d.usual), d.measure(b, 10*d.usual)
			for i, t := range large {
				growth := float64(t.took) / float64(usual[i].took)
				what := fmt.Sprintf("%s, %d to %d: %s", d.name, d.usual, 10*d.usual, t.what)
				report(what, growth <= float64(maxGrowth) || t.took < negligible,
					"%s to %s: %.1fx, limit %dx", show(usual[i].took), show(t.took), growth, maxGrowth)
			}
		})
	}
}

func (d dimension) measure(b *testing.B, n int) []timing {
	e := extent{packages: 1, versions: 4, channels: 1, objects: 1, namespaces: 1}
	d.set(&e, n)
	dir := b.TempDir()
	e.writeBundles(b, filepath.Join(dir, "bundles"))
	must.Do(os.WriteFile(filepath.Join(dir, "subscriptions.yaml"), e.subscriptionFile(), 0o644))

	commands := e.timeCommands(b, dir)
	return slices.Concat(commands, e.timeCalls(b, filepath.Join(dir, "catalog.db")))
}

func growthVersion(i int) string { return fmt.Sprintf("1.%d.0", i) }

func (e extent) writeBundles(b *testing.B, dir string) {
	channels := []string{"stable"}
	for i := 1; i < e.channels; i++ {
		channels = append(channels, fmt.Sprint("channel-", i))
	}
	for p := range e.packages {
		for v := range e.versions {
			o := e.operator(p, v, strings.Join(channels, ","))
			o.Bundle().Write(b, filepath.Join(dir, o.Package, o.Version))
		}
	}
}

func (e extent) operator(p, v int, channels string) catalogtest.Operator {
	o := catalogtest.Operator{
		Package:  numberedPackage(p),
		Version:  growthVersion(v),
		Channels: channels,
		Files:    catalogtest.Files{},
	}
	if v > 0 {
		o.Replaces = growthVersion(v - 1)
	}
	for i := range e.objects {
		o.Files[fmt.Sprintf("manifests/crd-%d.yaml", i)] = catalogtest.CRD(fmt.Sprintf("p%d-o%d", p, i), "v1")
	}
	if e.dependent && p > 0 {
		o.Files["metadata/dependencies.yaml"] =
			"dependencies: [{type: olm.gvk, value: {group: p0-o0.example.com, version: v1, kind: Item}}]"
	}
	if e.tenants && p > 0 {
		o = o.Edited("AllNamespaces, supported: true", "AllNamespaces, supported: false")
	}
	if e.skipRanges {
		o = o.Edited("  annotations:\n", "  annotations:\n    olm.skipRange: <"+o.Version+"\n")
	}
	return o
}

// subscriptions ask for every package in every namespace. Only one namespace can have a cluster-wide package.
func (e extent) subscriptions() []*catalogv1.Subscription {
	var subscriptions []*catalogv1.Subscription
	for n := range e.namespaces {
		for p := range e.packages {
			if e.tenants && p == 0 {
				continue
			}
			s := &catalogv1.Subscription{Package: numberedPackage(p), Namespace: fmt.Sprint("team-", n)}
			subscriptions = append(subscriptions, s)
		}
	}
	return subscriptions
}

func (e extent) subscriptionFile() []byte {
	const format = "---\n{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, " +
		"metadata: {name: %[1]s, namespace: %[2]s}, spec: {name: %[1]s, source: main, sourceNamespace: olm}}\n"
	var text bytes.Buffer
	for _, s := range e.subscriptions() {
		fmt.Fprintf(&text, format, s.GetPackage(), s.GetNamespace())
	}
	return text.Bytes()
}

func (e extent) timeCommands(b *testing.B, dir string) []timing {
	words := strings.NewReplacer(
		"PACKAGE", numberedPackage(0),
		"FIRST", growthVersion(0),
		"MIDDLE", growthVersion(e.versions/2),
		"BROWSE", "--catalog catalog.db",
		"DECLARED", "--catalog main=catalog.db -f subscriptions.yaml",
	)
	// The edits come last, since they change the files.
	commands := []struct{ what, line string }{
		{"build", "build bundles -o catalog.db --fbc fbc"},
		{"validate", "validate fbc"},
		{"render", "render catalog.db"},
		{"filter", "filter catalog.db --keep PACKAGE@>=MIDDLE -o half.db"},
		{"diff", "diff half.db catalog.db"},
		{"diff, of the same", "diff fbc catalog.db"},
		{"graph", "graph PACKAGE BROWSE"},
		{"graph, from the first", "graph PACKAGE@FIRST BROWSE"},
		{"show", "show PACKAGE BROWSE"},
		{"show --since", "show PACKAGE --since FIRST BROWSE"},
		{"search", "search operator BROWSE"},
		{"images", "images BROWSE"},
		{"resolve", "resolve DECLARED"},
		{"resolve, for a lock file", "resolve DECLARED -o yaml"},
		{"export", "export DECLARED"},
		{"promote", "promote fbc PACKAGE@>=MIDDLE fast"},
		{"deprecate", "deprecate fbc PACKAGE@<MIDDLE --message old"},
		{"remove", "remove fbc PACKAGE@<MIDDLE --force"},
	}

	// Starting costs the same for any size, and would hide the growth. What is left is known only roughly.
	const precision = 5 * time.Millisecond
	start := min(e.timeCommand(b, dir, "version"), e.timeCommand(b, dir, "version"))
	var timings []timing
	for _, c := range commands {
		took := e.timeCommand(b, dir, words.Replace(c.line))
		timings = append(timings, timing{c.what, max(took-start, precision)})
	}
	return timings
}

func (e extent) timeCommand(b *testing.B, dir, line string) time.Duration {
	command := exec.CommandContext(b.Context(), fixture.Chandler(b), strings.Fields(line)...)
	command.Dir = dir
	command.Env = append(os.Environ(), "XDG_CACHE_HOME="+b.TempDir())
	output, err := command.CombinedOutput()
	isConflict := e.namespaces > 1 && bytes.Contains(output, []byte("would serve the whole cluster"))
	if err != nil && !isConflict {
		b.Fatalf("%s: %v\n%s", command, err, output[max(0, len(output)-1000):])
	}
	return command.ProcessState.UserTime() + command.ProcessState.SystemTime()
}

// timeCalls takes the least of three calls of each RPC, since the first may fill a cache.
func (e extent) timeCalls(b *testing.B, path string) []timing {
	process, address := fixture.Serve(b, path)
	defer process.Stop()
	connection := servertest.Dial(b, address)

	var timings []timing
	for _, c := range slices.Concat(e.catalogCalls(b, connection), e.registryCalls(b, connection)) {
		var samples []time.Duration
		for range 3 {
			before := processorTime(process)
			if err := c.call(); err != nil {
				b.Fatalf("%s: %v", c.name, err)
			}
			samples = append(samples, max(processorTime(process)-before, time.Microsecond))
		}
		timings = append(timings, timing{c.name, slices.Min(samples)})
	}
	return timings
}

type rpc struct {
	name string
	call func() error
}

func errorOf[Reply any](_ Reply, err error) error { return err }

func (e extent) catalogCalls(b *testing.B, connection *grpc.ClientConn) []rpc {
	c := catalogv1.NewCatalogServiceClient(connection)
	ctx := b.Context()
	name := numberedPackage(0)
	first := name + ".v" + growthVersion(0)
	pinned := &catalogv1.ResolveRequest{
		Subscriptions: []*catalogv1.Subscription{{Package: name, Version: "<=" + growthVersion(e.versions/2)}},
		Installed:     []*catalogv1.InstalledBundle{{Package: name, Bundle: first}},
	}
	return []rpc{
		{"GetCatalog", func() error { return errorOf(c.GetCatalog(ctx, &catalogv1.GetCatalogRequest{})) }},
		{"StreamSnapshot", func() error {
			return errorOf(servertest.Collect(c.StreamSnapshot(ctx, &catalogv1.StreamSnapshotRequest{})))
		}},
		{"ExportCatalog", func() error {
			return errorOf(servertest.Collect(c.ExportCatalog(ctx, &catalogv1.ExportCatalogRequest{})))
		}},
		{"ListPackages", func() error {
			return errorOf(c.ListPackages(ctx, &catalogv1.ListPackagesRequest{Query: "operator"}))
		}},
		{"GetPackage", func() error { return errorOf(c.GetPackage(ctx, &catalogv1.GetPackageRequest{Package: name})) }},
		{"GetChannel", func() error { return errorOf(c.GetChannel(ctx, &catalogv1.GetChannelRequest{Package: name})) }},
		{"GetBundle", func() error {
			return errorOf(c.GetBundle(ctx, &catalogv1.GetBundleRequest{Package: name, Bundle: first}))
		}},
		{"StreamManifests", func() error {
			request := &catalogv1.StreamManifestsRequest{Package: name, Bundle: first}
			return errorOf(servertest.Collect(c.StreamManifests(ctx, request)))
		}},
		{"GetUpgradePath", func() error {
			request := &catalogv1.GetUpgradePathRequest{Package: name, From: first, WithChanges: true}
			return errorOf(c.GetUpgradePath(ctx, request))
		}},
		{"Resolve", func() error {
			return errorOf(c.Resolve(ctx, &catalogv1.ResolveRequest{Subscriptions: e.subscriptions()}))
		}},
		{"Resolve, a pinned upgrade", func() error { return errorOf(c.Resolve(ctx, pinned)) }},
	}
}

// registryCalls has one of each way in which api.Registry finds its answer.
func (e extent) registryCalls(b *testing.B, connection *grpc.ClientConn) []rpc {
	c := api.NewRegistryClient(connection)
	ctx := b.Context()
	name := numberedPackage(0)
	first := name + ".v" + growthVersion(0)
	return []rpc{
		{"Registry ListPackages", func() error {
			return errorOf(servertest.Collect(c.ListPackages(ctx, &api.ListPackageRequest{})))
		}},
		{"Registry ListBundles", func() error {
			return errorOf(servertest.Collect(c.ListBundles(ctx, &api.ListBundlesRequest{})))
		}},
		{"Registry GetPackage", func() error { return errorOf(c.GetPackage(ctx, &api.GetPackageRequest{Name: name})) }},
		{"Registry GetBundle", func() error {
			request := &api.GetBundleRequest{PkgName: name, ChannelName: "stable", CsvName: first}
			return errorOf(c.GetBundle(ctx, request))
		}},
		{"Registry GetBundleThatReplaces", func() error {
			request := &api.GetReplacementRequest{PkgName: name, ChannelName: "stable", CsvName: first}
			return errorOf(c.GetBundleThatReplaces(ctx, request))
		}},
		{"Registry GetChannelEntriesThatProvide", func() error {
			request := &api.GetAllProvidersRequest{Group: "p0-o0.example.com", Version: "v1", Kind: "Item"}
			return errorOf(servertest.Collect(c.GetChannelEntriesThatProvide(ctx, request)))
		}},
	}
}
