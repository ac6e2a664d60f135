// Package plain keeps text that somebody else wrote from acting on a terminal or a log.
package plain

import (
	"strings"
	"unicode"
)

// Text drops what could move the cursor, change colours or reorder the line. It keeps line breaks and tabs.
func Text(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case IsControl(r):
			return -1
		default:
			return r
		}
	}, text)
}

// Line is [Text] for what must not begin a line of its own, such as a name.
func Line(text string) string { return strings.ReplaceAll(Text(text), "\n", " ") }

// IsControl reports whether a character is an instruction to whatever shows the text.
func IsControl(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}
