package plan

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

type (
	crd        = apiextensionsv1.CustomResourceDefinition
	crdVersion = apiextensionsv1.CustomResourceDefinitionVersion
)

// versionOf returns nil if the CRD has no version of that name.
func versionOf(c *crd, name string) *crdVersion {
	for i := range c.Spec.Versions {
		if c.Spec.Versions[i].Name == name {
			return &c.Spec.Versions[i]
		}
	}
	return nil
}

func droppedStoredVersions(live, desired *crd) []string {
	var dropped []string
	for _, name := range live.Status.StoredVersions {
		if versionOf(desired, name) == nil {
			dropped = append(dropped, name)
		}
	}
	return dropped
}

// storageVersion returns the version in which a CRD's objects are written.
func storageVersion(c *crd) string {
	// A CRD that has none is refused by the API server, in its own words.
	name, _ := apihelpers.GetCRDStorageVersion(c)
	return name
}

// servedVersion returns a version through which all of a CRD's objects can be listed, or nothing.
func servedVersion(c *crd) string {
	if storage := storageVersion(c); apihelpers.HasServedCRDVersion(c, storage) {
		return storage
	}
	for _, version := range c.Spec.Versions {
		if version.Served {
			return version.Name
		}
	}
	return ""
}

func convertsByWebhook(c *crd) bool {
	return c.Spec.Conversion != nil && c.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter
}

// checkCRD finds what a new CRD would do to the objects that exist, and whether those have to be migrated first.
func (c comparison) checkCRD(ctx context.Context, live, desired *crd) (migration *Step, blockers []string, err error) {
	migration, blockers, err = c.planMigration(ctx, live, desired)
	if err != nil {
		return nil, nil, err
	}
	// A conversion webhook may yet make old objects fit.
	if convertsByWebhook(desired) {
		unreadable, err := c.checkConversion(ctx, live, desired)
		if err != nil {
			return nil, nil, err
		}
		return migration, append(blockers, unreadable...), nil
	}
	for _, version := range desired.Spec.Versions {
		old := versionOf(live, version.Name)
		staysServed := old != nil && old.Served && version.Served
		if !staysServed || version.Schema == nil || equality.Semantic.DeepEqual(old.Schema, version.Schema) {
			continue
		}
		misfits, err := c.findMisfits(ctx, live, version)
		if err != nil {
			return nil, nil, err
		}
		blockers = append(blockers, misfits...)
	}
	return migration, blockers, nil
}

// skipCheckAnnotation lets an upgrade pass a custom resource that will not fit. Some cannot be
// corrected beforehand, since they lack a field that only the new schema has.
const skipCheckAnnotation = "chandler.dev/skip-schema-check"

// findMisfits names some of the objects that a version's new schema would reject.
func (c comparison) findMisfits(ctx context.Context, live *crd, version crdVersion) ([]string, error) {
	// If the schema itself is wrong, the dry run says how.
	properties, structure, err := schemaOf(&version)
	if err != nil {
		return nil, nil
	}
	validator, _, err := validation.NewSchemaValidator(properties)
	if err != nil {
		return nil, nil
	}

	fault := func(o *unstructured.Unstructured) string {
		if o.GetAnnotations()[skipCheckAnnotation] == "true" {
			return ""
		}
		// The API server does both as it reads an object, before anything validates it.
		defaulting.PruneNonNullableNullsWithoutDefaults(o.Object, structure)
		defaulting.Default(o.Object, structure)
		return firstFault(validation.ValidateCustomResource(nil, o.Object, validator))
	}
	return c.findObstacles(ctx, live, version.Name, obstacleTest{
		fault:   fault,
		problem: "does not fit the new schema of " + live.Name,
		remedy:  "correct it, delete it, or annotate it " + skipCheckAnnotation + "=true and correct it afterwards",
	})
}

// firstFault goes by the alphabet. A validator's own order varies, and a status would change with it.
func firstFault(faults field.ErrorList) string {
	if len(faults) == 0 {
		return ""
	}
	texts := make([]string, len(faults))
	for i, fault := range faults {
		texts[i] = fault.Error()
	}
	return slices.Min(texts)
}

// schemaOf returns a version's schema in the two forms that the API server's libraries take.
func schemaOf(version *crdVersion) (*apiextensions.JSONSchemaProps, *schema.Structural, error) {
	if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
		return nil, nil, fmt.Errorf("the version %s has no schema", version.Name)
	}
	properties := &apiextensions.JSONSchemaProps{}
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(
		version.Schema.OpenAPIV3Schema, properties, nil)
	if err != nil {
		return nil, nil, err
	}
	structure, err := schema.NewStructural(properties)
	if err != nil {
		return nil, nil, err
	}
	return properties, structure, nil
}

// unservedVersions warns of each version that a bundle's CRD serves, where the CRD that stays in its place does not.
func unservedVersions(live, desired *unstructured.Unstructured) []string {
	if live.GetKind() != kube.CRD {
		return nil
	}
	staying := kube.As[crd](live)
	var cautions []string
	for _, version := range kube.As[crd](desired).Spec.Versions {
		if version.Served && !apihelpers.HasServedCRDVersion(staying, version.Name) {
			cautions = append(cautions, "does not serve "+version.Name+", which this version of the operator may need")
		}
	}
	return cautions
}

// describeCRD lists what changes in a CRD's versions.
func describeCRD(before, after *crd) []string {
	var cautions []string
	for _, version := range after.Spec.Versions {
		old := versionOf(before, version.Name)
		switch {
		case old == nil:
			cautions = append(cautions, "adds version "+version.Name)
		case old.Served && !version.Served:
			cautions = append(cautions, "stops serving "+version.Name)
		case !equality.Semantic.DeepEqual(old.Schema, version.Schema):
			cautions = append(cautions, "changes the schema of "+version.Name)
		}
	}
	for _, version := range before.Spec.Versions {
		if versionOf(after, version.Name) == nil {
			cautions = append(cautions, "removes version "+version.Name)
		}
	}
	return cautions
}
