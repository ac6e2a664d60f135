package resolver

import (
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
)

// A pick is a [Choice] while its group is being formed.
type pick struct {
	Choice
	candidate *candidate
	// providers are the picks that meet its requirements.
	providers []*pick
	// parent leads to the root: the one pick that stands for the group.
	parent *pick
	// placed is set once the choice is in the result.
	placed bool
	// hasGroup is set on a root once its group is in the result, at groupIndex.
	hasGroup   bool
	groupIndex int
}

func (k *pick) root() *pick {
	if k.parent == nil {
		return k
	}
	k.parent = k.parent.root()
	return k.parent
}

// join puts two picks in one group, if both change something. The other may be nil.
func (k *pick) join(other *pick) {
	if other == nil || !k.Changes() || !other.Changes() {
		return
	}
	if k.root() != other.root() {
		other.root().parent = k.root()
	}
}

// appendGroups turns the solution that the solver has just found into groups of choices.
func (p *problem) appendGroups(groups []Group, chosen []sat.Var) []Group {
	var picks []*pick
	for _, v := range chosen {
		c := p.nodes[v].candidate
		if c == nil || !p.isReported(c) {
			continue
		}
		c.pick = &pick{Choice: p.choiceOf(c), candidate: c}
		if c.slot != nil {
			c.slot.pick = c.pick
		}
		picks = append(picks, c.pick)
	}

	for _, k := range picks {
		p.joinProviders(k)
		p.joinHandovers(k)
	}

	slices.SortFunc(picks, func(a, b *pick) int { return a.Subscription.compare(b.Subscription) })
	for _, k := range picks {
		groups = k.place(groups)
	}
	return groups
}

// isReported reports whether a chosen candidate gives a [Choice]. One that merely stays installed, with no
// Subscription or a failed one, does not.
func (p *problem) isReported(c *candidate) bool {
	if c.slot == nil {
		return true
	}
	return c.slot.active && p.solver.Chosen(c.slot.goal)
}

// place adds a pick to its group, after its providers.
func (k *pick) place(groups []Group) []Group {
	if k.placed {
		return groups
	}
	k.placed = true
	for _, provider := range k.providers {
		groups = provider.place(groups)
	}

	root := k.root()
	if !root.hasGroup {
		root.hasGroup = true
		root.groupIndex = len(groups)
		groups = append(groups, Group{})
	}
	group := &groups[root.groupIndex]
	group.Choices = append(group.Choices, k.Choice)
	return groups
}

// joinProviders records who meets a pick's requirements, and joins it to those that must change to do so.
func (p *problem) joinProviders(k *pick) {
	for _, n := range p.nodes[k.candidate.Var].needs {
		p.joinProvider(k, n)
	}
	if s := k.candidate.slot; s != nil {
		for _, n := range p.nodes[s.goal].needs {
			p.joinProvider(k, n)
		}
	}
}

func (p *problem) joinProvider(k *pick, n *need) {
	provider := p.providerOf(n)
	if provider == nil || provider == k {
		return
	}
	if !slices.Contains(k.providers, provider) {
		k.providers = append(k.providers, provider)
		k.Requires = append(k.Requires, provider.Subscription)
	}
	if provider.Generated && provider.Reason == "" {
		provider.Reason = k.reasonForDependency(n.demand)
	}
	if !n.demand.metByInstalledIn(provider.candidate.slot) {
		k.join(provider)
	}
}

// providerOf returns the pick that meets a need's demand. It is nil if the need was met some other way.
func (p *problem) providerOf(n *need) *pick {
	if n.demand == nil {
		return nil
	}
	if option, ok := p.chosenOption(n); !ok || option != n.demand.Var {
		return nil
	}
	provider, ok := p.chosenOption(n.demand.providers)
	if ok && p.nodes[provider].anywhere != nil {
		provider, ok = p.chosenOption(p.nodes[provider].needs[0])
	}
	if !ok || p.nodes[provider].candidate == nil {
		return nil
	}
	return p.nodes[provider].candidate.pick
}

// metByInstalledIn reports whether what a slot runs today already meets the demand. The slot may be nil.
func (d *demand) metByInstalledIn(s *slot) bool {
	return s != nil && s.installed != nil && slices.Contains(d.providers.Options, s.installed.Var)
}

func (k *pick) reasonForDependency(d *demand) string {
	for _, r := range k.candidate.requirements {
		if r.text == d.text {
			return fmt.Sprintf("%s needs %s", bundleText(k.Bundle), d.text)
		}
	}
	return fmt.Sprintf("the spec.config of %s needs %s", titleOf(k.Subscription, k.IsExtension()), d.text)
}

// joinHandovers joins an upgrade to the changes that its old version would not have allowed.
func (p *problem) joinHandovers(k *pick) {
	if k.Installed == nil || !k.Changes() {
		return
	}
	old := k.candidate.slot.installed

	// Those that take away something that the old version requires.
	for _, n := range p.nodes[old.Var].needs {
		providers := n.demand.providers.Options
		if slices.ContainsFunc(providers, p.solver.Chosen) {
			continue
		}
		for _, v := range providers {
			if c := p.nodes[v].candidate; c != nil && c.isInstalled() {
				k.join(c.slot.pick)
			}
		}
	}

	// Those that take over something that the old version provides.
	for rival := range p.solver.Rivals(old.Var) {
		other := p.nodes[rival].candidate
		if other.pick != nil && overlap(old.exclusive, other.exclusive) {
			k.join(other.pick)
		}
	}
}
