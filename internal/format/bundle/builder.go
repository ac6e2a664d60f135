package bundle

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// A report collects findings.
type report struct{ findings catalog.Findings }

func (r *report) add(severity catalog.Severity, at catalog.Position, fault, fix string) {
	r.findings = append(r.findings, catalog.Finding{
		Severity: severity,
		Position: at,
		Fault:    fault,
		Fix:      fix,
	})
}

func (r *report) hasErrors() bool { return r.findings.Count(catalog.Error) > 0 }

// A builder puts one bundle together from its files.
type builder struct {
	report
	fsys    fs.FS
	name    string
	bundle  *Bundle
	objects []object
	// version is the olm.package property, if the author wrote one.
	version           *catalog.PackageVersion
	versionAt         catalog.Position
	schedulerPlugins  []string
	schedulerImage    string
	hasBadPackageName bool
}

func newBuilder(fsys fs.FS, name string) *builder {
	return &builder{
		fsys:   fsys,
		name:   name,
		bundle: &Bundle{Inline: &catalog.Bundle{}},
	}
}

// at returns the position of a file of the bundle.
func (b *builder) at(name string) catalog.Position {
	return catalog.Position{File: filetree.Join(b.name, name)}
}

// addFault reports an error from reading or parsing a file of the bundle.
func (b *builder) addFault(name string, err error) {
	b.findings = append(b.findings, yamldoc.Fault(b.at(name).File, err)...)
}

// fileBuffers saves the collector the work of a new buffer for each of a catalog's many files.
var fileBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// eachFile visits the files of a directory that opm would read. visit must not keep the data.
func (b *builder) eachFile(dir string, visit func(name string, data []byte)) {
	entries, err := fs.ReadDir(b.fsys, dir)
	if err != nil {
		b.add(catalog.Error, b.at(dir), "the directory is missing or unreadable",
			"a bundle has the directories manifests and metadata")
	}

	buffer := fileBuffers.Get().(*bytes.Buffer)
	defer fileBuffers.Put(buffer)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name := path.Join(dir, entry.Name())
		if filetree.IsDir(b.fsys, dir, entry) {
			b.add(catalog.Warning, b.at(name), "skipping this directory, as OLM does", "move its files up into "+dir)
			continue
		}

		data, err := yamldoc.ReadFileInto(buffer, b.fsys, name, maxFileSize)
		if err != nil {
			b.addFault(name, err)
			continue
		}
		visit(name, data)
	}
}

func (b *builder) readManifests(cache *fileCache, dir string) {
	b.eachFile(dir, func(name string, data []byte) {
		parsed := cache.parse(data)
		at := b.at(name)
		if len(parsed.objects) == 0 && !filetree.IsDataFile(name) {
			b.add(catalog.Warning, at, "skipping this file, which is not a manifest", "move it out of "+dir)
			return
		}

		// The parsed file is shared with other bundles, so its name goes on copies.
		for _, finding := range parsed.findings {
			finding.File = at.File
			b.findings = append(b.findings, finding)
		}
		for _, o := range parsed.objects {
			o.at.File = at.File
			b.objects = append(b.objects, o)
		}
	})
}

// finish returns no bundle if its package, name or version is unknown, since it then has no place in the graph.
func (b *builder) finish() (*Bundle, catalog.Findings) {
	inline := b.bundle.Inline
	csv, scheduler := b.collectManifests()
	if scheduler != nil {
		b.useSchedulerImage()
		b.checkExtraPlugins(scheduler)
		b.bundle.SchedulerPlugins = b.schedulerPlugins
	}
	inline.Properties = withoutOwnRequirements(inline.Properties)

	switch {
	case csv != nil:
		b.useCSV(csv)
	case !b.hasErrors():
		b.useProperties()
		b.useNodeSetup()
	}
	inline.Properties = SortedAndDistinct(inline.Properties)
	hasVersion := b.setVersion()

	entry := &b.bundle.Entry
	entry.Name = inline.Name
	entry.Origin = cmp.Or(entry.Origin, inline.Origin)
	for i := range b.findings {
		b.findings[i].Package = inline.Package
		b.findings[i].Bundle = cmp.Or(inline.Name, b.name)
	}

	if !hasVersion || inline.Package == "" || b.hasBadPackageName || inline.Name == "" {
		return nil, b.findings
	}
	b.bundle.Broken = b.hasErrors()
	return b.bundle, b.findings
}

// setVersion takes the version from the properties, and reports whether they have a valid one.
func (b *builder) setVersion() bool {
	inline := b.bundle.Inline
	var err error
	inline.Version, inline.Release, err = catalog.VersionOf(inline.Properties)

	// An earlier error is the likely cause, and is enough.
	if err != nil && !b.hasErrors() {
		b.add(catalog.Error, b.versionAt, inline.Name+": "+err.Error(), "write three numbers, with no v before them")
	}
	return err == nil
}

// collectManifests adds the manifests and their properties to the bundle. It
// returns the two objects of which a bundle may have only one each.
func (b *builder) collectManifests() (csv, scheduler *object) {
	inline := b.bundle.Inline
	singletons := map[string]*object{}
	for i := range b.objects {
		o := &b.objects[i]
		if first, ok := singletons[o.Kind]; ok {
			b.reportDuplicate(first, o)
			continue
		}
		if o.Kind == kindCSV || o.Kind == KindScheduler {
			singletons[o.Kind] = o
		}

		inline.Manifests = append(inline.Manifests, o.Manifest)
		inline.Properties = append(inline.Properties, o.properties...)
	}
	return singletons[kindCSV], singletons[KindScheduler]
}

func (b *builder) reportDuplicate(first, second *object) {
	const fix = "delete one of the two"
	if first.Sum == second.Sum {
		b.add(catalog.Warning, second.at, fmt.Sprintf("this %s repeats the one at %s", first.Kind, first.at), fix)
		return
	}
	b.add(catalog.Error, second.at, fmt.Sprintf("the bundle already has a %s, at %s", first.Kind, first.at), fix)
}

// useSchedulerImage records the image that the annotations give the scheduler, if they give one.
func (b *builder) useSchedulerImage() {
	if b.schedulerImage == "" {
		return
	}
	inline := b.bundle.Inline
	property := catalog.NewProperty(catalog.TypeSchedulerImage, catalog.SchedulerImage{Image: b.schedulerImage})
	related := catalog.RelatedImage{Name: "scheduler", Image: b.schedulerImage}
	inline.Properties = append(inline.Properties, property)
	inline.RelatedImages = append(inline.RelatedImages, related)
}

// withoutOwnRequirements drops the requirements for a runtime class or scheduler that the bundle ships itself.
func withoutOwnRequirements(properties []catalog.Property) []catalog.Property {
	provided := map[string]bool{}
	for _, p := range properties {
		if p.Type == catalog.TypeRuntimeClass || p.Type == catalog.TypeScheduler {
			provided[p.Capability()] = true
		}
	}
	if len(provided) == 0 {
		return properties
	}

	return slices.DeleteFunc(properties, func(p catalog.Property) bool {
		requirement, _, _ := p.Requirement()
		return provided[requirement.Capability()]
	})
}

// SortedAndDistinct puts properties in the order that a bundle has them in, without repeats.
func SortedAndDistinct(properties []catalog.Property) []catalog.Property {
	slices.SortFunc(properties, func(a, b catalog.Property) int {
		return cmp.Or(cmp.Compare(a.Type, b.Type), bytes.Compare(a.Value, b.Value))
	})
	return slices.CompactFunc(properties, func(a, b catalog.Property) bool {
		return a.Type == b.Type && bytes.Equal(a.Value, b.Value)
	})
}

// useProperties names a bundle that has no ClusterServiceVersion.
func (b *builder) useProperties() {
	inline := b.bundle.Inline
	i := slices.IndexFunc(b.objects, func(o object) bool {
		return o.Kind == KindRuntimeClass || o.Kind == KindScheduler
	})
	if i < 0 {
		b.add(catalog.Error, b.at("."),
			"the bundle has no ClusterServiceVersion, RuntimeClass or KubeSchedulerConfiguration",
			"add one to its manifests")
		return
	}
	if b.version == nil {
		const fix = "add: properties: [{type: olm.package, value: {packageName: %s, version: 1.0.0}}]"
		b.add(catalog.Error, b.at("metadata/properties.yaml"),
			"a bundle with no ClusterServiceVersion needs an olm.package property for its version",
			fmt.Sprintf(fix, inline.Package))
		return
	}

	inline.Name = inline.Package + ".v" + b.version.Version
	if b.version.Release != "" {
		inline.Name = fmt.Sprintf("%s-v%s-%s", inline.Package, b.version.Version, b.version.Release)
	}
	inline.Origin = b.objects[i].at
	inline.Properties = append(inline.Properties, catalog.NewProperty(catalog.TypePackage, *b.version))
}
