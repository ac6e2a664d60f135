package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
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
	// Registering fails only for an unknown or repeated flag.
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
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

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
