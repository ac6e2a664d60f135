package csvcheck

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/chandler-dev/chandler/internal/spelling"
)

// checkRules finds what the schema lets through, and OLM does not.
func checkRules(csv *olm.ClusterServiceVersion) problems {
	var found problems
	found.checkName("metadata.name", csv.Name)
	if csv.Spec.Replaces != "" {
		found.checkName("spec.replaces", csv.Spec.Replaces)
	}
	if csv.Spec.DisplayName == "" {
		found.add("spec.displayName", "is missing", "give the operator a name for people to read")
	}
	if minimum := csv.Spec.MinKubeVersion; strings.TrimSpace(minimum) != "" {
		if _, err := semver.Parse(minimum); err != nil {
			found.add("spec.minKubeVersion", fmt.Sprintf("cannot be %q", minimum), "write three numbers, as in 1.21.0")
		}
	}

	found.checkAnnotations(csv.Annotations)
	found.checkOwnedNames(csv)
	found.checkExamples(csv)
	found.checkInstallModes(csv)
	found.checkDeployments(csv)
	return found
}

func (p *problems) checkName(path, name string) {
	// OLM puts the name in labels too.
	if len(validation.IsDNS1123Subdomain(name))+len(validation.IsValidLabelValue(name)) > 0 {
		p.add(path, fmt.Sprintf("cannot be %q", name), "use at most 63 lower-case letters, digits, dots and hyphens")
	}
}

var olmAnnotations = []string{
	olm.SkipRangeAnnotationKey,
	olmv1.OperatorGroupAnnotationKey,
	olmv1.OperatorGroupNamespaceAnnotationKey,
	olmv1.OperatorGroupProvidedAPIsAnnotationKey,
	olmv1.OperatorGroupTargetsAnnotationKey,
}

func (p *problems) checkAnnotations(annotations map[string]string) {
	for key := range annotations {
		nearest, isNear := spelling.Nearest(key, olmAnnotations)
		for _, known := range olmAnnotations {
			if strings.EqualFold(key, known) || strings.EqualFold("olm."+key, known) {
				nearest, isNear = known, true
			}
		}
		if isNear && !slices.Contains(olmAnnotations, key) {
			p.add("metadata.annotations", fmt.Sprintf("has %q, which OLM does not read", key), "write "+nearest)
		}
	}
}

func (p *problems) checkOwnedNames(csv *olm.ClusterServiceVersion) {
	for i, crd := range csv.Spec.CustomResourceDefinitions.Owned {
		if !strings.Contains(crd.Name, ".") {
			at := fmt.Sprintf("spec.customresourcedefinitions.owned[%d].name", i)
			p.add(at, fmt.Sprintf("cannot be %q", crd.Name), "write it as plural.group")
		}
	}
}

func (p *problems) checkExamples(csv *olm.ClusterServiceVersion) {
	key := "alm-examples"
	if _, ok := csv.Annotations[key]; !ok {
		key = "olm.examples"
	}
	text := csv.Annotations[key]
	if text == "" {
		return
	}
	path := "metadata.annotations." + key
	var examples []metav1.TypeMeta
	if err := json.Unmarshal([]byte(text), &examples); err != nil {
		p.add(path, "is no JSON list of objects: "+err.Error(), "correct it, or delete it")
		return
	}

	owned := map[schema.GroupVersionKind]bool{}
	for _, crd := range csv.Spec.CustomResourceDefinitions.Owned {
		_, group, _ := strings.Cut(crd.Name, ".")
		owned[schema.GroupVersionKind{Group: group, Version: crd.Version, Kind: crd.Kind}] = true
	}
	for _, api := range csv.Spec.APIServiceDefinitions.Owned {
		owned[schema.GroupVersionKind{Group: api.Group, Version: api.Version, Kind: api.Kind}] = true
	}
	for _, example := range examples {
		if !owned[example.GroupVersionKind()] {
			fault := fmt.Sprintf("has a %q of %q, which the operator does not own", example.Kind, example.APIVersion)
			p.add(path, fault, "correct its kind and apiVersion, or delete it")
		}
	}
}

func (p *problems) checkInstallModes(csv *olm.ClusterServiceVersion) {
	const path = "spec.installModes"
	known := []olm.InstallModeType{
		olm.InstallModeTypeOwnNamespace,
		olm.InstallModeTypeSingleNamespace,
		olm.InstallModeTypeMultiNamespace,
		olm.InstallModeTypeAllNamespaces,
	}
	var listed, supported []olm.InstallModeType
	for i, mode := range csv.Spec.InstallModes {
		if !slices.Contains(known, mode.Type) || slices.Contains(listed, mode.Type) {
			p.add(fmt.Sprintf("%s[%d].type", path, i), fmt.Sprintf("cannot be %q", mode.Type),
				fmt.Sprintf("list each of %v once", known))
		}
		listed = append(listed, mode.Type)
		if mode.Supported {
			supported = append(supported, mode.Type)
		}
	}
	if len(supported) == 0 {
		p.add(path, "supports none, so OLM cannot install the operator anywhere", "set supported: true for one")
		return
	}

	converts := slices.ContainsFunc(csv.Spec.WebhookDefinitions, func(w olm.WebhookDescription) bool {
		return len(w.ConversionCRDs) > 0
	})
	if converts && !slices.Equal(supported, []olm.InstallModeType{olm.InstallModeTypeAllNamespaces}) {
		p.add(path, "has others than AllNamespaces, which OLM refuses with a conversion webhook",
			"support only that one")
	}
}

func (p *problems) checkDeployments(csv *olm.ClusterServiceVersion) {
	install := csv.Spec.InstallStrategy
	if install.StrategyName != olm.InstallStrategyNameDeployment {
		p.add("spec.install.strategy", fmt.Sprintf("cannot be %q", install.StrategyName), "write deployment")
	}

	var names []string
	for i, deployment := range install.StrategySpec.DeploymentSpecs {
		path := fmt.Sprintf("spec.install.spec.deployments[%d]", i)
		if len(validation.IsDNS1123Subdomain(deployment.Name)) > 0 || slices.Contains(names, deployment.Name) {
			p.add(path+".name", fmt.Sprintf("cannot be %q", deployment.Name), "give it a lower-case name of its own")
		}
		names = append(names, deployment.Name)
		p.checkPods(path+".spec", deployment)
	}

	const unknownDeployment = "is %q, and the operator has no such Deployment"
	fix := "name one of: " + strings.Join(names, ", ")
	for i, webhook := range csv.Spec.WebhookDefinitions {
		if !slices.Contains(names, webhook.DeploymentName) {
			at := fmt.Sprintf("spec.webhookdefinitions[%d].deploymentName", i)
			p.add(at, fmt.Sprintf(unknownDeployment, webhook.DeploymentName), fix)
		}
	}
	for i, api := range csv.Spec.APIServiceDefinitions.Owned {
		if !slices.Contains(names, api.DeploymentName) {
			at := fmt.Sprintf("spec.apiservicedefinitions.owned[%d].deploymentName", i)
			p.add(at, fmt.Sprintf(unknownDeployment, api.DeploymentName), fix)
		}
	}
}

// checkPods finds what the API server would refuse only as OLM creates the Deployment.
func (p *problems) checkPods(path string, deployment olm.StrategyDeploymentSpec) {
	template := deployment.Spec.Template
	selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
	if err != nil || selector.Empty() || !selector.Matches(labels.Set(template.Labels)) {
		p.add(path+".selector", "does not select the Deployment's own pods", "give it labels that the template has")
	}
	if len(template.Spec.Containers) == 0 {
		p.add(path+".template.spec.containers", "is empty", "add the operator's container")
	}
	for i, container := range template.Spec.InitContainers {
		p.checkContainer(fmt.Sprintf("%s.template.spec.initContainers[%d]", path, i), container, template.Spec.Volumes)
	}
	for i, container := range template.Spec.Containers {
		p.checkContainer(fmt.Sprintf("%s.template.spec.containers[%d]", path, i), container, template.Spec.Volumes)
	}
}

func (p *problems) checkContainer(path string, container corev1.Container, volumes []corev1.Volume) {
	if container.Image == "" {
		p.add(path, "has no image", "name one")
	}
	if len(validation.IsDNS1123Label(container.Name)) > 0 {
		p.add(path+".name", fmt.Sprintf("cannot be %q", container.Name), "use lower-case letters, digits and hyphens")
	}
	policies := []corev1.PullPolicy{"", corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}
	if !slices.Contains(policies, container.ImagePullPolicy) {
		p.add(path+".imagePullPolicy", fmt.Sprintf("cannot be %q", container.ImagePullPolicy),
			fmt.Sprintf("choose one of %v", policies[1:]))
	}
	p.checkMounts(path, container, volumes)
}

func (p *problems) checkMounts(path string, container corev1.Container, volumes []corev1.Volume) {
	// OLM adds these for a certificate.
	names := []string{"apiservice-cert", "webhook-cert"}
	for _, volume := range volumes {
		names = append(names, volume.Name)
	}
	for i, mount := range container.VolumeMounts {
		// OLM takes away a mount that is where it puts that certificate.
		isReplaced := mount.MountPath == "/tmp/k8s-webhook-server/serving-certs"
		if !slices.Contains(names, mount.Name) && !isReplaced {
			p.add(fmt.Sprintf("%s.volumeMounts[%d].name", path, i),
				fmt.Sprintf("is %q, and the pod has no such volume", mount.Name), "add the volume, or delete the mount")
		}
	}
}
