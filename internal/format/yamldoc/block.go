package yamldoc

import "bytes"

// A blockParser turns the plain block style in which generators write CRDs straight into
// JSON, ten times faster than the library; parsing is most of a large build. It gives up at
// anything else, and at any fault, and the library then reads the file. FuzzBlockParser
// holds the two to the same result.
type blockParser struct {
	cursor
	out *output

	members []writtenMember // a stack of the members of the mappings being read
	scratch []byte          // the text of the scalar being read
}

// unsupported is what a blockParser panics with to give up.
type unsupported struct{}

// require gives up unless the condition holds.
func require(condition bool) {
	if !condition {
		panic(unsupported{})
	}
}

// parse writes the documents of a text to out. It returns false if it gives up.
func (p *blockParser) parse(text []byte, out *output) bool {
	if !isPlainText(text) {
		return false
	}
	defer func() {
		cause := recover()
		_, gaveUp := cause.(unsupported)
		if cause != nil && !gaveUp {
			panic(cause)
		}
	}()

	p.cursor = cursor{text: text, line: 1}
	p.out = out
	p.members = p.members[:0]

	p.nextContent()
	for !p.atEnd() {
		if p.atMarker() {
			p.at += len(documentMarker)
			p.endLine()
			continue
		}
		line := p.line
		p.collection(0)
		out.endDocument(line)
		require(p.indent() == endOfDocument)
	}
	return true
}

// collection reads the mapping or list that begins here.
func (p *blockParser) collection(depth int) {
	require(depth < maxDepth/2)
	column := p.indent()
	p.out.markLine(p.line)
	if p.atItem() {
		p.list(column, depth)
	} else {
		p.mapping(column, depth)
	}
	require(p.indent() <= column)
}

func (p *blockParser) list(column, depth int) {
	p.out.addByte('[')
	for count := 0; p.indent() == column && p.atItem(); count++ {
		if count > 0 {
			p.out.addByte(',')
		}
		p.at += len("-")
		p.value(column, true, depth)
	}
	p.out.addByte(']')
}

func (p *blockParser) mapping(column, depth int) {
	p.out.addByte('{')
	first := len(p.members)
	for p.indent() == column && !p.atItem() {
		if len(p.members) > first {
			p.out.addByte(',')
		}
		member := p.member(column, depth)
		p.members = append(p.members, member)
	}
	p.out.sortMembers(p.members[first:])
	p.members = p.members[:first]
	p.out.addByte('}')
}

// member reads a key and its value.
func (p *blockParser) member(column, depth int) writtenMember {
	m := writtenMember{start: len(p.out.json), firstMark: len(p.out.marks)}
	m.key = p.key()
	p.out.addMark(p.line, "")
	p.out.addText(p.line, m.key)
	p.out.addByte(':')

	p.value(column, false, depth)
	m.end = len(p.out.json)
	m.endMark = len(p.out.marks)
	return m
}

// key reads a key and its colon. It returns the key as kubectl reads it, which for an unquoted yes is "true".
func (p *blockParser) key() []byte {
	length := p.keyLength()
	require(length > 0)
	key := p.text[p.at : p.at+length]
	p.at += length + len(":")

	if isQuote(key[0]) {
		return key[1 : length-1]
	}
	if literal, ok := plainLiteral(key); ok {
		return []byte(literal)
	}
	return key
}

// keyLength returns the length of a key that begins here, or -1.
func (p *blockParser) keyLength() int {
	const longestKey = 200
	ahead := p.text[p.at:min(p.at+longestKey, len(p.text))]
	switch {
	case isQuote(ahead[0]):
		return quotedKeyLength(ahead)
	case isIndicator(ahead[0]):
		return -1
	default:
		return plainKeyLength(ahead)
	}
}

// quotedKeyLength takes only a key with no escapes.
func quotedKeyLength(ahead []byte) int {
	length := 2 + bytes.IndexAny(ahead[1:], "'\"\\\n")
	isClosed := length > 1 && ahead[length-1] == ahead[0]
	if !isClosed || length+1 >= len(ahead) || ahead[length] != ':' || !isBlank(ahead[length+1]) {
		return -1
	}
	return length
}

func plainKeyLength(ahead []byte) int {
	for i := range len(ahead) - 1 {
		next := ahead[i+1]
		switch ahead[i] {
		case '\n':
			return -1
		case ':':
			if isBlank(next) {
				return i
			}
		case ' ':
			if next == '#' || next == ':' {
				return -1
			}
		}
	}
	return -1
}

func (p *blockParser) atCollection() bool { return p.atItem() || p.keyLength() > 0 }

// value reads what follows a key or a dash at a column, and moves to the content after it.
func (p *blockParser) value(column int, inList bool, depth int) {
	p.skipSpaces()
	switch {
	case p.atLineEnd():
		p.valueBelow(column, inList, depth)
	case inList && p.atCollection():
		p.collection(depth + 1)
	default:
		p.leaf(column)
	}
}

// valueBelow reads the value of a key or dash that ends its line. It is on the next lines, or else null.
func (p *blockParser) valueBelow(column int, inList bool, depth int) {
	line := p.line
	p.nextContent()

	indent := p.indent()
	// The dashes of a list may stand in the same column as its key.
	unindentedList := indent == column && !inList && p.atItem()
	switch {
	case indent <= column && !unindentedList:
		p.out.addLiteral(line, "null", "")
	case p.atCollection():
		p.collection(depth + 1)
	default:
		p.leaf(column)
	}
}

// leaf reads a scalar or an empty collection.
func (p *blockParser) leaf(column int) {
	c := p.text[p.at]
	switch {
	case c == '|' || c == '>':
		p.blockScalar(column)
	case isQuote(c):
		p.quoted(column)
	case p.atPrefix("{}") || p.atPrefix("[]"):
		p.out.addLiteral(p.line, string(p.text[p.at:p.at+2]), "")
		p.at += 2
		p.endLine()
	default:
		// A scalar may begin with a dash, as a negative number does.
		leadingDash := c == '-' && !p.atItem()
		require(leadingDash || !isIndicator(c))
		p.plain(column)
	}
}
