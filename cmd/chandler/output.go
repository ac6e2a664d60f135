package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
	"github.com/chandler-dev/chandler/internal/plain"
)

// An outputFormat is the value of -o for a command that prints its result.
type outputFormat struct {
	name    string
	allowed []string
}

// addOutputFlag adds -o to a command. The first format is the default.
func addOutputFlag(command *cobra.Command, formats ...string) *outputFormat {
	format := &outputFormat{name: formats[0], allowed: formats}
	command.Flags().VarP(format, "output", "o", "print as "+strings.Join(formats, ", "))

	complete := cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp)
	// Registering fails only for an unknown or repeated flag.
	_ = command.RegisterFlagCompletionFunc("output", complete)
	return format
}

func (f *outputFormat) String() string { return f.name }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("choose one of %s", strings.Join(f.allowed, ", "))
	}
	f.name = name
	return nil
}

// A checkedWriter keeps its first error, so that a command fails for it and no print needs a check of its own.
type checkedWriter struct {
	w   io.Writer
	err error
}

func (c *checkedWriter) Write(data []byte) (int, error) {
	if c.err != nil {
		return 0, c.err
	}
	var n int
	n, c.err = c.w.Write(data)
	return n, c.err
}

func printJSON[T any](w io.Writer, value T) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, escapeControls(text.String()))
	return err
}

// escapeControls escapes the control characters that JSON allows in a string.
func escapeControls(document string) string {
	var escaped strings.Builder
	for _, r := range document {
		if r > '~' && plain.IsControl(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// printJSONList prints an empty list as [], and never as null.
func printJSONList[T any](w io.Writer, list []T) error {
	if list == nil {
		list = []T{}
	}
	return printJSON(w, list)
}

// printMessage prints the JSON of the REST API. It is indented here, because protojson varies its own spacing.
func printMessage(w io.Writer, message proto.Message) error {
	data, err := protojson.Marshal(message)
	if err != nil {
		return err
	}
	return printJSON(w, json.RawMessage(data))
}

func printYAML[T any](w io.Writer, documents ...T) error {
	for _, document := range documents {
		text, err := yamlout.Marshal(document)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}

// printIndented prints each line of each text after an indent. An empty text prints nothing.
func printIndented(w io.Writer, indent string, texts ...string) {
	for _, text := range texts {
		for line := range strings.Lines(plain.Text(text)) {
			fmt.Fprintln(w, indent+strings.TrimSuffix(line, "\n"))
		}
	}
}

// printLines is [printIndented] for texts that hold names: each stays on one line.
func printLines(w io.Writer, indent string, texts ...string) {
	for _, text := range texts {
		printIndented(w, indent, plain.Line(text))
	}
}

// errorText indents the further lines of an error, so that what it quotes cannot pass for a message of its own.
func errorText(err error) string {
	text := withoutLogins(plain.Text(err.Error()))
	// Findings keep what they quote on one line.
	if _, ok := errors.AsType[*catalog.FindingsError](err); ok {
		return text
	}
	return strings.ReplaceAll(text, "\n", "\n  ")
}

// count words a number of things, as in "2 errors".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// oneLine is [plain.Line] with each run of spaces made one.
func oneLine(text string) string { return strings.Join(strings.Fields(plain.Text(text)), " ") }

// A table prints rows in aligned columns.
type table struct{ rows [][]string }

// add puts each cell on one line.
func (t *table) add(cells ...string) {
	row := make([]string, len(cells))
	for i, cell := range cells {
		row[i] = oneLine(cell)
	}
	t.rows = append(t.rows, row)
}

func (t *table) print(w io.Writer, indent string) {
	var aligned strings.Builder
	columns := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	columns.Flush()

	for line := range strings.Lines(aligned.String()) {
		fmt.Fprintln(w, indent+strings.TrimRight(line, " \n"))
	}
}
