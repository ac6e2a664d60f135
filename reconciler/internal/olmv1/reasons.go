package olmv1

// The comments in this file become docs/reference/conditions.md.

// The reasons of Installed on a ClusterExtension. It is true once a bundle has been applied, whatever becomes of
// its pods or its upgrades.
const (
	// installSucceeded means that a bundle has been applied.
	installSucceeded = "Succeeded"
	// installAbsent means that the first install is under way.
	installAbsent = "Absent"
	// installFailed means that something keeps the first install from being made. The message says what.
	installFailed = "Failed"
)

// The reasons of Deprecated on a ClusterExtension. It sums up `PackageDeprecated`, `ChannelDeprecated` and
// `BundleDeprecated`, which have the same reasons. Only the channels in the spec count, and the installed bundle.
const (
	// deprecated means that the catalog tells users to move on. The message is the catalog's.
	deprecated = "Deprecated"
	// notDeprecated means that the catalog has no such message.
	notDeprecated = "NotDeprecated"
	// deprecationUnknown means that no catalog has the package, so the status is Unknown.
	deprecationUnknown = "DeprecationStatusUnknown"
	// bundleAbsent means that no bundle is installed yet, so `BundleDeprecated` is Unknown.
	bundleAbsent = "Absent"
)
