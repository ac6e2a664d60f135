package yamldoc

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/chandler-dev/chandler/catalog"
)

var newline = []byte("\n")

// Parse returns the documents of a file. Its error carries a finding.
func Parse(file string, data []byte) ([]*Document, error) { return new(Parser).Parse(file, data) }

// A Parser reads many files in the same memory. Its zero value is ready.
type Parser struct {
	text  []byte
	block blockParser
	out   output
}

// Parse is [Parse], but the documents are valid only until its next call.
func (p *Parser) Parse(file string, data []byte) ([]*Document, error) {
	data, err := appendUTF8(p.text[:0], file, data)
	if err != nil {
		return nil, err
	}
	p.text = data

	looksLikeJSON := bytes.HasPrefix(bytes.TrimLeft(data, " \t\r\n"), []byte("{"))
	if !looksLikeJSON {
		return p.parseYAML(file, data)
	}
	documents, errJSON := parseJSON(file, data)
	if errJSON == nil {
		return documents, nil
	}

	// A stream of several objects is not YAML, whose parser would blame the second.
	isJSONStream := len(documents) > 0 && !bytes.Contains(data, []byte("\n"+documentMarker))
	if isJSONStream {
		return nil, errJSON
	}
	documents, err = p.parseYAML(file, data)
	if err != nil {
		return nil, errJSON
	}
	return documents, nil
}

var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// newDecoder returns a decoder that reads data in place.
func newDecoder(data []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(data), lenient...)
}

// parseJSON reads a stream of JSON values. With an error, it returns those before the fault.
func parseJSON(file string, data []byte) ([]*Document, error) {
	var documents []*Document
	decoder := newDecoder(data)
	line := 1    // the line of the last document
	counted := 0 // the offset of the last document
	for {
		value, err := decoder.ReadValue()
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return documents, jsonFault(file, data, line, err)
		}

		end := int(decoder.InputOffset())
		start := end - len(value)
		line += bytes.Count(data[counted:start], newline)
		counted = start
		if offset := tooDeepAt(value); offset >= 0 {
			return documents, tooDeep(file, line+bytes.Count(value[:offset], newline))
		}
		documents = append(documents, &Document{
			JSON:  data[start:end:end],
			Start: catalog.Position{File: file, Line: line},
		})
	}
}

// jsonFault places an error at its own offset if it has one, and otherwise on the given line.
func jsonFault(file string, data []byte, line int, err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset := min(int(syntax.ByteOffset), len(data))
		line = 1 + bytes.Count(data[:offset], newline)
		err = syntax.Err
	}

	// The library does not export this error.
	if err.Error() == "exceeded max depth" {
		return tooDeep(file, line)
	}
	return faultAt(file, line, "invalid JSON: "+err.Error(), "look for a missing or extra comma, quote or bracket")
}

func tooDeep(file string, line int) error {
	return faultAt(file, line, fmt.Sprintf("the document is nested more than %d levels deep", maxDepth), "flatten it")
}

func (p *Parser) parseYAML(file string, data []byte) ([]*Document, error) {
	// kubectl and opm add a missing final newline, which becomes part of a block scalar that ends the file.
	if !bytes.HasSuffix(data, newline) {
		data = slices.Concat(data, newline)
	}
	if documents, ok := p.parseQuickly(file, data); ok {
		return documents, nil
	}
	return p.parseFully(file, data)
}

// parseQuickly uses the [blockParser], which reads only some YAML, and explains no fault.
func (p *Parser) parseQuickly(file string, data []byte) ([]*Document, bool) {
	p.out.reset(file, data)
	ok := p.block.parse(data, &p.out)
	return p.out.documents, ok
}

// parseFully uses the YAML library.
func (p *Parser) parseFully(file string, data []byte) ([]*Document, error) {
	p.out.reset(file, data)
	c := converter{output: &p.out}
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var root yaml.Node
		err := decoder.Decode(&root)
		if errors.Is(err, io.EOF) {
			return c.documents, nil
		}
		if err != nil {
			return nil, yamlFault(file, data, err)
		}

		if err := c.document(root.Content[0]); err != nil {
			return nil, err
		}
	}
}

var yamlErrorPattern = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`)

func yamlFault(file string, data []byte, err error) error {
	line := 0
	fault := err.Error()
	if match := yamlErrorPattern.FindStringSubmatch(fault); match != nil {
		line, _ = strconv.Atoi(match[1])
		fault = match[2]
	}
	line = max(line, 1)
	return faultAt(file, line, "invalid YAML: "+fault, likelyFix(data, line))
}

// likelyFix looks, on a line and the one before it, for what pasting leaves behind and is hard to see.
func likelyFix(data []byte, line int) string {
	number := 0
	for text := range bytes.Lines(data) {
		number++
		if number != line-1 && number != line {
			continue
		}

		switch {
		case bytes.HasPrefix(bytes.TrimLeft(text, " "), []byte("\t")):
			return fmt.Sprintf("line %d is indented with a tab; use spaces", number)
		case bytes.HasPrefix(text, []byte("```")):
			return "remove the Markdown fence around the content"
		case bytes.ContainsRune(text, '\u00a0'):
			return fmt.Sprintf("line %d has a no-break space; use a plain one", number)
		}
	}
	return "check the indentation and the quotes here and on the lines above"
}
