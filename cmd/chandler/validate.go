package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/cmd/chandler/internal/annotate"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/plain"
)

func validateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "validate SOURCE...",
		Short: "Report every problem of some sources, with its place and its fix",
		Long: "Check all that opm validate does, and also ranges, constraints, dependencies and keys,\n" +
			"and each ClusterServiceVersion as OLM and the API server would.\n\n" +
			sourceHelp,
		Args: cobra.MinimumNArgs(1),
	}
	flags := addSourceFlags(command)
	format := addOutputFlag(command, "text", "json", "markdown", "github", "sarif")
	strict := command.Flags().Bool("strict", false, "fail on warnings too")

	command.RunE = func(command *cobra.Command, sources []string) error {
		options, err := flags.options(command)
		if err != nil {
			return err
		}
		findings, err := indexbuilder.Validate(command.Context(), sources, options)
		if err != nil {
			return err
		}
		if err := printValidation(command, format.name, findings); err != nil {
			return err
		}

		failsStrictly := *strict && len(findings) > 0
		if failsStrictly || findings.Count(catalog.Error) > 0 {
			return errReported
		}
		return nil
	}
	return command
}

func printValidation(command *cobra.Command, format string, findings catalog.Findings) error {
	out := command.OutOrStdout()
	switch format {
	case "json":
		return printJSONList(out, findings)
	case "sarif":
		return annotate.WriteSARIF(out, annotationsOf(findings))
	case "github":
		annotate.WriteGitHub(out, annotationsOf(findings))
	case "markdown":
		printFindingsAsMarkdown(out, findings)
	default:
		printFindings(command, findings, false)
		command.PrintErrln(countFindings(findings))
	}
	return nil
}

func annotationsOf(findings catalog.Findings) []annotate.Annotation {
	var annotations []annotate.Annotation
	for _, f := range findings {
		annotations = append(annotations, annotate.Annotation{
			Level:    annotate.Level(f.Severity),
			Rule:     "validate",
			Subject:  plain.Text(cmp.Or(f.Bundle, f.Package)),
			Position: f.Position,
			Message:  plain.Text(strings.TrimSpace(f.Fault + "\n" + f.Fix)),
		})
	}
	return annotations
}

func printFindingsAsMarkdown(w io.Writer, findings catalog.Findings) {
	fmt.Fprintf(w, "### %s\n\n", countFindings(findings))
	if len(findings) == 0 {
		return
	}
	rows := [][]string{{"Severity", "Place", "Fault", "Fix"}}
	for _, f := range findings {
		place := cmp.Or(f.Position.String(), f.Bundle, f.Package)
		rows = append(rows, []string{string(f.Severity), plain.Text(place), plain.Text(f.Fault), plain.Text(f.Fix)})
	}
	annotate.WriteTable(w, rows)
}
