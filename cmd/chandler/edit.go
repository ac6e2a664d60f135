package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/indexbuilder"
)

func editCommands() []*cobra.Command {
	return []*cobra.Command{diffCommand(), initCommand(), promoteCommand(), deprecateCommand(), removeCommand()}
}

func printDifference(w io.Writer, d catalog.Difference) {
	var rows table
	for _, c := range d.Changes {
		rows.add(c.Action, c.Kind, path.Join(c.Package, c.Channel, c.Name), c.Detail)
	}
	if rows.print(w, ""); len(d.Changes) == 0 {
		fmt.Fprintln(w, "no change")
	}
	for _, s := range d.Stranded {
		printIndented(w, "", fmt.Sprintf("! %s loses its upgrade path in channel %q", s.Bundle, s.Channel))
	}
}

func diffCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "diff OLD NEW", Short: "Show what changed, and which versions lose their upgrade path", Args: cobra.ExactArgs(2),
		Long: "Show what changed from one SOURCE to another.\n\n" + sourceHelp,
	}
	flags, format := addSourceFlags(command), addOutputFlag(command, "text", "json")
	exitCode := command.Flags().Bool("exit-code", false, "exit with 1 if a published version loses its upgrade path")
	command.RunE = func(command *cobra.Command, sources []string) error {
		before, errBefore := flags.load(command, sources[0])
		after, errAfter := flags.load(command, sources[1])
		if err := cmp.Or(errBefore, errAfter); err != nil {
			return err
		}
		difference := catalog.Diff(before.Catalog, after.Catalog)
		if format.name == "text" {
			printDifference(command.OutOrStdout(), difference)
		} else if err := printJSON(command.OutOrStdout(), difference); err != nil {
			return err
		}
		if *exitCode && len(difference.Stranded) > 0 {
			return errReported
		}
		return nil
	}
	return command
}

type edit func(c *catalog.Catalog, s catalog.Selector, args []string) (*catalog.Catalog, catalog.Findings, error)

// editCommand makes a command whose first arguments are a directory and a selector.
func editCommand(command *cobra.Command, change edit) *cobra.Command {
	dryRun := command.Flags().Bool("dry-run", false, "show the change, and write nothing")
	command.RunE = func(command *cobra.Command, args []string) error {
		dir := args[0]
		selector, err := catalog.ParseSelector(args[1])
		if err != nil {
			return usageError{err}
		}
		if !fbc.IsDir(dir) {
			return fmt.Errorf("%s is not the directory of a file-based catalog; make one with chandler build --fbc", dir)
		}
		before, err := indexbuilder.Load(command.Context(), []string{dir}, indexbuilder.Options{})
		if err = reportFindings(command, before.Findings, err); err != nil {
			return err
		}
		after, findings, err := change(before.Catalog, selector, args[2:])
		if err == nil {
			err = after.Validate().Err()
		}
		if err = reportFindings(command, findings, err); err != nil {
			return err
		}
		difference := catalog.Diff(before.Catalog, after)
		printDifference(command.OutOrStdout(), difference)
		if force, _ := command.Flags().GetBool("force"); len(difference.Stranded) > 0 && !force {
			return errors.New("nothing was changed, because that is somebody's only upgrade path; deprecate it instead, or remove it with --force")
		}
		if *dryRun {
			return nil
		}
		return fbc.WriteDir(command.Context(), dir, after, dir)
	}
	return command
}

func promoteCommand() *cobra.Command {
	return editCommand(&cobra.Command{
		Use: "promote FBC-DIR PACKAGE@VERSION CHANNEL", Short: "Add a version to a channel", Args: cobra.ExactArgs(3),
		Example: "  chandler promote catalog/ ledger@1.5.0 stable",
	}, func(c *catalog.Catalog, s catalog.Selector, args []string) (*catalog.Catalog, catalog.Findings, error) {
		if s.Versions == "" {
			return nil, nil, usagef("name the version, as in %s@1.2.3", s.Package)
		}
		promoted, err := c.Promote(s, args[0])
		return promoted, nil, err
	})
}

func deprecateCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "deprecate FBC-DIR PACKAGE[/CHANNEL][@RANGE] (--message TEXT | --undo)", Short: "Tell users to leave a package, a channel or some versions", Args: cobra.ExactArgs(2),
		Example: `  chandler deprecate catalog/ 'ledger@<1.4' --message "Upgrade to 1.4, which fixes data loss."`,
	}
	message, undo := command.Flags().StringP("message", "m", "", "what to tell them"), command.Flags().Bool("undo", false, "take the deprecation back")
	return editCommand(command, func(c *catalog.Catalog, s catalog.Selector, _ []string) (*catalog.Catalog, catalog.Findings, error) {
		if (*message == "") != *undo {
			return nil, nil, usagef("give either --message or --undo")
		}
		deprecated, err := c.Deprecate(s, *message)
		return deprecated, nil, err
	})
}

func removeCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "remove FBC-DIR PACKAGE[/CHANNEL][@RANGE]", Short: "Take out a package, a channel or some versions, and mend the edges", Args: cobra.ExactArgs(2),
		Example: "  chandler remove catalog/ ledger@1.4.1",
	}
	command.Flags().Bool("force", false, "go ahead even if a version loses its upgrade path")
	return editCommand(command, func(c *catalog.Catalog, s catalog.Selector, _ []string) (*catalog.Catalog, catalog.Findings, error) {
		return c.Remove(s)
	})
}

func initCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "init FILE --package NAME --version VERSION", Short: "Wrap a RuntimeClass or a scheduler's configuration as a bundle", Args: cobra.ExactArgs(1),
		Example: "  chandler init kata.yaml --package kata --version 1.0.0",
	}
	var wrapping indexbuilder.Wrapping
	command.Flags().StringVar(&wrapping.Package, "package", "", "the package's name")
	command.Flags().StringVar(&wrapping.Version, "version", "", "the bundle's version")
	command.Flags().StringVar(&wrapping.Channel, "channel", "stable", "the bundle's channel")
	command.Flags().StringVar(&wrapping.SchedulerImage, "scheduler-image", "", "the scheduler's image, if not the official one")
	output := command.Flags().StringP("output", "o", "", "write the bundle to this `directory`, and not to NAME/VERSION")
	_, _ = command.MarkFlagRequired("package"), command.MarkFlagRequired("version")
	command.RunE = func(command *cobra.Command, args []string) error {
		dir := cmp.Or(*output, filepath.Join(wrapping.Package, wrapping.Version))
		findings, err := indexbuilder.Wrap(args[0], dir, wrapping)
		if err = reportFindings(command, findings, err); err == nil {
			fmt.Fprintln(command.OutOrStdout(), dir)
		}
		return err
	}
	return command
}
