package yamledit

import (
	"bytes"
	"errors"
	"regexp"
	"sort"
	"unicode/utf8"

	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// ErrEmpty says that a file has no document, and so no style to follow.
var ErrEmpty = errors.New("the file has no document")

// lineStart returns the offset of the line that holds another offset.
func lineStart(text []byte, at int) int { return bytes.LastIndexByte(text[:at], '\n') + 1 }

// nextLine returns the offset of the line after the one that holds another offset, or else the end of the text.
func nextLine(text []byte, at int) int {
	length := bytes.IndexByte(text[at:], '\n')
	if length < 0 {
		return len(text)
	}
	return at + length + 1
}

// column returns how many characters stand before an offset on its line.
func column(text []byte, at int) int { return utf8.RuneCount(text[lineStart(text, at):at]) }

// beginsLine reports whether only white space stands before an offset on its line.
func beginsLine(text []byte, at int) bool {
	return len(bytes.TrimSpace(text[lineStart(text, at):at])) == 0
}

// indentation returns the white space that begins the line of an offset.
func indentation(text []byte, at int) string {
	line := text[lineStart(text, at):at]
	return string(line[:len(line)-len(bytes.TrimLeft(line, " \t"))])
}

// lineOffsets returns where each line of a span begins, with the line breaks that the YAML library counts.
func lineOffsets(text []byte, within span) []int {
	offsets := []int{within.start}
	for at := within.start; at < within.end; {
		r, size := utf8.DecodeRune(text[at:])
		at += size
		isLoneReturn := r == '\r' && !bytes.HasPrefix(text[at:], []byte("\n"))
		if r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' || isLoneReturn {
			offsets = append(offsets, at)
		}
	}
	return offsets
}

// jsonSpans finds the values of a JSON stream, which only white space separates.
func jsonSpans(text []byte, documents []*yamldoc.Document) []span {
	var spans []span
	end := 0
	for _, d := range documents {
		start := len(text) - len(bytes.TrimLeft(text[end:], " \t\r\n"))
		end = start + len(d.JSON)
		spans = append(spans, span{start, end})
	}
	return spans
}

// A marker begins or ends a document wherever it begins a line.
var marker = regexp.MustCompile(`\A(?:---|\.\.\.)(?:\s|\z)`)

// yamlSpans finds each document, from its marker to its last line of content. A comment at
// the margin below that may be about the next document, and one above the first about the file.
func yamlSpans(text []byte, documents []*yamldoc.Document) []span {
	var markers []int
	for at := 0; at < len(text); at = nextLine(text, at) {
		if (text[at] == '-' || text[at] == '.') && marker.Match(text[at:min(at+4, len(text))]) {
			markers = append(markers, at)
		}
	}

	lines := lineOffsets(text, span{0, len(text)})
	var spans []span
	for _, d := range documents {
		at := span{start: lines[d.Start.Line-1], end: len(text)}
		following := sort.SearchInts(markers, at.start+1)
		if following > 0 {
			at.start = markers[following-1]
		}
		if following < len(markers) {
			at.end = markers[following]
		}
		at.end = beforeLastComments(text, at.end, lines)
		spans = append(spans, at)
	}
	return spans
}

// beforeLastComments returns where the comments at the margin that end a document begin.
// It leaves a blank line with the document, since that may end a block scalar.
func beforeLastComments(text []byte, end int, lines []int) int {
	for i := sort.SearchInts(lines, end) - 1; i >= 0 && text[lines[i]] == '#'; i-- {
		end = lines[i]
	}
	return end
}
