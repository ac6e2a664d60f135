package resolver

import (
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
)

// A demand is one requirement, as bundles from one catalog have it in one namespace.
type demand struct {
	sat.Var
	*requirement
	namespace string
	// from is the catalog of those bundles. It may be nil.
	from *Catalog
	// offered holds the candidates and gaps that the catalogs add, best first.
	offered []sat.Var
	// providers is the need for one of all that could meet the demand.
	providers *need
	// rejected lists the bundles that would meet it, but cannot run.
	rejected []rejection
	// withheld lists the bundles that would meet it, but whose package has a slot. Only that slot may take them.
	withheld []offer
	// untested lists the bundles that might meet it, but on which a CEL rule passed its limit.
	untested []*catalog.Bundle
}

type demandKey struct {
	namespace string
	from      *Catalog
	text      string
}

type dependencyKey struct {
	namespace string
	bundle    *catalog.Bundle
}

// An offer is a bundle in a channel.
type offer struct {
	bundle  *catalog.Bundle
	channel string
}

// addRequirements adds a need for each requirement that neither the candidate itself nor the cluster meets.
func (p *problem) addRequirements(c *candidate) {
	if c.unreadable != nil {
		return
	}
	for _, r := range c.requirements {
		if p.matcher.meets(r, c.bundle, c.traits) || p.clusterMeets(r.Requirement) {
			continue
		}
		switch {
		case !c.isInstalled():
			p.addDemandNeed(c.Var, c.bundle, p.demandFor(c.namespace, c.catalog, r))
		case p.metByInstalled(c.namespace, r):
			p.addDemandNeed(c.Var, c.bundle, p.demandFor(c.namespace, c.slot.catalog, r))
		case c.slot.canChange():
			// The installed bundle has lost a dependency. Bring it back, unless an upgrade does without it.
			upgrades := filter(c.slot.options, func(v sat.Var) bool { return v != c.Var })
			p.addDemandNeed(c.slot.goal, c.bundle, p.demandFor(c.namespace, c.slot.catalog, r), upgrades...)
		}
	}
}

// addConfigRequirements adds what a Subscription's own configuration needs.
func (p *problem) addConfigRequirements(s *slot) {
	if !s.canChange() {
		return
	}
	require := func(r catalog.Requirement) {
		if !p.clusterMeets(r) {
			p.addDemandNeed(s.goal, nil, p.demandFor(s.namespace, s.catalog, newRequirement(r)))
		}
	}
	if name := s.subscription.RuntimeClass; name != "" {
		require(catalog.Requirement{RuntimeClass: name})
	}
	if name := s.subscription.Scheduler; name != "" {
		require(catalog.Requirement{Scheduler: name})
	}
}

func (p *problem) metByInstalled(namespace string, r *requirement) bool {
	for _, c := range p.slotProviders(namespace, r) {
		if c.isInstalled() && p.matcher.meets(r, c.bundle, c.traits) {
			return true
		}
	}
	return false
}

// demandFor returns the demand for a requirement. If that is new, it gets what the catalogs offer.
func (p *problem) demandFor(namespace string, from *Catalog, r *requirement) *demand {
	key := demandKey{namespace, from, r.text}
	if d, ok := p.demandAt[key]; ok {
		return d
	}
	d := &demand{requirement: r, namespace: namespace, from: from}
	d.Var = p.newVar(node{demand: d})
	p.demandAt[key] = d
	p.demands = append(p.demands, d)

	seen := map[*catalog.Bundle]bool{}
	for _, c := range p.visibleCatalogs(namespace, from) {
		p.offerCatalog(d, c, seen)
	}

	mayHaveRules := r.Package == "" && r.capability == ""
	if mayHaveRules && p.matcher.exhausted() {
		text := fmt.Sprintf("the rules of the catalogs' constraints passed their budget of %d cost units", ruleBudget)
		gap := p.newGap(TooHard, text, "simplify those rules")
		d.offered = []sat.Var{gap}
	}
	return d
}

// offerCatalog adds what one catalog has for a demand: every package's default channel, and then the others.
func (p *problem) offerCatalog(d *demand, c *Catalog, seen map[*catalog.Bundle]bool) {
	if c.Index == nil {
		// A slot's package comes from that slot alone, whatever the catalog might have.
		hasSlot := d.Package != "" && p.slotAt[slotKey{d.namespace, d.Package}] != nil
		if !hasSlot {
			d.offered = append(d.offered, p.newGap(CatalogUnavailable, unreadableText(c), "bring that catalog back"))
		}
		return
	}

	packages := c.Index.packagesFor(d.requirement)
	for _, wantDefault := range []bool{true, false} {
		for _, pkg := range packages {
			for _, ch := range c.Index.channels[pkg] {
				isDefault := ch.Name == pkg.DefaultChannel
				if isDefault == wantDefault {
					p.offerChannel(d, c, pkg, ch, seen)
				}
			}
		}
	}
}

func (p *problem) offerChannel(d *demand, c *Catalog, pkg *catalog.Package, ch channel, seen map[*catalog.Bundle]bool) {
	meets := func(b *catalog.Bundle) bool { return p.matcher.meets(d.requirement, b, c.Index.traits[b]) }
	hasSlot := p.slotAt[slotKey{d.namespace, pkg.Name}] != nil

	if ch.err != nil {
		entryMeets := func(e catalog.Entry) bool {
			b := pkg.Bundle(e.Name)
			return b != nil && meets(b)
		}
		if !hasSlot && slices.ContainsFunc(ch.Entries, entryMeets) {
			d.offered = append(d.offered, p.newMalformedGap(c, pkg, ch))
		}
		return
	}

	for _, b := range ch.bundles {
		if seen[b] {
			continue
		}
		if !meets(b) {
			if p.matcher.wasCutOff(d.Requirement, b) {
				d.untested = append(d.untested, b)
			}
			continue
		}
		seen[b] = true
		reason := p.whyCannotRun(p.rulesIn(d.namespace), c.Index.traits[b])
		switch {
		case reason != "":
			d.rejected = append(d.rejected, rejection{b, reason})
		case hasSlot:
			d.withheld = append(d.withheld, offer{b, ch.Name})
		default:
			dependency := p.dependencyFor(d.namespace, c, offer{b, ch.Name})
			d.offered = append(d.offered, dependency.Var)
		}
	}
}

// dependencyFor returns the candidate that installs an offer as a dependency. A namespace's demands share it.
func (p *problem) dependencyFor(namespace string, from *Catalog, o offer) *candidate {
	key := dependencyKey{namespace, o.bundle}
	if c, ok := p.dependencyAt[key]; ok {
		return c
	}
	traits := from.Index.traits[o.bundle]
	c := &candidate{
		traits:      traits,
		namespace:   namespace,
		bundle:      o.bundle,
		catalog:     from,
		channel:     o.channel,
		clusterWide: p.rulesIn(namespace).servesCluster(traits),
		targets:     p.namespaces[namespace].Targets,
	}
	p.addCandidate(c)
	p.dependencyAt[key] = c
	if c.clusterWide {
		p.clusterWideDependencies[o.bundle] = append(p.clusterWideDependencies[o.bundle], c)
	}
	return c
}

// addProviders lists what meets a demand: first what is installed or subscribed to, then what the catalogs
// offer, and last those same bundles where another namespace may install them for the whole cluster.
// A bundle that cannot run in this namespace is not among them, or a tenant could have it installed in another.
func (p *problem) addProviders(d *demand) {
	var options []sat.Var
	for _, c := range p.slotProviders(d.namespace, d.requirement) {
		if p.matcher.meets(d.requirement, c.bundle, c.traits) {
			options = append(options, c.Var)
		}
	}

	options = append(options, d.offered...)

	isElsewhere := func(c *candidate) bool { return c.namespace != d.namespace }
	for _, v := range d.offered {
		local := p.nodes[v].candidate
		if local != nil && slices.ContainsFunc(p.clusterWideDependencies[local.bundle], isElsewhere) {
			options = append(options, p.anywhere(local.bundle))
		}
	}
	d.providers = p.addNeed(d.Var, options...)
}
