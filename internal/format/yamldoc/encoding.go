package yamldoc

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const byteOrderMark = "\uFEFF"

// joinedMark is left where files that begin with a byte-order mark were joined.
var joinedMark = []byte("\n" + byteOrderMark)

// ToUTF8 returns the text of a file, which is UTF-8 unless a byte-order mark says otherwise.
func ToUTF8(file string, data []byte) ([]byte, error) { return appendUTF8(nil, file, data) }

// appendUTF8 is [ToUTF8], in the memory of an empty buffer.
func appendUTF8(buffer []byte, file string, data []byte) ([]byte, error) {
	// The library's UTF-8 decoder would replace bad bytes silently, so they pass through to checkText.
	text, _, err := transform.Append(unicode.BOMOverride(transform.Nop), buffer, data)
	if err != nil {
		return nil, faultAt(file, 0, err.Error(), "save the file as UTF-8")
	}
	if err := checkText(file, text); err != nil {
		return nil, err
	}

	// YAML has many lines, so the mark itself is much quicker to look for.
	if bytes.Contains(text, []byte(byteOrderMark)) {
		text = bytes.ReplaceAll(text, joinedMark, newline)
	}
	return text, nil
}

// checkText reports the first byte that cannot be part of YAML or JSON in UTF-8.
func checkText(file string, text []byte) error {
	if offset := bytes.IndexByte(text, 0); offset >= 0 {
		line, column := lineAndColumn(text, offset)
		fault := fmt.Sprintf("column %d has a zero byte, as UTF-16 without a byte-order mark does", column)
		return faultAt(file, line, fault, "save the file as UTF-8")
	}

	if !utf8.Valid(text) {
		offset := validPrefixLength(text)
		line, column := lineAndColumn(text, offset)
		fault := fmt.Sprintf("column %d has the byte 0x%02X, which is not valid UTF-8", column, text[offset])
		return faultAt(file, line, fault, "save the file as UTF-8")
	}
	return nil
}

// validPrefixLength returns how many bytes at the start of a text are valid UTF-8.
func validPrefixLength(text []byte) int {
	length := 0
	for {
		r, size := utf8.DecodeRune(text[length:])
		if r == utf8.RuneError && size <= 1 {
			return length
		}
		length += size
	}
}

func lineAndColumn(text []byte, offset int) (line, column int) {
	before := text[:offset]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	return 1 + bytes.Count(before, newline), 1 + utf8.RuneCount(before[lineStart:])
}

// IsPlainUTF8 reports whether data is UTF-8 with no byte-order mark.
func IsPlainUTF8(data []byte) bool {
	marked := bytes.HasPrefix(data, []byte(byteOrderMark)) || bytes.Contains(data, joinedMark)
	return !marked && utf8.Valid(data)
}
