package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/reconciler"
)

func outdatedCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "outdated",
		Short: "List the installs that have a newer version, and what holds each back",
		Args:  cobra.NoArgs,
	}
	s := newSession(command)
	s.addAllNamespacesFlag()
	format := addOutputFlag(command, "text", "json")
	exitCode := command.Flags().Bool("exit-code", false, "exit with 1 if any install has a newer version")

	s.onConnect(func(string) error {
		all, err := s.Outdated(s.Context(), s.namespace)
		if err != nil {
			return err
		}
		if format.name == "json" {
			if err := printJSON(s.OutOrStdout(), all); err != nil {
				return err
			}
		} else {
			printOutdated(s.OutOrStdout(), all, s.namespace)
		}

		if *exitCode && len(all) > 0 {
			return errReported
		}
		return nil
	})
	return command
}

// printOutdated puts the reasons below the table, since each may be a paragraph.
func printOutdated(w io.Writer, all []reconciler.Outdated, namespace string) {
	if len(all) == 0 && namespace == "" {
		fmt.Fprintln(w, "nothing has a newer version")
		return
	}
	if len(all) == 0 {
		fmt.Fprintf(w, "nothing in %s has a newer version; for every namespace, pass -A\n", namespace)
		return
	}

	var rows table
	rows.add("SUBSCRIPTION", "INSTALLED", "ALLOWED", "NEWEST")
	for _, o := range all {
		rows.add(o.Namespace+"/"+o.Name, o.Installed, o.Allowed, o.Newest)
	}
	rows.print(w, "")

	for _, o := range all {
		if o.AllowedHeldBy != "" {
			printIndented(w, "", fmt.Sprintf("%s/%s %s: %s", o.Namespace, o.Name, o.Allowed, o.AllowedHeldBy))
		}
		if o.NewestHeldBy != "" {
			printIndented(w, "", fmt.Sprintf("%s/%s %s: %s", o.Namespace, o.Name, o.Newest, o.NewestHeldBy))
		}
	}
}
