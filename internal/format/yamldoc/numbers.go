package yamldoc

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
)

// versionLike matches a number that loses digits as it is read, and that may well be meant as a version.
var versionLike = regexp.MustCompile(`^\d+\.\d*0$`)

// HasShortenedNumbers is a quick test of whether [Document.ShortenedNumbers] would find any in a part of the document.
func (d *Document) HasShortenedNumbers() bool {
	return slices.ContainsFunc(d.ownMarks(), func(m mark) bool { return versionLike.MatchString(m.written) })
}

// ShortenedNumbers warns of each unquoted number such as 4.10, which is read as 4.1. It is for
// values of no known type; [Decode] keeps such a number as it was written where text belongs.
func (d *Document) ShortenedNumbers() catalog.Findings {
	if d == nil {
		return nil
	}
	var findings catalog.Findings
	// Only YAML has marks. In JSON a writer has to choose between a number and text.
	for _, m := range d.ownMarks() {
		if versionLike.MatchString(m.written) {
			shortened, _ := jsonNumber(m.written)
			findings = append(findings, catalog.Finding{
				Severity: catalog.Warning,
				Position: catalog.Position{File: d.Start.File, Line: m.line},
				Fault:    fmt.Sprintf("%s is read as the number %s", m.written, shortened),
				Fix:      fmt.Sprintf("if it is a version or a name, write %q, in quotes", m.written),
			})
		}
	}
	return findings
}

// ownMarks leaves out a first mark that gives only the line, and belongs to an earlier value.
func (d *Document) ownMarks() []mark {
	if len(d.marks) > 0 && d.marks[0].offset < d.base {
		return d.marks[1:]
	}
	return d.marks
}
