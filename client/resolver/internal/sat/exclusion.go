package sat

import (
	"iter"
	"slices"
)

// An Exclusion is a set of variables of which no two may be chosen, unless they are compatible.
type Exclusion struct {
	// Index counts the exclusions added before this one.
	Index int
	// Members is sorted.
	Members []Var
}

// Everywhere is the zone of a variable that can conflict with those of any zone.
const Everywhere = ""

// A membership is a variable's part in an exclusion.
type membership struct {
	exclusion *Exclusion
	// nearby is sorted, and holds the members that no zone separates from the variable.
	nearby []Var
}

// Exclude adds an exclusion. Where several apply, a proof cites the earliest.
//
// Two members are always compatible if their zones differ and neither is [Everywhere]. The
// solver does not look at such pairs, and they do not keep [Solver.Split] from splitting.
func (s *Solver) Exclude(zoneOf func(Var) string, members ...Var) *Exclusion {
	exclusion := &Exclusion{Index: s.exclusions, Members: slices.Clone(members)}
	slices.Sort(exclusion.Members)
	s.exclusions++

	var everywhere []Var
	byZone := map[string][]Var{}
	for _, member := range exclusion.Members {
		zone := zoneOf(member)
		if zone == Everywhere {
			everywhere = append(everywhere, member)
		} else {
			byZone[zone] = append(byZone[zone], member)
		}
	}

	s.addMemberships(exclusion, everywhere, exclusion.Members)
	for _, local := range byZone {
		nearby := local
		if len(everywhere) > 0 {
			nearby = slices.Concat(local, everywhere)
			slices.Sort(nearby)
		}
		s.addMemberships(exclusion, local, nearby)
	}
	return exclusion
}

// addMemberships records that some members of an exclusion can conflict with those nearby, which include them.
func (s *Solver) addMemberships(exclusion *Exclusion, members, nearby []Var) {
	if len(members) == 0 || len(nearby) < 2 {
		return
	}
	for _, member := range members {
		v := &s.vars[member]
		v.memberships = append(v.memberships, membership{exclusion, nearby})
	}
	for _, other := range nearby {
		s.link(members[0], other)
	}
}

// Rivals yields the variables that an exclusion forbids beside v. One may come several times.
func (s *Solver) Rivals(v Var) iter.Seq[Var] {
	return func(yield func(Var) bool) {
		for _, m := range s.vars[v].memberships {
			for _, other := range m.nearby {
				if s.areRivals(v, other) && !yield(other) {
					return
				}
			}
		}
	}
}

// areRivals reports whether two members of an exclusion, which are near each other, conflict.
func (s *Solver) areRivals(a, b Var) bool {
	return a != b && (s.Compatible == nil || !s.Compatible(a, b))
}

// excludeRivals rules out what cannot be chosen beside v. It returns a failed clause if one already holds.
func (s *Solver) excludeRivals(v Var) *clause {
	for _, m := range s.vars[v].memberships {
		s.steps += len(m.nearby)
		for _, other := range m.nearby {
			if s.vars[other].value == fails || !s.areRivals(v, other) {
				continue
			}
			c := &clause{exclusion: m.exclusion, literals: []literal{no(other), no(v)}}
			if s.vars[other].value == holds {
				return c
			}
			s.assign(no(other), c)
		}
	}
	return nil
}
