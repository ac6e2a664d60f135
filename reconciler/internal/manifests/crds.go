// Package manifests describes Chandler's own installation, and the schemas of its CRDs.
package manifests

import (
	"github.com/operator-framework/api/crds"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

type column = apiextensionsv1.CustomResourceColumnDefinition

var (
	readyColumn  = column{Name: "Ready", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].status`}
	reasonColumn = column{Name: "Reason", Type: "string", JSONPath: `.status.conditions[?(@.type=="Ready")].reason`}

	observedGeneration = countField("int64", "The generation of the spec that this status describes.")
)

// CRDs returns the CRDs of both versions of OLM with Chandler's fields, and the namespaces olm and operators.
func CRDs() []runtime.Object {
	// The pod standard only warns, since a CatalogSource may ask for the legacy one.
	warnUnlessRestricted := map[string]string{"pod-security.kubernetes.io/warn": "restricted"}
	// The API server adds this label anyway. Here it lets kubectl delete pass over the namespace.
	named := map[string]string{corev1.LabelMetadataName: kube.OperatorsNamespace}
	return []runtime.Object{
		catalogSource(),
		subscription(),
		crds.InstallPlan(),
		crds.ClusterServiceVersion(),
		crds.OperatorGroup(),
		crds.OperatorCondition(),
		packageManifest(),
		clusterCatalog(),
		clusterExtension(),
		queryCRD(),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: kube.Namespace, Labels: warnUnlessRestricted}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: kube.OperatorsNamespace, Labels: named}},
	}
}

func catalogSource() *apiextensionsv1.CustomResourceDefinition {
	crd := crds.CatalogSource().DeepCopy()
	version := &crd.Spec.Versions[0]

	describeFields(version.Schema.OpenAPIV3Schema, catalogSourceDescriptions)

	connection := objectField("TLS and a token for the address.", fields{
		"secretName": stringField("A Secret in this namespace, with any of ca.crt, tls.crt, tls.key and token. " +
			"Any of the first three turns TLS on, and an empty ca.crt means the public authorities. " +
			"A token alone is sent unencrypted. A change takes effect within a minute."),
	}, "secretName")
	addFields(version.Schema.OpenAPIV3Schema, []string{"spec"}, fields{
		"connection": connection,
		"storedIn":   listField("For the sourceType stored, the Secrets that hold the content.", stringField("")),
	})

	addFields(version.Schema.OpenAPIV3Schema, []string{"status"}, fields{
		"lastChangeTime":     timeField("When the content last changed."),
		"observedGeneration": observedGeneration,
		"digest":             stringField("The digest of the content in use."),
		"packages":           countField("int64", "The number of packages in the content in use."),
		"image":              stringField("The image that the latest poll found, by digest."),
		"verifiedImage":      stringField("The image whose signature has been verified."),
		"verifiedWith":       stringField("The digest of the public key that verified that image."),
	})

	packages := column{Name: "Packages", Type: "integer", JSONPath: ".status.packages"}
	version.AdditionalPrinterColumns = append(version.AdditionalPrinterColumns, packages, readyColumn, reasonColumn)
	return crd
}

// packageManifest is a CRD, where OLM has an aggregated API, so that it can never break discovery.
func packageManifest() *apiextensionsv1.CustomResourceDefinition {
	root := &schema{
		Type:        "object",
		Description: "One package of a CatalogSource.",
		Properties: fields{
			"status": {Type: "object", XPreserveUnknownFields: new(true), XMapType: new("atomic")},
		},
	}
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name:    "v1",
		Served:  true,
		Storage: true,
		Schema:  &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
		AdditionalPrinterColumns: []column{
			{Name: "Catalog", Type: "string", JSONPath: ".status.catalogSource"},
			{Name: "Channel", Type: "string", JSONPath: ".status.defaultChannel"},
			{Name: "Provider", Type: "string", JSONPath: ".status.provider.name"},
		},
	}
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: "packagemanifests.packages.operators.coreos.com"},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: "packages.operators.coreos.com",
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Kind:     "PackageManifest",
				Plural:   "packagemanifests",
				Singular: "packagemanifest",
			},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
		},
	}
}
