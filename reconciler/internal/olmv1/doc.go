// Package olmv1 is the adapter for OLM v1's ClusterExtension.
//
// An extension says most of what a Subscription says, and its install has the same records. So this
// package reads one as a Subscription (see [AsSubscription]), and leaves all that they share to olmv0.
// What is left is its own: the choice of catalogs, v1's conditions, deletion, and the takeover from v1.
package olmv1
