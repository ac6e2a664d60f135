package catalog

import (
	"encoding/json"
	"fmt"

	"github.com/blang/semver/v4"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/internal/must"
)

// A Property is a typed fact about a bundle, channel or package.
type Property struct {
	Type string
	// Value is JSON as [CanonicalJSON] gives it, so equal values have equal bytes.
	Value json.RawMessage
}

// The property types that Chandler interprets, each with the type of its value.
const (
	TypePackage         = "olm.package"          // [PackageVersion]
	TypePackageRequired = "olm.package.required" // [PackageRange]
	TypeGVK             = "olm.gvk"              // [GVK]
	TypeGVKRequired     = "olm.gvk.required"     // [GVK]
	TypeLabel           = "olm.label"            // [Label]
	TypeLabelRequired   = "olm.label.required"   // [Label]
	TypeConstraint      = "olm.constraint"       // see [Bundle.Requirements]
	TypeDeprecated      = "olm.deprecated"       // any; the bundle must not be installed
)

// The property types of runtime classes and schedulers, and of what needs them.
const (
	TypeRuntimeClass         = "chandler.runtimeclass"          // [RuntimeClass]
	TypeRuntimeClassRequired = "chandler.runtimeclass.required" // [RuntimeClass], without a handler
	TypeScheduler            = "chandler.scheduler"             // [Scheduler]
	TypeSchedulerRequired    = "chandler.scheduler.required"    // [Scheduler]
	TypeSchedulerImage       = "chandler.scheduler.image"       // [SchedulerImage]
)

// TypePinnedImage is on a bundle whose own image cannot be changed, and names an image that it runs by a tag.
// Its value is text of the form name:tag@digest, and Chandler's controller runs that digest.
const TypePinnedImage = "chandler.image.pinned"

// The property types that stand in a file-based catalog for fields of [Bundle].
const (
	TypeBundleObject = "olm.bundle.object"
	TypeCSVMetadata  = "olm.csv.metadata"
)

// PackageVersion says which version of which package a bundle is.
type PackageVersion struct {
	PackageName string `json:"packageName"`
	Version     string `json:"version"`
	Release     string `json:"release,omitempty"`
}

// PackageRange names some versions of a package.
type PackageRange struct {
	PackageName  string `json:"packageName"`
	VersionRange string `json:"versionRange"`
}

// A GVK names a Kubernetes API.
type GVK struct {
	Group   string `json:"group"`
	Version string `json:"version"`
	Kind    string `json:"kind"`
}

// String gives the API as in "cert-manager.io/v1 Certificate".
func (g GVK) String() string {
	if g.Group == "" {
		return g.Version + " " + g.Kind
	}
	return g.Group + "/" + g.Version + " " + g.Kind
}

// A Label is a capability that bundles provide and require by name.
type Label struct {
	Label string `json:"label"`
}

// A RuntimeClass names a way to run containers.
type RuntimeClass struct {
	Name    string `json:"name"`
	Handler string `json:"handler,omitempty"`
}

// A Scheduler names one scheduler profile, as a pod's schedulerName does.
type Scheduler struct {
	Name string `json:"name"`
}

// A SchedulerImage is the image that a bundle's scheduler runs, in place of the official one.
type SchedulerImage struct {
	Image string `json:"image"`
}

// DefaultScheduler is the scheduler that every cluster has, and no package provides.
const DefaultScheduler = "default-scheduler"

// NewProperty returns a property with one of the values that Chandler interprets.
func NewProperty[V PackageVersion | PackageRange | GVK | Label | RuntimeClass | Scheduler | SchedulerImage](
	propertyType string, value V,
) Property {
	return Property{Type: propertyType, Value: mustMarshal(value)}
}

// mustMarshal returns the canonical JSON of one of this package's own types, which always encode.
func mustMarshal[V any](value V) json.RawMessage {
	data := must.Get(json.Marshal(value))
	return must.Get(CanonicalJSON(data))
}

// CanonicalJSON returns a copy of one JSON value in the form that opm serves:
// compact, with sorted keys and no escaping for HTML. Integers keep every digit.
func CanonicalJSON(value []byte) (json.RawMessage, error) {
	canonical, err := jsontext.AppendFormat(make([]byte, 0, len(value)), value,
		jsontext.ReorderRawObjects(true),
		jsontext.CanonicalizeRawFloats(true),
		jsontext.EscapeForJS(true),
		jsontext.AllowInvalidUTF8(true),
	)
	if err != nil {
		return nil, fmt.Errorf("invalid JSON: %w", err)
	}
	return canonical, nil
}

// VersionOf reads a bundle's version and release from its one olm.package property.
func VersionOf(properties []Property) (version semver.Version, release string, err error) {
	var found []json.RawMessage
	for _, p := range properties {
		if p.Type == TypePackage {
			found = append(found, p.Value)
		}
	}
	if len(found) != 1 {
		return version, "", fmt.Errorf("it has %d %s properties, and needs exactly one", len(found), TypePackage)
	}

	var value PackageVersion
	if err := json.Unmarshal(found[0], &value); err != nil {
		return version, "", fmt.Errorf("its %s property is unreadable: %w", TypePackage, err)
	}
	version, err = semver.Parse(value.Version)
	if err != nil {
		return version, "", fmt.Errorf("its version %q is not a semantic version such as 1.2.3: %w", value.Version, err)
	}
	return version, value.Release, nil
}

// PinnedImages returns the values of the bundle's readable [TypePinnedImage] properties, in order.
func (b *Bundle) PinnedImages() []string { return values[string](b.Properties, TypePinnedImage) }

// ProvidedAPIs returns the bundle's readable olm.gvk properties, in order.
func (b *Bundle) ProvidedAPIs() []GVK { return values[GVK](b.Properties, TypeGVK) }

// ProvidedRuntimeClasses returns the bundle's readable chandler.runtimeclass properties, in order.
func (b *Bundle) ProvidedRuntimeClasses() []RuntimeClass {
	return values[RuntimeClass](b.Properties, TypeRuntimeClass)
}

// ProvidedSchedulers returns the bundle's readable chandler.scheduler properties, in order.
func (b *Bundle) ProvidedSchedulers() []Scheduler {
	return values[Scheduler](b.Properties, TypeScheduler)
}

// SchedulerImage returns the image of the bundle's scheduler, if it names one.
func (b *Bundle) SchedulerImage() string {
	images := values[SchedulerImage](b.Properties, TypeSchedulerImage)
	if len(images) == 0 {
		return ""
	}
	return images[0].Image
}

// values decodes the properties of one type, and leaves out those that cannot be read.
func values[V GVK | RuntimeClass | Scheduler | SchedulerImage | Chart | string](
	properties []Property, propertyType string,
) []V {
	var found []V
	for _, p := range properties {
		if p.Type != propertyType {
			continue
		}
		var value V
		if err := json.Unmarshal(p.Value, &value); err == nil {
			found = append(found, value)
		}
	}
	return found
}
