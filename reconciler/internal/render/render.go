// Package render expands a bundle into the objects that install it. It does no I/O.
//
// Each format of bundle has a package below this one, and a line in the table of formats.
// A format adds objects to an [objectset.Set], and passes its Deployments through package
// overrides. [Render] then patches, labels and orders them, in the same way for every format.
//
// A change to what is rendered restarts running operators at their next change of settings.
// The golden files in testdata show any such change.
package render

import (
	"fmt"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/render/helm"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
	"github.com/chandler-dev/chandler/reconciler/internal/render/operator"
	"github.com/chandler-dev/chandler/reconciler/internal/render/plain"
)

type (
	// Input is one thing to render.
	Input = objectset.Input
	// A Cluster is what rendering must know of where it will be applied.
	Cluster = objectset.Cluster
	// Rendered is a bundle's objects, in the order to apply them.
	Rendered = objectset.Rendered
)

// A format is one way to package cluster software.
type format interface {
	// Accepts reports whether a bundle is in this format.
	Accepts(*catalog.Bundle) bool
	// Render adds the objects of the set's bundle to it, and any notes and faults.
	Render(*objectset.Set)
}

// formats are asked in order. Plain manifests come last, because they accept any bundle.
var formats = []format{
	helm.Format{},
	operator.Format{},
	plain.Format{},
}

// Render returns a bundle's objects. Its error lists every fault in the bundle, and wraps any
// error of [Cluster.Scope]. With an error, it still returns the objects that it could render.
func Render(input Input, cluster Cluster) (Rendered, error) {
	for _, f := range formats {
		if !f.Accepts(input.Bundle) {
			continue
		}
		set := objectset.New(input, cluster)
		f.Render(set)
		finish(set)
		return set.Result()
	}
	return Rendered{}, fmt.Errorf("%s is in no format that Chandler installs", input.Bundle.Name)
}
