package bundle

import (
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/kubeversion"
)

// SchedulerRepository holds the official kube-scheduler, tagged as in "v1.34.3".
const SchedulerRepository = "registry.k8s.io/kube-scheduler"

// RelatedImagePrefix begins the name of an environment variable whose value is an image.
const RelatedImagePrefix = "RELATED_IMAGE_"

// DefaultSchedulerImage returns the official image for a cluster's version, without any vendor's suffix.
func DefaultSchedulerImage(kubeVersion string) (image string, ok bool) {
	version, err := kubeversion.Parse(kubeVersion)
	if err != nil {
		return "", false
	}
	return SchedulerRepository + ":v" + version.String(), true
}

// imageLike asks for a registry's host and a tag or digest, which few other values have.
var imageLike = regexp.MustCompile(`(?:^|[=,\s])(` + hostPattern + pathPattern + tagOrDigestPattern + `)$`)

const (
	hostPattern        = `(?:[a-z0-9-]+\.)+[a-z]{2,}(?::\d+)?`
	pathPattern        = `(?:/[a-z0-9._-]+)+`
	digestPattern      = `@sha256:[0-9a-f]{64}`
	tagOrDigestPattern = `(?::\w[\w.-]*(?:` + digestPattern + `)?|` + digestPattern + `)`
)

// ImageIn returns what looks like an image at the end of an argument or a variable, or nothing.
func ImageIn(value string) string {
	if match := imageLike.FindStringSubmatch(value); match != nil {
		return match[1]
	}
	return ""
}

// A Mention is a value that looks like an image, where Chandler cannot be sure that it is one.
type Mention struct{ Image, Place string }

// Images returns the images that an inline bundle's Deployments run or name in
// RELATED_IMAGE_ variables, and the other values there that look like images.
func Images(b *catalog.Bundle) (images []string, mentions []Mention, err error) {
	csv, err := DecodeCSV(b)
	if err != nil {
		return nil, nil, err
	}
	images, mentions = ImagesOfCSV(csv)
	return images, mentions, nil
}

// ImagesOfCSV is [Images] for a ClusterServiceVersion that is decoded already, or nil.
func ImagesOfCSV(csv *olm.ClusterServiceVersion) (images []string, mentions []Mention) {
	if csv == nil {
		return nil, nil
	}

	for _, deployment := range csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		pod := deployment.Spec.Template.Spec
		for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
			where := " of container " + container.Name + " in Deployment " + deployment.Name
			mention := func(value, place string) {
				if image := ImageIn(value); image != "" {
					mentions = append(mentions, Mention{Image: image, Place: place + where})
				}
			}

			images = append(images, container.Image)
			for _, variable := range container.Env {
				if strings.HasPrefix(variable.Name, RelatedImagePrefix) && variable.Value != "" {
					images = append(images, variable.Value)
				} else {
					mention(variable.Value, "the variable "+variable.Name)
				}
			}
			for _, argument := range slices.Concat(container.Command, container.Args) {
				mention(argument, "an argument")
			}
		}
	}
	return images, mentions
}

// FullReference adds the default registry and tag to the name of an image, where it has none.
func FullReference(image string) (string, error) {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return "", err
	}
	return reference.TagNameOnly(named).String(), nil
}
