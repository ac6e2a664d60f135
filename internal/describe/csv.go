package describe

import (
	"cmp"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/lenient"
)

// csvFields are read from a ClusterServiceVersion's spec or from olm.csv.metadata, which share most of them.
type csvFields struct {
	Annotations map[string]string
	DisplayName string
	Description string
	Keywords    []string
	Provider    struct{ Name string }
	Links       []csvLink
	Maintainers []csvMaintainer

	// CustomResourceDefinitions is a spec's name for what the metadata calls CRDDescriptions.
	CustomResourceDefinitions apiDescriptions
	CRDDescriptions           apiDescriptions
	APIServiceDefinitions     apiDescriptions
}

type csvLink struct{ Name, URL string }

type csvMaintainer struct{ Name, Email string }

type apiDescriptions struct{ Owned []ownedAPI }

// An ownedAPI is a CRD or an API service. Only a service has a Group.
type ownedAPI struct{ Name, Group, Kind, DisplayName, Description string }

func (a ownedAPI) resource() (plural, group string) {
	plural, group, _ = strings.Cut(a.Name, ".")
	return plural, cmp.Or(a.Group, group)
}

// readCSVFields prefers a bundle's inline ClusterServiceVersion to its metadata.
func readCSVFields(b *catalog.Bundle) csvFields {
	manifest, inline := b.CSV()
	if !inline {
		return lenient.Decode[csvFields](b.Metadata)
	}

	type clusterServiceVersion struct {
		Metadata struct{ Annotations map[string]string }
		Spec     csvFields
	}
	csv := decodeManifest[clusterServiceVersion](manifest)
	csv.Spec.Annotations = csv.Metadata.Annotations
	return csv.Spec
}

// decodeManifest reads what it can of a manifest. What is unreadable is not described.
func decodeManifest[T any](m catalog.Manifest) T {
	data, _ := m.JSON()
	return lenient.Decode[T](data)
}
