package main

import (
	"fmt"
	"io"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/cmd/chandler/internal/annotate"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/plain"
	"github.com/chandler-dev/chandler/internal/review"
)

// A reviewed difference also says what it changes for a cluster.
type reviewed struct {
	Releases []review.Release `json:"releases"`
	catalog.Difference
}

func diffCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what a release changes for a cluster, and in the catalog",
		Long: `Show what changed from one SOURCE to another. It leads with what each new version changes
for a cluster: permissions, CRDs, webhooks, dependencies and images. For that it pulls their
bundle images.

` + sourceHelp,
		Args: cobra.ExactArgs(2),
	}
	flags := addSourceFlags(command)
	format := addOutputFlag(command, "text", "json", "markdown", "github", "sarif")
	exitCode := command.Flags().Bool("exit-code", false, "exit with 1 if a published version loses its upgrade path")
	strict := command.Flags().Bool("strict", false, "exit with 1 for any caution, such as a new permission")
	command.Flags().BoolVar(&flags.Offline, "offline", false, "pull no bundle image, and compare only the rest")

	command.RunE = func(command *cobra.Command, sources []string) error {
		r, err := flags.compare(command, sources[0], sources[1])
		if err != nil {
			return err
		}
		if err := r.print(command.OutOrStdout(), format.name); err != nil {
			return err
		}

		isCaution := func(a annotate.Annotation) bool { return a.Level != annotate.Note }
		if *exitCode && len(r.Stranded) > 0 || *strict && slices.ContainsFunc(r.annotations(), isCaution) {
			return errReported
		}
		return nil
	}
	return command
}

func (f *sourceFlags) compare(command *cobra.Command, oldSource, newSource string) (reviewed, error) {
	// Both are loaded before either can end the command, so that one run shows the findings of both.
	before, beforeErr := f.load(command, oldSource)
	after, afterErr := f.load(command, newSource)
	if beforeErr != nil {
		return reviewed{}, beforeErr
	}
	if afterErr != nil {
		return reviewed{}, afterErr
	}

	options, err := f.options(command)
	if err != nil {
		return reviewed{}, err
	}
	puller, err := indexbuilder.NewPuller(command.Context(), options)
	if err != nil {
		return reviewed{}, err
	}
	r := reviewed{Difference: catalog.Diff(before.Catalog, after.Catalog)}
	releases, err := review.Releases(command.Context(), before.Catalog, after.Catalog, puller.WithManifests)
	r.Releases = slices.Concat(review.Strandings(before.Catalog, after.Catalog, r.Stranded), releases)
	if r.Releases == nil {
		r.Releases = []review.Release{}
	}
	return r, err
}

func (r reviewed) print(w io.Writer, format string) error {
	switch format {
	case "json":
		return printJSON(w, r)
	case "sarif":
		return annotate.WriteSARIF(w, r.annotations())
	case "github":
		annotate.WriteGitHub(w, r.annotations())
	case "markdown":
		r.printMarkdown(w)
	default:
		r.printText(w)
	}
	return nil
}

func (r reviewed) annotations() []annotate.Annotation {
	var annotations []annotate.Annotation
	for _, release := range r.Releases {
		for _, impact := range release.Impacts {
			level := annotate.Note
			if impact.Caution {
				level = annotate.Warning
			}
			annotations = append(annotations, annotate.Annotation{
				Level:    level,
				Rule:     string(impact.Topic),
				Subject:  plain.Text(release.Title()),
				Position: release.Position,
				Message:  plain.Text(impact.Text),
			})
		}
	}
	return annotations
}

func cautionMark(impact review.Impact) string {
	if impact.Caution {
		return "!"
	}
	return ""
}

func (r reviewed) printText(w io.Writer) {
	for _, release := range r.Releases {
		fmt.Fprintln(w, oneLine(release.Title()))
		var rows table
		for _, impact := range release.Impacts {
			rows.add(cautionMark(impact), string(impact.Topic), impact.Text)
		}
		if len(release.Impacts) == 0 {
			rows.add("", "the same permissions, CRDs, webhooks and images")
		}
		rows.print(w, "  ")
	}
	if len(r.Releases) > 0 {
		fmt.Fprintln(w)
	}
	printChanges(w, r.Changes)
}

func (r reviewed) printMarkdown(w io.Writer) {
	for _, release := range r.Releases {
		fmt.Fprintf(w, "### %s\n\n", annotate.Text(plain.Text(release.Title())))
		if len(release.Impacts) == 0 {
			fmt.Fprintln(w, "It has the same permissions, CRDs, webhooks and images.")
		}
		for _, impact := range release.Impacts {
			topic := string(impact.Topic)
			if impact.Caution {
				topic = "⚠️ **" + topic + "**"
			}
			fmt.Fprintf(w, "- %s: %s\n", topic, annotate.Text(plain.Text(impact.Text)))
		}
		fmt.Fprintln(w)
	}

	fmt.Fprint(w, "### Changes to the catalog\n\n")
	if len(r.Changes) == 0 {
		fmt.Fprintln(w, "None.")
		return
	}
	rows := [][]string{{"Action", "Kind", "Name", "Detail"}}
	for _, c := range r.Changes {
		rows = append(rows, []string{c.Action, c.Kind, plain.Text(changedName(c)), plain.Text(c.Detail)})
	}
	annotate.WriteTable(w, rows)
}

func changedName(c catalog.Change) string { return path.Join(c.Package, c.Channel, c.Name) }

func printChanges(w io.Writer, changes []catalog.Change) {
	if len(changes) == 0 {
		fmt.Fprintln(w, "no change")
	}
	var rows table
	for _, c := range changes {
		rows.add(c.Action, c.Kind, changedName(c), c.Detail)
	}
	rows.print(w, "")
}

// printDifference is for an edit, which brings no new version.
func printDifference(w io.Writer, d catalog.Difference) {
	printChanges(w, d.Changes)
	for _, s := range d.Stranded {
		fmt.Fprintln(w, oneLine(fmt.Sprintf("! %s loses its upgrade path in channel %q", s.Bundle, s.Channel)))
	}
}
