// Package catalog describes operator packages, their channels, and the
// upgrades allowed between their bundles.
//
// A [Catalog] holds each [Package] once. A package has a [Bundle] for every
// version, and each of its [Channel] values arranges some of them into an
// upgrade graph. The packages catalog/fbc and catalog/sqlite store this one
// model, and convert between each other without loss.
//
// A catalog never changes once [New] has returned it, so goroutines may share
// it freely: every edit returns another catalog that shares the parts it left
// alone. Problems are reported as a [Finding] with a place, a fault and a fix.
//
// The package does no I/O and needs no cgo.
package catalog
