// Package spelling finds the name that a person probably meant.
package spelling

import (
	"slices"
	"strconv"
	"strings"
)

const (
	// maxLength keeps the quadratic comparison cheap, whatever the input.
	maxLength = 256
	// minPartLength is the shortest text that can stand for a name that contains it.
	minPartLength = 4
)

// Nearest returns the known name most like the given one, if any is close
// enough to suggest. Case, hyphens and underscores are no difference. Ties go to
// the name that sorts first, so the order of known does not matter.
func Nearest(given string, known []string) (string, bool) {
	typed := fold(given)
	if len(typed) == 0 {
		return "", false
	}

	best := ""
	bestCost := 0
	for _, name := range known {
		cost, similar := difference(typed, fold(name))
		if !similar || name == given {
			continue
		}
		winsTie := cost == bestCost && name < best
		if best == "" || cost < bestCost || winsTie {
			best = name
			bestCost = cost
		}
	}
	return best, best != ""
}

// ByNearness returns the names that are not empty, with those most like the given one first.
func ByNearness(given string, names ...string) []string {
	typed := fold(given)
	sorted := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })
	slices.SortStableFunc(sorted, func(a, b string) int { return distance(typed, fold(a)) - distance(typed, fold(b)) })
	return sorted
}

// Hint returns a suggestion to append to an error, or nothing if no name is close.
func Hint(given string, known []string) string {
	if near, ok := Nearest(given, known); ok {
		return "; did you mean " + strconv.Quote(near) + "?"
	}
	return ""
}

// difference ranks a name as a suggestion for what was typed. The lower the cost, the better.
func difference(typed, name []rune) (cost int, similar bool) {
	tolerance := max(1, len(typed)/3)
	extra := len(name) - len(typed)

	// It takes at least as many edits as the lengths differ by.
	if -tolerance <= extra && extra <= tolerance {
		edits := distance(typed, name)
		return edits, edits <= tolerance
	}

	// A name given in part, such as "v1.0.0" for "widget.v1.0.0", ranks after every typo.
	isPart := len(typed) >= minPartLength && strings.Contains(string(name), string(typed))
	return tolerance + extra, isPart
}

var separators = strings.NewReplacer("-", "", "_", "")

// fold drops what makes no difference between names.
func fold(name string) []rune {
	folded := []rune(strings.ToLower(separators.Replace(name)))
	return folded[:min(len(folded), maxLength)]
}

// distance counts the insertions, deletions, substitutions and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	// row[j] is the distance from a[:i] to b[:j]. The other two are the rows for i-1 and i-2.
	row := make([]int, len(b)+1)
	previous := make([]int, len(b)+1)
	beforePrevious := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}

	for i := 1; i <= len(a); i++ {
		beforePrevious, previous, row = previous, row, beforePrevious
		row[0] = i
		for j := 1; j <= len(b); j++ {
			substitution := previous[j-1]
			if a[i-1] != b[j-1] {
				substitution++
			}
			row[j] = min(substitution, previous[j]+1, row[j-1]+1)

			swapped := i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]
			if swapped {
				row[j] = min(row[j], beforePrevious[j-2]+1)
			}
		}
	}
	return row[len(b)]
}
