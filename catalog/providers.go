package catalog

import (
	"slices"

	"github.com/chandler-dev/chandler/internal/format/celrule"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// providers finds the bundles of a catalog that meet a requirement.
type providers struct {
	catalog      *Catalog
	byCapability map[string][]*Bundle
	rules        *ruleCache
}

func newProviders(c *Catalog) providers {
	// Most versions of a package have the same properties, so each is decoded once.
	decoded := map[string]string{}
	capabilityOf := func(p Property) string {
		key := p.Type + string(p.Value)
		capability, ok := decoded[key]
		if !ok {
			capability = p.Capability()
			decoded[key] = capability
		}
		return capability
	}

	byCapability := map[string][]*Bundle{}
	for _, p := range c.Packages {
		for _, b := range p.Bundles {
			for _, property := range b.Properties {
				if capability := capabilityOf(property); capability != "" {
					byCapability[capability] = append(byCapability[capability], b)
				}
			}
		}
	}
	return providers{catalog: c, byCapability: byCapability, rules: newRuleCache()}
}

// of returns the bundles that meet a requirement, in the catalog's order.
func (index providers) of(r Requirement) []*Bundle {
	if capability := r.Capability(); capability != "" {
		return index.byCapability[capability]
	}
	var found []*Bundle
	for _, p := range index.packagesFor(r) {
		for _, b := range p.Bundles {
			if r.MetBy(b, index.rules.passes) {
				found = append(found, b)
			}
		}
	}
	return found
}

// packagesFor returns the packages that could meet a requirement.
func (index providers) packagesFor(r Requirement) []*Package {
	if r.Package == "" {
		return index.catalog.Packages
	}
	if p := index.catalog.Package(r.Package); p != nil {
		return []*Package{p}
	}
	return nil
}

// Providers returns a function that gives the bundles that meet a requirement, in the catalog's
// order. The function is not safe for concurrent use, and its results must not be changed.
func (c *Catalog) Providers() func(Requirement) []*Bundle { return newProviders(c).of }

// UnmetRequirements warns of each requirement that no bundle of the catalog
// meets, once for each package, at its highest version that has it. Another
// catalog, or the cluster, may still meet it.
func (c *Catalog) UnmetRequirements() Findings {
	var findings Findings
	index := newProviders(c)
	for _, p := range c.Packages {
		r := report{pkg: p, findings: &findings}
		seen := map[string]bool{}
		byVersion := slices.SortedFunc(slices.Values(p.Bundles), Compare)
		for _, b := range slices.Backward(byVersion) {
			// Validate reports a requirement that cannot be read.
			requirements, _ := b.Requirements()
			for _, requirement := range requirements {
				text := requirement.String()
				if !seen[text] {
					index.reportIfUnmet(r.about(b), requirement)
				}
				seen[text] = true
			}
		}
	}
	return findings
}

func (index providers) reportIfUnmet(r report, requirement Requirement) {
	cutOffBefore := index.rules.cutOff
	if len(index.of(requirement)) > 0 {
		return
	}
	if index.rules.cutOff > cutOffBefore {
		r.warnf("%s has a rule that passes the limit of %d cost units, and so counts as false", r.bundle,
			celrule.CostLimit).fix("simplify the rule in its %s", TypeConstraint)
		return
	}
	index.catalog.reportUnmet(r, requirement)
}

func (c *Catalog) reportUnmet(r report, requirement Requirement) {
	finding := r.warnf("%s needs %s, which nothing in the catalog provides", r.bundle, requirement)
	finding.fix("add a package that does, unless clusters get it elsewhere")
	if c.Package(requirement.Package) != nil {
		return
	}
	if near, ok := spelling.Nearest(requirement.Package, c.PackageNames()); ok {
		finding.fix("did you mean the package %s?", near)
	}
}
