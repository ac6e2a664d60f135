package resolver

import (
	"cmp"
	"fmt"
	"slices"

	mastersemver "github.com/Masterminds/semver/v3"
	"github.com/blang/semver/v4"

	"github.com/chandler-dev/chandler/catalog"
)

// rulesIn returns those of a namespace, which may have none.
func (p *problem) rulesIn(namespace string) Namespace {
	rules := p.namespaces[namespace]
	rules.Name = namespace
	return rules
}

// rulesFor returns those of a slot's namespace, unless its ClusterExtension names one to watch.
func (p *problem) rulesFor(s *slot) Namespace {
	extension := s.subscription.Extension
	if extension == nil || extension.WatchNamespace == "" {
		return p.rulesIn(s.namespace)
	}
	mode := catalog.SingleNamespace
	if extension.WatchNamespace == s.namespace {
		mode = catalog.OwnNamespace
	}
	return Namespace{
		Name:         s.namespace,
		InstallModes: []catalog.InstallMode{mode},
		Targets:      []string{extension.WatchNamespace},
		setBy:        "its watchNamespace",
	}
}

// clusterMeets reports whether the cluster has what is required by other means than a package.
func (p *problem) clusterMeets(r catalog.Requirement) bool {
	cluster := &p.request.Cluster
	switch {
	case r.API != nil:
		return p.clusterAPIs[*r.API]
	case r.RuntimeClass != "":
		return slices.Contains(cluster.RuntimeClasses, r.RuntimeClass)
	case r.Scheduler != "":
		return r.Scheduler == catalog.DefaultScheduler || slices.Contains(cluster.Schedulers, r.Scheduler)
	default:
		return slices.ContainsFunc(r.Any, p.clusterMeets)
	}
}

// whyCannotRun says why a bundle cannot be installed in a namespace. It is empty if the bundle can.
func (p *problem) whyCannotRun(namespace Namespace, t *traits) string {
	if t.prohibited {
		return "is marked olm.deprecated"
	}
	if t.unreadable != nil {
		return fmt.Sprintf("has a requirement that cannot be read (%v)", t.unreadable)
	}
	if !p.hasNodesFor(t.needs.Architectures) {
		return "runs only on " + joinWithAnd(t.needs.Architectures) + " nodes"
	}
	if reason := p.kubeVersionMismatch(t); reason != "" {
		return reason
	}
	if unserved := p.unservedNativeAPIs(t); len(unserved) > 0 {
		return "needs " + joinWithAnd(unserved) + ", which the cluster does not serve"
	}
	return namespace.installModeMismatch(t.needs.InstallModes)
}

// unservedNativeAPIs names those of a bundle's native APIs that the cluster lacks, and will lack once it is installed.
func (p *problem) unservedNativeAPIs(t *traits) []string {
	if !p.request.Cluster.APIsComplete {
		return nil
	}
	var unserved []string
	for _, api := range t.needs.NativeAPIs {
		if p.clusterAPIs[api] {
			continue
		}
		capability := catalog.Requirement{API: &api}.Capability()
		if !p.isInstalledAnywhere(capability) && !p.brings(t, capability) {
			unserved = append(unserved, capability)
		}
	}
	return unserved
}

// brings reports whether a bundle provides a capability, or requires it or a package that has it.
func (p *problem) brings(t *traits, capability string) bool {
	return slices.Contains(t.provides, capability) || slices.ContainsFunc(t.requirements, func(r *requirement) bool {
		return r.capability == capability || p.isOfferedBy(r.Package, capability)
	})
}

// isOfferedBy reports whether any catalog has a version of a package with a capability.
func (p *problem) isOfferedBy(packageName, capability string) bool {
	isNamed := func(pkg *catalog.Package) bool { return pkg.Name == packageName }
	offers := func(c Catalog) bool {
		return c.Index != nil && slices.ContainsFunc(c.Index.providers[capability], isNamed)
	}
	return slices.ContainsFunc(p.request.Catalogs, offers) || slices.ContainsFunc(p.request.ClusterCatalogs, offers)
}

// isInstalledAnywhere reports whether an installed bundle provides a capability. A CRD is served in every namespace.
func (p *problem) isInstalledAnywhere(capability string) bool {
	if p.installedProvides == nil {
		p.installedProvides = map[string]bool{}
		for _, s := range p.slots {
			if s.installed == nil {
				continue
			}
			for _, provided := range s.installed.provides {
				p.installedProvides[provided] = true
			}
		}
	}
	return p.installedProvides[capability]
}

func (p *problem) hasNodesFor(architectures []string) bool {
	nodes := p.request.Cluster.Architectures
	return len(architectures) == 0 || len(nodes) == 0 || overlap(architectures, nodes)
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

const unservedCRDs = "has v1beta1 CRDs, which Kubernetes has not served since 1.22"

var firstWithoutBetaCRDs = semver.Version{Major: 1, Minor: 22}

func (p *problem) kubeVersionMismatch(t *traits) string {
	if p.kubeVersion == nil {
		return ""
	}
	if t.minKubeVersion.GT(*p.kubeVersion) {
		return fmt.Sprintf("needs Kubernetes %s or later (the cluster runs %s)", t.minKubeVersion, p.kubeVersion)
	}
	if t.chartKubeVersion != "" && !isInChartRange(*p.kubeVersion, t.chartKubeVersion) {
		return fmt.Sprintf("needs Kubernetes %s (the cluster runs %s)", t.chartKubeVersion, p.kubeVersion)
	}
	hasBetaCRDs := slices.Contains(t.needs.CRDAPIVersions, "apiextensions.k8s.io/v1beta1")
	if hasBetaCRDs && p.kubeVersion.GTE(firstWithoutBetaCRDs) {
		return unservedCRDs
	}
	return ""
}

// isInChartRange is false for a range that cannot be read, as it is for Helm.
func isInChartRange(version semver.Version, versions string) bool {
	constraint, err := mastersemver.NewConstraint(versions)
	return err == nil && constraint.Check(mastersemver.New(version.Major, version.Minor, version.Patch, "", ""))
}

func (n Namespace) installModeMismatch(supported []catalog.InstallMode) string {
	if len(supported) == 0 {
		return ""
	}
	for _, mode := range n.InstallModes {
		if !slices.Contains(supported, mode) {
			cause := cmp.Or(n.setBy, "the OperatorGroup in "+n.Name)
			return fmt.Sprintf("lacks the install mode %s, which %s calls for", mode, cause)
		}
	}
	runsWithoutGroup := slices.Contains(supported, catalog.AllNamespaces) ||
		slices.Contains(supported, catalog.OwnNamespace)
	if len(n.InstallModes) == 0 && !runsWithoutGroup {
		return "can watch neither all namespaces nor its own, and " + n.Name +
			" has no OperatorGroup that names others"
	}
	return ""
}

// servesCluster reports whether a bundle that is installed in a namespace would serve every other too.
func (n Namespace) servesCluster(t *traits) bool {
	if t.isPrivate {
		return false
	}
	modes := n.InstallModes
	if len(modes) == 0 {
		modes = t.needs.InstallModes
	}
	return t.clusterScoped || len(modes) == 0 || slices.Contains(modes, catalog.AllNamespaces)
}
