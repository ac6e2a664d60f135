// Package reconciler is Chandler's cluster side.
//
// [Run] is the controller. It reads CatalogSources, resolves Subscriptions, installs
// operators, runtime classes and schedulers, keeps them as declared, and issues serving
// certificates. [SetupWithManager] adds the same to a controller-runtime manager of your
// own. [WriteManifests] prints what it needs in a cluster.
//
// A [Cluster] previews, approves, imports, rolls back and uninstalls. It plans
// with the controller's own code, so a [Plan] that it shows is what then happens.
//
// The API types are in reconciler/api/v1alpha1, and OLM v1's in reconciler/api/v1.
package reconciler
