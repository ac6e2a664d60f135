package bundletree

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/graph"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// A result is what reading one directory gave.
type result struct {
	Stamp    string
	Bundle   *bundle.Bundle
	Findings catalog.Findings
	// PublishedMetadata is nil until a build has needed it.
	PublishedMetadata []byte
}

// Options says how a tree is read.
type Options struct {
	// CacheDir, if it is not empty, saves reading the bundles that have not changed.
	CacheDir string
	// Publishes asks for each bundle's published metadata too, so that the cache keeps that.
	Publishes bool
	// Progress is called from several goroutines.
	Progress func(done, total int)
}

// A treeReader is what the bundles of one tree share.
type treeReader struct {
	Options
	bundles   bundle.Reader
	publisher bundle.Publisher
}

// A groupReader reads the bundles of one group, from several goroutines.
type groupReader struct {
	*group
	cache cacheFile
	// cached loads the cache on first use.
	cached func() map[string]result

	mutex   sync.Mutex
	results map[string]result
	changed bool
}

func newGroupReader(g *group, cacheDir string) *groupReader {
	cache := newCacheFile(cacheDir, g)
	return &groupReader{
		group:   g,
		cache:   cache,
		cached:  sync.OnceValue(cache.load),
		results: map[string]result{},
	}
}

// Read reads every bundle.
func (t *Tree) Read(ctx context.Context, options Options) ([]graph.Member, catalog.Findings, error) {
	type job struct {
		group *groupReader
		path  string
	}
	var jobs []job
	var groups []*groupReader
	for _, g := range t.groups {
		r := newGroupReader(g, options.CacheDir)
		groups = append(groups, r)
		for _, path := range g.bundles {
			jobs = append(jobs, job{group: r, path: path})
		}
	}

	reader := &treeReader{Options: options}
	var done atomic.Int64
	_, err := parallel.Map(ctx, jobs, func(j job) (struct{}, error) {
		j.group.read(reader, j.path)
		options.Progress(int(done.Add(1)), len(jobs))
		return struct{}{}, nil
	})
	if err != nil {
		return nil, nil, err
	}

	var members []graph.Member
	findings := slices.Clone(t.findings)
	for _, r := range groups {
		groupMembers, groupFindings := r.members()
		members = append(members, groupMembers...)
		findings = append(findings, groupFindings...)
	}
	return members, findings, nil
}

// read records the result for one bundle. After the group's last, it saves the cache if that is out of date.
func (r *groupReader) read(reader *treeReader, path string) {
	stamp := r.cache.stamp(path)
	found := r.cached()[path]
	hit := stamp != "" && found.Stamp == stamp
	if !hit {
		found = result{Stamp: stamp}
		found.Bundle, found.Findings = r.readDir(&reader.bundles, path)
	}
	if reader.Publishes && found.Bundle != nil && !found.Bundle.Broken && found.PublishedMetadata == nil {
		// Publishing the bundle reports any error.
		found.PublishedMetadata, _ = reader.publisher.Metadata(found.Bundle.Inline)
		hit = hit && found.PublishedMetadata == nil
	}

	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.results[path] = found
	r.changed = r.changed || !hit

	complete := len(r.results) == len(r.bundles)
	if complete && r.changed {
		r.cache.save(r.results)
	}
}

func (g *group) readDir(reader *bundle.Reader, path string) (*bundle.Bundle, catalog.Findings) {
	if g.legacy != nil {
		return reader.ReadManifests(os.DirFS(path), path, g.legacy.PackageName)
	}
	return reader.Read(os.DirFS(path), path)
}

// members returns the group's bundles, once all have been read.
func (r *groupReader) members() ([]graph.Member, catalog.Findings) {
	var members []graph.Member
	var findings catalog.Findings
	for _, path := range r.bundles {
		found := r.results[path]
		findings = append(findings, found.Findings...)
		if found.Bundle != nil {
			member := graph.Member{Bundle: found.Bundle, PublishedMetadata: found.PublishedMetadata, Mode: r.mode}
			members = append(members, member)
		}
	}

	if r.legacy != nil {
		findings = append(findings, r.legacy.assignChannels(members)...)
	}
	return members, findings
}

// assignChannels puts each channel's current version in it. The walk along replaces finds the others.
func (f *packageFile) assignChannels(members []graph.Member) catalog.Findings {
	var findings catalog.Findings
	for _, channel := range f.Channels {
		i := slices.IndexFunc(members, func(m graph.Member) bool { return m.Inline.Name == channel.CurrentCSV })
		if i < 0 {
			fault := fmt.Sprintf("channel %q has the currentCSV %q, which is not in the directory",
				channel.Name, channel.CurrentCSV)
			findings = append(findings, catalog.Finding{
				Severity: catalog.Error,
				Position: f.at,
				Package:  f.PackageName,
				Bundle:   channel.CurrentCSV,
				Fault:    fault,
				Fix:      "name one of the ClusterServiceVersions there",
			})
			continue
		}

		members[i].Channels = append(members[i].Channels, channel.Name)
		members[i].DefaultChannel = f.DefaultChannel
	}
	return findings
}
