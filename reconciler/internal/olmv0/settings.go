package olmv0

import (
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// WithSettings returns a spec that asks for the config, patches, ignored fields, values and probe of a revision.
func WithSettings(spec v1alpha1.SubscriptionSpec, settings install.Settings) v1alpha1.SubscriptionSpec {
	spec.Config = ToConfig(settings.Config)
	spec.Patches = toPatches(settings.Patches)
	spec.Ignore = toIgnore(settings.Ignore)
	spec.Chart = toChart(settings.Chart)
	spec.Probe = (*v1alpha1.Probe)(settings.Probe)
	return spec
}

func fromChart(chart *v1alpha1.Chart) *install.Chart {
	if chart == nil {
		return nil
	}
	converted := &install.Chart{ReleaseName: chart.ReleaseName}
	if chart.Values != nil && len(chart.Values.Raw) > 0 {
		// A file and the API server order the keys differently. Both have checked that it is JSON.
		converted.Values, _ = catalog.CanonicalJSON(chart.Values.Raw)
	}
	for _, source := range chart.ValuesFrom {
		converted.ValuesFrom = append(converted.ValuesFrom, install.ValuesSource(source))
	}
	return converted
}

func toChart(chart *install.Chart) *v1alpha1.Chart {
	if chart == nil {
		return nil
	}
	converted := &v1alpha1.Chart{ReleaseName: chart.ReleaseName}
	if chart.Values != nil {
		converted.Values = &runtime.RawExtension{Raw: chart.Values}
	}
	for _, source := range chart.ValuesFrom {
		converted.ValuesFrom = append(converted.ValuesFrom, v1alpha1.ValuesSource(source))
	}
	return converted
}

func fromUpgrade(upgrade *v1alpha1.Upgrade) install.Upgrade {
	if upgrade == nil {
		return install.Upgrade{}
	}
	converted := install.Upgrade{MinAge: upgrade.MinAge}
	for _, window := range upgrade.Windows {
		converted.Windows = append(converted.Windows, install.Window(window))
	}
	return converted
}

func toUpgrade(upgrade install.Upgrade) *v1alpha1.Upgrade {
	if upgrade.MinAge == "" && len(upgrade.Windows) == 0 {
		return nil
	}
	converted := &v1alpha1.Upgrade{MinAge: upgrade.MinAge}
	for _, window := range upgrade.Windows {
		converted.Windows = append(converted.Windows, v1alpha1.Window(window))
	}
	return converted
}

func fromPatches(patches *[]v1alpha1.Patch) []install.Patch {
	var converted []install.Patch
	for _, p := range ptr.Deref(patches, nil) {
		converted = append(converted, install.Patch{Target: install.Target(p.Target), Patch: p.Patch})
	}
	return converted
}

func toPatches(patches []install.Patch) *[]v1alpha1.Patch {
	if len(patches) == 0 {
		return nil
	}
	var converted []v1alpha1.Patch
	for _, p := range patches {
		converted = append(converted, v1alpha1.Patch{Target: v1alpha1.Target(p.Target), Patch: p.Patch})
	}
	return &converted
}

func fromIgnore(ignore *[]v1alpha1.Ignore) []install.Ignore {
	var converted []install.Ignore
	for _, i := range ptr.Deref(ignore, nil) {
		converted = append(converted, install.Ignore{Target: install.Target(i.Target), Paths: i.Paths})
	}
	return converted
}

func toIgnore(ignore []install.Ignore) *[]v1alpha1.Ignore {
	if len(ignore) == 0 {
		return nil
	}
	var converted []v1alpha1.Ignore
	for _, i := range ignore {
		converted = append(converted, v1alpha1.Ignore{Target: v1alpha1.Target(i.Target), Paths: i.Paths})
	}
	return &converted
}

func fromConfig(c *v1alpha1.Config) *install.Config {
	if c == nil {
		return nil
	}
	return &install.Config{
		Selector:          c.Selector,
		NodeSelector:      c.NodeSelector,
		Tolerations:       c.Tolerations,
		Resources:         c.Resources,
		EnvFrom:           c.EnvFrom,
		Env:               c.Env,
		Volumes:           c.Volumes,
		VolumeMounts:      c.VolumeMounts,
		Affinity:          c.Affinity,
		Annotations:       c.Annotations,
		Replicas:          c.Replicas,
		RuntimeClassName:  c.RuntimeClassName,
		SchedulerName:     c.SchedulerName,
		PriorityClassName: c.PriorityClassName,
		ImagePullSecrets:  c.ImagePullSecrets,
	}
}

// ToConfig returns a revision's config as a Subscription has it.
func ToConfig(c *install.Config) *v1alpha1.Config {
	if c == nil {
		return nil
	}
	return &v1alpha1.Config{
		SubscriptionConfig: olm.SubscriptionConfig{
			Selector:     c.Selector,
			NodeSelector: c.NodeSelector,
			Tolerations:  c.Tolerations,
			Resources:    c.Resources,
			EnvFrom:      c.EnvFrom,
			Env:          c.Env,
			Volumes:      c.Volumes,
			VolumeMounts: c.VolumeMounts,
			Affinity:     c.Affinity,
			Annotations:  c.Annotations,
		},
		Replicas:          c.Replicas,
		RuntimeClassName:  c.RuntimeClassName,
		SchedulerName:     c.SchedulerName,
		PriorityClassName: c.PriorityClassName,
		ImagePullSecrets:  c.ImagePullSecrets,
	}
}
