package olmv0

// The comments in this file become docs/reference/conditions.md.

// The reasons of UpgradeHeld on a Subscription. It is present while a newer version is held back.
const (
	// newerVersionExists means that `spec.version`, a dependency, the cluster, `minAge` or an earlier failure
	// holds a newer version back.
	newerVersionExists = "NewerVersionExists"
	// held means that every upgrade is stopped, as by `spec.paused` or a rollback. The message names the cause.
	held = "Held"
)

// The reasons of UpgradeScheduled on a Subscription. It is present while an upgrade waits only for its window.
const (
	// outsideWindow means that no window is open. The upgrade may start at `status.nextUpgradeTime`.
	outsideWindow = "OutsideWindow"
)

// The reasons of InstallPlanPending on a Subscription. It is present while a plan waits for approval.
const (
	// planRequiresApproval means that an install or an upgrade waits for `chandler approve`.
	planRequiresApproval = "RequiresApproval"
)

// The reasons of InstallPlanFailed on a Subscription. It is present while a change cannot be made.
const (
	// planBlocked means that the plan has not passed its checks.
	planBlocked = "Blocked"
	// planApplyFailed means that the API server refuses a write, a hook has failed, or applying has
	// failed for all of `--health-timeout`.
	planApplyFailed = "ApplyFailed"
)

// The reasons of ResolutionFailed on a Subscription. It is present while no bundle can be chosen.
const (
	// constraintsNotSatisfiable means that the spec is invalid, or no choice of bundles fits it.
	constraintsNotSatisfiable = "ConstraintsNotSatisfiable"
	// errorPreventedResolution means that something else kept the resolver from an answer, such as a catalog
	// that cannot be read.
	errorPreventedResolution = "ErrorPreventedResolution"
)

// The reasons of BundleUnpackFailed on a Subscription. It is present while the next bundle is out of reach.
const (
	// bundleUnpackFailed means that the bundle cannot be fetched or verified. It is retried.
	bundleUnpackFailed = "BundleUnpackFailed"
)

// The reasons of CatalogSourcesUnhealthy on a Subscription. It is true while the catalog that the Subscription
// names cannot be read.
const (
	// catalogHealthy means that the catalog can be read.
	catalogHealthy = "AllCatalogSourcesHealthy"
	// catalogStale means that it cannot be read, and its last good content is in use.
	catalogStale = "Stale"
	// catalogUnreachable means that it cannot be read, and there is no earlier content to use.
	catalogUnreachable = "Unreachable"
)

// The reasons of Deprecated on a Subscription. It is present while any of `PackageDeprecated`, `ChannelDeprecated`
// and `BundleDeprecated` is. Those have the same reason.
const (
	// deprecated means that the catalog tells users to move on. The message is the catalog's.
	deprecated = "Deprecated"
)

// The reasons of NodesAvailable on a Subscription. Only a package with runtime classes has it. It is true while
// some node can run each class.
const (
	// nodesMatch means that each class has a node, and no node fails.
	nodesMatch = "NodesMatch"
	// someNodesFail means that each class has a node, but fails on others.
	someNodesFail = "SomeNodesFail"
	// noNodeCanRunIt means that some class has no node.
	noNodeCanRunIt = "NoNodeCanRunIt"
)
