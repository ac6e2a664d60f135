package template_test

import (
	"fmt"
	"testing"

	"github.com/blang/semver/v4"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/template"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// Any template expands without a panic, to something whose usable part is valid.
func FuzzExpand(f *testing.F) {
	f.Add(`{schema: olm.semver, generateMajorChannels: true,
  stable: {bundles: [{image: a}, {image: b}]}, fast: {bundles: [{image: c}]}}`)
	f.Add(`{schema: olm.template.basic, entries: [
  {schema: olm.package, name: widget, defaultChannel: stable},
  {schema: olm.channel, package: widget, name: stable, entries: [{name: widget.v1.0.0}]},
  {schema: olm.bundle, image: a}]}`)
	f.Add(`{schema: olm.template.substitutes, substitutions: [{name: a, base: widget.v1.0.0}], entries: [
  {schema: olm.package, name: widget, defaultChannel: stable},
  {schema: olm.channel, package: widget, name: stable, entries: [{name: widget.v1.0.0}]},
  {schema: olm.bundle, package: widget, name: widget.v1.0.0, image: b,
   properties: [{type: olm.package, value: {packageName: widget, version: 1.0.0}}]}]}`)

	f.Fuzz(func(t *testing.T, text string) {
		documents, err := yamldoc.Parse("template", []byte(text))
		if err != nil || len(documents) == 0 || !template.Is(documents[0]) {
			return
		}
		read := template.Template{Document: documents[0]}
		bundles := template.Bundles{}
		for i, reference := range read.References() {
			bundles[reference.Name] = widget(i)
		}

		expanded, _ := read.Expand(t.Context(), bundles)
		repaired, _ := expanded.Repair()
		usable, _ := repaired.Salvage()
		if err := usable.Validate().Err(); err != nil {
			t.Fatal(err)
		}
	})
}

func widget(minor int) template.Bundle {
	version := catalog.PackageVersion{PackageName: "widget", Version: fmt.Sprintf("1.%d.0", minor)}
	b := &catalog.Bundle{
		Package:    "widget",
		Name:       "widget.v" + version.Version,
		Image:      "registry.example/widget:" + version.Version,
		Version:    semver.MustParse(version.Version),
		Properties: []catalog.Property{catalog.NewProperty(catalog.TypePackage, version)},
	}
	return template.Bundle{Bundle: &bundle.Bundle{Inline: b}, Stored: b}
}
