package catalog

import (
	"encoding/json"
	"slices"

	"github.com/chandler-dev/chandler/internal/must"
)

// Repair returns the catalog with every fault mended that opm or OLM refuses but
// that has one obvious meaning, and a warning for each.
func (c *Catalog) Repair() (*Catalog, Findings) {
	var findings Findings
	packages := make([]*Package, len(c.Packages))
	for i, original := range c.Packages {
		p := original.clone()
		r := report{pkg: p, position: p.Origin, findings: &findings}
		if p.DefaultChannel == "" && len(p.Channels) == 1 {
			p.DefaultChannel = p.Channels[0].Name
			r.warnf("package %s names no default channel; using its only one", p.Name).fix("set defaultChannel to %q", p.DefaultChannel)
		}
		for _, channel := range p.Channels {
			for j := range channel.Entries {
				repairEntry(r.at(channel.Origin).entry(channel.Entries[j]), &channel.Entries[j])
			}
		}
		for j, b := range p.Bundles {
			p.Bundles[j] = repairBundle(r.about(b), *b)
		}
		packages[i] = p
	}
	return &Catalog{Packages: packages, Blobs: c.Blobs}, findings
}

// clone returns a package whose channels, entries and list of bundles may be
// changed. The bundles themselves, and each entry's skips, are still shared.
func (p *Package) clone() *Package {
	clone := *p
	clone.Bundles, clone.Channels = slices.Clone(p.Bundles), slices.Clone(p.Channels)
	for i, c := range clone.Channels {
		channel := *c
		channel.Entries = slices.Clone(c.Entries)
		clone.Channels[i] = &channel
	}
	return &clone
}

func repairEntry(r report, e *Entry) {
	if e.Replaces == e.Name && e.Name != "" {
		r.warnf("%s replaces itself; ignoring that", e.Name).fix("name the version before it")
		e.Replaces = ""
	}
	if void := func(skip string) bool { return skip == "" || skip == e.Name }; slices.ContainsFunc(e.Skips, void) {
		r.warnf("%s skips itself or an empty name; ignoring that", e.Name).fix("delete it from the skips")
		e.Skips = slices.DeleteFunc(slices.Clone(e.Skips), void)
	}
	if skipRange, err := ParseRange(e.SkipRange); err == nil && skipRange.String() != e.SkipRange {
		r.warnf("OLM cannot read the skipRange %q of %s; taking it as %q", e.SkipRange, e.Name, skipRange).fix("write that instead")
		e.SkipRange = skipRange.String()
	}
}

func repairBundle(r report, b Bundle) *Bundle {
	b.Properties = slices.Clone(b.Properties)
	for i, p := range b.Properties {
		switch p.Type {
		case TypePackageRequired:
			var value PackageRange
			if json.Unmarshal(p.Value, &value) == nil && repairRange(r, &value) {
				b.Properties[i] = NewProperty(p.Type, value)
			}
		case TypeConstraint:
			if _, _, err := p.Requirement(); err != nil {
				continue
			}
			var value constraint
			if json.Unmarshal(p.Value, &value) == nil && repairConstraint(r, &value) {
				b.Properties[i].Value = must.Get(CanonicalJSON(must.Get(json.Marshal(value))))
			}
		}
	}
	b.RelatedImages = slices.DeleteFunc(slices.Clone(b.RelatedImages), func(image RelatedImage) bool {
		err := checkImage(image.Image)
		if err != nil {
			r.warnf("%s lists %q as a related image, which is no image reference; leaving it off the list", b.Name, image.Image).
				fix("write it as host/repository:tag")
		}
		return err != nil
	})
	return &b
}

func repairRange(r report, value *PackageRange) (repaired bool) {
	versions, err := ParseRange(value.VersionRange)
	if err != nil || versions.String() == value.VersionRange {
		return false
	}
	r.warnf("OLM cannot read the range %q in which %s needs %s; taking it as %q", value.VersionRange, r.bundle, value.PackageName, versions).
		fix("write that instead")
	value.VersionRange = versions.String()
	return true
}

func repairConstraint(r report, c *constraint) (repaired bool) {
	repaired = c.Package != nil && repairRange(r, c.Package)
	for _, compound := range []*compoundConstraint{c.All, c.Any, c.Not} {
		for i := 0; compound != nil && i < len(compound.Constraints); i++ {
			repaired = repairConstraint(r, &compound.Constraints[i]) || repaired
		}
	}
	return repaired
}

// Salvage returns what is left once the subject of every error is left out: the
// bundle if the error names one, else its package or custom document. The result
// is valid. The findings are those errors, and warnings for what changed around them.
func (c *Catalog) Salvage() (*Catalog, Findings) {
	var all Findings
	for {
		faults := slices.DeleteFunc(c.Validate(), func(f Finding) bool { return f.Severity != Error })
		if len(faults) == 0 {
			return c, all
		}
		all = append(all, faults...)
		next := &Catalog{Blobs: slices.DeleteFunc(slices.Clone(c.Blobs), func(b Blob) bool {
			return !IsSchemaName(b.Schema) || b.Package != "" && !IsSchemaName(b.Package)
		})}
		for _, p := range c.Packages {
			broken := map[string]bool{}
			for _, f := range faults {
				if f.Package == p.Name {
					broken[f.Bundle] = true
				}
			}
			if len(broken) > 0 && !broken[""] {
				p = p.restrict(func(_ *Channel, name string) bool { return !broken[name] }, &all)
			}
			if p != nil && !broken[""] {
				next.Packages = append(next.Packages, p)
			}
		}
		c = next
	}
}
