package catalogimage

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
)

// Bundle returns a bundle's image. It is written from what was read, with one
// object to a file and every repair made, so that OLM and opm read it as Chandler did.
func Bundle(b *bundle.Bundle) (v1.Image, error) {
	labels := bundleLabels(b)
	layer, err := memoryLayer(func(w *layerWriter) error {
		if err := addManifests(w, b.Inline.Manifests); err != nil {
			return err
		}
		return addMetadata(w, b, labels)
	})
	if err != nil {
		return nil, err
	}
	return newImage(v1.Platform{OS: "linux", Architecture: "amd64"}, v1.Config{Labels: labels}, layer)
}

// bundleLabels returns the labels of the image, which are also the annotations in its metadata.
func bundleLabels(b *bundle.Bundle) map[string]string {
	labels := map[string]string{
		bundle.AnnotationPackage:          b.Inline.Package,
		bundle.AnnotationChannels:         cmp.Or(strings.Join(b.Channels, ","), "stable"),
		bundle.AnnotationDefaultChannel:   b.DefaultChannel,
		bundle.AnnotationSchedulerImage:   b.Inline.SchedulerImage(),
		bundle.AnnotationSchedulerPlugins: strings.Join(b.SchedulerPlugins, ","),
	}
	maps.Copy(labels, bundle.LayoutAnnotations())
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return labels
}

var notLetter = regexp.MustCompile(`[^A-Za-z]`)

func addManifests(w *layerWriter, manifests []catalog.Manifest) error {
	for i, manifest := range manifests {
		data, err := manifest.JSON()
		if err != nil {
			return err
		}

		// A kind may be any text, so only its letters go into the path.
		kind := strings.ToLower(notLetter.ReplaceAllString(manifest.Kind, ""))
		if err := w.addBytes(fmt.Sprintf("manifests/%04d-%s.json", i, kind), data); err != nil {
			return err
		}
	}
	return nil
}

func addMetadata(w *layerWriter, b *bundle.Bundle, labels map[string]string) error {
	annotations, err := yamlout.Marshal(map[string]map[string]string{"annotations": labels})
	if err != nil {
		return err
	}
	if err := w.addBytes("metadata/annotations.yaml", annotations); err != nil {
		return err
	}

	properties, err := yamlout.Marshal(map[string][]property{"properties": declaredProperties(b.Inline)})
	if err != nil {
		return err
	}
	if err := w.addBytes("metadata/properties.yaml", properties); err != nil {
		return err
	}

	if b.Icon == nil {
		return nil
	}
	return w.addBytes("metadata/"+bundle.IconFile(b.Icon.MediaType), b.Icon.Data)
}

// A property is an entry of properties.yaml.
type property struct {
	Type  string          `json:"type"`
	Value json.RawMessage `json:"value"`
}

// declaredProperties returns the entries of a bundle's properties.yaml, with every repair made.
func declaredProperties(b *catalog.Bundle) []property {
	// Repair works on whole catalogs.
	alone := catalog.New([]*catalog.Package{{Bundles: []*catalog.Bundle{b}}})
	repaired, _ := alone.Repair()

	var properties []property
	for _, p := range repaired.Packages[0].Bundles[0].Properties {
		// opm would list a derived property twice.
		if !isDerived(b, p) {
			properties = append(properties, property{Type: p.Type, Value: p.Value})
		}
	}
	if b.Metadata != nil {
		properties = append(properties, property{Type: catalog.TypeCSVMetadata, Value: b.Metadata})
	}
	return properties
}

// isDerived reports whether readers derive a property from the annotations or the ClusterServiceVersion.
func isDerived(b *catalog.Bundle, p catalog.Property) bool {
	switch p.Type {
	case catalog.TypeSchedulerImage:
		return true
	case catalog.TypeGVKRequired:
		requirement, _, _ := p.Requirement()
		return requirement.API == nil || requiresCRD(b, *requirement.API)
	default:
		return false
	}
}

// requiresCRD reports whether the bundle's ClusterServiceVersion lists an API among its required CRDs.
func requiresCRD(b *catalog.Bundle, api catalog.GVK) bool {
	csv, _ := bundle.DecodeCSV(b)
	if csv == nil {
		return false
	}

	for _, crd := range csv.Spec.CustomResourceDefinitions.Required {
		sameGroup := strings.HasSuffix(crd.Name, "."+api.Group)
		if sameGroup && crd.Version == api.Version && crd.Kind == api.Kind {
			return true
		}
	}
	return false
}
