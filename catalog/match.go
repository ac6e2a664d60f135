package catalog

import (
	"encoding/json"
	"slices"

	"github.com/chandler-dev/chandler/internal/format/celrule"
)

// Capability returns a key for what the property provides, which equals
// [Requirement.Capability] of a requirement that it meets. Most properties have none.
func (p Property) Capability() string {
	switch p.Type {
	case TypeGVK:
		var value GVK
		if json.Unmarshal(p.Value, &value) == nil {
			return Requirement{API: &value}.Capability()
		}
	case TypeLabel:
		var value Label
		if json.Unmarshal(p.Value, &value) == nil {
			return Requirement{Label: value.Label}.Capability()
		}
	case TypeRuntimeClass:
		var value RuntimeClass
		if json.Unmarshal(p.Value, &value) == nil {
			return Requirement{RuntimeClass: value.Name}.Capability()
		}
	case TypeScheduler:
		var value Scheduler
		if json.Unmarshal(p.Value, &value) == nil {
			return Requirement{Scheduler: value.Name}.Capability()
		}
	}
	return ""
}

// Capability returns a key for the API, label, runtime class or scheduler
// that is required. Other requirements have none.
func (r Requirement) Capability() string {
	if r.API == nil && r.Label == "" && r.RuntimeClass == "" && r.Scheduler == "" {
		return ""
	}
	return r.String()
}

// MetBy reports whether the bundle meets the requirement. passes decides CEL
// rules; if it is nil, each rule is compiled and run on the spot.
func (r Requirement) MetBy(b *Bundle, passes func(rule string, b *Bundle) bool) bool {
	met := func(part Requirement) bool { return part.MetBy(b, passes) }
	switch {
	case r.Package != "":
		return b.Package == r.Package && r.Range.Contains(b.Version)
	case r.API != nil:
		return slices.Contains(b.ProvidedAPIs(), *r.API)
	case r.All != nil:
		for _, part := range r.All {
			if !met(part) {
				return false
			}
		}
		return true
	case r.Any != nil:
		return slices.ContainsFunc(r.Any, met)
	case r.Not != nil:
		return !slices.ContainsFunc(r.Not, met)
	case r.CEL != "" && passes != nil:
		return passes(r.CEL, b)
	case r.CEL != "":
		return newRuleCache().passes(r.CEL, b)
	default:
		want := r.Capability()
		return slices.ContainsFunc(b.Properties, func(p Property) bool {
			// Most properties are APIs, which cannot match and are not worth decoding.
			return p.Type != TypeGVK && p.Capability() == want
		})
	}
}

// AllProperties yields the type and value of each property, as a CEL rule sees them.
func (b *Bundle) AllProperties(yield func(string, json.RawMessage) bool) {
	for _, p := range b.Properties {
		if !yield(p.Type, p.Value) {
			return
		}
	}
}

// A ruleCache compiles each rule once.
type ruleCache struct {
	// compiled has nil for an unreadable rule, which passes nothing.
	compiled map[string]*celrule.Rule
	// cutOff counts the runs that have passed [celrule.CostLimit].
	cutOff int
}

func newRuleCache() *ruleCache { return &ruleCache{compiled: map[string]*celrule.Rule{}} }

func (cache *ruleCache) passes(text string, b *Bundle) bool {
	rule, ok := cache.compiled[text]
	if !ok {
		rule, _ = celrule.Compile(text)
		cache.compiled[text] = rule
	}
	if rule == nil {
		return false
	}
	matches, cost := rule.Match(b.AllProperties)
	if cost > celrule.CostLimit {
		cache.cutOff++
	}
	return matches
}
