// Package install holds the nouns that every step of the reconciler shares.
//
// A [Request] is what someone asked for. A [Decision] is what the resolver chose for
// it, or why it could not. A [Status] is how the install stands. None of them has a
// type of any API in it: an adapter, olmv0 or olmv1, makes Requests from its objects,
// and writes its own records from the Status.
//
// The rules that need nothing but these are here too, such as when an upgrade's window is open.
//
// Requests, Scopes and Decisions never change once they are made. A change gives a
// new value, so comparing two pointers tells whether anything has happened.
package install
