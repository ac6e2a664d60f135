package resolver

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
)

// A pick is a choice while its group is being formed.
type pick struct {
	Choice
	candidate *candidate
	providers []*pick
	// leader leads to the one pick that stands for the group.
	leader *pick
}

func (k *pick) root() *pick {
	for k.leader != nil {
		k = k.leader
	}
	return k
}

func (k *pick) link(other *pick) {
	if other != nil && k.Changes() && other.Changes() && k.root() != other.root() {
		other.root().leader = k.root()
	}
}

// collect adds what the solver has just found for some wishes to the result.
func (p *problem) collect(wishes, chosen []sat.Var, result *Result) {
	for _, s := range p.goalsOf(wishes) {
		if !p.solver.Chosen(s.goal) {
			result.Failures = append(result.Failures, p.explain(s, s.goal, s.failure(Unsatisfiable, Fact{})))
		}
	}
	var picks []*pick
	byVar, bySlot := map[sat.Var]*pick{}, map[*slot]*pick{}
	for _, v := range chosen {
		if c := p.nodes[v].candidate; c != nil && (c.slot == nil || c.slot.active && p.solver.Chosen(c.slot.goal)) {
			k := &pick{Choice: p.choice(c), candidate: c}
			picks, byVar[v], bySlot[c.slot] = append(picks, k), k, k
		}
	}
	delete(bySlot, nil)
	for _, k := range picks {
		p.linkProviders(k, byVar)
		p.linkHandovers(k, picks, bySlot)
	}
	slices.SortFunc(picks, func(a, b *pick) int { return a.Subscription.compare(b.Subscription) })
	groups, placed := map[*pick]int{}, map[*pick]bool{}
	var place func(k *pick)
	place = func(k *pick) {
		if placed[k] {
			return
		}
		placed[k] = true
		for _, provider := range k.providers {
			place(provider)
		}
		if _, ok := groups[k.root()]; !ok {
			groups[k.root()], result.Groups = len(result.Groups), append(result.Groups, Group{})
		}
		group := &result.Groups[groups[k.root()]]
		group.Choices = append(group.Choices, k.Choice)
	}
	for _, k := range picks {
		place(k)
	}
}

// linkProviders records who meets a pick's requirements, and joins it to those that must change to do so.
func (p *problem) linkProviders(k *pick, byVar map[sat.Var]*pick) {
	needs := p.nodes[k.candidate.Var].needs
	if s := k.candidate.slot; s != nil {
		needs = slices.Concat(needs, p.nodes[s.goal].needs)
	}
	for _, n := range needs {
		if met, _ := p.meeting(n); n.demand == nil || met != n.demand.Var {
			continue
		}
		met, _ := p.meeting(n.demand.need)
		provider := byVar[met]
		if provider == nil || provider == k {
			continue
		}
		if !slices.Contains(k.providers, provider) {
			k.providers, k.Requires = append(k.providers, provider), append(k.Requires, provider.Subscription)
		}
		if provider.Generated && provider.Reason == "" {
			provider.Reason = fmt.Sprintf("%s needs %s", bundleText(k.Bundle), n.demand.text)
			if !slices.ContainsFunc(k.candidate.requirements, func(r *requirement) bool { return r.text == n.demand.text }) {
				provider.Reason = fmt.Sprintf("the spec.config of Subscription %s needs %s", k.Subscription, n.demand.text)
			}
		}
		if s := provider.candidate.slot; s == nil || s.installed == nil || !slices.Contains(n.demand.need.Options, s.installed.Var) {
			k.link(provider)
		}
	}
}

// linkHandovers joins an upgrade to the changes that its old version would not have allowed.
func (p *problem) linkHandovers(k *pick, picks []*pick, bySlot map[*slot]*pick) {
	if k.Installed == nil || !k.Changes() {
		return
	}
	old := k.candidate.slot.installed
	for _, n := range p.nodes[old.Var].needs {
		if slices.ContainsFunc(n.demand.need.Options, p.solver.Chosen) {
			continue
		}
		for _, v := range n.demand.need.Options {
			if c := p.nodes[v].candidate; c != nil && c.catalog == nil {
				k.link(bySlot[c.slot])
			}
		}
	}
	for _, other := range picks {
		if other != k && !p.solver.Compatible(old.Var, other.candidate.Var) &&
			slices.ContainsFunc(other.candidate.exclusive, func(capability string) bool { return slices.Contains(old.exclusive, capability) }) {
			k.link(other)
		}
	}
}

var notInName = regexp.MustCompile(`[^a-z0-9.-]+`)

func (p *problem) choice(c *candidate) Choice {
	choice := Choice{Bundle: c.bundle, Channel: c.channel, AllNamespaces: c.clusterWide, Path: c.path}
	s, from := c.slot, c.catalog
	if s == nil {
		name := strings.Join([]string{c.bundle.Package, c.channel, from.Name.Name, cmp.Or(from.Name.Namespace, p.request.GlobalNamespace)}, "-")
		choice.Subscription = Name{c.namespace, strings.Trim(notInName.ReplaceAllString(strings.ToLower(name), "-"), "-.")}
		choice.Generated, choice.Catalog = true, from.Name
	} else {
		from, choice.Subscription, choice.Catalog = s.catalog, s.subscription.Name, s.subscription.Catalog
		p.describeSlot(s, c, &choice)
	}
	if from == nil || from.Index.catalog.Package(c.bundle.Package) == nil {
		return choice
	}
	pkg := from.Index.catalog.Package(c.bundle.Package)
	choice.Catalog, choice.Deprecations.Package = from.Name, pkg.Deprecation
	if channel := pkg.Channel(choice.Channel); channel != nil {
		choice.Deprecations.Channel = channel.Deprecation
	}
	if b := pkg.Bundle(c.bundle.Name); b != nil {
		choice.Deprecations.Bundle = b.Deprecation
	}
	return choice
}

func (p *problem) describeSlot(s *slot, c *candidate, choice *Choice) {
	if s.installed != nil {
		choice.Installed = s.installed.bundle
	}
	if choice.Channel = cmp.Or(c.channel, s.subscription.Channel); s.subscription.Hold != "" {
		choice.Reason = "it stays as it is, because " + s.subscription.Hold
		return
	}
	at := max(0, slices.IndexFunc(s.channels, func(ch channel) bool {
		_, listed := ch.Entry(c.bundle.Name)
		return listed && cmp.Or(c.channel, ch.Name) == ch.Name
	}))
	ch := s.channels[at]
	choice.Channel = ch.Name
	for _, b := range ch.bundles {
		if !s.admits(b) && catalog.Compare(b, c.bundle) > 0 && !slices.Contains(c.path, b) {
			choice.Available = append(choice.Available, b)
		}
	}
	for _, o := range s.passedOver {
		if catalog.Compare(o.bundle, c.bundle) > 0 {
			choice.PassedOver = append(choice.PassedOver, PassedOver{o.bundle.Name, o.reason})
		}
	}
	if best := p.nodes[s.options[0]].candidate; best != nil && best != c {
		held := &Explanation{Subscription: s.subscription.Name, Cause: Unsatisfiable, Goal: s.goalText(best.bundle)}
		choice.HeldBack = p.explain(s, best.Var, held)
	}
	choice.Reason = s.reason(ch, choice)
}

func (s *slot) reason(ch channel, choice *Choice) string {
	in := fmt.Sprintf("channel %q", ch.Name)
	switch isHead := len(ch.bundles) > 0 && ch.bundles[0].Name == choice.Bundle.Name; {
	case isHead:
		return "it is the head of " + in
	case len(choice.Path) > 1:
		return fmt.Sprintf("it is the next step to %s in %s", choice.Path[len(choice.Path)-1].Version, in)
	case choice.HeldBack != nil:
		return "it is the best version in " + in + " whose requirements can be met"
	case len(choice.PassedOver) > 0:
		return "it is the best version in " + in + " that can run here"
	case s.wanted() != "":
		return "it is the best match for " + s.wanted() + " in " + in
	default:
		return "nothing in " + in + " upgrades it"
	}
}
