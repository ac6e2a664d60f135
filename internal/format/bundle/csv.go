package bundle

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	json "github.com/go-json-experiment/json"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// propertiesAnnotation holds further properties of the bundle, as a JSON list.
const propertiesAnnotation = "olm.properties"

// csvFacts is what a ClusterServiceVersion says of its bundle. Its lines are within the file.
type csvFacts struct {
	version     catalog.PackageVersion
	versionLine int
	entry       catalog.Entry
	edgeLine    int
	owned       []catalog.GVK
	ownedLine   int
	images      []catalog.RelatedImage
	// declared holds the properties of propertiesAnnotation.
	declared []catalog.Property
}

func (f *parsedFile) readCSV(d *yamldoc.Document, o *object) []byte {
	csv, data, findings := yamldoc.Decode[olm.ClusterServiceVersion](d, yamldoc.IgnoreUnknown)
	f.findings = append(f.findings, findings...)

	// Even a broken bundle needs these, for its place in the graph.
	spec := d.At("spec").Indexed()
	if spec == nil {
		spec = &yamldoc.Document{Start: d.Start}
	}
	o.csv = &csvFacts{
		version:     catalog.PackageVersion{Version: spec.Text("version"), Release: spec.Text("release")},
		versionLine: spec.Position("version").Line,
		entry: catalog.Entry{
			Replaces:  csv.Spec.Replaces,
			Skips:     csv.Spec.Skips,
			SkipRange: csv.Annotations[olm.SkipRangeAnnotationKey],
		},
		edgeLine: spec.Position("replaces").Line,
	}
	if findings.Count(catalog.Error) > 0 {
		return data
	}

	if csv.Name == "" {
		f.add(catalog.Error, d.Position("metadata"), "the ClusterServiceVersion has no name",
			"set metadata.name, as in widget.v1.2.3")
	}
	f.readAPIs(spec, &csv, o)
	readDeployments(&csv, o)

	if text, ok := csv.Annotations[propertiesAnnotation]; ok {
		declared, err := parseProperties(text)
		if err != nil {
			f.add(catalog.Warning, d.Position("metadata", "annotations", propertiesAnnotation),
				"ignoring the annotation olm.properties, as opm does, because it is not a JSON list of properties",
				`write it as '[{"type": "…", "value": …}]'`)
		}
		o.csv.declared = declared
	}
	return data
}

// readAPIs records the APIs that the operator owns and requires.
func (f *parsedFile) readAPIs(spec *yamldoc.Document, csv *olm.ClusterServiceVersion, o *object) {
	// An owned CRD gets its property from its own manifest.
	for _, crd := range csv.Spec.CustomResourceDefinitions.Owned {
		o.csv.owned = append(o.csv.owned, crdAPI(crd))
	}
	o.csv.ownedLine = spec.Position("customresourcedefinitions", "owned").Line

	for i, crd := range csv.Spec.CustomResourceDefinitions.Required {
		api := crdAPI(crd)
		o.addProperty(catalog.NewProperty(catalog.TypeGVKRequired, api))
		if api.Group == "" {
			at := spec.Position("customresourcedefinitions", "required", strconv.Itoa(i))
			f.add(catalog.Error, at, fmt.Sprintf("%q is not the name of a CRD", crd.Name), "write it as plural.group")
		}
	}

	for _, service := range csv.Spec.APIServiceDefinitions.Owned {
		o.addProperty(catalog.NewProperty(catalog.TypeGVK, serviceAPI(service)))
	}
	for _, service := range csv.Spec.APIServiceDefinitions.Required {
		o.addProperty(catalog.NewProperty(catalog.TypeGVKRequired, serviceAPI(service)))
	}
}

func crdAPI(crd olm.CRDDescription) catalog.GVK {
	_, group, _ := strings.Cut(crd.Name, ".")
	return catalog.GVK{Group: group, Version: crd.Version, Kind: crd.Kind}
}

func serviceAPI(service olm.APIServiceDescription) catalog.GVK {
	return catalog.GVK{Group: service.Group, Version: service.Version, Kind: service.Kind}
}

// readDeployments records the operator's images, and the runtime classes and schedulers that its pods need.
func readDeployments(csv *olm.ClusterServiceVersion, o *object) {
	for _, image := range csv.Spec.RelatedImages {
		o.csv.images = append(o.csv.images, catalog.RelatedImage(image))
	}

	for _, deployment := range csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		pod := deployment.Spec.Template.Spec
		for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
			o.csv.images = withImage(o.csv.images, container.Image)
		}

		if pod.RuntimeClassName != nil && *pod.RuntimeClassName != "" {
			class := catalog.RuntimeClass{Name: *pod.RuntimeClassName}
			o.addProperty(catalog.NewProperty(catalog.TypeRuntimeClassRequired, class))
		}
		if pod.SchedulerName != "" && pod.SchedulerName != catalog.DefaultScheduler {
			scheduler := catalog.Scheduler{Name: pod.SchedulerName}
			o.addProperty(catalog.NewProperty(catalog.TypeSchedulerRequired, scheduler))
		}
	}
}

// withImage returns a copy of the list that has the image, sorted as opm sorts it.
func withImage(images []catalog.RelatedImage, image string) []catalog.RelatedImage {
	images = slices.Clone(images)
	listed := slices.ContainsFunc(images, func(other catalog.RelatedImage) bool { return other.Image == image })
	if !listed {
		images = append(images, catalog.RelatedImage{Image: image})
	}

	slices.SortStableFunc(images, func(a, b catalog.RelatedImage) int { return cmp.Compare(a.Image, b.Image) })
	return images
}

func parseProperties(text string) ([]catalog.Property, error) {
	var list []typedValue
	if err := json.Unmarshal([]byte(text), &list); err != nil {
		return nil, err
	}

	var properties []catalog.Property
	for _, item := range list {
		// Canonical JSON would make 4.1 of 4.10.
		isShortened := item.Value.Kind() == '0' && bytes.HasSuffix(item.Value, []byte("0"))
		if item.Type == typeMaxOpenShiftVersion && isShortened {
			properties = append(properties, textProperty(item.Type, string(item.Value)))
			continue
		}
		value, err := catalog.CanonicalJSON(item.Value)
		if err != nil {
			return nil, err
		}
		properties = append(properties, catalog.Property{Type: item.Type, Value: value})
	}
	return properties, nil
}

// useCSV gives the bundle the name, version, edges and images of its ClusterServiceVersion.
func (b *builder) useCSV(csv *object) {
	inline := b.bundle.Inline
	facts := csv.csv

	inline.Name = csv.Name
	inline.Origin = csv.at
	inline.RelatedImages = append(slices.Clone(facts.images), inline.RelatedImages...)
	b.bundle.Entry = facts.entry
	b.bundle.Entry.Origin = csv.atLine(facts.edgeLine)

	// The ClusterServiceVersion holds these itself, so those of the metadata directory are not used.
	inline.Metadata = nil
	b.bundle.Icon = nil

	version := facts.version
	version.PackageName = inline.Package
	b.versionAt = csv.atLine(facts.versionLine)
	inline.Properties = append(inline.Properties, catalog.NewProperty(catalog.TypePackage, version))
	for _, p := range facts.declared {
		if p.Type != catalog.TypePackage {
			inline.Properties = append(inline.Properties, p)
		}
	}

	// After an error, a CRD may only seem to be missing because its file is unreadable.
	if !b.hasErrors() {
		b.checkOwnedCRDs(csv)
	}
}

func (b *builder) checkOwnedCRDs(csv *object) {
	for _, api := range csv.csv.owned {
		defined := slices.ContainsFunc(b.objects, func(o object) bool { return slices.Contains(o.apis, api) })
		if !defined {
			b.add(catalog.Error, csv.atLine(csv.csv.ownedLine),
				fmt.Sprintf("%s owns %s, but the bundle has no CRD for it", csv.Name, api),
				"add the CRD to the manifests, or correct the group, version and kind here")
		}
	}
}
