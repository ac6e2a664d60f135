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

	addFields(root, []string{"spec"}, requestFields())
	addFields(root, []string{"spec"}, fields{
		"version": stringField(`An exact version or a range, such as "1.2.3", "~1.2" or ">=1.0.0 <2.0.0".`),
		"deletionPolicy": stringField(
			"What follows the deletion of the Subscription. The default is Orphan.", "Orphan", "Delete"),
	})

	const installedFirst = "It is installed first if the cluster lacks it."
	secretName := schema{Type: "object", Properties: fields{"name": stringField("")}}
	addFields(root, []string{"spec", "config"}, fields{
		"replicas":          countField("int32", "The replicas of each Deployment."),
		"runtimeClassName":  stringField("The runtime class of its pods. " + installedFirst),
		"schedulerName":     stringField("The scheduler of its pods. " + installedFirst),
		"priorityClassName": stringField("The priority class of its pods."),
		"imagePullSecrets":  listField("Added to those of its pods.", secretName),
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
		"paused": boolField("Change and repair nothing."),
		"adopt":  boolField("Take over matching objects that already exist."),
		"onFailure": stringField(
			"What follows an upgrade that does not become healthy. The default is Hold.", "Hold", "Rollback"),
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
		"heldFor":    stringField("A hash of the spec under which nothing changes."),
		"avoid":      listField("The bundles that failed.", stringField("")),
		"avoidedFor": stringField("A hash of the spec when the last of them did."),
	})
	added := fields{
		"observedGeneration": observedGeneration,
		"rollbacks":          rollbacks,
		"notes":              stringField("Those of a Helm chart."),
		"upgradePath":        listField("The bundles still to come, in order.", stringField("")),
		"revision":           countField("int64", "The revision in force."),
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
	values := objectField("Laid over the chart's own values, and those of valuesFrom.", nil)
	values.XPreserveUnknownFields = new(true)
	source := objectField("", fields{
		"kind": stringField("", "Secret", "ConfigMap"),
		"name": stringField("It is in the namespace of the install."),
		"key":  stringField("The default is values.yaml."),
	}, "kind", "name")
	return objectField("For a package that is a Helm chart.", fields{
		"releaseName": stringField("The default is the package's name. It cannot change once installed."),
		"values":      values,
		"valuesFrom":  listField("Files of values, each laid over the one before.", source),
	})
}

func probeField() schema {
	return objectField("Proves the package's runtime classes on each node, and its schedulers, with real pods.", fields{
		"image":   stringField("The default is Kubernetes's pause image."),
		"command": listField("It has to end well. Without one, the pod only has to start.", stringField("")),
		"names":   listField("The classes and schedulers to prove. The default is all.", stringField("")),
	})
}

func upgradeField() schema {
	window := objectField("", fields{
		"schedule": stringField(`When it opens, in the five fields of cron, as in "0 2 * * SAT".`),
		"duration": durationField("How long it stays open."),
		"timeZone": stringField("A name such as Europe/Paris. The default is UTC."),
	}, "schedule", "duration")
	return objectField("When upgrades may start.", fields{
		"windows": listField("If there are any, an upgrade starts only inside one. Repair goes on.", window),
		"minAge":  durationField("How long a version must have been seen in the catalog."),
	})
}

func newerVersionFields() fields {
	sighting := objectField("", fields{"bundle": stringField(""), "time": timeField("")})
	return fields{
		"versions": objectField("What is installed, and what is newer.", fields{
			"installed": stringField(""),
			"allowed":   stringField("How far it may be upgraded now."),
			"available": stringField("The newest in its channel."),
		}),
		"nextUpgradeTime": timeField("When an upgrade that waits for a window, or for its age, may start."),
		"sightings":       listField("When each newer bundle was first seen, for spec.upgrade.minAge.", sighting),
	}
}
