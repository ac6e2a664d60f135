// Package csvcheck finds what stock OLM, its validators or the API server would refuse in a
// ClusterServiceVersion, and the keys that they would drop. A build takes no time for that.
package csvcheck

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// A problem is at a path such as "spec.installModes[0].type".
type problem struct{ path, fault, fix string }

type problems []problem

func (p *problems) add(path, fault, fix string) { *p = append(*p, problem{path, fault, fix}) }

// Check returns warnings about the ClusterServiceVersions of those bundles that have their manifests.
func Check(ctx context.Context, bundles []*catalog.Bundle) (catalog.Findings, error) {
	bundlesIn := map[string]int{}
	for _, b := range bundles {
		bundlesIn[b.Origin.File]++
	}
	findings, err := parallel.Map(ctx, bundles, func(b *catalog.Bundle) (catalog.Findings, error) {
		// A file with several bundles is a catalog's, and is not worth reading again for each.
		return check(b, bundlesIn[b.Origin.File] == 1)
	})
	return slices.Concat(findings...), err
}

func check(b *catalog.Bundle, hasOwnFile bool) (catalog.Findings, error) {
	manifest, ok := b.CSV()
	if !ok {
		return nil, nil
	}
	data, err := manifest.JSON()
	if err != nil {
		return nil, err
	}

	found := checkSchema(data)
	csv, err := bundle.DecodeCSV(b)
	if err != nil {
		found.add("", "OLM cannot read it: "+err.Error(), "correct that")
	} else {
		found = append(found, checkRules(csv)...)
	}

	source := sync.OnceValue(func() *yamldoc.Document { return findSource(b.Origin) })
	var findings catalog.Findings
	for _, p := range found {
		finding := catalog.Finding{
			Severity: catalog.Warning,
			Position: b.Origin,
			Package:  b.Package,
			Bundle:   b.Name,
			Fault:    strings.TrimSpace(p.path + " " + p.fault),
			Fix:      p.fix,
		}
		if hasOwnFile && source() != nil {
			finding.Position = source().Position(splitPath(p.path)...)
		} else {
			// In a catalog's file, the line says little.
			finding.Fault = "in " + b.Name + ", " + finding.Fault
		}
		findings = append(findings, finding)
	}
	return findings, nil
}

func splitPath(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return slices.Contains([]rune(".[]"), r) })
}

// findSource reads the file again, for its lines. It returns nil for a bundle of an image or of a catalog.
func findSource(origin catalog.Position) *yamldoc.Document {
	const largestManifest = 16 << 20
	if info, err := os.Stat(origin.File); err != nil || info.Size() > largestManifest {
		return nil
	}
	data, err := yamldoc.ReadFile(os.DirFS(filepath.Dir(origin.File)), filepath.Base(origin.File))
	if err != nil {
		return nil
	}
	documents, _ := yamldoc.Parse(origin.File, data)
	for _, d := range yamldoc.Objects(documents) {
		if d.Start == origin && d.Text("kind") == "ClusterServiceVersion" {
			return d
		}
	}
	return nil
}
