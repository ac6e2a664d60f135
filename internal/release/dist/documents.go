package main

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	cyclonedx "github.com/CycloneDX/cyclonedx-go"
)

// notices returns the licence texts of all components. One that several share is given once.
func (r release) notices() []byte {
	var text bytes.Buffer
	fmt.Fprintf(&text, "Chandler %s contains the following works. stdlib is Go's own runtime and library.\n", r.version)

	firstGivenFor := map[string]string{}
	for _, c := range r.components {
		fmt.Fprintf(&text, "\n%s\n%s %s\n", strings.Repeat("=", 80), c.name, c.version)
		for _, n := range c.notices {
			fmt.Fprintf(&text, "\n--- %s\n\n", n.title)
			content := strings.Trim(n.text, "\r\n")
			if first, given := firstGivenFor[content]; given {
				fmt.Fprintf(&text, "The same text as %s, above.\n", first)
				continue
			}
			firstGivenFor[content] = n.title + " of " + c.name
			fmt.Fprintln(&text, content)
		}
	}
	return text.Bytes()
}

// sbom returns the bill of materials in CycloneDX. It has no serial number, which would be random.
func (r release) sbom(programSum string) ([]byte, error) {
	var components []cyclonedx.Component
	var references []string
	for _, c := range r.components {
		listed := cyclonedx.Component{
			BOMRef:     c.purl,
			Type:       cyclonedx.ComponentTypeLibrary,
			Name:       c.name,
			Version:    c.version,
			PackageURL: c.purl,
		}
		if c.licence != "" {
			listed.Licenses = &cyclonedx.Licenses{{Expression: c.licence}}
		}
		components = append(components, listed)
		references = append(references, c.purl)
	}

	purl := "pkg:golang/github.com/chandler-dev/chandler@" + r.version + "?goarch=" + r.arch + "&goos=linux"
	bom := cyclonedx.NewBOM()
	bom.Metadata = &cyclonedx.Metadata{
		Timestamp: r.time.Format(time.RFC3339),
		Component: &cyclonedx.Component{
			BOMRef:     purl,
			Type:       cyclonedx.ComponentTypeApplication,
			Name:       programName,
			Version:    r.version,
			PackageURL: purl,
			Hashes:     &[]cyclonedx.Hash{{Algorithm: cyclonedx.HashAlgoSHA256, Value: programSum}},
		},
	}
	bom.Components = &components
	bom.Dependencies = &[]cyclonedx.Dependency{{Ref: purl, Dependencies: &references}}

	var text bytes.Buffer
	encoder := cyclonedx.NewBOMEncoder(&text, cyclonedx.BOMFileFormatJSON).SetPretty(true).SetEscapeHTML(false)
	// More tools read this version than the latest.
	err := encoder.EncodeVersion(bom, cyclonedx.SpecVersion1_6)
	return text.Bytes(), err
}
