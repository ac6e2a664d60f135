// Package sat picks the most preferred set of variables that meets some rules.
//
// There are two kinds of rule: a variable needs one of several others, and some
// variables exclude each other. [Solver.Solve] grants each wish in turn if it
// can. It then meets the needs of what it has chosen, breadth first: a need that
// no chosen variable meets takes its first option that leaves a solution.
//
// The search is complete. It learns a clause from each conflict, and remembers
// where each came from, so that [Solver.WhyNot] can answer in the caller's rules.
package sat

import (
	"errors"
	"slices"
)

// A Var is something that can be chosen.
type Var int32

// A Need says that choosing its owner takes one of its options, the first being the best.
type Need struct {
	Owner   Var
	Options []Var
}

// ErrBudget is returned by a search that took more steps than it was allowed.
var ErrBudget = errors.New("the search passed its budget")

// A Solver holds the rules. All of them must be added before the first [Solver.Solve].
type Solver struct {
	// Compatible reports whether two members of an exclusion may both be chosen after all.
	Compatible func(a, b Var) bool

	vars []variable
	// watches holds, for each literal, the clauses to look at when it becomes false.
	watches [][]*clause
	// impossible lists the needs that have no option.
	impossible []*clause
	// exclusions counts those added so far.
	exclusions int

	// trail lists the literals that hold, in the order assigned.
	trail []literal
	// propagated counts those on the trail whose consequences have been assigned.
	propagated int
	// levels holds the state before each decision.
	levels []checkpoint
	agenda agenda
	steps  int
}

type variable struct {
	needs       []*Need
	memberships []membership
	// pool is set if the variable is one of the options of a [Solver.Pool].
	pool *Need
	// linked leads to one representative of all the variables that rules connect.
	linked Var

	value truth
	// level counts the decisions in force when the value was assigned.
	level int
	// reason is the clause that forced the value. A decision has none.
	reason *clause
	// chosen is set once the agenda takes the variable. It may hold without that.
	chosen bool
	// seen is scratch space, and false between uses.
	seen bool
}

// Grow makes room for n more variables.
func (s *Solver) Grow(n int) {
	s.vars = slices.Grow(s.vars, n)
	s.watches = slices.Grow(s.watches, 2*n)
}

// NewVar returns another variable. They count up from zero.
func (s *Solver) NewVar() Var {
	v := Var(len(s.vars))
	s.vars = append(s.vars, variable{linked: v})
	s.watches = append(s.watches, nil, nil)
	return v
}

// Need adds a need. The options must differ from each other and from the owner.
func (s *Solver) Need(owner Var, options ...Var) *Need {
	need := &Need{Owner: owner, Options: options}
	s.vars[owner].needs = append(s.vars[owner].needs, need)

	literals := make([]literal, 0, 1+len(options))
	literals = append(literals, no(owner))
	for _, option := range options {
		literals = append(literals, yes(option))
		s.link(owner, option)
	}

	c := &clause{need: need, literals: literals}
	if len(options) == 0 {
		s.impossible = append(s.impossible, c)
	} else {
		s.watch(c)
	}
	return need
}

// Pool is [Solver.Need] for an owner that only stands for its options, so that many needs can share one list.
// The owner counts as chosen whenever one of them is. No variable may be in two pools.
func (s *Solver) Pool(owner Var, options ...Var) *Need {
	need := s.Need(owner, options...)
	for _, option := range options {
		s.vars[option].pool = need
	}
	return need
}

// Split divides wishes into lists that share no rule, and so can be solved one
// at a time. It keeps their order.
func (s *Solver) Split(wishes []Var) [][]Var {
	var parts [][]Var
	partOf := make(map[Var]int, len(wishes))
	for _, wish := range wishes {
		root := s.representative(wish)
		part, ok := partOf[root]
		if !ok {
			part = len(parts)
			partOf[root] = part
			parts = append(parts, nil)
		}
		parts[part] = append(parts[part], wish)
	}
	return parts
}

// link records that a rule connects two variables.
func (s *Solver) link(a, b Var) { s.vars[s.representative(b)].linked = s.representative(a) }

// representative is the find of a union-find. It halves the path as it goes.
func (s *Solver) representative(v Var) Var {
	for s.vars[v].linked != v {
		parent := s.vars[v].linked
		grandparent := s.vars[parent].linked
		s.vars[v].linked = grandparent
		v = grandparent
	}
	return v
}
