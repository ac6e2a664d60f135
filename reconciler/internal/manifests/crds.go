// Package manifests describes Chandler's own installation.
package manifests

import (
	"maps"

	"github.com/operator-framework/api/crds"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

type (
	crd    = apiextensionsv1.CustomResourceDefinition
	schema = apiextensionsv1.JSONSchemaProps
	fields = map[string]schema
	column = apiextensionsv1.CustomResourceColumnDefinition
)

func text(description string, choices ...string) schema {
	s := schema{Type: "string", Description: description}
	for _, choice := range choices {
		s.Enum = append(s.Enum, apiextensionsv1.JSON{Raw: []byte(`"` + choice + `"`)})
	}
	return s
}

func flag(description string) schema { return schema{Type: "boolean", Description: description} }
func number(description string) schema {
	return schema{Type: "integer", Format: "int64", Minimum: new(0.0), Description: description}
}

func list(description string, item schema) schema {
	return schema{Type: "array", Description: description, Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
}

// extend adds fields to the object at a path of a schema, passing through lists. Upstream's are never narrowed.
func extend(s *schema, more fields, path ...string) {
	switch {
	case s.Items != nil:
		extend(s.Items.Schema, more, path...)
	case len(path) > 0:
		child := s.Properties[path[0]]
		extend(&child, more, path[1:]...)
		s.Properties[path[0]] = child
	default:
		maps.Copy(s.Properties, more)
	}
}

var (
	readyColumn        = column{Name: "Ready", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].status`}
	reasonColumn       = column{Name: "Reason", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].reason`}
	observedGeneration = number("The generation of the spec that this describes.")
)

func subscription() *crd {
	c := crds.Subscription().DeepCopy()
	version := &c.Spec.Versions[0]
	root := version.Schema.OpenAPIV3Schema
	extend(root, fields{
		"version":        text(`An exact version or a range, such as "1.2.3", "~1.2" or ">=1.0.0 <2.0.0".`),
		"paused":         flag("Change and repair nothing."),
		"adopt":          flag("Take over matching objects that already exist."),
		"onFailure":      text("What follows an upgrade that does not become healthy. The default is Hold.", "Hold", "Rollback"),
		"deletionPolicy": text("What follows the deletion of the Subscription. The default is Orphan.", "Orphan", "Delete"),
	}, "spec")
	extend(root, fields{
		"replicas":          {Type: "integer", Format: "int32", Minimum: new(0.0), Description: "The replicas of each Deployment."},
		"runtimeClassName":  text("The runtime class of its pods. It is installed first if the cluster lacks it."),
		"schedulerName":     text("The scheduler of its pods. It is installed first if the cluster lacks it."),
		"priorityClassName": text("The priority class of its pods."),
		"imagePullSecrets":  list("Added to those of its pods.", schema{Type: "object", Properties: fields{"name": text("")}}),
	}, "spec", "config")
	extend(root, fields{
		"observedGeneration": observedGeneration,
		"upgradePath":        list("The bundles still to come, in order.", text("")),
		"revision":           number("The revision in force."),
		"healthyRevision":    number("The last revision that was seen ready."),
	}, "status")
	extend(root, fields{"observedGeneration": observedGeneration}, "status", "conditions")
	version.AdditionalPrinterColumns = append(version.AdditionalPrinterColumns, column{Name: "Installed", Type: "string", JSONPath: ".status.installedCSV"}, readyColumn, reasonColumn)
	return c
}

func catalogSource() *crd {
	c := crds.CatalogSource().DeepCopy()
	version := &c.Spec.Versions[0]
	extend(version.Schema.OpenAPIV3Schema, fields{
		"observedGeneration": observedGeneration,
		"digest":             text("The digest of the content in use."),
		"packages":           number("The number of packages in it."),
		"image":              text("The image that the latest poll found, by digest."),
	}, "status")
	version.AdditionalPrinterColumns = append(version.AdditionalPrinterColumns, column{Name: "Packages", Type: "integer", JSONPath: ".status.packages"}, readyColumn, reasonColumn)
	return c
}

// packageManifest is a CRD, where OLM has an aggregated API, so that it can never break discovery.
func packageManifest() *crd {
	return &crd{ObjectMeta: metav1.ObjectMeta{Name: "packagemanifests.packages.operators.coreos.com"}, Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: "packages.operators.coreos.com", Scope: apiextensionsv1.NamespaceScoped,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "PackageManifest", Plural: "packagemanifests", Singular: "packagemanifest"},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: "v1", Served: true, Storage: true,
			Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &schema{Type: "object", Description: "One package of a CatalogSource.", Properties: fields{
				"status": {Type: "object", XPreserveUnknownFields: new(true), XMapType: new("atomic")},
			}}},
			AdditionalPrinterColumns: []column{
				{Name: "Catalog", Type: "string", JSONPath: ".status.catalogSource"},
				{Name: "Channel", Type: "string", JSONPath: ".status.defaultChannel"},
				{Name: "Provider", Type: "string", JSONPath: ".status.provider.name"},
			},
		}},
	}}
}

// CRDs returns OLM's CRDs with Chandler's fields, and the namespaces olm and operators.
func CRDs() []runtime.Object {
	return []runtime.Object{
		catalogSource(), subscription(), crds.InstallPlan(), crds.ClusterServiceVersion(), crds.OperatorGroup(), crds.OperatorCondition(), packageManifest(),
		namespace("olm", "restricted"), namespace("operators", ""),
	}
}
