package yamldoc

import "bytes"

// fold moves to the next line with text, and adds what the line breaks on the way stand for.
func (p *blockParser) fold() {
	breaks := 0
	for !p.atEnd() {
		p.nextLine()
		p.skipSpaces()
		breaks++
		if !p.atPrefix("\n") {
			break
		}
	}
	p.addFolded(breaks)
}

// addFolded adds a space for a single line break, and otherwise a newline for each blank line.
func (p *blockParser) addFolded(breaks int) {
	if breaks == 1 {
		p.scratch = append(p.scratch, ' ')
		return
	}
	p.addNewlines(breaks - 1)
}

func (p *blockParser) addNewlines(count int) {
	for range count {
		p.scratch = append(p.scratch, '\n')
	}
}

// plain reads an unquoted scalar, which goes on over the lines that are indented beyond the column.
func (p *blockParser) plain(column int) {
	line := p.line
	p.scratch = p.scratch[:0]

	for {
		text, commented := p.plainLine()
		p.scratch = append(p.scratch, text...)
		length := len(p.scratch)
		p.fold()
		continues := !commented && p.indent() > column && p.text[p.at] != '#'
		if !continues {
			p.scratch = p.scratch[:length]
			break
		}
	}
	p.nextContent()

	if literal, ok := plainLiteral(p.scratch); ok {
		p.out.addLiteral(line, literal, string(p.scratch))
		return
	}
	p.out.addText(line, p.scratch)
}

// plainLine returns the part of an unquoted scalar that is on this line, and whether a comment ends it.
func (p *blockParser) plainLine() (text []byte, commented bool) {
	text = p.rest()
	p.at += len(text)
	// Most lines have neither character, and looking for one byte is much faster than for two.
	if bytes.IndexByte(text, '#') >= 0 {
		text, _, commented = bytes.Cut(text, []byte(" #"))
	}
	text = bytes.TrimRight(text, " ")
	if bytes.IndexByte(text, ':') >= 0 {
		looksLikeKey := bytes.Contains(text, []byte(": ")) || bytes.HasSuffix(text, []byte(":"))
		require(!looksLikeKey)
	}
	return text, commented
}

// escapes maps the character after a backslash to the one that it stands for.
var escapes = map[byte]byte{'"': '"', '\\': '\\', 'n': '\n', 't': '\t', 'r': '\r', ' ': ' '}

// quoted reads a scalar in single or double quotes.
func (p *blockParser) quoted(column int) {
	line := p.line
	quote := p.text[p.at]
	p.at++
	p.scratch = p.scratch[:0]

	// kept is the length of the text without the spaces that a line break would drop.
	kept := 0
	for {
		c := p.text[p.at]
		switch {
		case quote == '\'' && p.atPrefix("''"):
			p.scratch = append(p.scratch, '\'')
			p.at += len("''")
		case c == quote:
			p.out.addText(line, p.scratch)
			p.at++
			p.endLine()
			return
		case quote == '"' && c == '\\':
			p.escape(column)
		case c == '\n':
			p.scratch = p.scratch[:kept]
			p.fold()
			require(p.indent() > column)
		default:
			p.scratch = append(p.scratch, c)
			p.at++
		}
		if c != ' ' {
			kept = len(p.scratch)
		}
	}
}

// escape reads a backslash and the character after it.
func (p *blockParser) escape(column int) {
	escaped := p.text[p.at+1]
	if escaped == '\n' {
		// The two lines are joined, with nothing between them.
		p.nextLine()
		p.skipSpaces()
		require(p.indent() > column && p.text[p.at] != '\n')
		return
	}

	c, known := escapes[escaped]
	require(known)
	p.scratch = append(p.scratch, c)
	p.at += 2
}

// A blockHeader is what follows the key of a literal ("|") or folded (">") scalar.
type blockHeader struct {
	folded bool
	// margin is the indent of the text, or -1 if its first line is to tell.
	margin int
	// ending is "-" to strip the final newlines, "+" to keep them all, or empty to keep one.
	ending string
}

func (p *blockParser) blockHeader(column int) blockHeader {
	text := p.rest()
	header := blockHeader{folded: text[0] == '>', margin: -1}
	text = text[1:]
	if len(text) > 0 && text[0] >= '1' && text[0] <= '9' {
		header.margin = column + int(text[0]-'0')
		text = text[1:]
	}
	header.ending = string(text)
	require(header.ending == "" || header.ending == "-" || header.ending == "+")
	return header
}

// blockScalar reads a literal or folded scalar.
func (p *blockParser) blockScalar(column int) {
	firstLine := p.line
	header := p.blockHeader(column)
	p.scratch = p.scratch[:0]

	margin := header.margin
	breaks := 0          // the newlines since the last line with text
	wasAtMargin := false // whether that line began at the margin
	for p.nextLine(); !p.atEnd(); p.nextLine() {
		line := p.rest()
		spaces := leadingSpaces(line)
		blank := spaces == len(line)
		if margin < 0 && len(line) > 0 {
			margin = spaces
			require(margin > column && !blank)
		}
		// Spaces beyond the margin are text.
		if blank && spaces <= max(margin, 0) {
			breaks++
			continue
		}
		if spaces < margin {
			break
		}

		// Lines that are indented further are never folded.
		atMargin := spaces == margin
		if header.folded && wasAtMargin && atMargin {
			p.addFolded(breaks)
		} else {
			p.addNewlines(breaks)
		}
		p.scratch = append(p.scratch, line[margin:]...)
		p.at += len(line)
		breaks = 1
		wasAtMargin = atMargin
	}

	p.addEnding(header, breaks)
	p.out.addText(firstLine, p.scratch)
	p.nextContent()
}

// addEnding adds what a block scalar keeps of the newlines after its text.
func (p *blockParser) addEnding(header blockHeader, breaks int) {
	switch {
	case header.ending == "+":
		p.addNewlines(breaks)
	case header.ending == "" && len(p.scratch) > 0:
		p.addNewlines(1)
	}
}
