package sat

import "slices"

// excludeCommonRivals rules out what conflicts with every option of a need whose owner holds, since one of them
// will be chosen. Otherwise, of many wishes that exclude each other, the search would try each pair of options.
// It returns a failed clause if such a rival holds already.
func (s *Solver) excludeCommonRivals(need *Need) *clause {
	// A single option is implied, and then excludes its own rivals.
	if len(need.Options) < 2 {
		return nil
	}
	for _, m := range s.vars[need.Options[0]].memberships {
		isOutside := func(option Var) bool { return s.nearbyIn(m.exclusion, option) == nil }
		if slices.ContainsFunc(need.Options, isOutside) {
			continue
		}
		rivals := s.commonRivals(need.Options, m)
		if len(rivals) == 0 {
			continue
		}

		// These clauses are only for a proof to cite.
		premise := &clause{from: []*clause{{need: need}, membersOf(m.exclusion, need.Options...)}}
		for _, rival := range rivals {
			c := &clause{
				literals: []literal{no(rival), no(need.Owner)},
				from:     []*clause{premise, membersOf(m.exclusion, rival)},
			}
			if s.vars[rival].value == holds {
				return c
			}
			s.assign(no(rival), c)
		}
	}
	return nil
}

// commonRivals returns the members of an exclusion that are still possible, and conflict with all of some options.
// first is the membership of the first option.
func (s *Solver) commonRivals(options []Var, first membership) []Var {
	rivals := s.possibleBesides(options, first.nearby)
	for _, option := range options {
		if len(rivals) == 0 {
			break
		}
		s.steps += len(rivals)
		nearby := s.nearbyIn(first.exclusion, option)
		isNearAll := len(nearby) == len(first.exclusion.Members)
		rivals = slices.DeleteFunc(rivals, func(other Var) bool {
			isNear := isNearAll || sortedContains(nearby, other)
			return !isNear || !s.areRivals(option, other)
		})
	}
	return rivals
}

// possibleBesides returns those of some variables that are neither among the options nor ruled out.
func (s *Solver) possibleBesides(options, vars []Var) []Var {
	s.steps += len(options) + len(vars)
	for _, option := range options {
		s.vars[option].seen = true
	}
	var possible []Var
	for _, v := range vars {
		if !s.vars[v].seen && s.vars[v].value != fails {
			possible = append(possible, v)
		}
	}
	for _, option := range options {
		s.vars[option].seen = false
	}
	return possible
}

// nearbyIn returns the members of an exclusion that are near v, or none if v is not a member.
func (s *Solver) nearbyIn(exclusion *Exclusion, v Var) []Var {
	for _, m := range s.vars[v].memberships {
		if m.exclusion == exclusion {
			return m.nearby
		}
	}
	return nil
}

func sortedContains(vars []Var, v Var) bool {
	_, found := slices.BinarySearch(vars, v)
	return found
}

// membersOf returns a clause that makes a proof cite an exclusion for some of its members.
func membersOf(exclusion *Exclusion, members ...Var) *clause {
	c := &clause{exclusion: exclusion, literals: make([]literal, len(members))}
	for i, member := range members {
		c.literals[i] = no(member)
	}
	return c
}
