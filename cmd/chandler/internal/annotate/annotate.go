// Package annotate prints remarks on lines of files, in the formats that a pull request can show.
package annotate

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/plain"
)

// A Level is named as SARIF names it.
type Level string

// The levels.
const (
	Error   Level = "error"
	Warning Level = "warning"
	Note    Level = "note"
)

// An Annotation is one remark.
type Annotation struct {
	Level Level
	// Rule is the kind of remark, and Subject the bundle or package that it is about, if any.
	Rule, Subject string
	catalog.Position
	// Message may have several lines.
	Message string
}

// path returns the file from the working directory, with slashes. It is empty for a place in an image or a server.
func (a Annotation) path() string {
	if strings.Contains(a.File, "://") {
		return ""
	}
	path := a.File
	if dir, err := os.Getwd(); err == nil && filepath.IsAbs(path) {
		if relative, err := filepath.Rel(dir, path); err == nil {
			path = relative
		}
	}
	if path == "" {
		return ""
	}
	return filepath.ToSlash(filepath.Clean(path))
}

// text begins with what the annotation is about, which its place may not tell.
func (a Annotation) text() string {
	subject := a.Subject
	if a.path() == "" {
		subject = cmp.Or(subject, a.File)
	}
	if subject == "" {
		return a.Message
	}
	return subject + ": " + a.Message
}

var (
	messageEscapes  = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	propertyEscapes = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// WriteGitHub prints the workflow commands of GitHub Actions.
func WriteGitHub(w io.Writer, annotations []Annotation) {
	for _, a := range annotations {
		command := string(a.Level)
		if a.Level == Note {
			command = "notice"
		}
		properties := "title=" + propertyEscapes.Replace(a.Rule)
		if a.path() != "" {
			properties += ",file=" + propertyEscapes.Replace(plain.Text(a.path()))
		}
		if a.path() != "" && a.Line > 0 {
			properties += fmt.Sprintf(",line=%d", a.Line)
		}
		fmt.Fprintf(w, "::%s %s::%s\n", command, properties, messageEscapes.Replace(plain.Text(a.text())))
	}
}

// markup is all that Markdown, or GitHub's own additions to it, could take for more than text.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|~&$#!]|@|://|\\bwww\\.")

// Text returns text that stays text in a line of Markdown, and in a table's cell.
func Text(text string) string {
	oneLine := strings.Join(strings.Fields(text), " ")
	return markup.ReplaceAllStringFunc(oneLine, func(match string) string {
		// A backslash would not keep these from becoming a mention or a link.
		const joiner = "&#8288;"
		switch match {
		case "@", "#":
			return `\` + match + joiner
		case "://", "www.":
			return match[:1] + joiner + match[1:]
		default:
			return `\` + match
		}
	})
}

// WriteTable prints a table in Markdown. The first row is its heading.
func WriteTable(w io.Writer, rows [][]string) {
	for i, row := range rows {
		for _, cell := range row {
			fmt.Fprintf(w, "| %s ", Text(cell))
		}
		fmt.Fprintln(w, "|")
		if i == 0 {
			fmt.Fprintln(w, strings.Repeat("|---", len(row))+"|")
		}
	}
}
