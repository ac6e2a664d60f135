// Package indexbuilder turns sources into a catalog, and a catalog into files and images.
//
// [Load] takes any mix of bundle directories, trees of them, package manifests,
// file-based catalogs, templates, catalog.db files, opm's SQLite indexes, OCI
// layouts, images ("docker://REF"), running servers ("grpc://HOST:PORT"), Helm charts (directories,
// archives, "oci://REF" and a repository's "https://…/index.yaml") and standard input ("-").
// It tells them apart by their content, and never tries a path as an image.
// What it returns is valid, and nothing was changed or left out without a finding.
//
// [Write] stores a catalog in any of its forms, each in one step. No container
// daemon is needed.
package indexbuilder

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/csvcheck"
	"github.com/chandler-dev/chandler/indexbuilder/internal/graph"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/oci/registry"
)

// A Result is what [Load] made of its sources.
type Result struct {
	Catalog *catalog.Catalog
	// Findings is sorted by place. With KeepGoing, each error is something left out.
	Findings catalog.Findings
	// Layout is the first source that is a file-based catalog's directory, if any is.
	Layout string

	// sources is what was read, with absolute paths. [Write] knows a rebuild by it.
	sources []string
	// curated has the packages of the sources that have a place for deprecations.
	curated map[string]bool
	// whole has those of the sources that are catalogs, and so have a place for everything.
	whole       map[string]bool
	hasTemplate bool
	// offered names the items of the sources, before any were filtered out.
	offered []string
	// salvaged is what was left of the sources after their faults, or nil if they had none.
	salvaged *catalog.Catalog
	// snapshots has each catalog's directory as it was before it was read, by its absolute path.
	snapshots map[string]filetree.Snapshot
}

// A loader gathers what the sources hold.
type loader struct {
	Options
	registry *registry.Client
	reader   bundle.Reader

	// catalogs holds the sources that are whole catalogs, and members the loose bundles.
	catalogs []*catalog.Catalog
	members  []graph.Member
	// templates each have a place among the catalogs.
	templates []pendingTemplate
	charts    pendingCharts
	// unread has the paths of the files that lie beside the bundles of a tree.
	unread []string

	// mutex guards the findings of result.
	mutex  sync.Mutex
	result Result
}

func newLoader(options Options) (*loader, error) {
	client, err := options.registryClient()
	if err != nil {
		return nil, err
	}
	result := Result{snapshots: map[string]filetree.Snapshot{}}
	return &loader{Options: options, registry: client, result: result}, nil
}

// Load reads sources into one catalog. If it fails because of findings, the
// error is a [*catalog.FindingsError], and the result holds the warnings too.
func Load(ctx context.Context, sources []string, options Options) (Result, error) {
	l, err := newLoader(options)
	if err != nil {
		return Result{}, err
	}
	c, err := l.loadValid(ctx, sources)
	if _, hasFindings := errors.AsType[*catalog.FindingsError](err); hasFindings {
		return l.result, err
	}
	if err != nil {
		return Result{}, err
	}

	l.result.sources = absoluteSources(sources)
	l.result.curated = l.curatedPackages()
	l.result.whole = l.wholePackages()
	l.result.offered = itemsOf(c)
	if l.result.Findings.Count(catalog.Error) > 0 {
		l.result.salvaged = c
	}
	l.result.hasTemplate = len(l.templates) > 0
	l.result.Catalog, err = l.finish(ctx, c)
	return l.result, err
}

// loadValid fails for any error among the findings, unless it may keep going.
func (l *loader) loadValid(ctx context.Context, sources []string) (*catalog.Catalog, error) {
	c, err := l.load(ctx, sources)
	if err != nil {
		return nil, err
	}
	if l.KeepGoing && len(c.Packages) > 0 {
		return c, nil
	}
	return c, l.result.Findings.Err()
}

func (l *loader) curatedPackages() map[string]bool {
	curated := map[string]bool{}
	for i, c := range l.catalogs {
		isSemver := func(t pendingTemplate) bool { return t.catalog == i && t.IsSemver() }
		if slices.ContainsFunc(l.templates, isSemver) {
			continue
		}
		for _, p := range c.Packages {
			curated[p.Name] = true
		}
	}
	return curated
}

func (l *loader) wholePackages() map[string]bool {
	whole := map[string]bool{}
	for i, c := range l.catalogs {
		if slices.ContainsFunc(l.templates, func(t pendingTemplate) bool { return t.catalog == i }) {
			continue
		}
		for _, p := range c.Packages {
			whole[p.Name] = true
		}
	}
	return whole
}

// finish narrows, pushes and pins a valid catalog, as far as the options ask for that.
func (l *loader) finish(ctx context.Context, c *catalog.Catalog) (*catalog.Catalog, error) {
	if len(l.Keep) > 0 || l.HeadsOnly {
		narrowed, changes, err := l.narrow(c)
		l.report(changes...)
		l.result.Findings = l.result.Findings.Sorted()
		if err != nil {
			return nil, err
		}
		c = narrowed
	}

	if l.PushBundles {
		if err := l.pushBundles(ctx, c); err != nil {
			return c, err
		}
	}
	if l.PinDigests {
		return l.pinDigests(ctx, c)
	}
	return c, nil
}

// Validate returns everything that is wrong with some sources, sorted by place.
// It fails only if a source cannot be read at all.
func Validate(ctx context.Context, sources []string, options Options) (catalog.Findings, error) {
	l, err := newLoader(options)
	if err != nil {
		return nil, err
	}
	c, err := l.load(ctx, sources)
	if err != nil {
		return nil, err
	}

	refusals, err := csvcheck.Check(ctx, l.withCSVs())
	if err != nil {
		return nil, err
	}
	findings := slices.Concat(l.result.Findings, c.UnmetRequirements(), StockOLMWarnings(c), refusals)
	return findings.Sorted(), nil
}

// withCSVs returns each bundle whose manifests have been read, whatever form the catalog holds it in.
func (l *loader) withCSVs() []*catalog.Bundle {
	var bundles []*catalog.Bundle
	for _, m := range l.members {
		if !m.Broken {
			bundles = append(bundles, m.Inline)
		}
	}
	for _, c := range l.catalogs {
		for _, p := range c.Packages {
			bundles = append(bundles, p.Bundles...)
		}
	}
	return bundles
}

// load returns the part of the sources that is usable.
func (l *loader) load(ctx context.Context, sources []string) (*catalog.Catalog, error) {
	for _, source := range sources {
		if err := l.read(ctx, source); err != nil {
			return nil, err
		}
	}
	l.warnOfUnread(sources)
	if err := l.readCharts(ctx); err != nil {
		return nil, err
	}
	if err := l.chooseForms(ctx); err != nil {
		return nil, err
	}

	l.expandTemplates(ctx)

	merged := l.merge()
	if err := checkFormats(merged); err != nil {
		return nil, err
	}
	c := l.check(merged)
	l.result.Findings = l.result.Findings.Sorted()

	// Any directory without bundles is read as a file-based catalog, even a mistyped one.
	if l.result.Layout != "" && foundNothing(c, l.result.Findings) {
		return nil, errors.New(l.result.Layout + " holds no bundle and no catalog")
	}
	return c, nil
}

// foundNothing reports whether a catalog is empty, with no error to explain that.
func foundNothing(c *catalog.Catalog, findings catalog.Findings) bool {
	return len(c.Packages) == 0 && len(c.Blobs) == 0 && findings.Count(catalog.Error) == 0
}

// check repairs and validates, and leaves out what cannot be used.
func (l *loader) check(c *catalog.Catalog) *catalog.Catalog {
	c, repairs := c.Repair()
	faults := c.Validate()
	if faults.Count(catalog.Error) > 0 {
		salvaged, consequences := c.Salvage()
		if l.KeepGoing {
			faults = append(faults, consequences...)
		}
		c = salvaged
	}

	faults = withoutRepeatedErrors(faults, l.result.Findings)
	l.report(repairs...)
	l.report(faults...)
	return c
}

// withoutRepeatedErrors drops the errors about bundles that could not be read.
// Those have been reported, and their entries need not be.
func withoutRepeatedErrors(faults, reported catalog.Findings) catalog.Findings {
	type bundleID struct{ packageName, name string }
	unreadable := map[bundleID]bool{}
	for _, f := range reported {
		if f.Severity == catalog.Error && f.Bundle != "" {
			unreadable[bundleID{f.Package, f.Bundle}] = true
		}
	}

	return slices.DeleteFunc(faults, func(f catalog.Finding) bool {
		return f.Severity == catalog.Error && unreadable[bundleID{f.Package, f.Bundle}]
	})
}

func (l *loader) report(findings ...catalog.Finding) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.result.Findings = append(l.result.Findings, findings...)
}
