package instructions

import (
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

type extensionSpec struct {
	Namespace string `json:"namespace"`
	Source    struct {
		SourceType string           `json:"sourceType"`
		Catalog    extensionCatalog `json:"catalog"`
	} `json:"source"`
	Config extensionConfig `json:"config,omitzero"`
}

type extensionCatalog struct {
	PackageName string   `json:"packageName"`
	Channels    []string `json:"channels"`
	Version     string   `json:"version,omitempty"`
	Selector    struct {
		MatchLabels map[string]string `json:"matchLabels"`
	} `json:"selector"`
}

type extensionConfig struct {
	ConfigType string `json:"configType"`
	Inline     struct {
		WatchNamespace string `json:"watchNamespace"`
	} `json:"inline"`
}

func (w *writer) forClusterExtension() *catalogv1.Instructions {
	const installer = catalogv1.Installer_INSTALLER_CLUSTER_EXTENSION
	if reason := w.whyNoExtension(); reason != "" {
		return refusal(installer, reason)
	}

	var notes []string
	spec := extensionSpec{Namespace: namespaceFor(w.Package.Name)}
	spec.Source.SourceType = "Catalog"
	source := &spec.Source.Catalog
	source.PackageName = w.Package.Name
	source.Channels = []string{w.Channel}
	source.Selector.MatchLabels = map[string]string{"olm.operatorframework.io/metadata.name": catalogName}

	isPreferred := preferredByOLMv1(w.listed()) == w.Bundle
	if w.Pinned || !isPreferred {
		source.Version = w.Bundle.Version.String()
	}
	if !w.Pinned && !isPreferred {
		notes = append(notes, "It is pinned, since OLM v1 would not take the channel's head, but another version.")
	}

	namespaces := []string{spec.Namespace}
	if w.placement.targets != nil {
		spec.Config.ConfigType = "Inline"
		spec.Config.Inline.WatchNamespace = w.placement.targets[0]
		namespaces = append(namespaces, w.placement.targets[0])
		notes = append(notes, "It cannot watch all namespaces. "+
			"watchNamespace needs OLM v1's experimental CRDs, and their feature gate for single namespaces.")
	}
	if w.needsNodeSupport() {
		notes = append(notes, "OLM v1 does not install the runtime class or scheduler that it needs.")
	}

	name := metadata{Name: w.Package.Name}
	return &catalogv1.Instructions{
		Installer: installer,
		Text:      withNamespaces(namespaces, document("olm.operatorframework.io/v1", "ClusterExtension", name, spec)),
		Pinned:    source.Version != "",
		Notes: append(notes, "Set the selector to the name of your ClusterCatalog. "+
			"Before v1.11, OLM v1 also needs spec.serviceAccount."),
	}
}

// whyNoExtension is empty if OLM v1 can install the bundle.
func (w *writer) whyNoExtension() string {
	isService := func(api *catalogv1.ProvidedApi) bool { return api.GetAggregated() }
	switch {
	case !w.isOperator():
		return "OLM v1 installs only operators, and not charts, runtime classes or schedulers."
	case w.hasProperty(catalog.TypePackageRequired, catalog.TypeGVKRequired, catalog.TypeConstraint):
		return "OLM v1 refuses a bundle that has dependencies."
	case slices.ContainsFunc(w.Described.GetProvidedApis(), isService):
		return "OLM v1 refuses a bundle that has an APIService."
	case w.placement.mode == catalog.MultiNamespace:
		return "OLM v1 cannot have an operator watch several namespaces, which is all that this one can do."
	case w.Bundle.Image == "":
		return "OLM v1 pulls a bundle's image, and this one has none. Build the catalog with --bundle-image."
	case preferredByOLMv1(w.twins()) != w.Bundle:
		return "OLM v1 cannot tell this bundle from another of the same version, and would take that."
	default:
		return ""
	}
}

// preferredByOLMv1 returns the highest of the bundles that are not deprecated, or else of all. Edges play no part.
func preferredByOLMv1(bundles []*catalog.Bundle) *catalog.Bundle {
	current := slices.DeleteFunc(slices.Clone(bundles), func(b *catalog.Bundle) bool { return b.Deprecation != "" })
	if len(current) == 0 {
		current = bundles
	}
	return slices.MaxFunc(current, catalog.Compare)
}
