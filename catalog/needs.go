package catalog

import (
	"slices"
	"strings"

	json "github.com/go-json-experiment/json"
)

// Needs is what a bundle asks of the cluster itself, as opposed to other
// packages. An empty field means that the bundle does not say.
type Needs struct {
	MinKubeVersion string
	// InstallModes lists the supported modes, sorted.
	InstallModes []InstallMode
	// Architectures lists the declared ones, such as "arm64", sorted.
	Architectures []string
	// CRDAPIVersions lists the apiVersions that its CRDs are written in, sorted.
	// It is known only for an inline bundle.
	CRDAPIVersions []string
	// NativeAPIs lists those that the cluster must serve, and that no package is installed for, as declared.
	NativeAPIs []GVK
}

// An InstallMode says which namespaces an operator can watch.
type InstallMode string

// The install modes of a ClusterServiceVersion.
const (
	OwnNamespace    InstallMode = "OwnNamespace"
	SingleNamespace InstallMode = "SingleNamespace"
	MultiNamespace  InstallMode = "MultiNamespace"
	AllNamespaces   InstallMode = "AllNamespaces"
)

const architectureLabelPrefix = "operatorframework.io/arch."

// declaredNeeds is the part that a CSV's spec and olm.csv.metadata share.
type declaredNeeds struct {
	Labels         map[string]string `json:"labels"`
	MinKubeVersion string            `json:"minKubeVersion"`
	NativeAPIs     []GVK             `json:"nativeAPIs"`
	InstallModes   []struct {
		Type      InstallMode `json:"type"`
		Supported bool        `json:"supported"`
	} `json:"installModes"`
}

func readNeeds(b *Bundle) *Needs {
	declared := readDeclaredNeeds(b)
	needs := &Needs{MinKubeVersion: declared.MinKubeVersion}
	// An empty list stays nil, as it is once it has been sent.
	needs.NativeAPIs = append(needs.NativeAPIs, declared.NativeAPIs...)
	for _, mode := range declared.InstallModes {
		if mode.Supported {
			needs.InstallModes = append(needs.InstallModes, mode.Type)
		}
	}
	for label, value := range declared.Labels {
		architecture, ok := strings.CutPrefix(label, architectureLabelPrefix)
		if ok && value == "supported" {
			needs.Architectures = append(needs.Architectures, architecture)
		}
	}
	for _, m := range b.Manifests {
		if m.Kind == "CustomResourceDefinition" && !slices.Contains(needs.CRDAPIVersions, m.APIVersion) {
			needs.CRDAPIVersions = append(needs.CRDAPIVersions, m.APIVersion)
		}
	}

	slices.Sort(needs.InstallModes)
	slices.Sort(needs.Architectures)
	slices.Sort(needs.CRDAPIVersions)
	return needs
}

// readDeclaredNeeds treats an unreadable field as not stated. The readers of
// bundles report it, and so does an attempt to install.
func readDeclaredNeeds(b *Bundle) declaredNeeds {
	var csv struct {
		Metadata struct {
			Labels map[string]string `json:"labels"`
		} `json:"metadata"`
		Spec declaredNeeds `json:"spec"`
	}
	manifest, inline := b.CSV()
	if !inline {
		_ = json.Unmarshal(b.Metadata, &csv.Spec)
		return csv.Spec
	}
	_ = manifest.decode(&csv)
	csv.Spec.Labels = csv.Metadata.Labels
	return csv.Spec
}
