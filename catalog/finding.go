package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/internal/plain"
)

// A Position is a place in a source. Line counts from 1, and is 0 if unknown.
type Position struct {
	// File is a path as the user gave it, or an image reference and a path in it.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// String gives the place as "file:line".
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Severity says whether a finding stops the work.
type Severity string

const (
	// Warning marks something repaired, skipped or suspect. The result is usable.
	Warning Severity = "warning"
	// Error marks something that cannot be used as it is.
	Error Severity = "error"
)

// A Finding is one problem in a source: its place, the fault and the fix.
type Finding struct {
	Severity Severity `json:"severity"`
	Position
	// Package and Bundle name what the finding is about, where that is known.
	Package string `json:"package,omitempty"`
	Bundle  string `json:"bundle,omitempty"`
	Fault   string `json:"fault"`
	Fix     string `json:"fix,omitempty"`
}

// String gives the place and fault on one line, and the fix indented below. It has no control characters.
func (f Finding) String() string {
	var text strings.Builder
	place := cmp.Or(f.Position.String(), f.Bundle, f.Package)
	if place != "" {
		text.WriteString(plain.Line(place) + ": ")
	}
	fmt.Fprintf(&text, "%s: %s", f.Severity, plain.Line(f.Fault))
	if f.Fix != "" {
		text.WriteString("\n  " + plain.Line(f.Fix))
	}
	return text.String()
}

// Findings is everything that one run found.
type Findings []Finding

// Count returns the number of findings of a severity.
func (fs Findings) Count(severity Severity) int {
	count := 0
	for _, f := range fs {
		if f.Severity == severity {
			count++
		}
	}
	return count
}

// Err returns a [*FindingsError] that holds the errors, or nil if there is none.
func (fs Findings) Err() error {
	if fs.Count(Error) == 0 {
		return nil
	}
	return &FindingsError{Findings: fs.errors()}
}

func (fs Findings) errors() Findings {
	return without(fs, func(f Finding) bool { return f.Severity != Error })
}

// Sorted returns the findings in order of place, each one once.
func (fs Findings) Sorted() Findings {
	sorted := slices.SortedFunc(slices.Values(fs), compareFindings)
	return slices.Compact(sorted)
}

func compareFindings(a, b Finding) int {
	return cmp.Or(
		cmp.Compare(a.File, b.File),
		cmp.Compare(a.Line, b.Line),
		cmp.Compare(a.Package, b.Package),
		cmp.Compare(a.Bundle, b.Bundle),
		cmp.Compare(a.Fault, b.Fault),
		cmp.Compare(a.Fix, b.Fix),
		cmp.Compare(a.Severity, b.Severity),
	)
}

// String gives each finding on lines of its own.
func (fs Findings) String() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

// A FindingsError carries findings through a function that returns an error.
type FindingsError struct {
	Findings Findings
}

func (e *FindingsError) Error() string { return e.Findings.String() }
