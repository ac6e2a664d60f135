// Package chartbundle finds Helm charts, and makes bundles of them.
package chartbundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	helmsemver "github.com/Masterminds/semver/v3"
	"github.com/blang/semver/v4"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/chart"
)

// channel is the only one that a chart's package has.
const channel = "stable"

// A Source is one chart that is still to be read.
type Source struct {
	// Name is its path or its address.
	Name string
	Read func(context.Context) (*chart.Chart, error)
}

// A conversion is one chart on its way to a bundle.
type conversion struct {
	*chart.Chart
	bundle   *catalog.Bundle
	images   []string
	findings catalog.Findings
}

func (c *conversion) add(severity catalog.Severity, fault, fix string) {
	c.findings = append(c.findings, catalog.Finding{
		Severity: severity,
		Position: c.bundle.Origin,
		Package:  c.bundle.Package,
		Bundle:   cmp.Or(c.bundle.Name, c.bundle.Origin.File),
		Fault:    fault,
		Fix:      fix,
	})
}

// Convert returns no bundle if the findings leave nothing usable. It also returns the chart's name, which
// is how declared is indexed.
func Convert(
	ctx context.Context, source Source, declared map[string]Declaration,
) (*bundle.Bundle, string, catalog.Findings) {
	c := &conversion{bundle: &catalog.Bundle{Origin: catalog.Position{File: source.Name}}}
	var err error
	c.Chart, err = source.Read(ctx)
	if err != nil {
		severity := catalog.Error
		if errors.Is(err, chart.ErrLibrary) {
			severity = catalog.Warning
		}
		c.add(severity, strings.TrimPrefix(err.Error(), source.Name+": "), "")
		return nil, "", c.findings
	}

	declaration := declared[c.Name]
	c.Values = declaration.Values
	c.identify(cmp.Or(declaration.Package, c.Name))
	if c.findings.Err() != nil {
		return nil, c.Name, c.findings
	}
	c.bundle.Properties = append(c.bundle.Properties, declaration.Properties...)
	c.images = slices.Concat(declaration.Images, c.annotatedImages())
	c.describe()
	if err := c.fill(ctx); err != nil {
		c.add(catalog.Error, err.Error(), "")
		return nil, c.Name, c.findings
	}
	c.bundle.Properties = bundle.SortedAndDistinct(c.bundle.Properties)
	slices.Sort(c.images)
	for _, image := range slices.Compact(c.images) {
		c.bundle.RelatedImages = append(c.bundle.RelatedImages, catalog.RelatedImage{Image: image})
	}

	b := c.bundle
	entry := catalog.Entry{Name: b.Name, SkipRange: "<" + b.Version.String(), Origin: b.Origin}
	return &bundle.Bundle{Inline: b, Entry: entry, Channels: []string{channel}}, c.Name, c.findings
}

// identify gives the bundle its names, and the properties that every chart has.
func (c *conversion) identify(packageName string) {
	if !catalog.IsPackageName(packageName) {
		c.add(catalog.Error, fmt.Sprintf("%q is not a valid package name", packageName),
			"give it another with package: in "+c.Name+DeclarationSuffix)
	}
	version, err := semver.ParseTolerant(c.Version)
	if err != nil {
		c.add(catalog.Error, fmt.Sprintf("its version %q is not a semantic version", c.Version), "write it as 1.2.3")
	}
	kubeVersion := c.Metadata.KubeVersion
	if _, err := helmsemver.NewConstraint(kubeVersion); kubeVersion != "" && err != nil {
		c.add(catalog.Error, fmt.Sprintf("its kubeVersion %q is no range", kubeVersion), `write it as ">=1.30.0-0"`)
	}

	b := c.bundle
	b.Package = packageName
	b.Version = version
	b.Name = packageName + ".v" + version.String()
	identity := catalog.PackageVersion{PackageName: packageName, Version: version.String()}
	b.Properties = []catalog.Property{
		catalog.NewProperty(catalog.TypePackage, identity),
		catalog.Chart{AppVersion: c.Metadata.AppVersion, KubeVersion: kubeVersion}.Property(),
		{Type: catalog.TypeDeprecated, Value: []byte("{}")},
	}
}

// fill adds the chart itself, and what it gives with its default values.
func (c *conversion) fill(ctx context.Context) error {
	manifest, err := c.Manifest()
	if err != nil {
		return err
	}
	c.bundle.Manifests = []catalog.Manifest{manifest}

	output, err := RenderDefaults(ctx, c.Chart)
	if fault, ok := errors.AsType[*chart.RenderError](err); ok && !fault.IsPastLimit {
		// Some charts insist on a value, and are worth having all the same.
		const unknown = "its APIs, permissions and images are unknown, since its default values give: "
		c.add(catalog.Warning, unknown+fault.Fault, "give it values in "+c.Name+DeclarationSuffix)
		return nil
	}
	if err != nil {
		return err
	}
	for _, warning := range output.Warnings {
		c.add(catalog.Warning, warning, "copy that into the schema")
	}
	return c.derive(output)
}

// RenderDefaults renders a chart with no user's values, and with no cluster.
func RenderDefaults(ctx context.Context, c *chart.Chart) (*chart.Output, error) {
	// This is fixed, so that a catalog's content does not follow the version of Helm's libraries.
	const kubeVersion = "1.34.0"
	return c.Render(ctx, chart.Release{Name: c.Name, Namespace: "default", KubeVersion: kubeVersion})
}
