package yamldoc

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf8"
)

// A cursor is a [blockParser]'s place in its text.
type cursor struct {
	text      []byte // always ends with a newline
	at        int    // the offset of the next byte to read
	line      int    // the number of that byte's line
	lineStart int    // the offset at which that line starts
}

const (
	documentMarker = "---"
	// endOfDocument is the indent at a document marker, and at the end of the text.
	endOfDocument = -1
)

// isPlainText rules out tabs, other line breaks and whatever YAML forbids, and asks for a final newline.
func isPlainText(data []byte) bool {
	for i := 0; i < len(data); i++ {
		if isPlainASCII[data[i]] {
			continue
		}
		r, size := utf8.DecodeRune(data[i:])
		if !isPlainRune(r) {
			return false
		}
		i += size - 1
	}
	return bytes.HasSuffix(data, newline)
}

// isPlainASCII is set for the printable characters and the newline.
var isPlainASCII = func() (set [256]bool) {
	for c := ' '; c <= '~'; c++ {
		set[c] = true
	}
	set['\n'] = true
	return set
}()

// isPlainRune reports whether a character that is not printable ASCII is ordinary text to YAML.
func isPlainRune(r rune) bool {
	switch r {
	case '\u2028', '\u2029', '\uFEFF', utf8.RuneError, 0xfffe, 0xffff:
		return false
	default:
		// Below the no-break space are the control characters.
		return r >= '\u00a0'
	}
}

func isBlank(c byte) bool { return c == ' ' || c == '\n' }

func isQuote(c byte) bool { return c == '\'' || c == '"' }

// isIndicator reports whether a character has a meaning in YAML at the start of a scalar.
func isIndicator(c byte) bool {
	isLetter := c >= 'a' && c <= 'z'
	return !isLetter && strings.IndexByte("-?:,[]{}#&*!|>'\"%@`<", c) >= 0
}

// leadingSpaces counts eight at a time, since a third of a CRD is indentation.
func leadingSpaces(text []byte) int {
	const eightSpaces = 0x2020202020202020
	count := 0
	for count+8 <= len(text) && binary.LittleEndian.Uint64(text[count:]) == eightSpaces {
		count += 8
	}
	for count < len(text) && text[count] == ' ' {
		count++
	}
	return count
}

func (c *cursor) atEnd() bool { return c.at >= len(c.text) }

// atPrefix reports whether the unread text begins with prefix.
func (c *cursor) atPrefix(prefix string) bool {
	end := c.at + len(prefix)
	return end <= len(c.text) && string(c.text[c.at:end]) == prefix
}

// atLineEnd reports whether a newline or a comment comes next.
func (c *cursor) atLineEnd() bool { return c.text[c.at] == '\n' || c.text[c.at] == '#' }

// atItem reports whether the dash of a list item comes next.
func (c *cursor) atItem() bool { return c.text[c.at] == '-' && isBlank(c.text[c.at+1]) }

func (c *cursor) atMarker() bool {
	if c.at != c.lineStart {
		return false
	}
	require(!c.atPrefix("..."))
	return c.atPrefix(documentMarker)
}

// rest returns what is left of the line, without its newline.
func (c *cursor) rest() []byte {
	length := bytes.IndexByte(c.text[c.at:], '\n')
	return c.text[c.at : c.at+length]
}

func (c *cursor) skipSpaces() { c.at += leadingSpaces(c.text[c.at:]) }

func (c *cursor) nextLine() {
	if c.text[c.at] != '\n' {
		c.at += len(c.rest())
	}
	c.at++
	c.line++
	c.lineStart = c.at
}

// nextContent moves past blank lines and comments.
func (c *cursor) nextContent() {
	c.skipSpaces()
	for !c.atEnd() && c.atLineEnd() {
		c.nextLine()
		c.skipSpaces()
	}
}

// endLine moves on from a line on which only a comment may be left.
func (c *cursor) endLine() {
	// A comment needs a space before it.
	require(c.text[c.at] != '#')
	c.skipSpaces()
	require(c.atLineEnd())
	c.nextContent()
}

// indent returns the column of the next content, or endOfDocument.
func (c *cursor) indent() int {
	if c.atEnd() || c.atMarker() {
		return endOfDocument
	}
	return c.at - c.lineStart
}
