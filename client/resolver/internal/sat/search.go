package sat

import "slices"

// An agenda is the work that choices have made. It only grows between
// decisions, so a checkpoint of its lengths is enough to go back.
type agenda struct {
	wishes []Var
	needs  []*Need
	chosen []Var
	// nextWish and nextNeed are the first not yet dealt with.
	nextWish, nextNeed int
}

type checkpoint struct{ trail, needs, chosen, nextWish, nextNeed int }

// Solve returns the preferred solution, in the order chosen. A step of the
// budget is one look at a rule or at one of its variables.
func (s *Solver) Solve(wishes []Var, budget int) ([]Var, error) {
	s.start(wishes)
	for s.steps <= budget {
		if conflict := s.propagate(); conflict != nil {
			// Choosing nothing meets every rule, so a decision is always to blame.
			s.learn(conflict)
			continue
		}
		v, open := s.nextChoice()
		if !open {
			return slices.Clone(s.agenda.chosen), nil
		}
		a := &s.agenda
		s.levels = append(s.levels, checkpoint{len(s.trail), len(a.needs), len(a.chosen), a.nextWish, a.nextNeed})
		s.assign(yes(v), nil)
	}
	return nil, ErrBudget
}

// Chosen reports whether the variable is in the last solution.
func (s *Solver) Chosen(v Var) bool { return s.vars[v].chosen }

func (s *Solver) start(wishes []Var) {
	if len(s.levels) > 0 {
		s.backtrack(0)
	}
	for _, c := range s.impossible {
		if s.valueOf(c.literals[0]) == unknown {
			s.assign(c.literals[0], c)
		}
	}
	s.impossible, s.agenda, s.steps = nil, agenda{wishes: wishes}, 0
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

// take settles one list of options. What is merely implied does not count as
// meeting it, or the answer would depend on what the search happened to learn.
func (s *Solver) take(options []Var) (v Var, open bool) {
	s.steps += len(options)
	if slices.ContainsFunc(options, s.Chosen) {
		return 0, false
	}
	for _, option := range options {
		switch state := &s.vars[option]; state.value {
		case unknown:
			return option, true
		case holds:
			state.chosen = true
			s.agenda.chosen = append(s.agenda.chosen, option)
			s.agenda.needs = append(s.agenda.needs, state.needs...)
			return 0, false
		}
	}
	return 0, false
}

// backtrack keeps the first level decisions, and what follows from them.
func (s *Solver) backtrack(level int) {
	at, a := s.levels[level], &s.agenda
	for _, l := range s.trail[at.trail:] {
		s.vars[l.variable()].value = unknown
	}
	for _, v := range a.chosen[at.chosen:] {
		s.vars[v].chosen = false
	}
	s.levels, s.trail, s.propagated = s.levels[:level], s.trail[:at.trail], at.trail
	a.needs, a.chosen, a.nextWish, a.nextNeed = a.needs[:at.needs], a.chosen[:at.chosen], at.nextWish, at.nextNeed
}
