package chartbundle

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// DeclarationSuffix follows a chart's name in that of its declaration's file.
const DeclarationSuffix = ".chandler.yaml"

// A Declaration is what a catalog's maintainer says of every version of a chart, without editing it.
type Declaration struct {
	// Package is empty if the package has the chart's name.
	Package    string
	Values     json.RawMessage
	Properties []catalog.Property
	// Images are needed besides those that it runs by default.
	Images []string
}

// declarationFile is a Declaration as it is written.
type declarationFile struct {
	Package      string         `json:"package"`
	Images       []string       `json:"images"`
	Values       jsontext.Value `json:"values"`
	Dependencies jsontext.Value `json:"dependencies"`
	Properties   jsontext.Value `json:"properties"`
}

// ChartOf returns the name of the chart that a file declares something of, if it is such a file.
func ChartOf(path string) (name string, ok bool) {
	if name, ok := strings.CutSuffix(filepath.Base(path), ".chandler.yml"); ok {
		return name, true
	}
	return strings.CutSuffix(filepath.Base(path), DeclarationSuffix)
}

// ReadDeclaration reads one.
func ReadDeclaration(path string) (Declaration, catalog.Findings) {
	data, err := yamldoc.ReadFile(os.DirFS(filepath.Dir(path)), filepath.Base(path))
	if err != nil {
		return Declaration{}, yamldoc.Fault(path, err)
	}
	documents, err := yamldoc.Parse(path, data)
	if err != nil {
		return Declaration{}, yamldoc.Fault(path, err)
	}
	if len(documents) == 0 {
		empty := catalog.Finding{Severity: catalog.Warning, Position: catalog.Position{File: path}}
		empty.Fault = "the file is empty"
		empty.Fix = "restore its content, or delete it"
		return Declaration{}, catalog.Findings{empty}
	}

	d := documents[0]
	file, _, findings := yamldoc.Decode[declarationFile](d, catalog.Error)
	fail := func(at catalog.Position, fault string) {
		findings = append(findings, catalog.Finding{Severity: catalog.Error, Position: at, Fault: fault})
	}
	if len(documents) > 1 {
		fail(documents[1].Start, "the file has to be one document")
	}
	declaration := Declaration{Package: file.Package, Images: file.Images}
	if len(file.Values) > 0 {
		declaration.Values, err = chart.MergeValues(json.RawMessage(file.Values))
		if err != nil {
			fail(d.Position("values"), err.Error())
		}
	}
	properties, faults := bundle.DeclaredProperties(d)
	declaration.Properties = properties
	return declaration, append(findings, faults...)
}
