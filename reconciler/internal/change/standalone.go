package change

import (
	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/render"
)

// Render returns the objects that a change would apply, with no cluster and no record. b has its manifests.
func Render(
	site install.Site, change install.Change, cluster install.ClusterFacts, kinds KindScope, b *catalog.Bundle,
) (render.Rendered, error) {
	p := Planner{Site: site}
	next := newRevision(change.Owner(), nil, change.Choice.Reason)
	next.Settings = p.settings(change.Basis, cluster, b, watchesAllNamespaces(change, b))
	if blockers := append(checkInstallModes(b, next), checkScope(change.Scope)...); blockers != nil {
		return render.Rendered{}, &install.BlockedError{Reasons: blockers}
	}
	return renderFor(site, kinds, renderInput(next, b))
}
