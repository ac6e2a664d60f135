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
	// offered holds the candidates and gaps that the catalogs add, best first.
	offered []sat.Var
	need    *need
	// passedOver and withheld are the bundles that would meet it, but that cannot
	// run, or whose package is in the hands of a slot that does not take them.
	passedOver []obstructed
	withheld   []offer
}

type demandKey struct {
	namespace string
	from      *Catalog
	text      string
}

// An offer is a bundle in a channel.
type offer struct {
	bundle  *catalog.Bundle
	channel string
}

type obstructed struct {
	bundle *catalog.Bundle
	reason string
}

func (p *problem) demand(namespace string, from *Catalog, r *requirement) *demand {
	key := demandKey{namespace, from, r.text}
	if d := p.demands[key]; d != nil {
		return d
	}
	d := &demand{requirement: r, namespace: namespace}
	d.Var = p.newVar(node{demand: d})
	p.demands[key], p.demandList = d, append(p.demandList, d)
	seen := map[*catalog.Bundle]bool{}
	for _, c := range p.visible(namespace, from) {
		if c.Index == nil {
			// A slot's package comes from that slot alone, whatever the catalog might have.
			if r.Package == "" || p.slotAt[[2]string{namespace, r.Package}] == nil {
				d.offered = append(d.offered, p.newGap(CatalogUnavailable, unreadable(c), "bring that catalog back"))
			}
			continue
		}
		for _, defaults := range []bool{true, false} {
			for _, pkg := range c.Index.packagesFor(r) {
				for _, ch := range c.Index.channels[pkg] {
					if (ch.Name == pkg.DefaultChannel) == defaults {
						p.offerChannel(d, c, pkg, ch, seen)
					}
				}
			}
		}
	}
	if p.matcher.exhausted() && r.Package == "" && r.Capability() == "" {
		d.offered = []sat.Var{p.newGap(TooHard, "the rules of the catalogs' constraints passed their budget", "simplify those rules")}
	}
	return d
}

func unreadable(c *Catalog) string {
	return fmt.Sprintf("catalog %s cannot be read (%v)", c.Name, c.Err)
}

func (p *problem) malformed(c *Catalog, pkg *catalog.Package, ch channel) sat.Var {
	return p.newGap(CatalogMalformed, fmt.Sprintf("in catalog %s, %s's %v", c.Name, pkg.Name, ch.err), "have the catalog's maintainer run chandler validate")
}

func (p *problem) offerChannel(d *demand, c *Catalog, pkg *catalog.Package, ch channel, seen map[*catalog.Bundle]bool) {
	meets := func(b *catalog.Bundle) bool { return b != nil && p.matcher.meets(d.requirement, b, c.Index.traits[b]) }
	owner := p.slotAt[[2]string{d.namespace, pkg.Name}]
	if ch.err != nil && owner == nil && slices.ContainsFunc(ch.Entries, func(e catalog.Entry) bool { return meets(pkg.Bundle(e.Name)) }) {
		d.offered = append(d.offered, p.malformed(c, pkg, ch))
	}
	for _, b := range ch.bundles {
		if seen[b] || !meets(b) {
			continue
		}
		seen[b] = true
		t := c.Index.traits[b]
		if reason := p.obstacle(d.namespace, t); reason != "" {
			d.passedOver = append(d.passedOver, obstructed{b, reason})
			continue
		}
		if owner != nil {
			d.withheld = append(d.withheld, offer{b, ch.Name})
			continue
		}
		i := slices.IndexFunc(p.free[b], func(known *candidate) bool { return known.namespace == d.namespace })
		if i < 0 {
			i, p.free[b] = len(p.free[b]), append(p.free[b], p.newCandidate(&candidate{
				traits: t, namespace: d.namespace, bundle: b, catalog: c, channel: ch.Name, clusterWide: p.servesCluster(d.namespace, t),
			}))
		}
		d.offered = append(d.offered, p.free[b][i].Var)
	}
}

// addOptions lists what meets a demand: first what is installed or subscribed to,
// then what the catalogs offer, and last those same bundles where another
// namespace may install them for the whole cluster.
func (p *problem) addOptions(d *demand) {
	var options []sat.Var
	for _, s := range p.slots {
		if d.Package != "" && d.Package != s.pkg {
			continue
		}
		for _, v := range s.options {
			if c := p.nodes[v].candidate; c != nil && c.reaches(d.namespace) && p.matcher.meets(d.requirement, c.bundle, c.traits) {
				options = append(options, v)
			}
		}
	}
	options = append(options, d.offered...)
	for _, v := range d.offered {
		if local := p.nodes[v].candidate; local != nil {
			for _, other := range p.free[local.bundle] {
				if other != local && other.clusterWide {
					options = append(options, other.Var)
				}
			}
		}
	}
	d.need = p.need(d.Var, nil, options...)
}
