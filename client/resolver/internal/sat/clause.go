package sat

// A literal says that a variable is chosen, or that it is not.
type literal int32

func yes(v Var) literal         { return literal(2 * v) }
func no(v Var) literal          { return literal(2*v + 1) }
func (l literal) variable() Var { return Var(l / 2) }
func (l literal) not() literal  { return l ^ 1 }
func (l literal) isNo() bool    { return l&1 == 1 }

type truth int8

const (
	unknown truth = 0
	holds   truth = 1
	fails   truth = -1
)

// A clause says that one of its literals holds. It states a need, or two members
// of an exclusion, or it was learnt from other clauses.
type clause struct {
	// The first two literals are the watched ones.
	literals  []literal
	need      *Need
	exclusion *Exclusion
	from      []*clause
}

func (s *Solver) valueOf(l literal) truth {
	value := s.vars[l.variable()].value
	if l.isNo() {
		return -value
	}
	return value
}

// assign makes a literal hold. A decision has no reason.
func (s *Solver) assign(l literal, reason *clause) {
	v := &s.vars[l.variable()]
	v.level = len(s.levels)
	v.reason = reason
	v.value = holds
	if l.isNo() {
		v.value = fails
	}
	s.trail = append(s.trail, l)
}

func (s *Solver) watch(c *clause) {
	for _, l := range c.literals[:2] {
		s.watches[l] = append(s.watches[l], c)
	}
}

// propagate assigns all that follows, and returns a clause that fails, if one does.
func (s *Solver) propagate() *clause {
	for ; s.propagated < len(s.trail); s.propagated++ {
		l := s.trail[s.propagated]
		if conflict := s.visitWatchers(l.not()); conflict != nil {
			return conflict
		}
		if l.isNo() {
			continue
		}
		if conflict := s.excludeRivals(l.variable()); conflict != nil {
			return conflict
		}
		for _, need := range s.vars[l.variable()].needs {
			if conflict := s.excludeCommonRivals(need); conflict != nil {
				return conflict
			}
		}
	}
	return nil
}

// visitWatchers looks at the clauses that watch a literal which has just failed. Each finds another
// to watch, or else forces its last literal. It returns a clause that can do neither.
func (s *Solver) visitWatchers(failed literal) *clause {
	watchers := s.watches[failed]
	kept := watchers[:0]
	for i, c := range watchers {
		s.steps++
		if c.literals[0] == failed {
			c.literals[0], c.literals[1] = c.literals[1], failed
		}
		other := s.valueOf(c.literals[0])
		if other != holds {
			moved := s.moveWatch(c)
			if moved {
				continue
			}
		}

		kept = append(kept, c)
		switch other {
		case fails:
			s.watches[failed] = append(kept, watchers[i+1:]...)
			return c
		case unknown:
			s.assign(c.literals[0], c)
		}
	}
	s.watches[failed] = kept
	return nil
}

// moveWatch replaces the second watched literal with one that may yet hold. It
// looks from the end, since options fail in order of preference.
func (s *Solver) moveWatch(c *clause) bool {
	for i := len(c.literals) - 1; i >= 2; i-- {
		s.steps++
		l := c.literals[i]
		if s.valueOf(l) != fails {
			c.literals[1], c.literals[i] = l, c.literals[1]
			s.watches[l] = append(s.watches[l], c)
			return true
		}
	}
	return false
}
