package resolver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// maxFacts keeps an explanation to what a person will read: its start and its end.
const maxFacts = 12

// A telling turns a proof into facts. It walks breadth first from what was asked,
// and says once of many versions what holds for each of them.
type telling struct {
	*problem
	subject *slot
	proof   sat.Proof
	visited map[sat.Var]bool
	drafts  []*draft
	remedy  []string
}

// A draft is a fact whose text has one %s for the bundles that it is about, if any.
type draft struct {
	kind    FactKind
	format  string
	bundles []*catalog.Bundle
}

// explain completes an explanation with the proof that the solution lacks a variable.
func (p *problem) explain(s *slot, v sat.Var, e *Explanation) *Explanation {
	t := telling{problem: p, subject: s, proof: p.solver.WhyNot(v), visited: map[sat.Var]bool{}}
	t.walk(v)
	for _, decision := range slices.Sorted(maps.Keys(t.proof.Decisions)) {
		if c := p.nodes[decision].candidate; c != nil && c.slot != s {
			t.say(Runs, "%s is preferred for "+escape(c.claimant()), c.bundle)
		}
		t.walk(decision)
	}
	for _, c := range p.conflicts {
		if members := t.proof.Exclusions[c.Exclusion]; members != nil {
			t.tellConflict(c.capability, slices.Sorted(maps.Keys(members)))
		}
	}
	return t.finish(e)
}

func (t *telling) finish(e *Explanation) *Explanation {
	if len(t.remedy) == 0 {
		t.suggest("follow another channel or catalog, or wait for a version that fits")
	}
	e.Facts, e.Remedies = nil, t.remedy[:min(len(t.remedy), 3)]
	for i, d := range t.drafts {
		switch hidden := len(t.drafts) - maxFacts; {
		case hidden < 2 || i < maxFacts/2 || i >= len(t.drafts)-maxFacts/2:
			e.add(d.kind, d.bundles, d.format)
		case i == maxFacts/2:
			e.add(Requires, nil, fmt.Sprintf("and so on through %d more steps", hidden))
		}
	}
	return e
}

func (t *telling) say(kind FactKind, format string, bundles ...*catalog.Bundle) {
	for _, d := range slices.Backward(t.drafts[max(0, len(t.drafts)-64):]) {
		if d.format == format && (len(bundles) == 0 || d.bundles[0].Package == bundles[0].Package) {
			d.bundles = append(d.bundles, bundles...)
			return
		}
	}
	t.drafts = append(t.drafts, &draft{kind, format, bundles})
}

func (t *telling) suggest(format string, args ...any) {
	if remedy := fmt.Sprintf(format, args...); !slices.Contains(t.remedy, remedy) {
		t.remedy = append(t.remedy, remedy)
	}
}

func (t *telling) walk(start sat.Var) {
	for pending := []sat.Var{start}; len(pending) > 0; pending = pending[1:] {
		v := pending[0]
		if t.visited[v] {
			continue
		}
		t.visited[v] = true
		for _, n := range t.nodes[v].needs {
			if t.proof.Needs[n.Need] {
				t.tellNeed(t.nodes[v], n)
				pending = append(pending, n.Options...)
			}
		}
	}
}

func (t *telling) tellNeed(owner node, n *need) {
	switch s := cmp.Or(owner.goal, owner.stay); {
	case n.demand != nil:
		t.tellRequirement(owner, n)
	case owner.demand != nil:
		t.tellOffers(owner.demand)
	case s != nil && (s != t.subject || s.installed == nil):
		t.tellSlot(s)
	}
}

func (t *telling) tellRequirement(owner node, n *need) {
	needs := " needs " + escape(n.demand.text)
	if n.demand.Message != "" {
		needs += " (" + escape(n.demand.Message) + ")"
	}
	switch {
	case owner.candidate != nil:
		t.say(Requires, "%s"+needs, owner.candidate.bundle)
	case owner.goal.installed != nil && slices.Contains(owner.goal.installed.requirements, n.demand.requirement):
		t.say(Requires, "%s"+needs, owner.goal.installed.bundle)
	default:
		t.say(Asks, "the spec.config of Subscription "+escape(owner.goal.subscription.Name.String())+needs)
	}
}

// tellSlot says what a slot can run, and how to change that.
func (t *telling) tellSlot(s *slot) {
	var bundles []*catalog.Bundle
	for _, v := range s.options {
		if c := t.nodes[v].candidate; c != nil {
			bundles = append(bundles, c.bundle)
		}
	}
	who := "it"
	if s.subscription != nil && s != t.subject {
		who = "Subscription " + escape(s.subscription.Name.String())
	}
	switch {
	case s.subscription == nil:
		t.say(Runs, "%s is installed in "+escape(s.namespace)+" with no Subscription", bundles...)
		t.suggest("subscribe to %s in %s, or uninstall it", s.pkg, s.namespace)
	case !s.active:
		t.say(Asks, who+" cannot be resolved itself")
		t.suggest("correct Subscription %s", s.subscription.Name)
	case s.subscription.Hold != "":
		t.say(Runs, who+" stays at %s, because "+escape(s.subscription.Hold), bundles...)
	case len(bundles) == 0:
		t.say(Asks, who+" asks for "+escape(cmp.Or(s.wanted(), s.pkg)+" from "+s.where()))
	case s.wanted() != "":
		t.say(Asks, who+" asks for "+escape(s.wanted())+", which leaves %s", bundles...)
		t.suggest("change the version that Subscription %s asks for", s.subscription.Name)
	case s.installed != nil:
		t.say(Runs, who+" can run only %s next, from "+escape(s.where()), bundles...)
	default:
		t.say(Asks, who+" follows "+escape(s.where())+", which offers %s", bundles...)
	}
	if s == t.subject {
		t.tellObstacles(s.passedOver)
	}
}

func (t *telling) tellObstacles(passedOver []obstructed) {
	for _, o := range passedOver {
		t.say(CannotRun, "%s "+escape(o.reason), o.bundle)
	}
}

// tellOffers says what could meet a demand, and what stands in the way of the rest.
func (t *telling) tellOffers(d *demand) {
	offered := map[*catalog.Bundle]bool{}
	for _, v := range d.need.Options {
		if c := t.nodes[v].candidate; c != nil {
			if offered[c.bundle] = true; d.Package == "" {
				t.say(Offers, escape(d.text)+" comes with %s", c.bundle)
			}
		}
	}
	t.tellObstacles(d.passedOver)
	told := map[*slot]bool{}
	for _, o := range d.withheld {
		if s := t.slotAt[[2]string{d.namespace, o.bundle.Package}]; !offered[o.bundle] && !told[s] && s != t.subject {
			told[s] = true
			t.tellSlot(s)
			if s.active && !slices.ContainsFunc(s.channels, func(c channel) bool { return slices.Contains(c.bundles, o.bundle) }) {
				t.suggest("move Subscription %s to channel %q (offers %s)", s.subscription.Name, o.channel, o.bundle.Version)
			} else if s.active && s.installed != nil && s.admits(o.bundle) && catalog.Compare(o.bundle, s.installed.bundle) > 0 {
				t.suggest("let Subscription %s upgrade first", s.subscription.Name)
			}
		}
	}
	if len(d.need.Options)+len(d.passedOver)+len(d.withheld) == 0 {
		t.tellAbsence(d)
	}
}

func (t *telling) tellAbsence(d *demand) {
	var known []*catalog.Bundle
	var names []string
	for _, c := range t.visible(d.namespace, nil) {
		if c.Index != nil && d.Package != "" {
			names = append(names, c.Index.catalog.PackageNames()...)
			for _, ch := range c.Index.channels[c.Index.catalog.Package(d.Package)] {
				known = append(known, ch.bundles...)
			}
		}
	}
	switch near, ok := spelling.Nearest(d.Package, names); {
	case len(known) > 0:
		t.say(Offers, "the catalogs offer only %s", known...)
	case ok:
		t.say(Offers, "no catalog has "+escape(d.Package+" (the nearest name is "+near+")"))
	default:
		t.say(Offers, "no catalog has "+escape(cmp.Or(d.Package, d.text)))
	}
	if d.API != nil || d.RuntimeClass != "" || d.Scheduler != "" {
		t.suggest("install that by other means")
	}
	t.suggest("add a catalog that has it")
}

func (t *telling) tellConflict(capability string, members []sat.Var) {
	var packages, namespaces []string
	for _, v := range members {
		c := t.nodes[v].candidate
		packages, namespaces = append(packages, c.bundle.Package), append(namespaces, c.namespace)
		if c.slot != nil && c.slot != t.subject && c.slot.subscription != nil && (capability != "" || c.slot.pkg == t.subject.pkg) {
			t.suggest("delete Subscription %s", c.slot.subscription.Name)
		}
	}
	packages, namespaces = slices.Compact(slices.Sorted(slices.Values(packages))), slices.Compact(slices.Sorted(slices.Values(namespaces)))
	switch {
	case capability != "":
		t.say(Conflicts, escape("only one of "+and(packages)+" may provide "+capability))
	case len(namespaces) > 1:
		t.say(Conflicts, escape(packages[0]+" would serve the whole cluster, so it cannot run in both "+and(namespaces)))
	case packages[0] != t.subject.pkg || len(t.drafts) == 0:
		t.say(Conflicts, escape("only one version of "+packages[0]+" can run"))
	}
}

func (c *candidate) claimant() string {
	if c.slot == nil || c.slot.subscription == nil {
		return "another dependency"
	}
	return "Subscription " + c.slot.subscription.Name.String()
}

// explainGap tells the chain of needs that led from a Subscription to a gap.
func (p *problem) explainGap(s *slot, v sat.Var, via map[sat.Var]*need) *Explanation {
	t, g := telling{problem: p, subject: s}, p.nodes[v].gap
	for n := via[v]; n != nil; n = via[n.Owner] {
		if n.demand != nil {
			t.tellRequirement(p.nodes[n.Owner], n)
		}
	}
	slices.Reverse(t.drafts)
	t.say(Offers, escape(g.text))
	t.suggest("%s", g.remedy)
	return t.finish(s.failure(g.cause, Fact{}))
}

func (s *slot) failure(cause Cause, fact Fact, remedies ...string) *Explanation {
	return &Explanation{
		Subscription: s.subscription.Name, Cause: cause, Goal: s.goalText(nil), Facts: []Fact{fact},
		Remedies: slices.DeleteFunc(remedies, func(remedy string) bool { return remedy == "" }),
	}
}

func (s *slot) goalText(target *catalog.Bundle) string {
	switch name := s.subscription.Name; {
	case s.installed != nil && target != nil:
		return fmt.Sprintf("cannot upgrade Subscription %s from %s to %s", name, s.installed.bundle.Version, target.Version)
	case s.installed != nil:
		return fmt.Sprintf("cannot resolve Subscription %s, which stays at %s", name, s.installed.bundle.Version)
	case target != nil:
		return fmt.Sprintf("cannot install %s for Subscription %s", bundleText(target), name)
	default:
		return fmt.Sprintf("cannot install %s for Subscription %s", s.pkg, name)
	}
}

// add appends a fact, with the bundles' package and versions in place of the format's %s.
func (e *Explanation) add(kind FactKind, bundles []*catalog.Bundle, format string) {
	fact := Fact{Kind: kind, Text: strings.ReplaceAll(format, "%%", "%")}
	if len(bundles) > 0 {
		fact.Package, fact.Versions = bundles[0].Package, versionsOf(bundles)
		versions := strings.Join(fact.Versions, " or ")
		if len(fact.Versions) > 2 {
			versions = fact.Versions[0] + " to " + fact.Versions[len(fact.Versions)-1]
		}
		fact.Text = fmt.Sprintf(format, fact.Package+" "+versions)
	}
	e.Facts = append(e.Facts, fact)
}

func escape(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func bundleText(b *catalog.Bundle) string { return b.Package + " " + b.Version.String() }

func and(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

func quoted(words []string) []string {
	list := make([]string, len(words))
	for i, word := range words {
		list[i] = fmt.Sprintf("%q", word)
	}
	return list
}
