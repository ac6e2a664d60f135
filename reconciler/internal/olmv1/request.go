package olmv1

import (
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/json"

	"github.com/chandler-dev/chandler/internal/must"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
)

// OwnerOf returns the install that an extension asks for.
func OwnerOf(extension *apiv1.ClusterExtension) install.Owner {
	return install.Owner{Namespace: extension.Spec.Namespace, Package: extension.Spec.Source.Catalog.PackageName}
}

// RequestOf returns what an extension asks for.
func RequestOf(extension *apiv1.ClusterExtension) *install.Request {
	spec := extension.Spec
	inline, configFault := ReadConfig(spec.Config)
	selector, selectorFault := selectorOf(spec.Source.Catalog)

	request := olmv0.RequestOf(AsSubscription(extension))
	request.Object.APIVersion = apiv1.GroupVersion.String()
	request.Object.Kind = apiv1.ClusterExtensionKind
	request.Object.Namespace = ""
	request.Catalog.Namespace = ""
	request.Channel = ""
	request.SpecHash = specHash(spec)
	request.Extension = install.Extension{
		Selector:       selector,
		Channels:       spec.Source.Catalog.Channels,
		SelfCertified:  spec.Source.Catalog.UpgradeConstraintPolicy == apiv1.SelfCertified,
		WatchNamespace: inline.WatchNamespace,
		ServiceAccount: spec.ServiceAccount.Name,
		StrictCRDs:     spec.Install.Preflight.CRDUpgradeSafety.Enforcement != apiv1.None,
		Deadline:       time.Duration(spec.ProgressDeadlineMinutes) * time.Minute,
		Fault:          cmp.Or(configFault, selectorFault),
	}
	return request
}

// specHash is stored with a rollback, so it must stay the same for the same spec in every release.
func specHash(spec apiv1.ClusterExtensionSpec) string {
	spec.Paused = false
	// A file may lack the default, and may order the config's keys in another way than the API server.
	filter := &spec.Source.Catalog
	filter.UpgradeConstraintPolicy = cmp.Or(filter.UpgradeConstraintPolicy, apiv1.CatalogProvided)
	inline, _ := ReadConfig(spec.Config)
	spec.Config = nil
	return kube.Hash([]string{kube.Hash(spec), kube.Hash(inline)})
}

// selectorOf selects nothing if there is a fault.
func selectorOf(filter apiv1.CatalogFilter) (selector labels.Selector, fault string) {
	if filter.Selector == nil {
		return labels.Everything(), ""
	}
	selector, err := metav1.LabelSelectorAsSelector(filter.Selector)
	if err != nil {
		return labels.Nothing(), fmt.Sprintf("spec.source.catalog.selector is invalid (%v); correct it", err)
	}
	return selector, ""
}

// ReadConfig decodes what the API server takes unchecked. config may be nil.
func ReadConfig(config *apiv1.Config) (inline apiv1.InlineConfig, fault string) {
	if config == nil || config.Inline == nil {
		return inline, ""
	}
	const remedy = "it takes watchNamespace, and deploymentConfig with the fields of a Subscription's config"
	unknown, err := json.UnmarshalStrict(config.Inline.Raw, &inline, json.DisallowUnknownFields)
	if err == nil && len(unknown) > 0 {
		err = unknown[0]
	}
	if err != nil {
		return inline, fmt.Sprintf("spec.config.inline is invalid (%v); %s", err, remedy)
	}
	if name := inline.WatchNamespace; name != "" && len(validation.IsDNS1123Label(name)) > 0 {
		return apiv1.InlineConfig{}, fmt.Sprintf("spec.config.inline.watchNamespace is %q; name one namespace", name)
	}
	return inline, ""
}

// AsSubscription returns all of an extension that a Subscription could say. It shares memory with the extension.
func AsSubscription(extension *apiv1.ClusterExtension) *v1alpha1.Subscription {
	spec := extension.Spec
	inline, _ := ReadConfig(spec.Config)
	sub := &v1alpha1.Subscription{
		ObjectMeta: extension.ObjectMeta,
		Spec: v1alpha1.SubscriptionSpec{
			Package:             spec.Source.Catalog.PackageName,
			Channel:             strings.Join(spec.Source.Catalog.Channels, ","),
			Version:             spec.Source.Catalog.Version,
			StartingCSV:         spec.StartingCSV,
			InstallPlanApproval: spec.InstallPlanApproval,
			Config:              inline.DeploymentConfig,
			Patches:             spec.Patches,
			Ignore:              spec.Ignore,
			Chart:               spec.Chart,
			Probe:               spec.Probe,
			Upgrade:             spec.Upgrade,
			Paused:              spec.Paused,
			Adopt:               spec.Adopt,
			OnFailure:           spec.OnFailure,
			DeletionPolicy:      cmp.Or(spec.DeletionPolicy, v1alpha1.Delete),
		},
		Status: asSubscriptionStatus(extension.Status),
	}
	sub.Namespace = spec.Namespace
	return sub
}

// WithSpec undoes [AsSubscription] for a spec that may have been edited. A source becomes the only catalog selected.
// It leaves Paused, OnFailure and DeletionPolicy as they are.
func WithSpec(spec apiv1.ClusterExtensionSpec, sub v1alpha1.SubscriptionSpec) apiv1.ClusterExtensionSpec {
	spec.Source.SourceType = apiv1.SourceTypeCatalog
	filter := &spec.Source.Catalog
	filter.PackageName = sub.Package
	filter.Version = sub.Version
	filter.Channels = strings.FieldsFunc(sub.Channel, func(r rune) bool { return r == ',' })
	if sub.Source != "" {
		filter.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{apiv1.NameLabel: sub.Source}}
	}
	spec.StartingCSV = sub.StartingCSV
	spec.InstallPlanApproval = sub.InstallPlanApproval
	spec.Patches = sub.Patches
	spec.Ignore = sub.Ignore
	spec.Chart = sub.Chart
	spec.Probe = sub.Probe
	spec.Upgrade = sub.Upgrade
	spec.Adopt = sub.Adopt

	inline, _ := ReadConfig(spec.Config)
	if kube.Hash(inline.DeploymentConfig) != kube.Hash(sub.Config) {
		inline.DeploymentConfig = sub.Config
		spec.Config = configOf(inline)
	}
	return spec
}

func configOf(inline apiv1.InlineConfig) *apiv1.Config {
	if inline == (apiv1.InlineConfig{}) {
		return nil
	}
	raw := must.Get(stdjson.Marshal(inline))
	return &apiv1.Config{ConfigType: apiv1.ConfigTypeInline, Inline: &runtime.RawExtension{Raw: raw}}
}

// FromSubscription returns a new extension that says what a Subscription does.
func FromSubscription(sub *v1alpha1.Subscription) *apiv1.ClusterExtension {
	extension := &apiv1.ClusterExtension{Spec: WithSpec(apiv1.ClusterExtensionSpec{Namespace: sub.Namespace}, sub.Spec)}
	extension.SetGroupVersionKind(ExtensionKind)
	extension.Name = sub.Name
	extension.Labels = sub.Labels
	extension.Annotations = sub.Annotations
	return extension
}

// extensionFor returns the object for a generated request.
func extensionFor(request *install.Request) *apiv1.ClusterExtension {
	extension := FromSubscription(olmv0.SubscriptionFor(request))
	Confine(extension, request)
	return extension
}

// Confine gives a dependency's extension the account and the checks that its request has inherited.
func Confine(extension *apiv1.ClusterExtension, request *install.Request) {
	extension.Spec.ServiceAccount.Name = request.ServiceAccount
	if !request.StrictCRDs {
		extension.Spec.Install.Preflight.CRDUpgradeSafety.Enforcement = apiv1.None
	}
}
