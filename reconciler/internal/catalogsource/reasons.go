package catalogsource

// The comments in this file become docs/reference/conditions.md.

// The reasons of Ready on a CatalogSource. It is true, with the reason Read, once the latest content has been
// read. While it is false, the last good content stays in use.
const (
	// reasonRead means that the latest content has been read.
	reasonRead = "Read"
	// reasonProgressing means that the image is being looked up or unpacked, or its pod is not ready.
	reasonProgressing = "Progressing"
	// reasonUnreachable means that the catalog's server cannot be read.
	reasonUnreachable = "Unreachable"
	// reasonImageUnusable means that the image cannot be found, pulled, verified or read.
	reasonImageUnusable = "ImageUnusable"
	// reasonUnsupported means that the spec is invalid, or has a `sourceType` that Chandler lacks.
	reasonUnsupported = "Unsupported"
)

// The reasons of ResolvedImage on a CatalogSource. It and `TemplatesHaveResolved` are present only with the
// annotation `olm.catalogImageTemplate`, and have the same reasons.
const (
	// reasonResolved means that the template has been filled in. The message of `ResolvedImage` is the image.
	reasonResolved = "AllTemplatesResolved"
	// reasonUnresolved means that it cannot be filled in. The message of `TemplatesHaveResolved` says why.
	reasonUnresolved = "UnableToResolve"
)

// The reasons of Serving on a ClusterCatalog. It is true while there is content to serve.
const (
	// reasonAvailable means that content is served. After a failed update, that is the last good content.
	reasonAvailable = "Available"
	// reasonUnavailable means that there is no content to serve.
	reasonUnavailable = "Unavailable"
	// reasonTurnedOff means that `spec.availabilityMode` is Unavailable.
	reasonTurnedOff = "UserSpecifiedUnavailable"
)

// The reasons of Progressing on a ClusterCatalog. It is always true, so go by its reason.
const (
	// reasonSucceeded means that the latest image has been read, or the catalog is turned off.
	reasonSucceeded = "Succeeded"
	// reasonRetrying means that the latest image cannot be read, and is tried again. The message says why.
	reasonRetrying = "Retrying"
)
