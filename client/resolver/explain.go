package resolver

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
	"github.com/chandler-dev/chandler/internal/format/celrule"
	"github.com/chandler-dev/chandler/internal/spelling"
)

const (
	// maxFacts keeps an explanation to what a person will read: its start and its end.
	maxFacts    = 12
	maxRemedies = 3
	// mergeWindow is how many drafts back a fact looks for one with the same text.
	mergeWindow = 64
)

// An explainer turns a proof into facts. It walks breadth first from what was asked,
// and states a fact that holds for many versions only once.
type explainer struct {
	*problem
	// subject is the slot whose Subscription the explanation is for.
	subject  *slot
	proof    sat.Proof
	visited  map[sat.Var]bool
	drafts   []*draft
	remedies []string
}

// A draft is a fact whose text has one %s for the bundles that it is about, if any.
type draft struct {
	kind    FactKind
	format  string
	bundles []*catalog.Bundle
}

// explainFailures explains each goal among the wishes that the last solution lacks.
func (p *problem) explainFailures(ctx context.Context, wishes []sat.Var) ([]*Explanation, error) {
	var failures []*Explanation
	for _, wish := range wishes {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		s := p.nodes[wish].goal
		if s != nil && !p.solver.Chosen(wish) {
			failures = append(failures, p.explain(s, wish, s.goalText(nil)))
		}
	}
	return failures, nil
}

// explain says why the last solution lacks a slot's goal, or one of its options.
func (p *problem) explain(s *slot, missing sat.Var, goal string) *Explanation {
	e := explainer{
		problem: p,
		subject: s,
		proof:   p.solver.WhyNot(missing),
		visited: map[sat.Var]bool{},
	}
	e.walk(missing)

	for _, decision := range slices.Sorted(maps.Keys(e.proof.Decisions)) {
		if c := p.nodes[decision].candidate; c != nil && c.slot != s {
			e.say(Runs, "%s is preferred for "+escape(c.requestedBy()), c.bundle)
		}
		e.walk(decision)
	}

	byIndex := func(a, b *sat.Exclusion) int { return cmp.Compare(a.Index, b.Index) }
	for _, exclusion := range slices.SortedFunc(maps.Keys(e.proof.Exclusions), byIndex) {
		members := slices.Sorted(maps.Keys(e.proof.Exclusions[exclusion]))
		e.tellConflict(p.capabilityOf[exclusion], members)
	}
	return e.finish(Unsatisfiable, goal)
}

func (c *candidate) requestedBy() string {
	if c.slot == nil || c.slot.subscription == nil {
		return "another dependency"
	}
	return c.slot.subscription.title()
}

// finish turns the drafts into an explanation. Of too many, it leaves out the middle.
func (e *explainer) finish(cause Cause, goal string) *Explanation {
	if len(e.remedies) == 0 {
		e.suggest("follow another channel or catalog, or wait for a version that fits")
	}

	drafts := e.drafts
	if hidden := len(drafts) - maxFacts; hidden > 1 {
		summary := &draft{kind: Requires, format: fmt.Sprintf("and so on through %d more steps", hidden)}
		drafts = slices.Replace(drafts, maxFacts/2, maxFacts/2+hidden, summary)
	}

	explanation := &Explanation{
		Subscription: e.subject.subscription.Name,
		Cause:        cause,
		Goal:         goal,
		Remedies:     e.remedies[:min(len(e.remedies), maxRemedies)],
	}
	for _, d := range drafts {
		explanation.add(d.kind, d.format, d.bundles...)
	}
	return explanation
}

// say drafts a fact, or adds the bundles to a recent draft that says the same of their package.
func (e *explainer) say(kind FactKind, format string, bundles ...*catalog.Bundle) {
	recent := e.drafts[max(0, len(e.drafts)-mergeWindow):]
	for _, d := range slices.Backward(recent) {
		if d.format != format {
			continue
		}
		if len(bundles) == 0 || d.bundles[0].Package == bundles[0].Package {
			d.bundles = append(d.bundles, bundles...)
			return
		}
	}
	e.drafts = append(e.drafts, &draft{kind: kind, format: format, bundles: bundles})
}

func (e *explainer) suggest(format string, args ...any) {
	remedy := fmt.Sprintf(format, args...)
	if !slices.Contains(e.remedies, remedy) {
		e.remedies = append(e.remedies, remedy)
	}
}

// walk tells the needs that the proof cites, breadth first from a variable.
func (e *explainer) walk(start sat.Var) {
	pending := []sat.Var{start}
	for len(pending) > 0 {
		v := pending[0]
		pending = pending[1:]
		if e.visited[v] {
			continue
		}
		e.visited[v] = true
		for _, n := range e.nodes[v].needs {
			if e.proof.Needs[n.Need] {
				e.tellNeed(e.nodes[v], n)
				pending = append(pending, n.Options...)
			}
		}
	}
}

func (e *explainer) tellNeed(owner node, n *need) {
	s := cmp.Or(owner.goal, owner.stay)
	switch {
	case n.demand != nil:
		e.tellRequirement(owner, n)
	case owner.demand != nil:
		e.tellOffers(owner.demand)
	case s == e.subject && s.installed != nil:
		// The explanation's goal already says what the subject runs.
	case s != nil:
		e.tellSlot(s)
	}
}

// tellRequirement says which bundle or Subscription has a requirement.
func (e *explainer) tellRequirement(owner node, n *need) {
	needs := " needs " + escape(n.demand.text)
	if n.demand.Message != "" {
		needs += " (" + escape(n.demand.Message) + ")"
	}
	if n.requiredBy != nil {
		e.say(Requires, "%s"+needs, n.requiredBy)
		return
	}
	e.say(Asks, "the spec.config of "+escape(owner.goal.subscription.title())+needs)
}

// tellSlot says what a slot can run, and how to change that.
func (e *explainer) tellSlot(s *slot) {
	var bundles []*catalog.Bundle
	for _, v := range s.options {
		if c := e.nodes[v].candidate; c != nil {
			bundles = append(bundles, c.bundle)
		}
	}
	if s.subscription == nil {
		e.say(Runs, "%s is installed in "+escape(s.namespace)+" with no Subscription", bundles...)
		e.suggest("subscribe to %s in %s, or uninstall it", s.pkg, s.namespace)
		return
	}

	who := "it"
	if s != e.subject {
		who = escape(s.subscription.title())
	}
	switch {
	case !s.active:
		e.say(Asks, who+" cannot be resolved itself")
		e.suggest("correct %s", s.subscription.title())
	case s.subscription.Hold != "":
		e.say(Runs, who+" stays at %s, because "+escape(s.subscription.Hold), bundles...)
		e.suggest("let %s change again", s.subscription.title())
	case len(bundles) == 0:
		e.say(Asks, who+" asks for "+escape(cmp.Or(s.pinText(), s.pkg)+" from "+s.sourceText()))
	case s.pinText() != "":
		e.say(Asks, who+" asks for "+escape(s.pinText())+", which leaves %s", bundles...)
		e.suggest("change the version that %s asks for", s.subscription.title())
	case s.installed != nil:
		e.say(Runs, who+" can run only %s next, from "+escape(s.sourceText()), bundles...)
	default:
		e.say(Asks, who+" follows "+escape(s.sourceText())+", which offers %s", bundles...)
	}
	if s == e.subject {
		e.tellRejections(s.rejected)
	}
}

func (e *explainer) tellRejections(rejected []rejection) {
	for _, r := range rejected {
		e.say(CannotRun, "%s "+escape(r.reason), r.bundle)
	}
}

// tellOffers says what could meet a demand, and what stands in the way of the rest.
func (e *explainer) tellOffers(d *demand) {
	if len(d.untested) > 0 {
		text := fmt.Sprintf("its rule passes the limit of %d cost units on ", celrule.CostLimit)
		e.say(Offers, text+"%s", d.untested[0])
		e.suggest("have its author simplify that rule")
	}
	if len(d.providers.Options)+len(d.rejected)+len(d.withheld)+len(d.untested) == 0 {
		e.tellAbsence(d)
		return
	}

	offered := map[*catalog.Bundle]bool{}
	for _, v := range d.providers.Options {
		c := e.nodes[v].candidate
		if c == nil {
			continue
		}
		offered[c.bundle] = true
		if d.Package == "" {
			e.say(Offers, escape(d.text)+" comes with %s", c.bundle)
		}
	}

	e.tellRejections(d.rejected)

	told := map[*slot]bool{e.subject: true}
	for _, o := range d.withheld {
		s := e.slotAt[slotKey{d.namespace, o.bundle.Package}]
		if offered[o.bundle] || told[s] {
			continue
		}
		told[s] = true
		e.tellSlot(s)
		e.suggestTaking(s, o)
	}
}

// suggestTaking says how a slot could come to run a bundle that is not among its options.
func (e *explainer) suggestTaking(s *slot, o offer) {
	if !s.canChange() {
		return
	}
	followed := slices.ContainsFunc(s.channels, func(c channel) bool { return slices.Contains(c.bundles, o.bundle) })
	if !followed {
		e.suggest("move %s to channel %q (offers %s)", s.subscription.title(), o.channel, o.bundle.Version)
		return
	}
	if s.installed != nil && s.withinPin(o.bundle) && isNewer(o.bundle, s.installed.bundle) {
		e.suggest("let %s upgrade first", s.subscription.title())
	}
}

// tellAbsence says that nothing meets a demand.
func (e *explainer) tellAbsence(d *demand) {
	if d.Package != "" {
		e.tellAbsentPackage(d)
	} else {
		e.say(Offers, "no catalog has "+escape(d.text))
	}
	if d.API != nil || d.RuntimeClass != "" || d.Scheduler != "" {
		e.suggest("install that by other means")
	}
	e.suggest("add a catalog that has it")
}

// tellAbsentPackage says which other versions of a package there are, or else which name is nearest.
func (e *explainer) tellAbsentPackage(d *demand) {
	name := d.Package
	var otherVersions []*catalog.Bundle
	var nearNames []string
	for _, c := range e.visibleCatalogs(d.namespace, d.from) {
		if c.Index == nil {
			continue
		}
		if near, ok := c.Index.packageNames.Nearest(name); ok {
			nearNames = append(nearNames, near)
		}
		for _, ch := range c.Index.channels[c.Index.packages[name]] {
			otherVersions = append(otherVersions, ch.bundles...)
		}
	}
	if len(otherVersions) > 0 {
		e.say(Offers, "the catalogs offer only %s", otherVersions...)
		return
	}

	text := "no catalog has " + name
	if near, ok := spelling.Nearest(name, nearNames); ok {
		text += " (the nearest name is " + near + ")"
	}
	e.say(Offers, escape(text))
}

// tellConflict says why some candidates cannot run together. capability is empty if they share a package.
func (e *explainer) tellConflict(capability string, members []sat.Var) {
	var packages, namespaces []string
	for _, v := range members {
		c := e.nodes[v].candidate
		packages = append(packages, c.bundle.Package)
		namespaces = append(namespaces, c.namespace)

		otherSubscription := c.slot != nil && c.slot != e.subject && c.slot.subscription != nil
		competes := capability != "" || c.bundle.Package == e.subject.pkg
		if otherSubscription && competes {
			e.suggest("delete %s", c.slot.subscription.title())
		}
	}
	packages = sortedUnique(packages)
	namespaces = sortedUnique(namespaces)

	target := e.contestedTarget(members)
	if target != "" {
		e.suggest("take %s out of the targets of one OperatorGroup", target)
	}

	switch {
	case capability != "" && target != "":
		e.say(Conflicts, escape("only one of "+joinWithAnd(packages)+" may provide "+capability+" in "+target))
	case target != "":
		text := packages[0] + " would watch " + target + " twice, so it cannot run in both " + joinWithAnd(namespaces)
		e.say(Conflicts, escape(text))
	case capability != "":
		e.say(Conflicts, escape("only one of "+joinWithAnd(packages)+" may provide "+capability))
	case len(namespaces) > 1:
		text := packages[0] + " would serve the whole cluster, so it cannot run in both " + joinWithAnd(namespaces)
		e.say(Conflicts, escape(text))
	case packages[0] != e.subject.pkg || len(e.drafts) == 0:
		e.say(Conflicts, escape("only one version of "+packages[0]+" can run"))
	}
}

// contestedTarget returns a namespace that two candidates would watch from different places, if there is one.
func (e *explainer) contestedTarget(members []sat.Var) string {
	for i, v := range members {
		for _, w := range members[:i] {
			a, b := e.nodes[v].candidate, e.nodes[w].candidate
			if a.reaches(b.namespace) || b.reaches(a.namespace) {
				continue
			}
			if target := a.sharedTarget(b); target != "" {
				return target
			}
		}
	}
	return ""
}

func sortedUnique(words []string) []string {
	slices.Sort(words)
	return slices.Compact(words)
}
