package resolver

import (
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/celrule"
)

// ruleBudget bounds the cost of all CEL rules in one call, at a few seconds.
const ruleBudget = 200 * celrule.CostLimit

// A matcher decides which bundles meet requirements, and runs each CEL rule once on each.
type matcher struct {
	rules   map[string]*celrule.Rule
	results map[ruleRun]bool
	// cutOff holds the runs that passed [celrule.CostLimit].
	cutOff map[ruleRun]bool
	cost   uint64
}

type ruleRun struct {
	rule   string
	bundle *catalog.Bundle
}

func newMatcher() *matcher {
	return &matcher{rules: map[string]*celrule.Rule{}, results: map[ruleRun]bool{}, cutOff: map[ruleRun]bool{}}
}

func (m *matcher) meets(r *requirement, b *catalog.Bundle, t *traits) bool {
	if r.capability != "" {
		return slices.Contains(t.provides, r.capability)
	}
	return r.MetBy(b, m.passes)
}

// passes reports whether a bundle passes a CEL rule. Once the budget is spent, no further bundle does.
func (m *matcher) passes(text string, b *catalog.Bundle) bool {
	run := ruleRun{text, b}
	if passed, known := m.results[run]; known {
		return passed
	}
	if m.exhausted() {
		return false
	}
	if m.rules[text] == nil {
		// This cannot fail: only a bundle whose rules compile has its requirements looked at.
		m.rules[text], _ = celrule.Compile(text)
	}

	passed, cost := m.rules[text].Match(b.AllProperties)
	m.results[run] = passed
	m.cost += cost
	if cost > celrule.CostLimit {
		m.cutOff[run] = true
	}
	return passed
}

// wasCutOff reports whether any rule within a requirement has passed its limit on a bundle.
func (m *matcher) wasCutOff(r catalog.Requirement, b *catalog.Bundle) bool {
	if len(m.cutOff) == 0 {
		return false
	}
	partWasCutOff := func(part catalog.Requirement) bool { return m.wasCutOff(part, b) }
	return m.cutOff[ruleRun{r.CEL, b}] || slices.ContainsFunc(slices.Concat(r.All, r.Any, r.Not), partWasCutOff)
}

func (m *matcher) exhausted() bool { return m.cost > ruleBudget }
