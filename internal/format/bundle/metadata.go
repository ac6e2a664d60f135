package bundle

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// The annotations of a bundle, which are also the labels of its image.
const (
	AnnotationPrefix           = "operators.operatorframework.io.bundle."
	AnnotationPackage          = AnnotationPrefix + "package.v1"
	AnnotationChannels         = AnnotationPrefix + "channels.v1"
	AnnotationDefaultChannel   = AnnotationPrefix + "channel.default.v1"
	AnnotationSchedulerImage   = "chandler.dev/scheduler-image"
	AnnotationSchedulerPlugins = "chandler.dev/scheduler-plugins"
)

// LayoutAnnotations returns those that are the same for every bundle.
func LayoutAnnotations() map[string]string {
	return map[string]string{
		AnnotationPrefix + "mediatype.v1": "registry+v1",
		AnnotationPrefix + "manifests.v1": "manifests/",
		AnnotationPrefix + "metadata.v1":  "metadata/",
	}
}

var iconTypes = map[string]string{"icon.svg": "image/svg+xml", "icon.png": "image/png", "icon.jpg": "image/jpeg"}

// A typedValue is a property or a dependency, as it is written.
type typedValue struct {
	Type  string         `json:"type"`
	Value jsontext.Value `json:"value"`
}

// readMetadata recognises the files by their keys and not their names, as opm does.
func (b *builder) readMetadata() {
	b.eachFile("metadata", b.readMetadataFile)

	if b.bundle.Inline.Package == "" && !b.hasErrors() {
		b.add(catalog.Error, b.at("metadata/annotations.yaml"), "the bundle does not name its package",
			"add the annotation "+AnnotationPackage)
	}
}

func (b *builder) readMetadataFile(name string, data []byte) {
	if mediaType, ok := iconTypes[path.Base(name)]; ok {
		b.bundle.Icon = &catalog.Icon{Data: slices.Clone(data), MediaType: mediaType}
		return
	}

	documents, err := yamldoc.Parse(b.at(name).File, data)
	if err != nil {
		// Other files, such as a README, need not be YAML.
		if filetree.IsDataFile(name) {
			b.addFault(name, err)
		}
		return
	}
	if len(data) == 0 && filetree.IsDataFile(name) {
		b.add(catalog.Warning, b.at(name), "the file is empty", "restore its content, or delete it")
	}

	for _, d := range documents {
		for key, value := range d.Members() {
			b.readMetadataKey(strings.ToLower(key), value)
		}
	}
}

func (b *builder) readMetadataKey(key string, value *yamldoc.Document) {
	// Only the first annotations that name a package count.
	annotated := b.bundle.Inline.Package != ""
	switch {
	case key == "annotations" && !annotated:
		b.readAnnotations(value)
	case key == "dependencies":
		b.readList(value, b.readDependency)
	case key == "properties":
		b.readList(value, b.readProperty)
	default:
		if nearest, ok := spelling.Nearest(key, []string{"annotations", "dependencies", "properties"}); ok {
			fix := fmt.Sprintf("did you mean %q?", nearest)
			b.add(catalog.Warning, value.Start, fmt.Sprintf("unknown key %q", key), fix)
		}
	}
}

// DeclaredProperties reads the dependencies and the properties of a document, as a bundle's metadata has them.
func DeclaredProperties(d *yamldoc.Document) ([]catalog.Property, catalog.Findings) {
	b := newBuilder(nil, "")
	for _, key := range []string{"dependencies", "properties"} {
		if list := d.At(key); list != nil {
			b.readMetadataKey(key, list)
		}
	}
	return b.bundle.Inline.Properties, b.findings
}

func (b *builder) readAnnotations(d *yamldoc.Document) {
	packageName := strings.TrimSpace(d.Text(AnnotationPackage))
	if packageName == "" {
		return
	}
	b.bundle.Inline.Package = packageName
	if !catalog.IsPackageName(packageName) {
		b.add(catalog.Error, d.Position(AnnotationPackage), fmt.Sprintf("%q is not a valid package name", packageName),
			"use at most 63 lower-case letters, digits and hyphens, with no hyphen at either end")
		b.hasBadPackageName = true
	}
	b.bundle.DefaultChannel = strings.TrimSpace(d.Text(AnnotationDefaultChannel))
	b.schedulerImage = strings.TrimSpace(d.Text(AnnotationSchedulerImage))

	b.schedulerPlugins = splitNames(d.Text(AnnotationSchedulerPlugins))

	b.bundle.Channels = splitNames(d.Text(AnnotationChannels))
	if len(b.bundle.Channels) == 0 {
		b.add(catalog.Error, d.Position(AnnotationChannels), "the bundle names no channel",
			"set the annotation "+AnnotationChannels+`, as in "stable,fast"`)
	}
}

// splitNames returns the distinct names between commas.
func splitNames(text string) []string {
	var names []string
	for name := range strings.SplitSeq(text, ",") {
		name = strings.TrimSpace(name)
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// readList calls read for each entry of a list of properties or dependencies.
func (b *builder) readList(list *yamldoc.Document, read func(propertyType string, value *yamldoc.Document)) {
	if _, ok := decodeValue[[]typedValue](b, list); !ok {
		return
	}

	for _, item := range list.Members() {
		propertyType := item.Text("type")
		value := item.At("value")
		if propertyType == "" || value == nil {
			b.add(catalog.Error, item.Start, "the entry needs a type and a value",
				"write it as {type: olm.package, value: {…}}")
			continue
		}
		read(propertyType, value)
	}
}

func decodeValue[T any](b *builder, d *yamldoc.Document) (T, bool) {
	value, _, findings := yamldoc.Decode[T](d, catalog.Warning)
	b.findings = append(b.findings, findings...)
	return value, findings.Count(catalog.Error) == 0
}

// declare adds a property, and checks it now, while its line is known.
func (b *builder) declare(p catalog.Property, at catalog.Position) {
	if _, _, err := p.Requirement(); err != nil {
		b.add(catalog.Error, at, err.Error(), "correct it, or delete it")
	}
	b.bundle.Inline.Properties = append(b.bundle.Inline.Properties, p)
}

// A packageDependency gives its range under either key.
type packageDependency struct {
	PackageName  string `json:"packageName"`
	Version      string `json:"version"`
	VersionRange string `json:"versionRange"`
}

// readDependency adds a dependency as the property that requires the same.
func (b *builder) readDependency(propertyType string, d *yamldoc.Document) {
	switch propertyType {
	case catalog.TypePackage, catalog.TypePackageRequired:
		dependency, _ := decodeValue[packageDependency](b, d)
		versions := catalog.PackageRange{
			PackageName:  dependency.PackageName,
			VersionRange: cmp.Or(dependency.Version, dependency.VersionRange),
		}
		b.declare(catalog.NewProperty(catalog.TypePackageRequired, versions), d.Start)
	case catalog.TypeGVK:
		api, _ := decodeValue[catalog.GVK](b, d)
		b.declare(catalog.NewProperty(catalog.TypeGVKRequired, api), d.Start)
	case catalog.TypeLabel, catalog.TypeRuntimeClass, catalog.TypeScheduler:
		b.readProperty(propertyType+".required", d)
	default:
		b.readProperty(propertyType, d)
	}
}

// typeMaxOpenShiftVersion has a version for its value, which authors often leave unquoted.
const typeMaxOpenShiftVersion = "olm.maxOpenShiftVersion"

// textProperty returns one whose value is only text.
func textProperty(propertyType, text string) catalog.Property {
	quoted, _ := jsontext.AppendQuote(nil, text)
	return catalog.Property{Type: propertyType, Value: quoted}
}

func (b *builder) readProperty(propertyType string, d *yamldoc.Document) {
	value, err := catalog.CanonicalJSON(d.JSON)
	if err != nil {
		b.add(catalog.Error, d.Start, err.Error(), "give each key once")
		return
	}

	switch {
	case propertyType == catalog.TypePackage:
		version, _ := decodeValue[catalog.PackageVersion](b, d)
		b.version = &version
		b.versionAt = d.Position("version")
	case propertyType == catalog.TypeGVK:
		api, _ := decodeValue[catalog.GVK](b, d)
		b.declare(catalog.NewProperty(propertyType, api), d.Start)
	case propertyType == typeMaxOpenShiftVersion && d.HasShortenedNumbers():
		version, _ := decodeValue[string](b, d)
		b.declare(textProperty(propertyType, version), d.Start)
	case propertyType == catalog.TypeCSVMetadata && d.IsObject():
		b.bundle.Inline.Metadata = value
	case propertyType == catalog.TypeCSVMetadata || propertyType == catalog.TypeBundleObject:
		b.add(catalog.Error, d.Start, "this "+propertyType+" cannot be used",
			"put objects in manifests, and give metadata as a mapping")
	default:
		b.findings = append(b.findings, d.ShortenedNumbers()...)
		b.declare(catalog.Property{Type: propertyType, Value: value}, d.Start)
	}
}

// IconFile returns the name that an icon of this type has in the metadata directory.
func IconFile(mediaType string) string {
	for name, known := range iconTypes {
		if known == mediaType {
			return name
		}
	}
	return ""
}
