package change

import (
	"fmt"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// settings returns those for a request's bundle. allNamespaces counts only where the scope sets no targets.
func (p Planner) settings(
	basis install.Basis, cluster install.ClusterFacts, b *catalog.Bundle, allNamespaces bool,
) revision.Settings {
	settings := revision.Settings{
		ServiceAccount: basis.Scope.ServiceAccount,
		OwnAccount:     basis.Scope.OwnAccount,
		DeletionPolicy: deletionPolicy(basis.Request),
		Settings: install.Settings{
			Targets:       basis.Scope.Targets,
			OperatorGroup: basis.Scope.Group,
			Config:        basis.Request.Config,
			Patches:       basis.Request.Patches,
			Ignore:        basis.Request.Ignore,
			Chart:         basis.Request.Chart,
			Proxy:         p.Site.Proxy,
			Mirrors:       p.Site.Mirrors,
		},
	}
	// A chart's values may give it some that its defaults do not.
	if len(provableNames(b)) > 0 || b.Chart() != nil {
		settings.Probe = basis.Request.Probe
	}
	if b.Chart() != nil {
		// A chart says for itself what its pods are told, and which scheduler it runs.
		settings.Proxy = nil
		return settings
	}
	if !basis.Scope.SetsTargets() && !allNamespaces {
		settings.Targets = []string{basis.Request.Owner.Namespace}
	}
	if len(b.ProvidedSchedulers()) > 0 && b.SchedulerImage() == "" {
		// With a version that cannot be read the image stays empty, and the API server refuses the Deployment.
		settings.SchedulerImage, _ = bundle.DefaultSchedulerImage(cluster.Version)
	}
	return settings
}

func deletionPolicy(request *install.Request) revision.DeletionPolicy {
	switch {
	case !request.UninstallOnDelete:
		return ""
	case request.IsExtension():
		return revision.Cascade
	default:
		return revision.Uninstall
	}
}

// asDeclared returns a bundle that has only what its manifests say of its needs.
// A catalog that has only the bundle's image may not have known its install modes.
func asDeclared(b *catalog.Bundle) *catalog.Bundle {
	return (&catalog.Bundle{Manifests: b.Manifests}).Light()
}

// checkScope returns a blocker if a scope has a fault, since no revision may take its settings from that.
func checkScope(scope install.Scope) []string {
	if scope.Fault == "" {
		return nil
	}
	return []string{scope.Fault}
}

// checkInstallModes returns a blocker if a bundle cannot watch a revision's targets.
func checkInstallModes(b *catalog.Bundle, r *revision.Revision) []string {
	declared := asDeclared(b)
	for _, mode := range install.RequiredModes(r.Owner.Namespace, r.Settings.Targets) {
		if !install.Supports(declared, mode) {
			return []string{fmt.Sprintf("%s lacks the install mode %s; give %s an OperatorGroup that suits one of %v",
				b.Name, mode, r.Owner.Namespace, declared.Needs.InstallModes)}
		}
	}
	return nil
}
