package sat_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
)

const varCount = 11

// A set has one bit for each variable.
type set uint

func setOf(vars ...sat.Var) set {
	var s set
	for _, v := range vars {
		s |= 1 << v
	}
	return s
}

type rules struct {
	needs      []*sat.Need
	exclusions []*sat.Exclusion
}

func compatible(a, b sat.Var) bool { return (a+b)%7 == 0 }

func zone(v sat.Var) string { return []string{sat.Everywhere, sat.Everywhere, "east", "west"}[v%4] }

func rivals(a, b sat.Var) bool {
	near := zone(a) == zone(b) || zone(a) == sat.Everywhere || zone(b) == sat.Everywhere
	return near && !compatible(a, b)
}

func (r rules) allow(s set) bool {
	for _, need := range r.needs {
		if s&setOf(need.Owner) != 0 && s&setOf(need.Options...) == 0 {
			return false
		}
	}
	for _, exclusion := range r.exclusions {
		for i, a := range exclusion.Members {
			for _, b := range exclusion.Members[:i] {
				if s&setOf(a, b) == setOf(a, b) && rivals(a, b) {
					return false
				}
			}
		}
	}
	return true
}

// possible tries every set that holds the variables.
func (r rules) possible(vars ...sat.Var) bool {
	want := setOf(vars...)
	for s := want; s < 1<<varCount; s = (s + 1) | want {
		if r.allow(s) {
			return true
		}
	}
	return false
}

// preferred is the package comment's definition, by brute force.
func (r rules) preferred(wishes []sat.Var) []sat.Var {
	var chosen []sat.Var
	var agenda [][]sat.Var
	for _, wish := range wishes {
		agenda = append(agenda, []sat.Var{wish})
	}
	for ; len(agenda) > 0; agenda = agenda[1:] {
		options := agenda[0]
		if setOf(options...)&setOf(chosen...) != 0 {
			continue
		}
		best := slices.IndexFunc(options, func(v sat.Var) bool { return r.possible(append(chosen, v)...) })
		if best < 0 {
			continue
		}
		chosen = append(chosen, options[best])
		for _, need := range r.needs {
			if need.Owner == options[best] {
				agenda = append(agenda, need.Options)
			}
		}
	}
	return chosen
}

// someVars returns n different variables.
func someVars(random *rand.Rand, n int) []sat.Var {
	var vars []sat.Var
	for _, v := range random.Perm(varCount)[:n] {
		vars = append(vars, sat.Var(v))
	}
	return vars
}

func randomSolver(random *rand.Rand) (*sat.Solver, rules) {
	solver := &sat.Solver{Compatible: compatible}
	for range varCount {
		solver.NewVar()
	}
	var r rules
	for range 4 + random.IntN(18) {
		// Now and then a need has no option.
		options := min(random.IntN(30), 1) + random.IntN(4)
		vars := someVars(random, 1+options)
		r.needs = append(r.needs, solver.Need(vars[0], vars[1:]...))
	}
	for range 2 + random.IntN(5) {
		members := someVars(random, 2+random.IntN(2))
		r.exclusions = append(r.exclusions, solver.Exclude(zone, members...))
	}
	return solver, r
}

func TestAgreesWithBruteForce(t *testing.T) {
	refused := 0
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 1))
		solver, r := randomSolver(random)
		for _, wishes := range solver.Split(someVars(random, 3)) {
			got, err := solver.Solve(t.Context(), wishes, 1e6)
			want := r.preferred(wishes)
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("seed %d: got %v, %v; want %v", seed, got, err, want)
			}
			for _, wish := range wishes {
				if solver.Chosen(wish) {
					continue
				}
				refused++
				if !proves(solver.WhyNot(wish), wish) {
					t.Fatalf("seed %d: the proof does not rule out %d", seed, wish)
				}
			}
		}
	}
	if refused < 500 {
		t.Errorf("only %d wishes were refused, too few to test the proofs", refused)
	}
}

// proves reports whether the rules and decisions that a proof cites are enough to rule out the wish.
func proves(proof sat.Proof, wish sat.Var) bool {
	var cited rules
	for need := range proof.Needs {
		cited.needs = append(cited.needs, need)
	}
	for _, members := range proof.Exclusions {
		applied := &sat.Exclusion{}
		for member := range members {
			applied.Members = append(applied.Members, member)
		}
		cited.exclusions = append(cited.exclusions, applied)
	}
	assumed := []sat.Var{wish}
	for decision := range proof.Decisions {
		assumed = append(assumed, decision)
	}
	return !cited.possible(assumed...)
}

func TestBudgetStopsOnlyTheHardPart(t *testing.T) {
	const holes = 12
	var solver sat.Solver
	hard, easy := solver.NewVar(), solver.NewVar()

	// The hard wish puts one more pigeon than there are holes, each in a hole of its own.
	var inHole [holes][]sat.Var
	for range holes + 1 {
		var places []sat.Var
		for hole := range holes {
			places = append(places, solver.NewVar())
			inHole[hole] = append(inHole[hole], places[hole])
		}
		solver.Need(hard, places...)
	}
	for _, pigeons := range inHole {
		solver.Exclude(func(sat.Var) string { return sat.Everywhere }, pigeons...)
	}
	if _, err := solver.Solve(t.Context(), []sat.Var{hard}, 1e5); !errors.Is(err, sat.ErrBudget) {
		t.Errorf("got %v, want the budget passed", err)
	}
	if got, err := solver.Solve(t.Context(), []sat.Var{easy}, 1e5); err != nil || !slices.Equal(got, []sat.Var{easy}) {
		t.Errorf("got %v, %v for the easy part", got, err)
	}
}
