// Package spelling finds the name that a person probably meant.
package spelling

import (
	"strconv"
	"strings"
)

// Nearest returns the known name most like the given one, if any is close
// enough to suggest. Case, hyphens and underscores are no difference. Ties go to
// the name that sorts first, so the order of known does not matter.
func Nearest(given string, known []string) (string, bool) {
	typed := fold(given)
	if len(typed) == 0 {
		return "", false
	}
	tolerance := max(1, len(typed)/3)
	best, bestCost := "", 0
	for _, name := range known {
		folded := fold(name)
		cost := distance(typed, folded)
		if cost > tolerance {
			// A name given in part, such as "v1.0.0" for "widget.v1.0.0", ranks after every typo.
			if len(typed) < 4 || !strings.Contains(string(folded), string(typed)) {
				continue
			}
			cost += tolerance
		}
		if name != given && (best == "" || cost < bestCost || cost == bestCost && name < best) {
			best, bestCost = name, cost
		}
	}
	return best, best != ""
}

var separators = strings.NewReplacer("-", "", "_", "")

// maxLength keeps the quadratic comparison cheap, whatever the input.
const maxLength = 256

func fold(name string) []rune {
	folded := []rune(strings.ToLower(separators.Replace(name)))
	return folded[:min(len(folded), maxLength)]
}

// distance counts the insertions, deletions, substitutions and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	before, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		before, previous, row = previous, row, before
		row[0] = i
		for j := 1; j <= len(b); j++ {
			substitution := previous[j-1]
			if a[i-1] != b[j-1] {
				substitution++
			}
			row[j] = min(substitution, previous[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], before[j-2]+1)
			}
		}
	}
	return row[len(b)]
}

// Hint returns a suggestion to append to an error, or nothing if no name is close.
func Hint(given string, known []string) string {
	if near, ok := Nearest(given, known); ok {
		return "; did you mean " + strconv.Quote(near) + "?"
	}
	return ""
}
