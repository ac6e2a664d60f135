package sat

import (
	"context"
	"slices"
)

// An agenda is the work that choices have made. It only grows between
// decisions, so a checkpoint of its lengths is enough to go back.
type agenda struct {
	wishes []Var
	needs  []*Need
	chosen []Var
	// nextWish and nextNeed are the first not yet dealt with.
	nextWish, nextNeed int
}

// A checkpoint holds the lengths of the trail and the agenda before a decision.
type checkpoint struct{ trail, needs, chosen, nextWish, nextNeed int }

// Solve returns the preferred solution, in the order chosen. A step of the
// budget is one look at a rule or at one of its variables.
func (s *Solver) Solve(ctx context.Context, wishes []Var, budget int) ([]Var, error) {
	s.start(wishes)
	for s.steps <= budget {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if conflict := s.propagate(); conflict != nil {
			// Choosing nothing meets every rule, so a decision is always to blame.
			s.learn(conflict)
			continue
		}
		v, open := s.nextChoice()
		if !open {
			return slices.Clone(s.agenda.chosen), nil
		}
		s.decide(v)
	}
	return nil, ErrBudget
}

// decide opens a new level by assuming that a variable holds.
func (s *Solver) decide(v Var) {
	s.levels = append(s.levels, checkpoint{
		trail:    len(s.trail),
		needs:    len(s.agenda.needs),
		chosen:   len(s.agenda.chosen),
		nextWish: s.agenda.nextWish,
		nextNeed: s.agenda.nextNeed,
	})
	s.assign(yes(v), nil)
}

// Chosen reports whether the variable is in the last solution.
func (s *Solver) Chosen(v Var) bool { return s.vars[v].chosen }

// start undoes the decisions of the last search, and rules out the owners of impossible needs.
func (s *Solver) start(wishes []Var) {
	if len(s.levels) > 0 {
		s.backtrack(0)
	}
	for _, c := range s.impossible {
		if s.valueOf(c.literals[0]) == unknown {
			s.assign(c.literals[0], c)
		}
	}
	s.impossible = nil
	s.agenda = agenda{wishes: wishes, needs: s.agenda.needs[:0], chosen: s.agenda.chosen[:0]}
	s.steps = 0
}

// nextChoice works through the agenda until it comes to a variable that is
// neither implied nor ruled out.
func (s *Solver) nextChoice() (v Var, open bool) {
	a := &s.agenda
	for ; a.nextWish < len(a.wishes); a.nextWish++ {
		if v, open := s.take(a.wishes[a.nextWish : a.nextWish+1]); open {
			return v, true
		}
	}
	for ; a.nextNeed < len(a.needs); a.nextNeed++ {
		if v, open := s.take(a.needs[a.nextNeed].Options); open {
			return v, true
		}
	}
	return 0, false
}

// take chooses the first option that is not ruled out, unless one is chosen already. If that option has no
// value yet, it is returned as open instead. An option that is merely implied does not count as chosen, or
// the answer would depend on what the search happened to learn.
func (s *Solver) take(options []Var) (v Var, open bool) {
	s.steps += len(options)
	if slices.ContainsFunc(options, s.Chosen) {
		return 0, false
	}
	for _, option := range options {
		switch s.vars[option].value {
		case unknown:
			return option, true
		case holds:
			s.choose(option)
			return 0, false
		}
	}
	return 0, false
}

// choose puts a variable's needs on the agenda.
func (s *Solver) choose(v Var) {
	state := &s.vars[v]
	state.chosen = true
	s.agenda.chosen = append(s.agenda.chosen, v)
	s.agenda.needs = append(s.agenda.needs, state.needs...)
	if state.pool != nil && !s.Chosen(state.pool.Owner) {
		s.choose(state.pool.Owner)
	}
}

// backtrack keeps the first level decisions, and what follows from them.
func (s *Solver) backtrack(level int) {
	at := s.levels[level]
	s.levels = s.levels[:level]

	for _, l := range s.trail[at.trail:] {
		s.vars[l.variable()].value = unknown
	}
	s.trail = s.trail[:at.trail]
	s.propagated = at.trail

	a := &s.agenda
	for _, v := range a.chosen[at.chosen:] {
		s.vars[v].chosen = false
	}
	a.chosen = a.chosen[:at.chosen]
	a.needs = a.needs[:at.needs]
	a.nextWish = at.nextWish
	a.nextNeed = at.nextNeed
}
