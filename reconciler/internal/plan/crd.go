package plan

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

type crd = apiextensionsv1.CustomResourceDefinition

const (
	listPageSize = 250
	// maxNamed is how many objects a blocker names.
	maxNamed = 5
)

func versionOf(c *crd, name string) *apiextensionsv1.CustomResourceDefinitionVersion {
	if i := slices.IndexFunc(c.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == name }); i >= 0 {
		return &c.Spec.Versions[i]
	}
	return nil
}

func droppedStoredVersions(live, desired *crd) []string {
	return slices.DeleteFunc(slices.Clone(live.Status.StoredVersions), func(name string) bool { return versionOf(desired, name) != nil })
}

// checkCRD finds what a new CRD would do to the objects that exist.
func (p Planner) checkCRD(ctx context.Context, liveObject, desiredObject *unstructured.Unstructured) (blockers []string, err error) {
	live, desired := kube.As[crd](liveObject), kube.As[crd](desiredObject)
	for _, name := range droppedStoredVersions(live, desired) {
		blockers = append(blockers, fmt.Sprintf("CRD %s drops the version %s, which is still stored; rewrite its objects, then take %[2]s out of status.storedVersions", live.Name, name))
	}
	// A conversion webhook may yet make old objects fit.
	if desired.Spec.Conversion != nil && desired.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter {
		return blockers, nil
	}
	for _, version := range desired.Spec.Versions {
		old := versionOf(live, version.Name)
		if old == nil || !old.Served || !version.Served || version.Schema == nil || equality.Semantic.DeepEqual(old.Schema, version.Schema) {
			continue
		}
		misfits, err := p.misfits(ctx, live, version)
		if err != nil {
			return nil, err
		}
		blockers = append(blockers, misfits...)
	}
	return blockers, nil
}

func (p Planner) misfits(ctx context.Context, live *crd, version apiextensionsv1.CustomResourceDefinitionVersion) (found []string, err error) {
	var properties apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, &properties, nil); err != nil {
		return nil, err
	}
	validator, _, errValidator := validation.NewSchemaValidator(&properties)
	structure, errStructure := schema.NewStructural(&properties)
	if errValidator != nil || errStructure != nil {
		// The dry run will say what is wrong with the schema.
		return nil, nil
	}
	err = p.eachResource(ctx, live, version.Name, func(o *unstructured.Unstructured) {
		defaulting.Default(o.Object, structure)
		if faults := validation.ValidateCustomResource(nil, o.Object, validator); len(faults) > 0 && len(found) < maxNamed {
			found = append(found, fmt.Sprintf("%s does not fit the new schema of %s (%v); correct it or delete it", kube.RefOf(o), live.Name, faults[0]))
		}
	})
	return found, err
}

func (p Planner) eachResource(ctx context.Context, c *crd, version string, visit func(*unstructured.Unstructured)) error {
	for next := ""; ; {
		list := &unstructured.UnstructuredList{}
		list.SetAPIVersion(c.Spec.Group + "/" + version)
		list.SetKind(c.Spec.Names.Kind + "List")
		if err := p.Client.List(ctx, list, client.Limit(listPageSize), client.Continue(next)); err != nil {
			return fmt.Errorf("cannot list %s: %w", c.Name, err)
		}
		for i := range list.Items {
			visit(&list.Items[i])
		}
		if next = list.GetContinue(); next == "" {
			return nil
		}
	}
}

func describeCRD(live, result *crd) (cautions []string) {
	for _, v := range result.Spec.Versions {
		switch old := versionOf(live, v.Name); {
		case old == nil:
			cautions = append(cautions, "adds version "+v.Name)
		case old.Served && !v.Served:
			cautions = append(cautions, "stops serving "+v.Name)
		case !equality.Semantic.DeepEqual(old.Schema, v.Schema):
			cautions = append(cautions, "changes the schema of "+v.Name)
		}
	}
	for _, v := range live.Spec.Versions {
		if versionOf(result, v.Name) == nil {
			cautions = append(cautions, "removes version "+v.Name)
		}
	}
	return cautions
}
