package catalog

import (
	"context"
	_ "crypto/sha512" // Digests in image references parse only if their hash is linked.
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/blang/semver/v4"
	"github.com/distribution/reference"

	"github.com/chandler-dev/chandler/internal/format/celrule"
	"github.com/chandler-dev/chandler/internal/parallel"
	"github.com/chandler-dev/chandler/internal/spelling"
)

const maxReleaseLength = 20

var (
	packageNamePattern = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	schemaPattern      = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]*$`)
)

// IsPackageName reports whether a package may have a name.
func IsPackageName(name string) bool { return packageNamePattern.MatchString(name) }

// IsSchemaName reports whether opm can serve a [Blob] with this schema or package.
func IsSchemaName(name string) bool { return schemaPattern.MatchString(name) }

// unservable reports whether opm refuses the blob's schema or package.
func (b Blob) unservable() bool {
	badPackage := b.Package != "" && !IsSchemaName(b.Package)
	return badPackage || !IsSchemaName(b.Schema)
}

// Validate returns every fault of the catalog. With no error among them, opm
// validates and serves it. It leaves out what [Catalog.UnmetRequirements] finds.
func (c *Catalog) Validate() Findings {
	// Nothing here fails, or is cancelled.
	ofPackages, _ := parallel.Map(context.Background(), c.Packages, func(p *Package) (Findings, error) {
		var findings Findings
		validatePackage(report{pkg: p, findings: &findings})
		return findings, nil
	})

	var findings Findings
	for i, p := range c.Packages {
		r := report{pkg: p, findings: &findings}
		if i > 0 && c.Packages[i-1].Name == p.Name {
			r.at(p.Origin).errorf("package %q is declared twice%s", p.Name, alsoAt(c.Packages[i-1].Origin)).
				fix("delete one of the two")
		}
		findings = append(findings, ofPackages[i]...)
	}
	for _, blob := range c.Blobs {
		if blob.unservable() {
			findings = append(findings, Finding{
				Severity: Error,
				Position: blob.Origin,
				Fault: fmt.Sprintf("opm cannot serve a document of schema %q and package %q",
					blob.Schema, blob.Package),
				Fix: "in both names, use only letters, digits, dots, hyphens and underscores",
			})
		}
	}
	return findings
}

func validatePackage(r report) {
	p := r.pkg
	r = r.at(p.Origin)
	if !IsPackageName(p.Name) {
		r.errorf("%q is not a valid package name", p.Name).
			fix("use at most 63 lower-case letters, digits and hyphens, with no hyphen at either end")
	}
	validateDefaultChannel(r)
	validateChannels(r)
	validateBundles(r)
}

func validateDefaultChannel(r report) {
	p := r.pkg
	if len(p.Channels) == 0 {
		r.errorf("package %q has no channel", p.Name).fix("add an olm.channel that lists its bundles")
		return
	}
	if p.Channel(p.DefaultChannel) != nil {
		return
	}
	suggestion, ok := spelling.Nearest(p.DefaultChannel, p.ChannelNames())
	if !ok {
		suggestion = p.Channels[0].Name
	}
	r.errorf("the default channel of %s, %q, does not exist", p.Name, p.DefaultChannel).
		fix("set it to one that does, such as %q", suggestion)
}

func validateChannels(r report) {
	channels := r.pkg.Channels
	for i, c := range channels {
		r := r.at(c.Origin)
		if i > 0 && channels[i-1].Name == c.Name {
			r.errorf("channel %q is declared twice%s", c.Name, alsoAt(channels[i-1].Origin)).
				fix("merge their entries into one")
		}
		validateChannel(r, c)
	}
}

func validateBundles(r report) {
	listed := map[string]bool{}
	for _, c := range r.pkg.Channels {
		for _, e := range c.Entries {
			listed[e.Name] = true
		}
	}

	bundles := r.pkg.Bundles
	byVersion := map[string]*Bundle{}
	for i, b := range bundles {
		r := r.about(b)
		version := b.Version.String() + " " + b.Release
		if i > 0 && bundles[i-1].Name == b.Name {
			r.errorf("bundle %s is declared twice%s", b.Name, alsoAt(bundles[i-1].Origin)).fix("delete one of the two")
		} else if other, ok := byVersion[version]; ok {
			r.errorf("%s has the same version as %s, %s", b.Name, other.Name, b.Version).
				fix("give each bundle a version of its own")
		}
		byVersion[version] = b

		if !listed[b.Name] {
			r.errorf("%s is in no channel", b.Name).fix("add it to a channel's entries, or delete it")
		}
		validateBundle(r, b)
	}
}

func validateBundle(r report, b *Bundle) {
	if b.Name == "" {
		r.errorf("a bundle of %s has no name", r.pkg.Name).fix("name it, as in %s.v%s", r.pkg.Name, b.Version)
	}
	if _, _, err := VersionOf(b.Properties); err != nil {
		r.errorf("%s: %v", b.Name, err).
			fix(`give it one with the value {"packageName": %q, "version": "1.2.3"}`, r.pkg.Name)
	}
	if b.Release != "" {
		validateRelease(r, b)
	}
	isLight := b.Needs != nil
	if b.Image == "" && len(b.Manifests) == 0 && !isLight {
		r.errorf("%s has neither an image nor manifests", b.Name).fix("set its image")
	}
	validateImage(r, b.Image)
	for _, related := range b.RelatedImages {
		validateImage(r, related.Image)
	}
	for _, p := range b.Properties {
		if err := checkProperty(p, r.pkg.Name); err != nil {
			r.errorf("%s: %v", b.Name, err).fix("correct the property, or delete it")
		}
	}
}

func validateRelease(r report, b *Bundle) {
	_, err := semver.Parse("0.0.0-" + b.Release)
	want := fmt.Sprintf("%s-v%s-%s", r.pkg.Name, b.Version, b.Release)
	switch {
	case err != nil || len(b.Release) > maxReleaseLength:
		r.errorf("%s: %q is not a valid release", b.Name, b.Release).
			fix("use at most %d letters, digits, hyphens and dots", maxReleaseLength)
	case len(b.Version.Build) > 0:
		r.errorf("%s has both a release and build metadata", b.Name).fix("keep only one of them")
	case b.Name != want:
		r.errorf("%s has a release, which fixes its name", b.Name).fix("name it %s", want)
	}
}

func validateImage(r report, image string) {
	if err := checkImage(image); err != nil {
		r.errorf("%s: %q is not an image reference: %v", r.bundle, image, err).fix("write it as host/repository:tag")
	}
}

// checkImage accepts an empty reference, which means that there is no image.
func checkImage(image string) error {
	if image == "" {
		return nil
	}
	_, err := reference.ParseNormalizedNamed(image)
	return err
}

func checkProperty(p Property, packageName string) error {
	var err error
	switch p.Type {
	case "":
		return fmt.Errorf("the property with the value %s has no type", p.Value)
	case TypePackage:
		// If it cannot be read, VersionOf has said so.
		var value PackageVersion
		if json.Unmarshal(p.Value, &value) == nil && value.PackageName != packageName {
			return fmt.Errorf("its %s property names %q in place of %q", p.Type, value.PackageName, packageName)
		}
	case TypeGVK:
		err = json.Unmarshal(p.Value, &GVK{})
	case TypeRuntimeClass:
		// To provide one takes the same name as to require it.
		_, err = parseRequirement(p.Value, requireRuntimeClass)
	case TypeScheduler:
		_, err = parseRequirement(p.Value, requireScheduler)
	default:
		requirement, _, err := p.Requirement()
		if err != nil {
			return err
		}
		return checkRules(requirement)
	}
	if err != nil {
		return fmt.Errorf("unreadable %s: %w", p.Type, err)
	}
	return nil
}

// checkRules fails if any CEL rule within a requirement does not compile.
func checkRules(r Requirement) error {
	if r.CEL != "" {
		if _, err := celrule.Compile(r.CEL); err != nil {
			return fmt.Errorf("unreadable %s: %w", TypeConstraint, err)
		}
	}
	for _, part := range slices.Concat(r.All, r.Any, r.Not) {
		if err := checkRules(part); err != nil {
			return err
		}
	}
	return nil
}

// alsoAt is empty for what was made in code, and so has no place.
func alsoAt(other Position) string {
	if other.File == "" {
		return ""
	}
	return ", also at " + other.String()
}
