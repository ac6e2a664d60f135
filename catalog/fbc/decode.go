package fbc

import (
	"fmt"
	"slices"
	"strconv"

	json "github.com/go-json-experiment/json"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// parts is what one file holds, before it is joined with the other files'.
type parts struct {
	name string
	// stray marks a file that is no part of a catalog.
	stray bool
	// needsRewrite marks a catalog file that opm would refuse or misread.
	needsRewrite bool

	packages     []*catalog.Package
	channels     []ownedChannel
	bundles      []*catalog.Bundle
	deprecations []placedDeprecation
	blobs        []catalog.Blob
	findings     catalog.Findings
}

type ownedChannel struct {
	pkg string
	*catalog.Channel
}

type placedDeprecation struct {
	pkg string
	at  catalog.Position
	deprecation
}

// hasPackageContent reports whether the file holds any document other than an olm.package.
func (p *parts) hasPackageContent() bool {
	return len(p.channels)+len(p.bundles)+len(p.deprecations)+len(p.blobs) > 0
}

func (p *parts) addWarning(at catalog.Position, fault, fix string) {
	p.findings = append(p.findings, catalog.Finding{
		Severity: catalog.Warning,
		Position: at,
		Fault:    fault,
		Fix:      fix,
	})
}

func (p *parts) addError(at catalog.Position, fault, fix string) {
	p.addPackageError(at, "", fault, fix)
}

func (p *parts) addPackageError(at catalog.Position, pkg, fault, fix string) {
	p.findings = append(p.findings, catalog.Finding{
		Severity: catalog.Error,
		Position: at,
		Package:  pkg,
		Fault:    fault,
		Fix:      fix,
	})
}

func (p *parts) read(d *yamldoc.Document) {
	schema := d.Text("schema")
	if !d.IsObject() && d.Text("0", "schema") != "" {
		const fix = "write one after the other with no brackets or commas, as jq '.[]' does"
		p.addError(d.Start, "the documents are in a list, and a catalog is a stream of them", fix)
		return
	}
	switch schema {
	case "":
		const fix = "add one, such as olm.bundle, or list the file in .indexignore"
		p.addError(d.Start, "the document has no schema", fix)
	case schemaPackage:
		p.readPackage(d)
	case schemaChannel:
		p.readChannel(d)
	case schemaBundle:
		p.readBundle(d)
	case schemaDeprecations:
		p.readDeprecations(d)
	default:
		p.readBlob(d, schema)
	}
}

func (p *parts) readBlob(d *yamldoc.Document, schema string) {
	known := []string{schemaPackage, schemaChannel, schemaBundle, schemaDeprecations}
	if near, ok := spelling.Nearest(schema, known); ok {
		fault := fmt.Sprintf("keeping %q as a custom schema", schema)
		p.addWarning(d.Position("schema"), fault, "did you mean "+near+"?")
	}
	for _, key := range []string{"schema", "package", "name"} {
		if value := d.At(key); value != nil && value.JSON[0] != '"' && string(value.JSON) != "null" {
			p.addError(d.Position(key), fmt.Sprintf("the %s is read as %s, and opm takes only text", key, value.JSON),
				"put it in quotes")
			return
		}
	}
	p.findings = append(p.findings, d.ShortenedNumbers()...)
	data, ok := p.canonical(d.JSON, d)
	if !ok {
		return
	}
	p.blobs = append(p.blobs, catalog.Blob{
		Schema:  schema,
		Package: d.Text("package"),
		Name:    d.Text("name"),
		JSON:    data,
		Origin:  d.Start,
	})
}

// decode reads a document of a known schema, and reports whether it could.
func decode[T any](p *parts, d *yamldoc.Document) (T, bool) {
	value, repaired, findings := yamldoc.Decode[T](d, catalog.Warning)
	if len(repaired) != len(d.JSON) {
		p.needsRewrite = true
	}
	p.findings = append(p.findings, findings...)
	if d.HasShortenedNumbers() {
		p.findings = append(p.findings, d.At("properties").ShortenedNumbers()...)
	}
	return value, findings.Count(catalog.Error) == 0
}

// canonical returns a value as the model keeps it. path is where in the document to report a fault.
func (p *parts) canonical(value []byte, d *yamldoc.Document, path ...string) ([]byte, bool) {
	if len(value) == 0 {
		value = []byte("null")
	}
	canonical, err := catalog.CanonicalJSON(value)
	if err != nil {
		p.addError(d.Position(path...), err.Error(), "give each key once")
		return nil, false
	}
	// The copy drops spare capacity, which a long-lived catalog would keep.
	return slices.Clone(canonical), true
}

func (p *parts) properties(list []property, d *yamldoc.Document) []catalog.Property {
	var properties []catalog.Property
	for i, property := range list {
		if value, ok := p.canonical(property.Value, d, "properties", strconv.Itoa(i)); ok {
			properties = append(properties, catalog.Property{Type: property.Type, Value: value})
		}
	}
	return properties
}

func (p *parts) readPackage(d *yamldoc.Document) {
	document, ok := decode[packageDocument](p, d)
	if !ok {
		return
	}
	pkg := &catalog.Package{
		Name:           document.Name,
		DefaultChannel: document.DefaultChannel,
		Description:    document.Description,
		Icon:           (*catalog.Icon)(document.Icon),
		Properties:     p.properties(document.Properties, d),
		Origin:         d.Start,
	}
	p.packages = append(p.packages, pkg)
}

func (p *parts) readChannel(d *yamldoc.Document) {
	document, ok := decode[channelDocument](p, d)
	if !ok {
		return
	}
	channel := &catalog.Channel{
		Name:       document.Name,
		Properties: p.properties(document.Properties, d),
		Origin:     d.Start,
	}
	// The document's own items know their lines.
	for _, item := range d.At("entries").Members() {
		if len(channel.Entries) == len(document.Entries) {
			break
		}
		e := document.Entries[len(channel.Entries)]
		channel.Entries = append(channel.Entries, catalog.Entry{
			Name:      e.Name,
			Replaces:  e.Replaces,
			Skips:     e.Skips,
			SkipRange: e.SkipRange,
			Origin:    item.Start,
		})
	}
	p.channels = append(p.channels, ownedChannel{document.Package, channel})
}

// readBundle keeps a bundle only if it has no error, and names it in each of its findings.
func (p *parts) readBundle(d *yamldoc.Document) {
	earlier := len(p.findings)
	b := p.decodeBundle(d)

	findings := p.findings[earlier:]
	for i := range findings {
		findings[i].Package = d.Text("package")
		findings[i].Bundle = d.Text("name")
	}
	if findings.Count(catalog.Error) == 0 {
		p.bundles = append(p.bundles, b)
	}
}

func (p *parts) decodeBundle(d *yamldoc.Document) *catalog.Bundle {
	document, ok := decode[bundleDocument](p, d)
	if !ok {
		return nil
	}
	b := &catalog.Bundle{
		Name:    document.Name,
		Package: document.Package,
		Image:   document.Image,
		Origin:  d.Start,
	}
	for _, image := range document.RelatedImages {
		b.RelatedImages = append(b.RelatedImages, catalog.RelatedImage(image))
	}
	for i, property := range document.Properties {
		p.addBundleProperty(b, property, d, "properties", strconv.Itoa(i))
	}
	// Validation reports an unreadable version.
	b.Version, b.Release, _ = catalog.VersionOf(b.Properties)
	return b
}

// addBundleProperty puts a property where the model keeps it: in the manifests, metadata or properties.
func (p *parts) addBundleProperty(b *catalog.Bundle, property property, d *yamldoc.Document, path ...string) {
	if property.Type == catalog.TypeBundleObject {
		manifests, err := readObject(property)
		if err != nil {
			const fix = "its data must be a Kubernetes object, in base64"
			p.addError(d.Position(path...), "unreadable olm.bundle.object: "+err.Error(), fix)
			return
		}
		b.Manifests = append(b.Manifests, manifests...)
		return
	}

	value, ok := p.canonical(property.Value, d, path...)
	if !ok {
		return
	}
	if property.Type != catalog.TypeCSVMetadata {
		b.Properties = append(b.Properties, catalog.Property{Type: property.Type, Value: value})
		return
	}

	isMapping := value[0] == '{'
	if b.Metadata != nil || !isMapping {
		const fault = "a bundle can have one olm.csv.metadata, whose value is a mapping"
		p.addError(d.Position(path...), fault, "merge them, or delete this one")
		return
	}
	b.Metadata = value
}

// readObject reads an olm.bundle.object, whose data is one JSON object or else YAML documents.
func readObject(p property) ([]catalog.Manifest, error) {
	var object bundleObject
	if err := json.Unmarshal(p.Value, &object); err != nil {
		return nil, err
	}
	if manifest, err := catalog.NewManifest(object.Data); err == nil {
		return []catalog.Manifest{manifest}, nil
	}

	documents, err := yamldoc.Parse("data", object.Data)
	if err != nil || len(documents) == 0 {
		return nil, fmt.Errorf("it is neither JSON nor YAML: %.40q", object.Data)
	}
	var manifests []catalog.Manifest
	for _, d := range documents {
		manifest, err := catalog.NewManifest(d.JSON)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}

func (p *parts) readDeprecations(d *yamldoc.Document) {
	document, ok := decode[deprecationsDocument](p, d)
	if !ok {
		return
	}
	for i, entry := range document.Entries {
		p.deprecations = append(p.deprecations, placedDeprecation{
			pkg:         document.Package,
			at:          d.Position("entries", strconv.Itoa(i)),
			deprecation: entry,
		})
	}
}
