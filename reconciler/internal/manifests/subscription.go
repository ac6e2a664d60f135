package manifests

import (
	"maps"

	"github.com/operator-framework/api/crds"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

func subscription() *apiextensionsv1.CustomResourceDefinition {
	crd := crds.Subscription().DeepCopy()
	version := &crd.Spec.Versions[0]
	root := version.Schema.OpenAPIV3Schema

	describeFields(root, subscriptionDescriptions)
	addFields(root, []string{"spec"}, requestFields())
	addFields(root, []string{"spec"}, fields{
		"version": stringField(`An exact version or a range, such as "1.2.3", "~1.2", "^1", "1.2.x" or ` +
			`">=1.2.0 <2.0.0". A range includes prereleases.`),
		"deletionPolicy": stringField("What deleting the Subscription does. Orphan, the default, leaves the package "+
			"running. Delete uninstalls it, and keeps its CRDs and custom resources.", "Orphan", "Delete"),
	})

	const installedFirst = "If the cluster lacks it, a package that has it is installed first."
	secretName := schema{Type: "object", Properties: fields{"name": stringField("")}}
	addFields(root, []string{"spec", "config"}, fields{
		"replicas":          countField("int32", "The replicas of each Deployment."),
		"runtimeClassName":  stringField("The runtime class of its pods. " + installedFirst),
		"schedulerName":     stringField("The scheduler of its pods. " + installedFirst),
		"priorityClassName": stringField("The priority class of its pods."),
		"imagePullSecrets":  listField("Pull Secrets to add to its pods.", secretName),
	})

	addFields(root, []string{"status"}, progressFields())
	addFields(root, []string{"status"}, fields{
		"installedPackage": stringField("The package that this status is about."),
	})
	addFields(root, []string{"status", "conditions"}, fields{"observedGeneration": observedGeneration})

	version.AdditionalPrinterColumns = append(version.AdditionalPrinterColumns,
		column{Name: "Installed", Type: "string", JSONPath: ".status.installedCSV"},
		readyColumn,
		reasonColumn,
		column{Name: "Available", Type: "string", JSONPath: ".status.versions.available"},
		column{Name: "Pending", Type: "string", JSONPath: `.status.conditions[?(@.type=="InstallPlanPending")].reason`},
	)
	return crd
}

// requestFields are those that Chandler adds to the spec of both a Subscription and a ClusterExtension.
func requestFields() fields {
	added := fields{
		"paused": boolField("Stops all change and repair. A change of deletionPolicy still takes effect."),
		"adopt":  boolField("Takes over objects that exist already, which would otherwise block the install."),
		"onFailure": stringField("What follows an upgrade that is not ready within the controller's --health-timeout "+
			"of being applied. Hold, the default, leaves it as it is. Rollback undoes it.", "Hold", "Rollback"),
		"upgrade": upgradeField(),
		"chart":   chartField(),
		"probe":   probeField(),
	}
	maps.Copy(added, customisationFields())
	return added
}

// progressFields are those that it adds to the status of both.
func progressFields() fields {
	rollbacks := objectField("What earlier rollbacks still forbid.", fields{
		"heldFor":    stringField("A hash of the spec at the last rollback. Nothing changes until the spec does."),
		"avoid":      listField("The bundles that failed, and are not tried again.", stringField("")),
		"avoidedFor": stringField("A hash of the spec when the last of those bundles failed."),
	})
	added := fields{
		"observedGeneration": observedGeneration,
		"rollbacks":          rollbacks,
		"notes":              stringField("The notes of a Helm chart."),
		"upgradePath":        listField("The bundles that an upgrade has yet to install.", stringField("")),
		"revision":           countField("int64", "The number of the revision that is applied."),
		"healthyRevision":    countField("int64", "The last revision that was seen ready."),
	}
	maps.Copy(added, newerVersionFields())
	return added
}

func customisationFields() fields {
	target := objectField("Selects some of the package's objects. An empty field matches any.", fields{
		"group":         stringField("Their API group."),
		"kind":          stringField("Their kind."),
		"name":          stringField("A regular expression for the whole name."),
		"labelSelector": stringField("A label selector, as kubectl takes it."),
	})
	patch := objectField("", fields{
		"target": target,
		"patch":  stringField("A strategic merge patch or a JSON patch, in YAML or JSON."),
	}, "patch")
	ignore := objectField("", fields{
		"target": target,
		"paths":  listField("JSON pointers. An item of a list may be given by its name.", stringField("")),
	}, "target", "paths")
	return fields{
		"patches": listField("Changes to the package's objects, as in Kustomize. They apply in order.", patch),
		"ignore":  listField("Fields that are written once, and then left to whoever edits them.", ignore),
	}
}

func chartField() schema {
	values := objectField("Values that override the chart's own, and those of valuesFrom. A null deletes one.", nil)
	values.XPreserveUnknownFields = new(true)
	source := objectField("", fields{
		"kind": stringField("The kind of object that holds the values.", "Secret", "ConfigMap"),
		"name": stringField("Its name, in the namespace of the install."),
		"key":  stringField("The key that holds the values. The default is values.yaml."),
	}, "kind", "name")
	return objectField("Settings for a package that is a Helm chart.", fields{
		"releaseName": stringField("The name of the release, by default the package's. It cannot change."),
		"values":      values,
		"valuesFrom":  listField("Files of values, read every 30 seconds. Each overrides the one before.", source),
	})
}

func probeField() schema {
	return objectField("Tests the package's runtime classes on each node, and its schedulers, with real pods.", fields{
		"image":   stringField("The image of those pods. The default is Kubernetes's pause image."),
		"command": listField("A command that must exit with 0. Without one, a pod need only start.", stringField("")),
		"names":   listField("The classes and schedulers to test. The default is all.", stringField("")),
	})
}

func upgradeField() schema {
	window := objectField("", fields{
		"schedule": stringField(`When it opens, in the five fields of cron, as in "0 2 * * SAT".`),
		"duration": durationField("How long it stays open."),
		"timeZone": stringField("The time zone of the schedule, such as Europe/Paris. The default is UTC."),
	}, "schedule", "duration")
	return objectField("When upgrades may start.", fields{
		"windows": listField("If there are any, an upgrade starts only inside one. Repair goes on.", window),
		"minAge":  durationField("How long a version must have been seen in the catalog."),
	})
}

func newerVersionFields() fields {
	sighting := objectField("", fields{
		"bundle": stringField("The name of the bundle."),
		"time":   timeField("When it was first seen."),
	})
	return fields{
		"versions": objectField("What is installed, and what is newer.", fields{
			"installed": stringField("The version that is installed."),
			"allowed":   stringField("The newest version that it may be upgraded to now, if that is newer."),
			"available": stringField("The newest version in its channel, if that is newer."),
		}),
		"nextUpgradeTime": timeField("When an upgrade that waits for a window, or for its age, may start."),
		"sightings":       listField("When each newer bundle was first seen, for spec.upgrade.minAge.", sighting),
	}
}
