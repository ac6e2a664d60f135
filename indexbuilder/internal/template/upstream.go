package template

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"
	upstream "github.com/operator-framework/operator-registry/alpha/template"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/must"
)

// expandUpstream has opm's own code work out the channels.
func (t Template) expandUpstream(ctx context.Context, bundles Bundles) (*catalog.Catalog, catalog.Findings) {
	expanded, err := t.render(ctx, bundles)
	if err != nil {
		return catalog.New(nil), t.explain(err)
	}

	// Lines of the expansion would mean nothing to its author, so it is read as one line.
	oneLine := bytes.ReplaceAll(expanded, []byte("\n"), nil)
	c, findings := fbc.Parse(t.Start.File, oneLine)
	putBundlesIn(c, bundles)
	return c, append(findings, t.ShortenedNumbers()...)
}

// semverFields is the shape that opm takes. It keeps its own type private.
type semverFields struct {
	Schema                       string     `json:"schema"`
	GenerateMajorChannels        bool       `json:"generateMajorChannels"`
	GenerateMinorChannels        bool       `json:"generateMinorChannels"`
	DefaultChannelTypePreference string     `json:"defaultChannelTypePreference"`
	Candidate                    tierFields `json:"candidate"`
	Fast                         tierFields `json:"fast"`
	Stable                       tierFields `json:"stable"`
}

type tierFields struct {
	Bundles []struct {
		Image string `json:"image"`
	} `json:"bundles"`
}

// explain finds the line of a fault where it can, since opm's error has none.
func (t Template) explain(err error) catalog.Findings {
	if t.IsSemver() {
		_, _, findings := yamldoc.Decode[semverFields](t.Document, catalog.Error)
		// opm takes a key in any case, and its own examples have capitals.
		findings = slices.DeleteFunc(findings, func(f catalog.Finding) bool {
			key := strings.TrimPrefix(f.Fault, "unknown key ")
			return strings.EqualFold(f.Fix, "did you mean "+key+"?")
		})
		if findings.Err() != nil {
			return findings
		}
	}
	return catalog.Findings{errorAt(t.Start, "the template cannot be expanded: "+err.Error(), "")}
}

func (t Template) render(ctx context.Context, bundles Bundles) ([]byte, error) {
	renderBundle := func(_ context.Context, reference string) (*declcfg.DeclarativeConfig, error) {
		b, ok := bundles[reference]
		if !ok {
			return nil, fmt.Errorf("%q is no usable bundle", reference)
		}
		return &declcfg.DeclarativeConfig{Bundles: []declcfg.Bundle{standInFor(b.Stored)}}, nil
	}
	expander, content, err := upstream.NewRegistry().CreateTemplateBySchema(bytes.NewReader(t.JSON), renderBundle)
	if err != nil {
		return nil, err
	}
	config, err := expander.Render(ctx, content)
	if err != nil {
		return nil, err
	}

	var expanded bytes.Buffer
	if err := declcfg.WriteJSON(*config, &expanded); err != nil {
		return nil, err
	}
	return expanded.Bytes(), nil
}

// standInFor returns all that a graph needs of a bundle. The real one may have megabytes, and no image.
func standInFor(b *catalog.Bundle) declcfg.Bundle {
	version := catalog.PackageVersion{PackageName: b.Package, Version: b.Version.String(), Release: b.Release}
	value := catalog.NewProperty(catalog.TypePackage, version).Value
	return declcfg.Bundle{
		Schema:     schemaBundle,
		Name:       b.Name,
		Package:    b.Package,
		Image:      standInImage(b),
		Properties: []property.Property{{Type: catalog.TypePackage, Value: value}},
	}
}

func standIn(b *catalog.Bundle) []byte { return must.Get(json.Marshal(standInFor(b))) }

func standInImage(b *catalog.Bundle) string {
	return fmt.Sprintf("stand-in:%x", sha256.Sum256([]byte(b.Digest())))
}

// putBundlesIn replaces each stand-in.
func putBundlesIn(c *catalog.Catalog, bundles Bundles) {
	byStandIn := map[string]*catalog.Bundle{}
	for _, b := range bundles {
		byStandIn[standInImage(b.Stored)] = b.Stored
	}
	for _, p := range c.Packages {
		for i, b := range p.Bundles {
			if stored, ok := byStandIn[b.Image]; ok {
				whole := *stored
				whole.Deprecation = b.Deprecation
				p.Bundles[i] = &whole
			}
		}
	}
}
