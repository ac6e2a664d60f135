package yamldoc

import "bytes"

// tooDeepAt returns the offset at which valid JSON passes [maxDepth], or -1. The JSON library's own limit is
// ten times that, and cannot be set.
func tooDeepAt(value []byte) int {
	// This count is many times quicker than the walk, and spares nearly every document from it.
	if bytes.Count(value, []byte("{"))+bytes.Count(value, []byte("[")) <= maxDepth {
		return -1
	}

	depth := 0
	for at := 0; at < len(value); at++ {
		switch value[at] {
		case '"':
			at = closingQuote(value, at)
		case '}', ']':
			depth--
		case '{', '[':
			depth++
			if depth > maxDepth {
				return at
			}
		}
	}
	return -1
}

// closingQuote returns the offset of the quote that ends a string of valid JSON.
func closingQuote(value []byte, opening int) int {
	at := opening
	for {
		at += 1 + bytes.IndexByte(value[at+1:], '"')
		backslashes := 0
		for value[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}
