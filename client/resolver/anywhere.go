package resolver

import (
	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
)

// This file lets a namespace use a dependency that another installs for the whole cluster.

// anywhere returns the variable for a dependency that some namespace installs for the whole cluster.
// If each demand listed all those candidates itself, the cost would be the square of the namespaces.
func (p *problem) anywhere(b *catalog.Bundle) sat.Var {
	if v, ok := p.anywhereAt[b]; ok {
		return v
	}
	var candidates []sat.Var
	for _, c := range p.clusterWideDependencies[b] {
		candidates = append(candidates, c.Var)
	}

	v := p.newVar(node{anywhere: b})
	p.nodes[v].needs = []*need{{Need: p.solver.Pool(v, candidates...)}}
	p.anywhereAt[b] = v
	return v
}

// markUnshared makes a gap of each such dependency that its own namespace has turned out not to need.
// Otherwise a tenant could have an operator installed where they have no rights.
func (p *problem) markUnshared(chosen []sat.Var) {
	isNeededAtHome := map[sat.Var]bool{}
	for _, v := range chosen {
		if d := p.nodes[v].demand; d != nil {
			for _, offered := range d.offered {
				isNeededAtHome[offered] = true
			}
		}
	}

	for _, v := range chosen {
		shared := &p.nodes[v]
		if shared.anywhere == nil {
			continue
		}
		if provider, _ := p.chosenOption(shared.needs[0]); !isNeededAtHome[provider] {
			p.hasGaps = true
			shared.gap = &gap{
				cause:  Unsatisfiable,
				text:   bundleText(shared.anywhere) + " can run only in another namespace, where nothing needs it",
				remedy: "subscribe to " + shared.anywhere.Package + " in a namespace from which it can watch all",
			}
		}
	}
}
