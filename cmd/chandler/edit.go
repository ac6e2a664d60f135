package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder"
)

const editHelp = `

CATALOG is the directory of a file-based catalog, or a template. Other lines stay as they are.`

// editFlags are for the commands whose first arguments are a catalog and a selector.
type editFlags struct {
	*sourceFlags
	dryRun bool
	// force allows an edit that leaves a version with no upgrade path.
	force bool
}

func addEditFlags(command *cobra.Command) *editFlags {
	command.Long = command.Short + "." + editHelp
	f := &editFlags{sourceFlags: addPullFlags(command)}
	command.Flags().BoolVar(&f.dryRun, "dry-run", false, "show the change, and write nothing")
	return f
}

// run edits a catalog, and shows the change.
func (f *editFlags) run(command *cobra.Command, path string, edit indexbuilder.Edit) error {
	options, err := f.options(command)
	if err != nil {
		return err
	}
	planned, err := indexbuilder.PlanEdit(command.Context(), path, edit, options)
	if err := reportFindings(command, planned.Findings, err); err != nil {
		return err
	}

	difference := catalog.Diff(planned.Before, planned.After)
	printDifference(command.OutOrStdout(), difference)
	if len(difference.Stranded) > 0 && !f.force {
		return errors.New("nothing was changed, because that is somebody's only upgrade path; " +
			"deprecate it in the catalog instead, or remove it with --force")
	}
	if f.dryRun {
		return nil
	}
	return planned.Write(command.Context())
}

func promoteCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "promote CATALOG PACKAGE@VERSION CHANNEL",
		Short:   "Add a version to a channel",
		Example: "  chandler promote catalog/ ledger@1.5.0 stable",
		Args:    cobra.ExactArgs(3),
	}
	flags := addEditFlags(command)

	command.RunE = func(command *cobra.Command, args []string) error {
		selector, err := parseSelector(args[1])
		if err != nil {
			return err
		}
		if selector.Versions == "" {
			return usagef("name the version, as in %s@1.2.3", selector.Package)
		}
		return flags.run(command, args[0], indexbuilder.Promotion(selector, args[2]))
	}
	return command
}

func deprecateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "deprecate CATALOG PACKAGE[/CHANNEL][@RANGE] (--message TEXT | --undo)",
		Short:   "Mark a package, a channel or some versions as deprecated",
		Example: `  chandler deprecate catalog/ 'ledger@<1.4' --message "Upgrade to 1.4, which fixes data loss."`,
		Args:    cobra.ExactArgs(2),
	}
	flags := addEditFlags(command)
	message := command.Flags().StringP("message", "m", "", "the message that users see")
	undo := command.Flags().Bool("undo", false, "remove the deprecation")

	command.RunE = func(command *cobra.Command, args []string) error {
		selector, err := parseSelector(args[1])
		if err != nil {
			return err
		}
		hasMessage := *message != ""
		if hasMessage == *undo {
			return usagef("give either --message or --undo")
		}
		return flags.run(command, args[0], indexbuilder.Deprecation(selector, *message))
	}
	return command
}

func removeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "remove CATALOG PACKAGE[/CHANNEL][@RANGE]",
		Short:   "Remove a package, a channel or some versions, and repair the upgrade edges",
		Example: "  chandler remove catalog/ ledger@1.4.1",
		Args:    cobra.ExactArgs(2),
	}
	flags := addEditFlags(command)
	command.Flags().BoolVar(&flags.force, "force", false, "go ahead even if a version loses its upgrade path")

	command.RunE = func(command *cobra.Command, args []string) error {
		selector, err := parseSelector(args[1])
		if err != nil {
			return err
		}
		return flags.run(command, args[0], indexbuilder.Removal(selector))
	}
	return command
}
