package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
)

// reportFindings prints the findings of some work, and returns the error that the
// command should end with. If the work went on despite errors, they print as things left out.
func reportFindings(command *cobra.Command, findings catalog.Findings, workErr error) error {
	printFindings(command, findings, workErr == nil)

	_, stoppedByFindings := errors.AsType[*catalog.FindingsError](workErr)
	if stoppedByFindings && len(findings) > 0 {
		command.PrintErrln(countFindings(findings))
		return errReported
	}
	return workErr
}

func printFindings(command *cobra.Command, findings catalog.Findings, wentOn bool) {
	for _, f := range findings {
		if f.Severity == catalog.Error && wentOn {
			f.Severity = "left out"
		}
		command.PrintErrln(withoutLogins(f.String()))
	}
}

func countFindings(findings catalog.Findings) string {
	return count(findings.Count(catalog.Error), "error") + ", " + count(findings.Count(catalog.Warning), "warning")
}
