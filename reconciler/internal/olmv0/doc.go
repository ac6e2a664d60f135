// Package olmv0 is the adapter for OLM v0's API.
//
// It makes a request of each Subscription, and a scope of each namespace's OperatorGroup and
// OperatorConditions. From an install's status it writes that of the Subscription, the
// ClusterServiceVersion and the InstallPlans. It also knows what OLM itself leaves in a
// cluster, for the takeover. The engine has none of these types in it.
//
// The controller uses an [Adapter], which follows the cluster. A command reads a [View] once.
package olmv0
