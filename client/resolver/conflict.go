package resolver

import (
	"maps"
	"slices"

	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
)

// zone tells where a candidate is: in its namespace, or everywhere.
func (p *problem) zone(v sat.Var) string {
	c := p.nodes[v].candidate
	if c.clusterWide {
		return sat.Everywhere
	}
	return c.namespace
}

// compatible reports whether two candidates may both run, although they share a package or a capability.
func (p *problem) compatible(a, b sat.Var) bool {
	first, second := p.nodes[a].candidate, p.nodes[b].candidate
	if first.isInstalled() && second.isInstalled() {
		// They run side by side already.
		return true
	}
	if first.reaches(second.namespace) || second.reaches(first.namespace) {
		return false
	}
	return first.sharedTarget(second) == ""
}

// watched returns the namespaces that a candidate watches, unless it is cluster-wide.
func (c *candidate) watched() []string {
	if len(c.targets) == 0 || c.isPrivate {
		return []string{c.namespace}
	}
	return c.targets
}

// sharedTarget returns the first namespace, by name, that two candidates both watch. It is empty if there is none.
func (c *candidate) sharedTarget(other *candidate) string {
	theirs := other.watched()
	for _, target := range c.watched() {
		if _, found := slices.BinarySearch(theirs, target); found {
			return target
		}
	}
	return ""
}

// inOrder sorts a copy, if need be, since the request is the caller's.
func inOrder(targets []string) []string {
	if slices.IsSorted(targets) {
		return targets
	}
	return slices.Sorted(slices.Values(targets))
}

// zones is a union-find of namespaces. One that it lacks stands for its own zone.
type zones map[string]string

func (z zones) of(namespace string) string {
	parent, ok := z[namespace]
	if !ok {
		return namespace
	}
	z[namespace] = z.of(parent)
	return z[namespace]
}

func (z zones) join(a, b string) {
	if z.of(a) != z.of(b) {
		z[z.of(b)] = z.of(a)
	}
}

// exclude keeps some candidates apart. Each exclusion has zones of its own, so that
// one operator with many targets does not link the searches of every other package.
func (p *problem) exclude(members []sat.Var) *sat.Exclusion {
	linked := zones{}
	for _, v := range members {
		c := p.nodes[v].candidate
		for _, target := range c.targets {
			if target != sat.Everywhere {
				linked.join(c.namespace, target)
			}
		}
	}
	zoneOf := func(v sat.Var) string { return linked.of(p.zone(v)) }
	return p.solver.Exclude(zoneOf, members...)
}

// addConflicts keeps apart the candidates that share a package, or a capability.
func (p *problem) addConflicts() {
	contested := p.contestedCapabilities()
	byPackage := make(map[string][]sat.Var, len(p.slots))
	byCapability := map[string][]sat.Var{}
	for _, c := range p.candidates {
		byPackage[c.bundle.Package] = append(byPackage[c.bundle.Package], c.Var)
		for _, capability := range c.exclusive {
			if contested[capability] {
				byCapability[capability] = append(byCapability[capability], c.Var)
			}
		}
	}
	maps.DeleteFunc(byPackage, func(_ string, members []sat.Var) bool { return len(members) == 1 })

	for _, name := range slices.Sorted(maps.Keys(byPackage)) {
		p.exclude(byPackage[name])
	}
	for _, capability := range slices.Sorted(maps.Keys(byCapability)) {
		exclusion := p.exclude(byCapability[capability])
		p.capabilityOf[exclusion] = capability
	}
}

// contestedCapabilities returns those that several packages have. Where only one package has a capability,
// the exclusion for that package covers it.
func (p *problem) contestedCapabilities() map[string]bool {
	total := 0
	for _, c := range p.candidates {
		total += len(c.exclusive)
	}

	contested := map[string]bool{}
	firstPackage := make(map[string]string, total)
	for _, c := range p.candidates {
		for _, capability := range c.exclusive {
			first, ok := firstPackage[capability]
			if !ok {
				firstPackage[capability] = c.bundle.Package
			} else if first != c.bundle.Package {
				contested[capability] = true
			}
		}
	}
	return contested
}
