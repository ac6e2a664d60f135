package manifests

import (
	"maps"
	"math"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
)

// OLM v1's module does not export its CRDs, so these are written here. make compat
// checks that they accept whatever its experimental ones do, and refuse the same mistakes.

const (
	labelPattern     = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	subdomainPattern = `^` + labelPattern + `(\.` + labelPattern + `)*$`
	// imagePattern asks for a host, a path, and a tag or a digest. The registry's client checks the details.
	imagePattern = `^[a-zA-Z0-9][^/]*/.*:[^/]+$`
)

var ageColumn = column{Name: "Age", Type: "date", JSONPath: ".metadata.creationTimestamp"}

func conditionColumn(name string) column {
	return column{Name: name, Type: "string", JSONPath: `.status.conditions[?(@.type=="` + name + `")].status`}
}

// clusterCRD defines one of OLM v1's kinds.
func clusterCRD(kind string, root schema, columns ...column) *apiextensionsv1.CustomResourceDefinition {
	maps.Copy(root.Properties, fields{
		"apiVersion": stringField(""),
		"kind":       stringField(""),
		"metadata":   objectField("", nil),
	})
	version := apiextensionsv1.CustomResourceDefinitionVersion{
		Name:                     apiv1.GroupVersion.Version,
		Served:                   true,
		Storage:                  true,
		Schema:                   &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &root},
		AdditionalPrinterColumns: columns,
		Subresources: &apiextensionsv1.CustomResourceSubresources{
			Status: &apiextensionsv1.CustomResourceSubresourceStatus{},
		},
	}
	singular := strings.ToLower(kind)
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: singular + "s." + apiv1.GroupVersion.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: apiv1.GroupVersion.Group,
			Scope: apiextensionsv1.ClusterScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{
				Kind:     kind,
				ListKind: kind + "List",
				Plural:   singular + "s",
				Singular: singular,
			},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{version},
		},
	}
}

func clusterCatalog() *apiextensionsv1.CustomResourceDefinition {
	ref := boundedString("The image, with a host, and a tag or a digest.", 1000)
	ref = withRule(ref, "self.matches('"+imagePattern+"')", "write a host, a path, and a tag or a digest")
	interval := schema{
		Type:    "integer",
		Minimum: new(1.0),
		Description: "How often to look for a new image. " +
			"Without it, the tag is looked up only when the spec changes or the controller starts.",
	}
	image := objectField("A catalog image. It is never run: the controller reads the catalog out of it.", fields{
		"ref":                 ref,
		"pollIntervalMinutes": interval,
	}, "ref")
	image = withRule(image, "!self.ref.contains('@') || !has(self.pollIntervalMinutes)",
		"an image that is named by digest cannot change; remove pollIntervalMinutes")
	source := objectField("Where the catalog is.", fields{
		"type":  stringField("The type of source.", apiv1.SourceTypeImage),
		"image": image,
	}, "type")

	priority := schema{
		Type:        "integer",
		Format:      "int32",
		Minimum:     new(float64(math.MinInt32)),
		Maximum:     new(float64(math.MaxInt32)),
		Description: "Of two catalogs that have a package, the one with the higher priority wins.",
	}
	availability := stringField("An unavailable catalog counts as absent.", "Unavailable", "Available")
	spec := objectField("", fields{
		"source":           withRule(source, "has(self.image)", "set image"),
		"priority":         withDefault(priority, "0"),
		"availabilityMode": withDefault(availability, `"Available"`),
	}, "source")

	status := objectField("", fields{
		"conditions":   conditionsField(),
		"lastUnpacked": timeField("When the image that is served was first read."),
		"resolvedSource": objectField("The image that is served, by digest.", fields{
			"type":  stringField(""),
			"image": objectField("", fields{"ref": stringField("")}),
		}),
		"urls": objectField("Where the content is served.", fields{
			"base": stringField("The URL that has /api/v1/all and /api/v1/metas below it."),
		}),
	})

	root := objectField("A catalog for ClusterExtensions.", fields{"spec": spec, "status": status}, "spec")
	unpacked := column{Name: "LastUnpacked", Type: "date", JSONPath: ".status.lastUnpacked"}
	return clusterCRD(apiv1.ClusterCatalogKind, root, unpacked, conditionColumn(apiv1.Serving), ageColumn)
}

func clusterExtension() *apiextensionsv1.CustomResourceDefinition {
	root := objectField("Keeps a package installed and up to date.", fields{
		"spec":   extensionSpec(),
		"status": extensionStatus(),
	})
	return clusterCRD(apiv1.ClusterExtensionKind, root,
		column{Name: "Installed Bundle", Type: "string", JSONPath: ".status.install.bundle.name"},
		column{Name: "Version", Type: "string", JSONPath: ".status.install.bundle.version"},
		conditionColumn(apiv1.Installed),
		conditionColumn(apiv1.Progressing),
		ageColumn,
		readyColumn,
		reasonColumn,
	)
}

// fixedName is a name that cannot change.
func fixedName(description, pattern string, maxLength int64) schema {
	name := boundedString(description+" It cannot change.", maxLength)
	name.Pattern = pattern
	return withRule(name, "self == oldSelf", "it is immutable")
}

func extensionSpec() schema {
	inline := objectField("It may have watchNamespace, the one namespace for the operator to watch, "+
		"and deploymentConfig, which is as a Subscription's config.", nil)
	inline.XPreserveUnknownFields = new(true)
	inline.MinProperties = new(int64(1))
	config := objectField("Settings for the operator.", fields{
		"configType": stringField("The type of the settings.", apiv1.ConfigTypeInline),
		"inline":     inline,
	}, "configType")

	safety := objectField("By default, a CRD is refused if it is narrower than the one in the cluster.", fields{
		"enforcement": stringField("None turns that off. Custom resources are always checked.", "None", "Strict"),
	}, "enforcement")
	preflight := objectField("The checks before anything is applied.", fields{
		"crdUpgradeSafety": safety,
	}, "crdUpgradeSafety")

	deadline := countField("int32", "How long a rollout has to become ready, in place of --health-timeout.")
	deadline.Minimum = new(10.0)
	deadline.Maximum = new(720.0)

	spec := objectField("", fields{
		"namespace": fixedName("Where to install. The extension waits until it exists.", "^"+labelPattern+"$", 63),
		"serviceAccount": objectField("The account that applies the objects, in place of the controller.", fields{
			"name": fixedName("Its name, in spec.namespace.", subdomainPattern, 253),
		}),
		"source":                  extensionSource(),
		"config":                  withRule(config, "has(self.inline)", "set inline"),
		"install":                 objectField("How a bundle is installed.", fields{"preflight": preflight}),
		"progressDeadlineMinutes": deadline,

		"startingCSV":         stringField("The bundle to install if none is installed."),
		"installPlanApproval": stringField("With Manual, each change of bundle needs approval.", "Automatic", "Manual"),
		"deletionPolicy": stringField("What deleting the ClusterExtension does. Delete, the default, uninstalls the "+
			"package, and keeps its CRDs and custom resources. Orphan leaves it running.", "Orphan", "Delete"),
	}, "namespace", "source")
	maps.Copy(spec.Properties, requestFields())
	return spec
}

func extensionSource() schema {
	channels := listField("The channels to follow. The default is all of them.", boundedString("", 253))
	channels.MaxItems = new(int64(256))
	policy := stringField("SelfCertified ignores the catalog's upgrade edges, and allows a lower version.",
		string(apiv1.CatalogProvided), string(apiv1.SelfCertified))

	version := boundedString(`An exact version or a range, such as "1.2", "^0.2.3" or ">=1.4, <2". A prerelease `+
		`matches only a range that names one, as ">=1.4.0-0" does, or no range at all.`, 64)
	selector := labelSelectorField("Selects ClusterCatalogs by label. The default is all of them. " +
		"Each has its name in the label " + apiv1.NameLabel + ".")

	filter := objectField("Which bundles of which catalogs will do.", fields{
		"packageName":             fixedName("The package to install.", subdomainPattern, 253),
		"channels":                channels,
		"version":                 version,
		"selector":                selector,
		"upgradeConstraintPolicy": withDefault(policy, `"CatalogProvided"`),
	}, "packageName")
	source := objectField("Where the package comes from.", fields{
		"sourceType": stringField("The type of source.", apiv1.SourceTypeCatalog),
		"catalog":    filter,
	}, "sourceType")
	return withRule(source, "has(self.catalog)", "set catalog")
}

func extensionStatus() schema {
	bundle := objectField("", fields{"name": stringField(""), "version": stringField(""), "release": stringField("")})
	objectSet := objectField("", fields{"name": stringField(""), "conditions": conditionsField()}, "name")
	reference := fields{}
	for _, name := range []string{"apiVersion", "kind", "namespace", "name", "uid"} {
		reference[name] = stringField("")
	}

	status := objectField("", fields{
		"conditions":      conditionsField(),
		"install":         objectField("The name and version of the installed bundle.", fields{"bundle": bundle}),
		"activeRevisions": keyedList("Only OLM v1 writes this.", "name", objectSet),
		"installPlanRef":  objectField("The InstallPlan that waits for approval, or else the latest.", reference),
	})
	maps.Copy(status.Properties, progressFields())
	return status
}
