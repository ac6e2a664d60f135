package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/chandler-dev/chandler/internal/review"
	"github.com/chandler-dev/chandler/reconciler"
)

// printPreview prints the plans, the failures and the totals.
func printPreview(w io.Writer, preview reconciler.Preview, diffs bool) {
	for _, warning := range preview.Warnings {
		printLines(w, "", "warning: "+warning)
	}
	var allSteps []reconciler.Step
	for _, p := range preview.Plans {
		printPlan(w, p)
		if diffs {
			printDiffs(w, p)
		}
		allSteps = append(allSteps, p.Steps...)
	}
	for _, failure := range preview.Failures {
		printIndented(w, "", failure.Error())
	}

	// Totals of nothing would read as success.
	if len(allSteps) == 0 && preview.Blocked() {
		return
	}
	fmt.Fprintln(w, reconciler.Totals(allSteps))
}

// printPlan puts the cautions before the steps, since they are what an approver must weigh. Host access leads.
func printPlan(w io.Writer, p reconciler.Plan) {
	title := p.Title()
	if p.Dependency {
		title += ", as a dependency"
	}
	printLines(w, "", title+": "+p.Reason)

	var hostAccess, others []string
	for _, step := range p.Steps {
		for _, caution := range step.Cautions {
			line := fmt.Sprintf("! %s: %s", step.Ref, caution)
			if strings.HasPrefix(caution, review.HostAccessPrefix) {
				hostAccess = append(hostAccess, line)
			} else {
				others = append(others, line)
			}
		}
	}
	printLines(w, "  ", append(hostAccess, others...)...)

	var rows table
	for _, step := range p.Steps {
		if step.Action != "unchanged" || step.Details != nil {
			rows.add(string(step.Action), step.Kind, step.Path(), strings.Join(step.Details, "; "))
		}
	}
	rows.print(w, "  ")

	printIndented(w, "  note: ", p.Notes...)
	printIndented(w, "  blocked: ", p.Blockers...)
}

func printDiffs(w io.Writer, p reconciler.Plan) {
	for _, step := range p.Steps {
		if step.Diff != "" {
			printIndented(w, "  ", "--- "+step.String(), step.Diff)
		}
	}
}
