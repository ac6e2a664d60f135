// Package overrides applies the site's settings, and a request's config, to a Deployment of any format.
package overrides

import (
	"cmp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
)

// Apply changes a Deployment as the set's input asks. It must be the last change before the Deployment is added.
func Apply(set *objectset.Set, d *appsv1.Deployment) {
	pod := &d.Spec.Template.Spec
	config := cmp.Or(set.Settings.Config, &install.Config{})

	Configure(set, &d.Spec.Template)
	d.Spec.Replicas = cmp.Or(config.Replicas, d.Spec.Replicas)
	d.Annotations = objectset.Merge(config.Annotations, d.Annotations)

	pinImages(pod, set.Bundle.PinnedImages())
	mirrorImages(pod, set.Settings.Mirrors)
	if !set.Plain && !set.AsFirstRelease {
		statePullPolicy(pod)
	}
	if RemoveRepeats(pod) {
		set.Notef("Deployment %s repeats a variable, port or mount; using the last of each", d.Name)
	}
}

// Configure gives some pods the site's proxy and the request's config.
func Configure(set *objectset.Set, template *corev1.PodTemplateSpec) {
	pod := &template.Spec
	config := cmp.Or(set.Settings.Config, &install.Config{})

	hasOwnProxy := slices.ContainsFunc(config.Env, isProxyVariable)
	if !hasOwnProxy && !set.Plain {
		SetEnv(pod, set.Settings.Proxy...)
	}
	configureContainers(pod, config)
	configurePod(pod, config)
	// As in OLM, the bundle's own annotations win.
	template.Annotations = objectset.Merge(config.Annotations, template.Annotations)
}

// Adapt is [Apply] for any other workload, without [Configure].
func Adapt(set *objectset.Set, workload client.Object, pod *corev1.PodSpec) {
	pinImages(pod, set.Bundle.PinnedImages())
	mirrorImages(pod, set.Settings.Mirrors)
	if RemoveRepeats(pod) {
		kind := workload.GetObjectKind().GroupVersionKind().Kind
		set.Notef("%s %s repeats a variable, port or mount; using the last of each", kind, workload.GetName())
	}
}

// pinImages takes references of the form name:tag@digest. A ClusterServiceVersion has them already, and a chart not.
func pinImages(pod *corev1.PodSpec, pinned []string) {
	for _, c := range allContainers(pod) {
		isItsPin := func(image string) bool { return strings.HasPrefix(image, c.Image+"@") }
		if i := slices.IndexFunc(pinned, isItsPin); i >= 0 {
			c.Image = pinned[i]
		}
	}
}

func isProxyVariable(v corev1.EnvVar) bool {
	return slices.Contains([]string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}, v.Name)
}

// configureContainers leaves init containers alone, as OLM does.
func configureContainers(pod *corev1.PodSpec, config *install.Config) {
	SetEnv(pod, config.Env...)
	for i := range pod.Containers {
		c := &pod.Containers[i]
		c.EnvFrom = appendMissing(c.EnvFrom, config.EnvFrom)
		c.VolumeMounts = upsert(c.VolumeMounts, config.VolumeMounts, mountName)
		if config.Resources != nil {
			c.Resources = *config.Resources
		}
	}
}

func configurePod(pod *corev1.PodSpec, config *install.Config) {
	SetVolumes(pod, config.Volumes...)
	pod.Tolerations = appendMissing(pod.Tolerations, config.Tolerations)
	pod.ImagePullSecrets = appendMissing(pod.ImagePullSecrets, config.ImagePullSecrets)
	pod.SchedulerName = cmp.Or(config.SchedulerName, pod.SchedulerName)
	pod.PriorityClassName = cmp.Or(config.PriorityClassName, pod.PriorityClassName)
	pod.Affinity = overrideAffinity(pod.Affinity, config.Affinity)
	if config.NodeSelector != nil {
		pod.NodeSelector = config.NodeSelector
	}
	if config.RuntimeClassName != "" {
		pod.RuntimeClassName = new(config.RuntimeClassName)
	}
}

// overrideAffinity replaces each part that is given. An empty part clears that part, and an empty whole clears all.
func overrideAffinity(original, override *corev1.Affinity) *corev1.Affinity {
	if override == nil {
		return original
	}
	if *override == (corev1.Affinity{}) {
		return nil
	}
	original = cmp.Or(original, &corev1.Affinity{})
	return &corev1.Affinity{
		NodeAffinity:    overridePart(original.NodeAffinity, override.NodeAffinity),
		PodAffinity:     overridePart(original.PodAffinity, override.PodAffinity),
		PodAntiAffinity: overridePart(original.PodAntiAffinity, override.PodAntiAffinity),
	}
}

func overridePart[T any](original, override *T) *T {
	if override == nil {
		return original
	}
	if equality.Semantic.DeepEqual(override, new(T)) {
		return nil
	}
	return override
}

// mirrorImages also rewrites the variables in which an operator is told the images that it runs.
func mirrorImages(pod *corev1.PodSpec, mirrors registry.Mirrors) {
	for _, c := range allContainers(pod) {
		c.Image = mirrors.Rewrite(c.Image)
		for i, variable := range c.Env {
			if strings.HasPrefix(variable.Name, bundle.RelatedImagePrefix) {
				c.Env[i].Value = mirrors.Rewrite(variable.Value)
			}
		}
	}
}

// statePullPolicy writes out the default for an image that follows "latest". The API server fills
// in a policy only once, so one that it chose would outlast the image that it was chosen for.
func statePullPolicy(pod *corev1.PodSpec) {
	for _, c := range allContainers(pod) {
		if c.ImagePullPolicy == "" && followsLatest(c.Image) {
			c.ImagePullPolicy = corev1.PullAlways
		}
	}
}

func followsLatest(image string) bool {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return false
	}
	tagged, hasTag := reference.TagNameOnly(named).(reference.Tagged)
	return hasTag && tagged.Tag() == "latest"
}
