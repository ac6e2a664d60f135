package chartbundle

import (
	"bytes"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/distribution/reference"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/internal/must"
)

// shownKinds are kept beside the chart, so that a server can describe it without rendering. They are never applied.
var shownKinds = []string{"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", bundle.KindRuntimeClass}

// derive adds what the chart provides, the images that it runs, and the manifests that are shown.
func (c *conversion) derive(output *chart.Output) error {
	images, err := output.Images()
	if err != nil {
		return err
	}
	c.images = append(c.images, images...)
	for _, mention := range output.Mentions(c.images) {
		c.add(catalog.Warning, mention+" looks like an image, in an argument or a variable, and would not be mirrored",
			"if it is one, list it under images: in "+c.Name+DeclarationSuffix)
	}

	for _, object := range output.Objects {
		kind := chart.KindOf(object)
		shown := c.readObject(kind, object)
		if slices.Contains(shownKinds, kind) {
			shown = append(shown, object)
		}
		for _, data := range shown {
			manifest, err := chart.NewManifest(masked(data, output.Generated))
			if err != nil {
				return err
			}
			c.bundle.Manifests = append(c.bundle.Manifests, manifest)
		}
	}
	return nil
}

// masked hides the values that differ with each rendering, since the same chart has to give the same catalog.
func masked(object json.RawMessage, generated []string) json.RawMessage {
	for _, value := range generated {
		if value == "" {
			continue
		}
		// Text always encodes.
		quoted := must.Get(json.Marshal(value))
		object = bytes.ReplaceAll(object, quoted, []byte(`"`+chart.Mask+`"`))
	}
	return object
}

func (c *conversion) provide(p catalog.Property) {
	c.bundle.Properties = append(c.bundle.Properties, p)
}

// readObject adds what an object provides, and returns any objects that lie inside it.
// It passes over what it cannot read, which the API server reports when the chart is planned.
func (c *conversion) readObject(kind string, object json.RawMessage) (inner []json.RawMessage) {
	switch kind {
	case "CustomResourceDefinition":
		for _, api := range chart.DefinedAPIs(object) {
			c.provide(catalog.NewProperty(catalog.TypeGVK, api))
		}
	case bundle.KindRuntimeClass:
		var class nodev1.RuntimeClass
		if json.Unmarshal(object, &class) == nil {
			provided := catalog.RuntimeClass{Name: class.Name, Handler: class.Handler}
			c.provide(catalog.NewProperty(catalog.TypeRuntimeClass, provided))
		}
	case "Deployment":
		var deployment appsv1.Deployment
		_ = json.Unmarshal(object, &deployment)
		for _, container := range deployment.Spec.Template.Spec.Containers {
			for _, name := range volcanoSchedulers(container) {
				c.provide(catalog.NewProperty(catalog.TypeScheduler, catalog.Scheduler{Name: name}))
			}
		}
	case "ConfigMap":
		var configMap corev1.ConfigMap
		_ = json.Unmarshal(object, &configMap)
		for _, key := range slices.Sorted(maps.Keys(configMap.Data)) {
			if config := c.readScheduler(configMap.Data[key]); config != nil {
				inner = append(inner, config)
			}
		}
	}
	return inner
}

// volcanoSchedulers returns none for any other container. Volcano has no KubeSchedulerConfiguration.
func volcanoSchedulers(container corev1.Container) []string {
	image, err := reference.ParseNormalizedNamed(container.Image)
	if err != nil || path.Base(image.Name()) != "vc-scheduler" {
		return nil
	}
	var names []string
	for _, argument := range container.Args {
		if name, ok := strings.CutPrefix(argument, "--scheduler-name="); ok {
			names = append(names, name)
		}
	}
	if names == nil {
		return []string{"volcano"}
	}
	return names
}

// readScheduler returns nil unless some text is a scheduler's configuration.
func (c *conversion) readScheduler(text string) json.RawMessage {
	if !strings.Contains(text, bundle.KindScheduler) {
		return nil
	}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil
	}
	var config schedulerv1.KubeSchedulerConfiguration
	if json.Unmarshal(data, &config) != nil || config.Kind != bundle.KindScheduler {
		return nil
	}
	for _, profile := range config.Profiles {
		name := ptr.Deref(profile.SchedulerName, catalog.DefaultScheduler)
		if name != catalog.DefaultScheduler {
			c.provide(catalog.NewProperty(catalog.TypeScheduler, catalog.Scheduler{Name: name}))
		}
	}
	return data
}
