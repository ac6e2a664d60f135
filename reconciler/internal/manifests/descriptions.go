package manifests

// These describe the fields that come from OLM's CRDs, for kubectl explain and docs/reference/fields.md.

const (
	conditionsText = "How it stands, with a reason and a message for each condition."
	onlyOLMWrites  = "Only OLM writes this."
	onlyOLMReads   = "Only OLM reads this."
)

var subscriptionDescriptions = descriptions{
	"spec.name":            "The package to install.",
	"spec.source":          "The CatalogSource that has the package.",
	"spec.sourceNamespace": "The namespace of that CatalogSource: the Subscription's own, or olm.",
	"spec.channel":         "The channel to follow. If it is empty, every channel counts, the default one first.",
	"spec.startingCSV":     "The bundle to install if none is installed, such as ledger.v1.2.0.",
	"spec.installPlanApproval": "Automatic, the default, or Manual, with which each change of bundle needs approval. " +
		"Any other value counts as Manual. An exact version counts as approval of the path to it. " +
		"Dependencies inherit Manual.",

	"spec.config":              "Overrides for each Deployment of the package.",
	"spec.config.affinity":     "The affinity of its pods.",
	"spec.config.annotations":  "Annotations for each Deployment and its pods.",
	"spec.config.env":          "Variables for each container.",
	"spec.config.envFrom":      "Sources of variables for each container.",
	"spec.config.nodeSelector": "The node selector of its pods.",
	"spec.config.resources":    "The requests and limits of each container.",
	"spec.config.selector":     "It has no effect.",
	"spec.config.tolerations":  "Tolerations to add to its pods.",
	"spec.config.volumeMounts": "Mounts to add to each container.",
	"spec.config.volumes":      "Volumes to add to its pods.",

	"status.catalogHealth":         onlyOLMWrites,
	"status.conditions":            conditionsText,
	"status.currentCSV":            "The bundle that is installed, or that is about to be.",
	"status.installPlanGeneration": onlyOLMWrites,
	"status.installPlanRef":        "The InstallPlan that waits for approval, or else the latest.",
	"status.installedCSV":          "The bundle that is installed.",
	"status.installplan":           "The same as installPlanRef, for tools that read OLM's older field.",
	"status.lastUpdated":           "When the status last changed.",
	"status.reason":                onlyOLMWrites,
	"status.state":                 "OLM's summary: AtLatestKnown, UpgradePending or UpgradeFailed.",
}

var catalogSourceDescriptions = descriptions{
	"spec.sourceType": "Write grpc. Chandler's commands write stored, for a catalog that they keep in the cluster.",
	"spec.image": "A catalog image. It runs as a Deployment, pinned to a digest. " +
		"After a bad image, the last good one goes on serving.",
	"spec.address": "The host and port of a catalog server. It wins over image. " +
		"Chandler's server tells of changes at once, and any server is read again when its connection ends.",
	"spec.priority":    "Of the other catalogs that could meet a dependency, the one with the higher priority wins.",
	"spec.secrets":     "Pull Secrets for the catalog and its bundles. A missing one is reported only if a pull fails.",
	"spec.displayName": "The catalog's name, for people.",
	"spec.publisher":   "Who publishes the catalog, for people.",
	"spec.description": "What the catalog holds, for people.",
	"spec.icon":        "The catalog's icon, for consoles.",
	"spec.configMap":   onlyOLMReads,

	"spec.updateStrategy": "How changes to the catalog are found.",
	"spec.updateStrategy.registryPoll": "Turns polling on. " +
		"Without it, an image is never polled, and an address is polled every 30 minutes.",
	"spec.updateStrategy.registryPoll.interval": "How often to poll. The default is 15m. " +
		"Polling an image takes one HEAD request.",

	"spec.grpcPodConfig":                   "Overrides for the pod that runs the image.",
	"spec.grpcPodConfig.affinity":          "The pod's affinity.",
	"spec.grpcPodConfig.memoryTarget":      "The pod's memory request, and its GOMEMLIMIT.",
	"spec.grpcPodConfig.nodeSelector":      "The pod's node selector.",
	"spec.grpcPodConfig.priorityClassName": "The pod's priority class.",
	"spec.grpcPodConfig.tolerations":       "The pod's tolerations.",
	"spec.grpcPodConfig.extractContent": "For an image that holds only content. The controller reads its catalogDir, " +
		"and serves that with no pod, so cacheDir and the other overrides have no effect.",
	"spec.grpcPodConfig.securityContextConfig": "With legacy, the pod runs as the image's own user. " +
		"The default is restricted in a namespace whose label enforces that pod standard, " +
		"and for a pod that is restricted already.",

	"status.conditions":              conditionsText,
	"status.configMapReference":      onlyOLMWrites,
	"status.connectionState":         "The address that is read, and whether it answers.",
	"status.latestImageRegistryPoll": onlyOLMWrites,
	"status.message":                 "What is wrong with the spec, if anything is.",
	"status.reason":                  "OLM's name for what is wrong with the spec.",
	"status.registryService":         onlyOLMWrites,
}
