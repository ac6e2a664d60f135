package indexbuilder

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/chartbundle"
	"github.com/chandler-dev/chandler/indexbuilder/internal/chartrepo"
	"github.com/chandler-dev/chandler/indexbuilder/internal/graph"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/internal/parallel"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// pendingCharts are read once every source is known, since any of those may declare something of them.
type pendingCharts struct {
	sources []chartbundle.Source
	// declarations are the paths that were named, or found in a tree. Each has to be of some chart.
	declarations []string
	// nearby lie beside a chart, and may be of others.
	nearby []string
}

func isWebAddress(source string) bool {
	return strings.HasPrefix(source, "https://") || strings.HasPrefix(source, "http://")
}

// findCharts reports whether a directory has any.
func (l *loader) findCharts(dir string) (bool, error) {
	sources, declarations, err := chartbundle.Find(dir)
	if err != nil || len(sources)+len(declarations) == 0 {
		return false, err
	}
	l.charts.sources = append(l.charts.sources, sources...)
	l.charts.declarations = append(l.charts.declarations, declarations...)
	return true, nil
}

// listRegistryCharts adds the chart under a reference or, if that has no tag, every version but prereleases.
func (l *loader) listRegistryCharts(ctx context.Context, reference string) error {
	references, err := chartrepo.Versions(ctx, l.registry, reference)
	if err != nil {
		return err
	}
	for _, each := range references {
		pull := func(ctx context.Context) (*chart.Chart, error) { return chartrepo.Pull(ctx, l.registry, each) }
		l.charts.sources = append(l.charts.sources, chartbundle.Source{Name: ociScheme + each, Read: pull})
	}
	return nil
}

// listRepositoryCharts adds every chart of a repository, or the one that follows a # in its address.
func (l *loader) listRepositoryCharts(ctx context.Context, source string) error {
	if len(l.Registry.PublicKey) > 0 {
		return fmt.Errorf("%s is a repository, whose charts have no signature to check; "+
			"read them from a registry, or leave out --public-key", chartrepo.Redact(source))
	}
	if strings.HasPrefix(source, "http://") && !l.Registry.PlainHTTP {
		return fmt.Errorf("%s is plain HTTP; if that is meant, add --use-http", chartrepo.Redact(source))
	}
	address, wanted, _ := strings.Cut(source, "#")
	repository, err := chartrepo.Open(ctx, l.registry.HTTP(), address)
	if err != nil {
		return err
	}
	names := repository.Names()
	if wanted != "" {
		names = strings.Split(wanted, ",")
	}

	for _, name := range names {
		versions, err := repository.Versions(name)
		if err != nil {
			return err
		}
		for _, version := range versions {
			fetch := func(ctx context.Context) (*chart.Chart, error) { return repository.Fetch(ctx, name, version) }
			place := fmt.Sprintf("%s#%s-%s", repository.Address(), name, version)
			l.charts.sources = append(l.charts.sources, chartbundle.Source{Name: place, Read: fetch})
		}
	}
	return nil
}

// readCharts makes a member of each pending chart.
func (l *loader) readCharts(ctx context.Context) error {
	var mutex sync.Mutex
	seen := map[string]bool{}
	declared := l.readDeclarations()
	var done atomic.Int64
	progress := l.progress("rendering charts")

	members, err := parallel.Map(ctx, l.charts.sources, func(source chartbundle.Source) (graph.Member, error) {
		b, name, findings := chartbundle.Convert(ctx, source, declared)
		l.report(findings...)
		progress(int(done.Add(1)), len(l.charts.sources))
		mutex.Lock()
		defer mutex.Unlock()
		seen[name] = true
		return graph.Member{Bundle: b, Mode: graph.Semver}, ctx.Err()
	})
	if err != nil {
		return err
	}
	l.members = append(l.members, slices.DeleteFunc(members, func(m graph.Member) bool { return m.Bundle == nil })...)

	for _, path := range l.charts.declarations {
		if name, _ := chartbundle.ChartOf(path); !seen[name] {
			hint := spelling.Hint(name, slices.Sorted(maps.Keys(seen)))
			l.report(catalog.Finding{
				Severity: catalog.Warning,
				Position: catalog.Position{File: path},
				Fault:    fmt.Sprintf("no chart is named %q, so this has no effect", name),
				Fix:      "name the file after the name in Chart.yaml" + hint,
			})
		}
	}
	return nil
}

// readDeclarations returns them by the name of their chart.
func (l *loader) readDeclarations() map[string]chartbundle.Declaration {
	declared := map[string]chartbundle.Declaration{}
	paths := map[string]string{}
	for _, path := range slices.Concat(l.charts.declarations, l.charts.nearby) {
		name, _ := chartbundle.ChartOf(path)
		if earlier, isRepeated := paths[name]; isRepeated {
			l.checkSameContent(earlier, path)
			continue
		}
		paths[name] = path
		declaration, findings := chartbundle.ReadDeclaration(path)
		l.report(findings...)
		declared[name] = declaration
	}
	return declared
}

// checkSameContent lets each version of a chart have a copy of its declaration.
func (l *loader) checkSameContent(earlier, later string) {
	// A file that cannot be read differs from one that can. If that is the earlier, it has been reported.
	first, _ := os.ReadFile(earlier)
	second, _ := os.ReadFile(later)
	if !bytes.Equal(first, second) {
		l.report(catalog.Finding{
			Severity: catalog.Error,
			Position: catalog.Position{File: later},
			Fault:    "the same chart is declared in " + earlier,
			Fix:      "join the two files",
		})
	}
}

// checkFormats refuses a package that has both charts and other bundles, as when a chart is named after an operator.
func checkFormats(c *catalog.Catalog) error {
	isChart := func(b *catalog.Bundle) bool { return b.Chart() != nil }
	isOther := func(b *catalog.Bundle) bool { return !isChart(b) }
	for _, p := range c.Packages {
		if slices.ContainsFunc(p.Bundles, isChart) && slices.ContainsFunc(p.Bundles, isOther) {
			return fmt.Errorf("%s is both a chart and a package of other bundles; "+
				"give the chart another name, with package: in %[1]s%s", p.Name, chartbundle.DeclarationSuffix)
		}
	}
	return nil
}

// withOutput returns a chart's bundle with all that it renders by default as its manifests.
func withOutput(ctx context.Context, b *catalog.Bundle) (*catalog.Bundle, error) {
	c, err := chart.FromBundle(b)
	if err != nil {
		return nil, err
	}
	output, err := chartbundle.RenderDefaults(ctx, c)
	if err != nil {
		return nil, err
	}
	whole := *b
	whole.Manifests = nil
	for _, object := range output.Objects {
		manifest, err := chart.NewManifest(object)
		if err != nil {
			return nil, err
		}
		whole.Manifests = append(whole.Manifests, manifest)
	}
	return &whole, nil
}
