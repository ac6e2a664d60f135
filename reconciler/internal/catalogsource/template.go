package catalogsource

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const (
	// templateAnnotation names an image by the cluster's version, and wins over spec.image.
	templateAnnotation = "olm.catalogImageTemplate"
	// templateRecheck is how often to ask for the cluster's version. No watch reports on it.
	templateRecheck = 5 * time.Minute

	// These conditions are OLM's.
	templateCondition = "TemplatesHaveResolved"
	imageCondition    = "ResolvedImage"
)

var templateVariable = regexp.MustCompile(`\{[^{}]*\}`)

// An ImageChoice is the image that a CatalogSource asks for.
type ImageChoice struct {
	// Image is the expanded template, or else spec.image. It may be empty.
	Image string
	// fault says why the template could not be expanded.
	fault string
}

// templateOf is empty unless the source has a template, and no address that wins over it.
func templateOf(cs *v1alpha1.CatalogSource) string {
	if cs.Spec.Address != "" {
		return ""
	}
	return cs.Annotations[templateAnnotation]
}

// ChooseImage expands a CatalogSource's template, if it has one. Unlike OLM, it does not write the spec.
func ChooseImage(cluster discovery.ServerVersionInterface, cs *v1alpha1.CatalogSource) (ImageChoice, error) {
	template := templateOf(cs)
	if template == "" {
		return ImageChoice{Image: cs.Spec.Image}, nil
	}
	info, err := cluster.ServerVersion()
	if err != nil {
		return ImageChoice{}, fmt.Errorf("cannot read the cluster's version for %s: %w", templateAnnotation, err)
	}
	v, err := version.ParseGeneric(info.GitVersion)
	if err != nil {
		return ImageChoice{}, fmt.Errorf("cannot use the cluster's version for %s: %w", templateAnnotation, err)
	}

	image := strings.NewReplacer(
		"{kube_major_version}", fmt.Sprint(v.Major()),
		"{kube_minor_version}", fmt.Sprint(v.Minor()),
		"{kube_patch_version}", fmt.Sprint(v.Patch()),
	).Replace(template)
	if unknown := templateVariable.FindString(image); unknown != "" {
		fault := fmt.Sprintf("%s has the unknown variable %s, so only spec.image counts; "+
			"use {kube_major_version}, {kube_minor_version} or {kube_patch_version}", templateAnnotation, unknown)
		return ImageChoice{Image: cs.Spec.Image, fault: fault}, nil
	}
	return ImageChoice{Image: image}, nil
}

// setTemplateConditions says what became of a source's template.
func setTemplateConditions(cs *v1alpha1.CatalogSource, choice ImageChoice) {
	conditions := kube.Conditions{List: &cs.Status.Conditions, Generation: cs.Generation}
	switch {
	case templateOf(cs) == "":
		meta.RemoveStatusCondition(conditions.List, templateCondition)
		meta.RemoveStatusCondition(conditions.List, imageCondition)
	case choice.fault != "":
		conditions.Set(templateCondition, false, reasonUnresolved, choice.fault)
		conditions.Set(imageCondition, false, reasonUnresolved, templateOf(cs))
	case choice.Image != "":
		conditions.Set(templateCondition, true, reasonResolved, "the image follows the cluster's version")
		conditions.Set(imageCondition, true, reasonResolved, choice.Image)
	}
}
